// What a GPU's self-test found, and the operator's button that runs it.

import { useSignal } from "@preact/signals";

import { runSelfTest } from "../api";
import { Badge, type Tone } from "../components/Badge";
import { connection, user } from "../store";
import type { Gpu, SelfTest } from "../types";

const TONES: Record<SelfTest["state"], Tone> = { not_tested: "neutral", testing: "busy", passed: "good", failed: "bad" };

export function SelfTestLine({ gpu }: { gpu: Gpu }) {
  const test = gpu.self_test;
  const refusal = useSignal<string | null>(null);

  async function ask() {
    refusal.value = await runSelfTest(gpu.id);
  }

  return (
    <div class="self-test" aria-live="polite">
      <p class="verdict">
        <span class="muted">Self-test</span>
        <Badge tone={TONES[test.state]}>{test.state.replace("_", " ")}</Badge>
        {user.value?.operator && gpu.kind === "gpu" && (
          <button
            disabled={test.running || gpu.drained || gpu.state === "offline" || connection.value !== "live"}
            onClick={() => void ask()}
          >
            {test.running ? "Testing…" : "Test now"}
          </button>
        )}
      </p>
      {test.state === "failed" && <p class="notice bad">No new leases: {test.reason}.</p>}
      {test.state === "passed" && (
        <p class="muted">
          GB/s: {speed(test.upload_speed)} up · {speed(test.download_speed)} down · {speed(test.copy_speed)} within
        </p>
      )}
      {test.at !== null && <p class="muted">Tested {new Date(test.at).toLocaleString()}</p>}
      {test.obstacle !== null && <p class="muted">Not run: {test.obstacle}.</p>}
      {refusal.value !== null && (
        <p class="notice bad" role="alert">
          Not started: {refusal.value}
        </p>
      )}
    </div>
  );
}

function speed(bytesPerSecond: number | null): string {
  const gigabytes = (bytesPerSecond ?? 0) / 1e9;
  return gigabytes.toFixed(gigabytes < 100 ? 1 : 0);
}
