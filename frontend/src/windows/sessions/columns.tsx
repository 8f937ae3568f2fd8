// The columns that tables of sessions share.

import { GripVertical } from "lucide-preact";

import { dragVgpu, isDraggable } from "../../actions/dragging";
import { Badge } from "../../components/Badge";
import { type Column, DataTable } from "../../components/DataTable";
import { Since } from "../../components/figures";
import { opening, PlaceLink, UserLink } from "../../components/links";
import { SessionState } from "../../components/states";
import { formatCommand, formatFrequency, formatShare, formatSize, formatTraffic, known, secondsOf } from "../../format";
import type { Session, Vgpu } from "../../pool/types";
import { isRemote, type Rates, ratesOf } from "../../pool/work";

const MOST_ROWS = 8;

export function Whereabouts({ place }: { place: Vgpu }) {
  if (place.parked) return <Badge>parked</Badge>;
  return <Badge tone={place.local ? "good" : "warn"}>{place.local ? "local" : "remote"}</Badge>;
}

function Name({ session }: { session: Session }) {
  // Of several vGPUs, the map has a chip for each.
  const canDrag = isDraggable(session) && session.vgpus.length === 1;
  return (
    <a
      class={canDrag ? "name draggable" : "name"}
      title={formatCommand(session.command)}
      draggable={false}
      onPointerDown={(press) => canDrag && dragVgpu(press, session, 0)}
      {...opening(`session/${session.id}`)}
    >
      <GripVertical size={13} />
      <span class="cut">{session.name}</span>
      {session.job && (
        <span class="rank" title={`Rank ${session.job.rank} of the ${session.job.size} in job ${session.job.id}`}>
          rank {session.job.rank}
        </span>
      )}
    </a>
  );
}

function RunsOn({ session }: { session: Session }) {
  const shown = session.vgpus.find((vgpu) => !vgpu.local && !vgpu.parked) ?? session.vgpus[0];
  if (!shown) return <span class="muted">No GPU yet</span>;
  return (
    <span class="row">
      <span class="cut">
        <PlaceLink place={shown.gpu} />
      </span>
      {session.vgpus.length > 1 && <span class="muted">+{session.vgpus.length - 1}</span>}
      <Whereabouts place={shown} />
    </span>
  );
}

function rate(title: string, field: keyof Rates, format: (value: number) => string, spare: number): Column<Session> {
  const isOfTheLink = field === "traffic" || field === "networkShare";
  const value = (session: Session) => (isOfTheLink && !isRemote(session) ? null : ratesOf(session.id)?.[field]);
  return {
    title,
    cell: (session) => known(value(session), format),
    sort: value,
    width: field === "traffic" ? 100 : 88,
    spare,
    isFigure: true,
  };
}

export const COLUMNS = {
  name: { title: "Session", cell: (session) => <Name session={session} />, sort: ({ name }) => name },
  user: { title: "User", cell: ({ user }) => <UserLink name={user} />, sort: ({ user }) => user, width: 100, spare: 2 },
  state: {
    title: "State",
    cell: (session) => <SessionState session={session} />,
    sort: ({ state }) => state,
    width: 96,
    spare: 1,
  },
  place: {
    title: "Runs on",
    cell: (session) => <RunsOn session={session} />,
    sort: ({ vgpus }) => vgpus[0]?.gpu,
    width: 178,
  },
  memory: rate("Memory", "memory", formatSize, 7),
  calls: rate("Calls", "calls", formatFrequency, 6),
  traffic: rate("Traffic", "traffic", formatTraffic, 4),
  lost: rate("Time lost", "networkShare", formatShare, 3),
  age: {
    title: "Age",
    cell: ({ created_at }) => <Since moment={created_at} />,
    sort: ({ created_at }) => -secondsOf(created_at),
    width: 100,
    spare: 5,
    isFigure: true,
  },
} satisfies Record<string, Column<Session>>;

/** For a part of another window. */
export function SomeSessions({ label, rows, empty }: { label: string; rows: Session[]; empty: string }) {
  if (rows.length === 0) return <p class="muted">{empty}</p>;
  return (
    <div class="inset" style={{ height: `${34 + 36 * Math.min(MOST_ROWS, rows.length)}px` }}>
      <DataTable label={label} rows={rows} columns={Object.values(COLUMNS)} keyOf={({ id }) => id} empty={null} />
    </div>
  );
}
