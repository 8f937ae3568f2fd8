// GPU-hours by user or by group.

import { useSignal } from "@preact/signals";
import { ChartBar, Download } from "lucide-preact";

import { Choice } from "../components/Choice";
import { type Column, DataTable } from "../components/DataTable";
import { Meter } from "../components/figures";
import { UserLink } from "../components/links";
import { Empty, Loaded } from "../components/Notice";
import { formatHours, formatShare } from "../format";
import { route } from "../pool/api";
import type { Usage as Report } from "../pool/replies";
import { seesEverything } from "../pool/store";
import { useListing } from "../pool/useListing";

type Row = Report["rows"][number];

export function Usage() {
  const by = useSignal<"user" | "group">("user");
  const since = useSignal<"24h" | "7d" | "30d" | "365d">("30d");
  const isByUser = by.value === "user" || !seesEverything.value;
  const path = route`usage?by=${isByUser ? "user" : "group"}&since=${since.value}`;
  const listing = useListing<Report>(path, { topic: "people", everySeconds: 10 });
  const hours = listing.data?.rows.map((row) => row.gpu_hours) ?? [];
  const total = hours.reduce((sum, each) => sum + each, 0);

  const columns: Column<Row>[] = [
    {
      title: isByUser ? "User" : "Group",
      cell: ({ name }) => (isByUser ? <UserLink name={name} /> : name),
      sort: ({ name }) => name,
      width: 150,
    },
    {
      title: "GPU-hours",
      cell: (row) => <Meter share={row.gpu_hours / (hours[0] || 1)}>{formatHours(row.gpu_hours)}</Meter>,
      sort: (row) => row.gpu_hours,
    },
  ];
  // Groups overlap, so their hours are no parts of a whole.
  if (isByUser && seesEverything.value) {
    columns.push({
      title: "Share",
      cell: (row) => formatShare(row.gpu_hours / (total || 1)),
      width: 70,
      spare: 1,
      isFigure: true,
    });
  }

  return (
    <>
      <div class="toolbar">
        {seesEverything.value && <Choice label="By" chosen={by} options={{ user: "Users", group: "Groups" }} />}
        <Choice
          label="Period"
          chosen={since}
          options={{ "24h": "24 h", "7d": "7 d", "30d": "30 d", "365d": "1 year" }}
        />
        <a class="button end" href={`/api/${path}&format=csv`} download>
          <Download size={14} /> CSV
        </a>
      </div>
      <Loaded listing={listing}>
        {({ rows }) => (
          <DataTable
            label="GPU-hours"
            rows={rows}
            columns={columns}
            keyOf={({ name }) => name}
            empty={<Empty icon={ChartBar} title="No GPU was used in this period" />}
          />
        )}
      </Loaded>
      {hours.length > 0 && (
        <p class="legend">
          {isByUser
            ? `${formatHours(total)} GPU-hours in all.`
            : "A user counts in full for each group that they are in."}
        </p>
      )}
    </>
  );
}
