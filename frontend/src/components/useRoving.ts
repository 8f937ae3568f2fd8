// Arrow keys lead from item to item of a long list, and Tab through one item alone and out of the list.

import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { clamp } from "../desk/geometry";

const CONTROLS = "a, button, input";

interface List {
  count: number;
  columns: number;
  /** Scrolls to an item, which may not be on the page yet. */
  reveal: (index: number) => void;
}

/** Items carry `data-index`. Returns the handlers for the element that holds them. */
export function useRoving(holder: RefObject<HTMLElement | null>, { count, columns, reveal }: List) {
  const awaited = useRef<{ index: number; control: number } | null>(null);
  const items = () => [...(holder.current?.querySelectorAll<HTMLElement>("[data-index]") ?? [])];
  const controlsOf = (item: Element) => [...item.querySelectorAll<HTMLElement>(CONTROLS)];
  const current = useRef<HTMLElement | undefined>(undefined);

  function settle() {
    const all = items();
    const arrival = all.find((item) => Number(item.dataset.index) === awaited.current?.index);
    if (arrival && awaited.current) {
      const controls = controlsOf(arrival);
      const control = controls[awaited.current.control] ?? controls[0];
      awaited.current = null;
      control?.focus({ preventScroll: true });
    }
    const withFocus = all.find((item) => item.contains(document.activeElement));
    current.current = withFocus ?? all.find((item) => item === current.current) ?? all[0];
    for (const item of all) {
      const tabIndex = item === current.current ? 0 : -1;
      for (const control of controlsOf(item)) if (control.tabIndex !== tabIndex) control.tabIndex = tabIndex;
    }
  }

  function onKeyDown(event: KeyboardEvent) {
    const item = (event.target as Element).closest<HTMLElement>("[data-index]");
    const [page, across] = [10 * columns, columns > 1 ? 1 : 0];
    const step = {
      ArrowDown: columns,
      ArrowUp: -columns,
      ArrowRight: across,
      ArrowLeft: -across,
      PageDown: page,
      PageUp: -page,
      End: count,
      Home: -count,
    }[event.key];
    if (!item || !step || event.altKey) return;
    event.preventDefault();
    const index = clamp((awaited.current?.index ?? Number(item.dataset.index)) + step, 0, count - 1);
    awaited.current = { index, control: controlsOf(item).indexOf(event.target as HTMLElement) };
    reveal(index);
    settle();
  }

  useLayoutEffect(settle);
  return { onKeyDown, onFocusIn: settle };
}

/** Scrolls as little as shows all from `top` to `bottom`. */
export function scrollTo(element: HTMLElement | null, top: number, bottom: number): void {
  if (element) element.scrollTop = Math.min(top, Math.max(element.scrollTop, bottom - element.clientHeight));
}
