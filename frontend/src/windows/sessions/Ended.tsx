// The sessions that ended last.

import { type Column, DataTable } from "../../components/DataTable";
import { When } from "../../components/figures";
import { Loaded } from "../../components/Notice";
import { formatDuration, known, secondsOf } from "../../format";
import type { Session } from "../../pool/types";
import { useEnded } from "../../pool/useEnded";
import { COLUMNS } from "./columns";

const LISTED = 100;

function secondsRun({ started_at: start, ended_at: end }: Session): number | null {
  return start && end ? secondsOf(end) - secondsOf(start) : null;
}

function outcomeOf({ reason, exit_code: code, state }: Session): string {
  return reason ?? (code === null ? state : `exit status ${code}`);
}

const ENDED_COLUMNS: Column<Session>[] = [
  COLUMNS.name,
  COLUMNS.user,
  COLUMNS.state,
  { title: "Outcome", cell: outcomeOf, sort: outcomeOf },
  {
    title: "Ran for",
    cell: (session) => known(secondsRun(session), formatDuration),
    sort: secondsRun,
    width: 100,
    spare: 4,
    isFigure: true,
  },
  {
    title: "Ended",
    cell: ({ ended_at }) => <When moment={ended_at} />,
    sort: ({ ended_at }) => secondsOf(ended_at ?? ""),
    width: 150,
    spare: 3,
    isFigure: true,
  },
];

export function Ended({ query }: { query: string }) {
  return (
    <Loaded listing={useEnded(query, LISTED)}>
      {(rows) => (
        <>
          <DataTable
            label="Ended sessions"
            rows={rows}
            columns={ENDED_COLUMNS}
            keyOf={({ id }) => id}
            empty={<p class="empty">{query ? "No session matches." : "No session has ended yet."}</p>}
          />
          {rows.length === LISTED && (
            <p class="legend">These are the last {LISTED}. The filter finds earlier ones by name, id or user.</p>
          )}
        </>
      )}
    </Loaded>
  );
}
