// Moving, resizing and snapping a window, by pointer and by keys.

import { type Signal, signal } from "@preact/signals";

import { follow } from "../components/gesture";
import { type Box, type Edge, inPixels, inShares, isPhone, moved, resized, type Snap, snapAt } from "./geometry";
import { boxOf, change, type OpenWindow, stack } from "./windows";

const KEY_STEP = 24;
const ARROWS: Record<string, [right: number, down: number, snap: Snap | null] | undefined> = {
  ArrowLeft: [-KEY_STEP, 0, "left"],
  ArrowRight: [KEY_STEP, 0, "right"],
  ArrowUp: [0, -KEY_STEP, "full"],
  ArrowDown: [0, KEY_STEP, null],
};

/** What the window in hand would snap to. */
export const snapOffer = signal<Snap | null>(null);

/** `draft` has its place while it is in hand, so that nothing else is drawn again meanwhile. */
export function drag(press: PointerEvent, open: OpenWindow, draft: Signal<Box | null>, edge?: Edge): void {
  if (isPhone.value) return;
  const neighbours = stack.value.filter((each) => each.id !== open.id).map(boxOf);
  const from = open.snap && !edge ? underPointer(open, press.clientX) : boxOf(open);
  follow(press, {
    move(event, right, down) {
      draft.value = edge ? resized(from, edge, right, down, neighbours) : moved(from, right, down, neighbours);
      if (!edge) snapOffer.value = snapAt(event.clientX, event.clientY);
    },
    end(isAbandoned) {
      const [box, snap] = [draft.value, snapOffer.value];
      if (box && !isAbandoned) change(open.id, snap ? { snap } : { snap, box: inShares(box) });
      draft.value = snapOffer.value = null;
    },
  });
}

/** A snapped window gets its own size back, held at the same part of its title bar. */
function underPointer(open: OpenWindow, x: number): Box {
  const [snapped, own] = [boxOf(open), inPixels(open.box)];
  return { ...own, x: x - ((x - snapped.x) / snapped.width) * own.width, y: snapped.y };
}

export function arrangeByKey(event: KeyboardEvent, open: OpenWindow): void {
  const arrow = ARROWS[event.key];
  if (!arrow || event.altKey || isPhone.value) return;
  event.preventDefault();
  const [right, down, snap] = arrow;
  if (event.ctrlKey || event.metaKey) {
    change(open.id, { snap });
  } else {
    const box = event.shiftKey ? resized(boxOf(open), "se", right, down) : moved(boxOf(open), right, down);
    change(open.id, { snap: null, box: inShares(box) });
  }
}
