// How a vGPU's latest move, park or resume is going, or went.

import { formatPause, formatSize } from "../format";
import type { Move } from "../types";

export function isOpen(move: Move): boolean {
  return move.state === "pending" || move.state === "running";
}

export function LastMove({ move }: { move: Move }) {
  if (isOpen(move)) return <UnderWay move={move} />;
  if (move.state === "failed") {
    return (
      <p class="move failed">
        {move.kind === "move" ? `The move to ${move.destination}` : `The ${move.kind}`} failed: {move.reason}
      </p>
    );
  }
  const deeds = { move: `Moved from ${move.source}`, park: "Written to disk", resume: "Resumed from disk" };
  return (
    <p class="move">
      {deeds[move.kind]}
      {move.kind === "move" && move.pause_ms !== null && ` · paused ${formatPause(move.pause_ms)}`}
      {move.bytes !== null && ` · ${formatSize(move.bytes)}`}
    </p>
  );
}

function UnderWay({ move }: { move: Move }) {
  if (move.phase === "queued" && move.state === "pending") {
    return <p class="move under-way">Queued{move.reason === null ? "…" : `: ${move.reason}`}</p>;
  }
  const deeds = { move: `Moving to ${move.destination}`, park: "Parking", resume: `Resuming on ${move.destination}` };
  const { bytes, bytes_total: total } = move;
  const figures = [
    move.cancel_requested ? "cancelling" : move.phase,
    bytes !== null && formatSize(bytes) + (total === null ? "" : ` of ${formatSize(total)}`),
    move.rate !== null && `${formatSize(move.rate)}/s`,
    move.pause_ms !== null && `paused ${formatPause(move.pause_ms)}`,
    move.estimated_pause_ms !== null && `estimated pause ${formatPause(move.estimated_pause_ms)}`,
  ];
  return (
    <>
      <p class="move under-way">{deeds[move.kind]}…</p>
      {/* These change several times a second, too often to be read out. */}
      <div aria-live="off">
        <progress aria-label={deeds[move.kind]} max={1} value={total ? (bytes ?? 0) / total : 0} />
        <p class="move">{figures.filter(Boolean).join(" · ")}</p>
      </div>
    </>
  );
}
