// Where one vGPU lies, how its last move went, and the button that brings it home.

import { useSignal } from "@preact/signals";

import { moveHome } from "../api";
import { Badge } from "../components/Badge";
import { formatPause, formatSize } from "../format";
import { connection } from "../store";
import type { Move, Session, Vgpu } from "../types";

interface Props {
  session: Session;
  vgpu: Vgpu;
  number: number;
}

export function VgpuPlace({ session, vgpu, number }: Props) {
  const lastMove = session.moves.findLast((move) => move.vgpu === number);
  const asking = useSignal(false);
  // Shown until another move has started, after which it would mislead.
  const refusal = useSignal<{ reason: string; lastMove?: string } | null>(null);
  const moving = lastMove?.state === "pending" || lastMove?.state === "running";

  async function ask() {
    asking.value = true;
    refusal.value = null;
    const reason = await moveHome(session.id, number);
    refusal.value = reason === null ? null : { reason, lastMove: lastMove?.id };
    asking.value = false;
  }

  return (
    <div class="vgpu" data-vgpu={number}>
      <div class="place">
        {session.vgpus.length > 1 && <span class="muted">vGPU {number}</span>}
        <strong>{vgpu.gpu}</strong>
        <Badge tone={vgpu.local ? "good" : "warn"}>{vgpu.local ? "local" : "remote"}</Badge>
        {!vgpu.local && session.home_node !== null && (
          <button
            class="primary"
            disabled={asking.value || moving || connection.value !== "live"}
            onClick={() => void ask()}
          >
            Move home
          </button>
        )}
      </div>
      <div aria-live="polite">{lastMove && <LastMove move={lastMove} />}</div>
      {refusal.value && refusal.value.lastMove === lastMove?.id && (
        <p class="notice bad" role="alert">
          Not moved: {refusal.value.reason}
        </p>
      )}
    </div>
  );
}

function LastMove({ move }: { move: Move }) {
  switch (move.state) {
    case "pending":
    case "running":
      return <p class="move under-way">Moving to {move.destination}…</p>;
    case "failed":
      return (
        <p class="move failed">
          The move to {move.destination} failed: {move.reason}
        </p>
      );
    case "done":
      return (
        <p class="move">
          Moved from {move.source}
          {move.pause_ms !== null && ` · paused ${formatPause(move.pause_ms)}`}
          {move.bytes !== null && ` · ${formatSize(move.bytes)}`}
        </p>
      );
  }
}
