// Where windows lie. Places are kept as shares of the desk, so that a layout suits any screen.

import { signal } from "@preact/signals";

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export const SNAPS = {
  full: { x: 0, y: 0, width: 1, height: 1 },
  left: { x: 0, y: 0, width: 0.5, height: 1 },
  right: { x: 0.5, y: 0, width: 0.5, height: 1 },
  "top-left": { x: 0, y: 0, width: 0.5, height: 0.5 },
  "top-right": { x: 0.5, y: 0, width: 0.5, height: 0.5 },
  "bottom-left": { x: 0, y: 0.5, width: 0.5, height: 0.5 },
  "bottom-right": { x: 0.5, y: 0.5, width: 0.5, height: 0.5 },
} satisfies Record<string, Box>;

export type Snap = keyof typeof SNAPS;
/** Which sides a resize pulls, by the points of the compass. */
export type Edge = "n" | "s" | "e" | "w" | "ne" | "nw" | "se" | "sw";

const LEAST = { width: 320, height: 180 };
const SNAP_REACH = 8;
const MAGNET_REACH = 8;

export const deskSize = signal({ width: innerWidth, height: innerHeight });

const narrow = matchMedia("(max-width: 720px), (max-height: 480px)");
export const isPhone = signal(narrow.matches);
narrow.onchange = () => (isPhone.value = narrow.matches);

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(value, most));
}

/** No smaller than is usable, and wholly on the desk. */
export function onDesk(box: Box): Box {
  const desk = deskSize.value;
  const width = Math.min(Math.max(box.width, LEAST.width), desk.width);
  const height = Math.min(Math.max(box.height, LEAST.height), desk.height);
  return { x: clamp(box.x, 0, desk.width - width), y: clamp(box.y, 0, desk.height - height), width, height };
}

export function inPixels(shares: Box): Box {
  const { width, height } = deskSize.value;
  const [x, y] = [Math.round(shares.x * width), Math.round(shares.y * height)];
  const [right, bottom] = [(shares.x + shares.width) * width, (shares.y + shares.height) * height];
  return onDesk({ x, y, width: Math.round(right) - x, height: Math.round(bottom) - y });
}

export function inShares(box: Box): Box {
  const { width, height } = deskSize.value;
  return { x: box.x / width, y: box.y / height, width: box.width / width, height: box.height / height };
}

export function styleOf({ x, y, width, height }: Box) {
  return { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` };
}

/** What a window becomes if it is let go with the pointer here. */
export function snapAt(x: number, y: number): Snap | null {
  const { width, height } = deskSize.value;
  const side = x <= SNAP_REACH ? "left" : x >= width - SNAP_REACH ? "right" : null;
  if (side === null) return y <= SNAP_REACH ? "full" : null;
  return y < height / 5 ? `top-${side}` : y > (4 * height) / 5 ? `bottom-${side}` : side;
}

/** How far the nearest of `sides` is from one of `lines`, if that is near. */
function pull(sides: number[], lines: number[]): number {
  const gaps = sides.flatMap((side) => lines.map((line) => line - side));
  return gaps.filter((gap) => Math.abs(gap) <= MAGNET_REACH).sort((a, b) => Math.abs(a) - Math.abs(b))[0] ?? 0;
}

const columnsOf = (boxes: Box[]) => boxes.flatMap((box) => [box.x, box.x + box.width]);
const rowsOf = (boxes: Box[]) => boxes.flatMap((box) => [box.y, box.y + box.height]);

/** Its sides cling to those of `neighbours`, as they do in `resized`. */
export function moved(from: Box, right: number, down: number, neighbours: Box[] = []): Box {
  const box = { ...from, x: from.x + right, y: from.y + down };
  box.x += pull(columnsOf([box]), columnsOf(neighbours));
  box.y += pull(rowsOf([box]), rowsOf(neighbours));
  return onDesk(box);
}

export function resized(from: Box, edge: Edge, right: number, down: number, neighbours: Box[] = []): Box {
  const desk = deskSize.value;
  const column = (at: number) => at + right + pull([at + right], columnsOf(neighbours));
  const row = (at: number) => at + down + pull([at + down], rowsOf(neighbours));
  let [west, north, east, south] = [from.x, from.y, from.x + from.width, from.y + from.height];
  if (edge.includes("w")) west = clamp(column(west), 0, east - LEAST.width);
  if (edge.includes("e")) east = clamp(column(east), west + LEAST.width, desk.width);
  if (edge.includes("n")) north = clamp(row(north), 0, south - LEAST.height);
  if (edge.includes("s")) south = clamp(row(south), north + LEAST.height, desk.height);
  return { x: west, y: north, width: east - west, height: south - north };
}
