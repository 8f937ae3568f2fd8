// Links that open a window. They are real ones, so they can be copied or opened in another tab.

import type { ComponentChildren } from "preact";

import { addressOf } from "../desk/address";
import { open } from "../desk/windows";

export function opening(id: string) {
  return {
    href: addressOf(id),
    onClick(event: MouseEvent) {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      open(id);
    },
  };
}

export function WindowLink({ to, children }: { to: string; children: ComponentChildren }) {
  return <a {...opening(to)}>{children}</a>;
}

/** To a node, or to the GPU that NODE:INDEX names. */
export function PlaceLink({ place }: { place: string }) {
  return <WindowLink to={`${place.includes(":") ? "gpu" : "node"}/${place}`}>{place}</WindowLink>;
}

export function UserLink({ name }: { name: string }) {
  return <WindowLink to={`user/${name}`}>{name}</WindowLink>;
}
