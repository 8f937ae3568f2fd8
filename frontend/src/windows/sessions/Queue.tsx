// Who waits for a GPU, and why: new sessions in their order, after parked ones that are to resume.

import { computed, useSignal } from "@preact/signals";
import { ChevronsUp, Hourglass, X } from "lucide-preact";

import { askForPriority, askTo, cancel, DEEDS } from "../../actions/sessions";
import { Action } from "../../components/buttons";
import { Filter } from "../../components/Choice";
import { type Column, DataTable } from "../../components/DataTable";
import { Since } from "../../components/figures";
import { UserLink, WindowLink } from "../../components/links";
import { Empty, Prose } from "../../components/Notice";
import { filtered, formatNumber, secondsOf } from "../../format";
import { mayAct, places, seesEverything } from "../../pool/store";
import type { Move, Session } from "../../pool/types";
import { openMoves, sessionList } from "../../pool/work";

interface Waiter {
  session: Session;
  /** Of a resume, 0. */
  position: number;
  reason: string;
  since: string;
  /** Of a job, those of all its ranks that have arrived. */
  gpus: number;
  resume?: Move;
}

const waiters = computed<Waiter[]>(() => {
  const resumes = openMoves.value
    .filter(({ move }) => move.phase === "queued")
    .map(({ session, move }) => ({
      session,
      position: 0,
      reason: move.reason ?? "",
      since: move.created_at ?? session.created_at,
      gpus: session.gpus,
      resume: move,
    }));
  const queued = new Map<string, Waiter>();
  for (const session of sessionList.value) {
    const place = places.rows.get(session.id);
    if (!place) continue;
    const key = session.job?.id ?? session.id;
    const { position, reason } = place;
    const waiter = queued.get(key) ?? { session, position, reason, since: session.created_at, gpus: 0 };
    waiter.gpus += session.gpus;
    queued.set(key, waiter);
  }
  return [...resumes, ...queued.values()].sort((a, b) => a.position - b.position);
});

const COLUMNS: Column<Waiter>[] = [
  { title: "Place", cell: ({ position }) => position || "Resume", sort: ({ position }) => -position, width: 74 },
  {
    title: "Session, and why it waits",
    cell: ({ session, reason, resume }) => (
      <>
        <strong class="cut">
          <WindowLink to={`session/${session.id}`}>{session.name}</WindowLink>
          {session.job && !resume && <span class="rank"> {session.job.size} ranks</span>}
        </strong>
        <small class="muted two-lines" title={reason}>
          <Prose text={reason} />
        </small>
      </>
    ),
    sort: ({ session }) => session.name,
  },
  {
    title: "User",
    cell: ({ session }) => <UserLink name={session.user} />,
    sort: ({ session }) => session.user,
    width: 100,
    spare: 2,
  },
  {
    title: "GPUs",
    cell: ({ gpus }) => gpus,
    sort: ({ gpus }) => gpus,
    width: 64,
    spare: 3,
    isFigure: true,
  },
  {
    title: "Priority",
    cell: ({ session }) => session.priority,
    sort: ({ session }) => session.priority,
    width: 76,
    spare: 4,
    isFigure: true,
  },
  {
    title: "Waiting",
    cell: ({ since }) => <Since moment={since} />,
    sort: ({ since }) => -secondsOf(since),
    width: 100,
    spare: 1,
    isFigure: true,
  },
];

const ACTIONS: Column<Waiter> = {
  title: "Actions",
  hidesTitle: true,
  width: 80,
  isFigure: true,
  cell: ({ session, resume }) =>
    resume ? (
      <Action icon={X} look="quiet icon" label={`Cancel the resume of ${session.name}`} run={() => cancel(resume)} />
    ) : (
      <>
        <Action
          icon={ChevronsUp}
          look="quiet icon"
          label={`Priority of ${session.name}`}
          run={() => askForPriority(session)}
        />
        <Action icon={X} look="quiet icon" label={`Kill ${session.name}`} run={() => askTo(DEEDS.kill, [session])} />
      </>
    ),
};

export function Queue() {
  const query = useSignal("");
  const all = waiters.value;
  if (all.length === 0) {
    return (
      <Empty icon={Hourglass} title={seesEverything.value ? "Nobody is waiting" : "None of your sessions is waiting"}>
        A session for which there is no room waits here, with the reason.
      </Empty>
    );
  }
  return (
    <>
      <div class="toolbar">
        <Filter label="Filter the queue" query={query} />
        <span class="muted end">{formatNumber(all.length)} waiting. The first that fits starts.</span>
      </div>
      <DataTable
        label="Queue"
        rows={filtered(all, query.value, ({ session, reason }) => `${session.name} ${session.user} ${reason}`)}
        columns={mayAct.value ? [...COLUMNS, ACTIONS] : COLUMNS}
        keyOf={({ session, resume }) => resume?.id ?? session.id}
        rowHeight={60}
        empty={<p class="empty">No session matches.</p>}
      />
    </>
  );
}
