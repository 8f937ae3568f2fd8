// Nodes and GPUs in order, with their readings.

import { computed } from "@preact/signals";

import { byName } from "../format";
import { nodes, readings } from "./store";
import type { Gpu, PoolNode } from "./types";

/** A GPU, and where its readings are. */
export interface Slot {
  node: string;
  position: number;
  gpu: Gpu;
}

export interface NamedNode extends PoolNode {
  name: string;
  slots: Slot[];
}

export type Readings = Record<"load" | "memory" | "temperature" | "power" | "leases" | "traffic", number | null>;

const nodeNames = computed(() => [...nodes.keys].sort(byName));
export const nodeList = computed(() => {
  const all = nodes.rows;
  return nodeNames.value.map((name) => named(name, all.get(name) as PoolNode));
});
export const slotList = computed(() => ([] as Slot[]).concat(...nodeList.value.map((node) => node.slots)));

// A few nodes change at a time, so the rest are not made again.
const namedNodes = new WeakMap<PoolNode, NamedNode>();

function named(name: string, node: PoolNode): NamedNode {
  let found = namedNodes.get(node);
  if (!found) {
    found = { ...node, name, slots: node.gpus.map((gpu, position) => ({ node: name, position, gpu })) };
    namedNodes.set(node, found);
  }
  return found;
}

export function findNode(name: string): NamedNode | undefined {
  const node = nodes.rows.get(name);
  return node && named(name, node);
}

export function nodeOf(place: string): string {
  return place.split(":")[0] ?? "";
}

/** Of a node, or the one that NODE:INDEX names. */
export function slotsAt(place: string): Slot[] {
  return (findNode(nodeOf(place))?.slots ?? []).filter((slot) => place === slot.node || place === slot.gpu.id);
}

export function loadOf(slot: Slot): number | null {
  return readings.rows.get(slot.node)?.[slot.position]?.[0] ?? null;
}

/** As in the history: the mean load, the hottest temperature, and the sums of the rest. */
export function readingsOf(slots: Slot[]): Readings {
  const all = readings.rows;
  const sum: Readings = { load: null, memory: null, temperature: null, power: null, leases: null, traffic: null };
  const isCounted = cardCounter();
  let loads = 0;
  for (const { node, position, gpu } of slots) {
    const packed = all.get(node)?.[position];
    if (!packed) continue;
    sum.leases = add(sum.leases, packed[4]);
    sum.traffic = add(sum.traffic, packed[5]);
    if (isCounted(gpu)) continue;
    if (packed[0] !== null) loads += 1;
    sum.load = add(sum.load, packed[0]);
    sum.memory = add(sum.memory, packed[1]);
    sum.power = add(sum.power, packed[3]);
    if (packed[2] !== null) sum.temperature = Math.max(sum.temperature ?? 0, packed[2]);
  }
  if (sum.load !== null) sum.load /= loads;
  return sum;
}

function add(sum: number | null, more: number | null): number | null {
  return more === null ? sum : (sum ?? 0) + more;
}

export function memoryOf(slots: Slot[]): number {
  const isCounted = cardCounter();
  return slots.reduce((sum, { gpu }) => sum + (isCounted(gpu) ? 0 : gpu.memory_total), 0);
}

/** Tells whether it has seen a GPU's card before. Under `gpupool up`, several nodes list the same. */
function cardCounter(): (gpu: Gpu) => boolean {
  const seen: string[] = [];
  return ({ shared_with, uuid }) => {
    if (!shared_with) return false;
    if (seen.includes(uuid)) return true;
    seen.push(uuid);
    return false;
  };
}

export function isInUse(gpu: Gpu): boolean {
  return gpu.state === "shared" || gpu.state === "exclusive";
}

export function isOutOfService(gpu: Gpu): boolean {
  return Boolean(gpu.drained ?? gpu.withdrawn);
}

export function isFaulty(gpu: Gpu): boolean {
  return gpu.self_test?.state === "failed" || Boolean(gpu.xid ?? (gpu.ecc_errors || gpu.driver_mismatch));
}

export function labelsOf(node: PoolNode): string[] {
  return [...new Set([...node.labels, ...node.reported_labels])];
}

export function modelsOf(node: PoolNode): string {
  const names = new Set(node.gpus.map((gpu) => gpu.name.replace(/^NVIDIA /, "")));
  return [...names].join(", ");
}

export const poolReadings = computed(() => readingsOf(slotList.value));

export const gpuCounts = computed(() => {
  const counts = { all: 0, free: 0, inUse: 0, unavailable: 0 };
  for (const { gpu } of slotList.value) {
    counts.all += 1;
    counts[gpu.state === "free" ? "free" : isInUse(gpu) ? "inUse" : "unavailable"] += 1;
  }
  return counts;
});
