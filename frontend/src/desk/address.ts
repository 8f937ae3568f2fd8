// The address bar names the window on top, and an address opens the window that it names.

import { effect } from "@preact/signals";

import { isPhone } from "./geometry";
import { isWindowId } from "./kinds";
import { activeId, open } from "./windows";

export function addressOf(id: string): string {
  return `/?open=${encodeURIComponent(id).replaceAll("%2F", "/").replaceAll("%3A", ":")}`;
}

function named(): string | undefined {
  const id = new URLSearchParams(location.search).get("open");
  return isWindowId(id) ? id : undefined;
}

function openNamed(): void {
  const id = named();
  if (id) open(id);
}

export function followAddress(): void {
  openNamed();
  addEventListener("popstate", openNamed);
  effect(() => {
    const id = activeId.value;
    // On a phone windows are pages, so its back button leads to the one before.
    const isNewPage = isPhone.peek() && named() !== undefined;
    if (id !== named()) history[isNewPage ? "pushState" : "replaceState"](null, "", id ? addressOf(id) : "/");
  });
}
