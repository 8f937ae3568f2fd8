// The map's colours and weights.

import { isFaulty, isOutOfService } from "../../pool/hardware";
import type { Gpu } from "../../pool/types";

export const LOAD_STEPS = ["load-0", "load-1", "load-2", "load-3", "load-4"];

/** The name of a colour in theme.css. */
export function shadeOf(gpu: Gpu, load: number | null): string {
  if (gpu.state === "offline" || isFaulty(gpu)) return "fault";
  if (isOutOfService(gpu) || gpu.state === "mig") return "withdrawn";
  // One that is taken is never shown as idle, whatever its load.
  const isIdle = gpu.state === "free" && (load ?? 0) < 5;
  return LOAD_STEPS[isIdle ? 0 : Math.max(1, Math.ceil((load ?? 0) / 25))] ?? "load-4";
}

/** In pixels: 1.5 up to 64 KiB a second, and one more for each sixteenfold. */
export function weightOf(traffic: number): number {
  const weight = 1.5 + Math.log2(Math.max(1, traffic / 2 ** 16)) / 4;
  return Math.min(6, Math.round(2 * weight) / 2);
}
