// Which windows are open, where, and in what order.

import { computed, signal } from "@preact/signals";

import { type Box, deskSize, inPixels, inShares, onDesk, type Snap, SNAPS } from "./geometry";
import { KINDS, partsOf } from "./kinds";

export interface OpenWindow {
  id: string;
  /** In shares of the desk. A snapped window goes back to it. */
  box: Box;
  snap: Snap | null;
  minimised: boolean;
  /** The highest lies on top. */
  level: number;
}

export const MOST_WINDOWS = 30;
const CASCADE = 28;

export function firstArrangement(): OpenWindow[] {
  const boxes = {
    map: { x: 0, y: 0, width: 0.6, height: 0.6 },
    sessions: { x: 0, y: 0.6, width: 0.6, height: 0.4 },
    gpus: { x: 0.6, y: 0, width: 0.4, height: 0.6 },
    events: { x: 0.6, y: 0.6, width: 0.4, height: 0.4 },
  };
  return Object.entries(boxes).map(([id, box], order) => ({ id, box, snap: null, minimised: false, level: 4 - order }));
}

/** In the order in which they were opened. Reordering their elements would lose scrolling and focus. */
export const windows = signal<OpenWindow[]>([]);
/** Those that are not minimised, the topmost first. */
export const stack = computed(() => windows.value.filter((each) => !each.minimised).sort((a, b) => b.level - a.level));
export const activeId = computed(() => stack.value[0]?.id);
/** The window that is to take the keyboard's focus. */
export const focusRequest = signal<{ id?: string }>({});

export function boxOf(open: OpenWindow): Box {
  return inPixels(open.snap ? SNAPS[open.snap] : open.box);
}

export function change(id: string, changes: Partial<OpenWindow>): void {
  windows.value = windows.value.map((each) => (each.id === id ? { ...each, ...changes } : each));
}

export function raise(id: string): void {
  if (activeId.value !== id) change(id, { minimised: false, level: nextLevel() });
}

export function open(id: string): void {
  if (windows.value.some((each) => each.id === id)) {
    raise(id);
  } else {
    const kept = new Set(windows.value.toSorted((a, b) => b.level - a.level).slice(0, MOST_WINDOWS - 1));
    const opened = { id, box: firstBox(id), snap: null, minimised: false, level: nextLevel() };
    windows.value = [...windows.value.filter((each) => kept.has(each)), opened];
  }
  focusRequest.value = { id };
}

export function close(id: string): void {
  windows.value = windows.value.filter((each) => each.id !== id);
  focusRequest.value = { id: activeId.value };
}

export function minimise(id: string): void {
  change(id, { minimised: true });
  focusRequest.value = { id: activeId.value };
}

/** Opens the next, or with -1 the previous, in the taskbar's order. */
export function cycle(step: 1 | -1): void {
  const all = windows.value;
  const next = all.at((all.findIndex((each) => each.id === activeId.value) + step) % all.length);
  if (next) open(next.id);
}

function nextLevel(): number {
  return Math.max(0, ...windows.value.map((each) => each.level)) + 1;
}

/** In the middle, or aside of any whose title it would hide. */
function firstBox(id: string): Box {
  const [width, height] = KINDS[partsOf(id).kind].size;
  const box = { x: (deskSize.value.width - width) / 2, y: (deskSize.value.height - height) / 3, width, height };
  const others = stack.value.map(boxOf);
  while (others.some((other) => Math.hypot(other.x - box.x, other.y - box.y) < CASCADE)) {
    box.x += CASCADE;
    box.y += CASCADE;
  }
  return inShares(onDesk(box));
}
