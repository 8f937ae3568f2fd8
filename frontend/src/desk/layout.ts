// Keeps the desk on the server, so that its user finds it in any browser.

import { batch, effect, signal } from "@preact/signals";

import { edited } from "../components/fields";
import { get, request } from "../pool/api";
import { isLive } from "../pool/store";
import { type Box, isPhone, SNAPS } from "./geometry";
import { isWindowId } from "./kinds";
import { theme, THEMES } from "./theme";
import { firstArrangement, MOST_WINDOWS, type OpenWindow, windows } from "./windows";

const ROUTE = "me/layout";
const SETTLING_MS = 400;
const RETRY_MS = 2000;

interface Layout {
  version: 1;
  windows: OpenWindow[];
  theme: typeof theme.value;
  seenEvent: number;
}

/** The newest event that the user has been notified of. */
export const seenEvent = signal(0);
export const isRestored = signal(false);

export function resetLayout(): void {
  windows.value = firstArrangement();
}

/** Nothing is saved before this has succeeded, since that would overwrite what is stored. */
export async function restoreLayout(): Promise<void> {
  let stored: Partial<Record<keyof Layout, unknown>> | null | undefined;
  while (stored === undefined) {
    try {
      stored = (await get<{ layout: object | null }>(ROUTE)).layout;
    } catch {
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
  batch(() => {
    windows.value = Array.isArray(stored?.windows) ? usable(stored.windows) : firstArrangement();
    theme.value = THEMES.find((each) => each === stored?.theme) ?? "system";
    seenEvent.value = typeof stored?.seenEvent === "number" ? stored.seenEvent : 0;
    isRestored.value = true;
  });
  keepSaved();
}

function keepSaved(): void {
  let onDesktop = windows.value;
  let saved = current();
  let saving = Promise.resolve();
  let timer: number | undefined;

  function current(): Layout {
    // Paging through a phone does not rearrange the desk at work.
    if (!isPhone.value) onDesktop = windows.value;
    return { version: 1, windows: onDesktop, theme: theme.value, seenEvent: seenEvent.value };
  }

  async function save(isLeaving = false): Promise<void> {
    const own = current();
    const changes = edited(own, saved);
    if (Object.keys(changes).length === 0) return;
    try {
      // Another tab may have changed another part, such as the theme. A page that closes cannot wait to see.
      const stored = isLeaving ? null : (await get<{ layout: object | null }>(ROUTE)).layout;
      await request("PUT", ROUTE, { layout: { ...own, ...stored, ...changes } }, true);
      saved = own;
    } catch {
      // It is tried again at the next change, and when the connection is back.
    }
  }

  effect(() => {
    current();
    clearTimeout(timer);
    if (isLive.value) timer = setTimeout(() => (saving = saving.then(() => save())), SETTLING_MS);
  });
  addEventListener("pagehide", () => void save(true));
}

/** The server stores any JSON, and another release may have written it. */
function usable(stored: unknown[]): OpenWindow[] {
  const found = new Map<string, OpenWindow>();
  for (const each of stored.slice(0, MOST_WINDOWS)) {
    const { id, box, snap, minimised, level } = (each ?? {}) as Partial<OpenWindow>;
    if (isWindowId(id) && isBox(box)) {
      const known = snap && Object.hasOwn(SNAPS, snap) ? snap : null;
      found.set(id, { id, box, snap: known, minimised: minimised === true, level: Number(level) || 0 });
    }
  }
  const order = [...found.values()].sort((a, b) => a.level - b.level);
  return [...found.values()].map((each) => ({ ...each, level: order.indexOf(each) + 1 }));
}

function isBox(box: Partial<Box> | null | undefined): box is Box {
  return [box?.x, box?.y, box?.width, box?.height].every(Number.isFinite);
}
