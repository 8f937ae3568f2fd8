// Lays the map out: a card for each machine, with its GPUs and the sessions that were started there.
// Places are worked out rather than measured, since a line's other end is often not on the page.

import type { Box } from "../../desk/geometry";
import { byName, matcher } from "../../format";
import { labelsOf, modelsOf, type NamedNode } from "../../pool/hardware";
import type { Session } from "../../pool/types";
import { wordsOf } from "../../pool/work";

const LEAST_WIDTH = 236;
const MOST_WIDTH = 340;
const GAP = 16;
const PADDING = 10;
const HEAD = 46;
const INNER_GAP = 5;
const TILE_HEIGHT = 40;
const CHIP_HEIGHT = 23;
const LINES_ROOM = 12;
const CHIP_COLUMNS = 2;
const MOST_CHIPS = 24;

export interface Chip {
  session: Session;
  vgpu: number;
}

export interface Machine {
  key: string;
  /** With none, it stands for a user's machines that are not nodes. */
  node?: NamedNode;
  user?: string;
  chips: Chip[];
}

export interface Card extends Machine {
  index: number;
  box: Box;
}

export interface Plan {
  cards: Card[];
  byKey: Map<string, Card>;
  columns: number;
  height: number;
}

export function machinesOf(nodes: NamedNode[], newestFirst: Session[], query: string): Machine[] {
  const matches = matcher(query);
  const machines = new Map<string, Machine>(nodes.map((node) => [node.name, { key: node.name, node, chips: [] }]));
  const wanted = new Set<string>();
  if (query.trim()) {
    for (const node of nodes) {
      if (matches([node.name, modelsOf(node), ...labelsOf(node)].join(" "))) wanted.add(node.name);
    }
  }
  const hosts = new Set<string>();
  // The oldest first, so that a new one moves no other.
  for (const session of newestFirst.toReversed()) {
    const key = session.home_node !== null && machines.has(session.home_node) ? session.home_node : `@${session.user}`;
    if (session.vgpus.length === 0 || (query.trim() && !wanted.has(key) && !matches(wordsOf(session)))) continue;
    const machine = machines.get(key) ?? { key, user: session.user, chips: [] };
    machines.set(key, machine);
    hosts.add(key);
    session.vgpus.forEach(({ node }, vgpu) => {
      machine.chips.push({ session, vgpu });
      hosts.add(node);
    });
  }
  const all = [...machines.values()];
  const elsewhere = all.splice(nodes.length).sort((a, b) => byName(a.key, b.key));
  return [...all, ...elsewhere].filter(({ key }) => !query.trim() || wanted.has(key) || hosts.has(key));
}

/** A card keeps the height that it had in `former`, so that the map lies still as sessions come and go. */
export function planOf(machines: Machine[], width: number, former?: Plan): Plan {
  const columns = Math.max(1, Math.floor((width - GAP) / (LEAST_WIDTH + GAP)));
  const used = Math.min(columns, Math.max(1, machines.length));
  const cardWidth = Math.min(MOST_WIDTH, Math.floor((width - GAP) / used - GAP));
  const left = Math.round((width - used * (cardWidth + GAP) + GAP) / 2);
  const kept = former?.columns === columns && former.cards.length === machines.length ? former.byKey : undefined;
  const cards: Card[] = [];
  let y = GAP;
  for (let first = 0; first < machines.length; first += columns) {
    const row = machines.slice(first, first + columns);
    const height = Math.max(...row.map((each) => Math.max(heightOf(each), kept?.get(each.key)?.box.height ?? 0)));
    row.forEach((machine, column) => {
      const box = { x: left + column * (cardWidth + GAP), y, width: cardWidth, height };
      cards.push({ ...machine, index: first + column, box });
    });
    y += height + GAP;
  }
  return { cards, byKey: new Map(cards.map((card) => [card.key, card])), columns, height: y };
}

function tileColumns(machine: Machine): number {
  return Math.min(4, machine.node?.gpus.length ?? 0) || 1;
}

function chipsTop(machine: Machine): number {
  const rows = Math.ceil((machine.node?.gpus.length ?? 0) / tileColumns(machine));
  return HEAD + rows * (TILE_HEIGHT + INNER_GAP) + (rows ? LINES_ROOM : 0);
}

function heightOf(machine: Machine): number {
  const rows = Math.ceil(Math.min(machine.chips.length, MOST_CHIPS) / CHIP_COLUMNS);
  return chipsTop(machine) + Math.max(1, rows) * (CHIP_HEIGHT + INNER_GAP) - INNER_GAP + PADDING;
}

function cell(card: Card, number: number, columns: number, top: number, height: number): Box {
  const step = (card.box.width - 2 * PADDING + INNER_GAP) / columns;
  const [column, row] = [number % columns, Math.floor(number / columns)];
  const x = Math.round(column * step);
  const width = Math.round((column + 1) * step) - x - INNER_GAP;
  return { x: PADDING + x, y: top + row * (height + INNER_GAP), width, height };
}

/** Within its card, as is `chipBox`. */
export function tileBox(card: Card, position: number): Box {
  return cell(card, position, tileColumns(card), HEAD, TILE_HEIGHT);
}

/** Those for which there is no room share the last. */
export function chipBox(card: Card, number: number): Box {
  const columns = card.chips.length === 1 ? 1 : CHIP_COLUMNS;
  return cell(card, Math.min(number, MOST_CHIPS - 1), columns, chipsTop(card), CHIP_HEIGHT);
}

export function shownChips(card: Card): Chip[] {
  return card.chips.length > MOST_CHIPS ? card.chips.slice(0, MOST_CHIPS - 1) : card.chips;
}
