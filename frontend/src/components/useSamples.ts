import { useRef } from "preact/hooks";

import { now } from "../pool/store";

export const LIVE_SECONDS = 300;
const GAP_SECONDS = 5;

export interface Sample<Values> {
  at: number;
  values: Values | null;
}

/** One a second of the last minutes, while the component is on the page. A lost connection leaves a gap. */
export function useSamples<Values>(values: Values | null): Sample<Values>[] {
  const samples = useRef<Sample<Values>[]>([]);
  const [at, last] = [now.value, samples.current.at(-1)];
  if (last?.at !== at) {
    const kept = samples.current.filter((sample) => sample.at < at && sample.at >= at - LIVE_SECONDS);
    const gap = last && at - last.at > GAP_SECONDS ? [{ at: at - 1, values: null }] : [];
    samples.current = [...kept, ...gap, { at, values }];
  }
  return samples.current;
}
