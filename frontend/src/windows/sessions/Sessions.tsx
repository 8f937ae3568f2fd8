// The table of sessions, to act on many at once.

import { useComputed, useSignal } from "@preact/signals";
import { House, OctagonX, Pause, Play, SquareTerminal } from "lucide-preact";

import { askToMove, HOME } from "../../actions/moving";
import { askTo, DEEDS } from "../../actions/sessions";
import { Action } from "../../components/buttons";
import { Choice, Filter } from "../../components/Choice";
import { Copyable } from "../../components/Copyable";
import { DataTable } from "../../components/DataTable";
import { Empty } from "../../components/Notice";
import { count, filtered, formatNumber } from "../../format";
import { mayAct, seesEverything } from "../../pool/store";
import type { Session } from "../../pool/types";
import { awayFromHome, isMovable, isRemote, sessionList, wordsOf } from "../../pool/work";
import { COLUMNS } from "./columns";
import { Ended } from "./Ended";

const isParked = (session: Session) => session.vgpus.some((vgpu) => vgpu.parked);
const SHOWN = {
  all: () => true,
  remote: isRemote,
  parked: isParked,
  queued: (session: Session) => session.state === "queued",
  ended: () => false,
};

export function Sessions() {
  const query = useSignal("");
  const shown = useSignal<keyof typeof SHOWN>("all");
  const ticked = useSignal<ReadonlySet<string>>(new Set());
  const rows = useComputed(() => filtered(sessionList.value.filter(SHOWN[shown.value]), query.value, wordsOf)).value;
  // One that the filter hides is not acted on.
  const chosen = rows.filter(({ id }) => ticked.value.has(id));
  const total = sessionList.value.length;

  return (
    <>
      <div class="toolbar">
        <Choice
          label="Show"
          chosen={shown}
          options={{ all: "Current", remote: "Remote", parked: "Parked", queued: "Queued", ended: "Ended" }}
        />
        <Filter label="Filter sessions" query={query} />
        <span class="muted end" hidden={shown.value === "ended"}>
          {rows.length < total && `${formatNumber(rows.length)} of `}
          {count(total, "session")}
        </span>
      </div>
      {shown.value === "ended" ? (
        <Ended query={query.value} />
      ) : (
        <DataTable
          label="Sessions"
          rows={rows}
          columns={Object.values(COLUMNS).filter((column) => column !== COLUMNS.user || seesEverything.value)}
          keyOf={({ id }) => id}
          selection={mayAct.value ? { keys: ticked, nameOf: ({ name }) => name } : undefined}
          empty={total > 0 ? <p class="empty">No session matches.</p> : <NoSessions />}
        />
      )}
      {chosen.length > 0 && mayAct.value && <BulkActions chosen={chosen} clear={() => (ticked.value = new Set())} />}
    </>
  );
}

function NoSessions() {
  return (
    <Empty icon={SquareTerminal} title={seesEverything.value ? "Nothing is running" : "You have no sessions"}>
      {mayAct.value && <Copyable text="gpupool run -- ./program" what="the command" />}
    </Empty>
  );
}

function BulkActions({ chosen, clear }: { chosen: Session[]; clear: () => void }) {
  const away = chosen.filter((session) => awayFromHome(session).length > 0);
  const awake = chosen.filter((session) => isMovable(session) && session.vgpus.some((vgpu) => !vgpu.parked));
  const parked = chosen.filter(isParked);

  async function moveHome() {
    const [only] = away;
    if (only && away.length === 1 && only.vgpus.length === 1) await askToMove(only, 0, HOME);
    else askTo(DEEDS.home, away);
  }

  return (
    <div class="toolbar bulk" role="group" aria-label="Selected sessions">
      <strong>{formatNumber(chosen.length)} selected</strong>
      <Action icon={House} disabled={away.length === 0} run={moveHome}>
        Move home
      </Action>
      <Action icon={Pause} disabled={awake.length === 0} run={() => askTo(DEEDS.park, awake)}>
        Park
      </Action>
      <Action icon={Play} disabled={parked.length === 0} run={() => askTo(DEEDS.resume, parked)}>
        Resume
      </Action>
      <Action icon={OctagonX} look="danger" run={() => askTo(DEEDS.kill, chosen)}>
        Kill
      </Action>
      <button class="quiet end" onClick={clear}>
        Clear
      </button>
    </div>
  );
}
