// How a move, park or resume is going, or went.

import { cancel } from "../../actions/sessions";
import { Action } from "../../components/buttons";
import { WindowLink } from "../../components/links";
import { Prose } from "../../components/Notice";
import { formatPause, formatSize, formatTraffic } from "../../format";
import { mayAct } from "../../pool/store";
import type { Move, Session } from "../../pool/types";

export function shareDone({ bytes, bytes_total: total }: Move): number {
  return total ? Math.min(1, (bytes ?? 0) / total) : 0;
}

export function Outcome({ move }: { move: Move }) {
  if (move.state === "failed") {
    return (
      <span class="toned bad">
        {move.kind === "move" ? `The move to ${move.destination}` : `The ${move.kind}`} failed:{" "}
        <Prose text={move.reason ?? ""} />
      </span>
    );
  }
  const deeds = {
    move: `Moved from ${move.source} to ${move.destination}`,
    park: `Parked from ${move.source}`,
    resume: `Resumed on ${move.destination}`,
  };
  return (
    <span>
      {deeds[move.kind]}
      <span class="muted">
        {move.kind === "move" && move.pause_ms !== null && ` · paused ${formatPause(move.pause_ms)}`}
        {move.bytes !== null && ` · ${formatSize(move.bytes)}`}
      </span>
    </span>
  );
}

/** A list item. Without its session, it does not name it. */
export function OpenMove({ session, move }: { session?: Session; move: Move }) {
  const isQueued = move.phase === "queued" && move.state === "pending";
  const deeds = {
    move: `Moving from ${move.source} to ${move.destination}`,
    park: `Parking from ${move.source}`,
    resume: isQueued ? "Queued to resume" : `Resuming on ${move.destination}`,
  };
  const { bytes, bytes_total: total } = move;
  const figures = [
    move.cancel_requested ? "cancelling" : move.phase,
    bytes !== null && formatSize(bytes) + (total === null ? "" : ` of ${formatSize(total)}`),
    move.rate !== null && formatTraffic(move.rate),
    move.pause_ms !== null && `paused ${formatPause(move.pause_ms)}`,
    move.estimated_pause_ms !== null && `estimated pause ${formatPause(move.estimated_pause_ms)}`,
  ];
  return (
    <li class="open-move" data-move={move.id}>
      <div class="text">
        <p class="cut">
          {session && (
            <strong>
              <WindowLink to={`session/${session.id}`}>{session.name}</WindowLink>{" "}
            </strong>
          )}
          {deeds[move.kind]}
          {move.rule !== null && <span class="muted"> by the rule {move.rule}</span>}
        </p>
        {!isQueued && <progress aria-label={deeds[move.kind]} max={1} value={shareDone(move)} />}
        <small class="muted">{isQueued ? move.reason : figures.filter(Boolean).join(" · ")}</small>
      </div>
      {mayAct.value && (
        <Action disabled={move.cancel_requested} run={() => cancel(move)}>
          Cancel
        </Action>
      )}
    </li>
  );
}
