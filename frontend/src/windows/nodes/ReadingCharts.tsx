// The charts of a GPU, a node or the pool: live, or over a period of the history.

import { type Signal } from "@preact/signals";
import { useMemo } from "preact/hooks";

import { Chart, type Series } from "../../components/Chart";
import { Choice } from "../../components/Choice";
import { Notice } from "../../components/Notice";
import { LIVE_SECONDS, useSamples } from "../../components/useSamples";
import { formatDegrees, formatPercent, formatPower, formatSize, formatTraffic, secondsOf } from "../../format";
import { route } from "../../pool/api";
import type { Readings } from "../../pool/hardware";
import type { History, HistoryField } from "../../pool/replies";
import { now } from "../../pool/store";
import { useListing } from "../../pool/useListing";

const PERIODS = { live: LIVE_SECONDS, hour: 3600, day: 86400, week: 7 * 86400, month: 30 * 86400 };
export type Period = keyof typeof PERIODS;

export function PeriodChoice({ period }: { period: Signal<Period> }) {
  return (
    <Choice
      label="Period"
      chosen={period}
      options={{ live: "Live", hour: "1 h", day: "24 h", week: "7 d", month: "30 d" }}
    />
  );
}

interface Props {
  /** With none, the whole pool. */
  place?: string;
  period: Period;
  latest: Readings;
  memoryTotal: number;
}

export function ReadingCharts({ place, period, latest, memoryTotal }: Props) {
  const seconds = PERIODS[period];
  const path = (place ? route`history/${place}` : "history") + route`?since=${seconds}s`;
  const { data, refusal } = useListing<History>(path, {
    everySeconds: period === "live" ? undefined : period === "hour" ? 15 : 60,
  });
  const samples = useSamples(latest);

  const { times, past, recent } = useMemo(() => {
    // Live, the history fills the time before the window was opened.
    const recent = period === "live" ? samples : [];
    const past = (data?.points ?? []).filter(({ at }) => secondsOf(at) < (recent[0]?.at ?? Infinity));
    return { past, recent, times: [...past.map(({ at }) => secondsOf(at)), ...recent.map(({ at }) => at)] };
  }, [data, period, period === "live" && samples]);

  function chart(name: keyof Readings, field: HistoryField) {
    const values = [
      ...past.map((point) => point[field]?.mean ?? null),
      ...recent.map((sample) => sample.values?.[name] ?? null),
    ];
    const series: Series = {
      times,
      values,
      peaks: period === "live" ? undefined : past.map((point) => point[field]?.peak ?? null),
    };
    return { series, latest: latest[name], period: [now.value - seconds, now.value] as [number, number] };
  }

  return (
    <>
      {refusal !== undefined && <Notice>The history is not shown: {refusal}</Notice>}
      <div class="charts five">
        <Chart
          title={place?.includes(":") ? "Load" : "Mean load"}
          format={formatPercent}
          scale={100}
          {...chart("load", "load_percent")}
        />
        <Chart
          title="Memory"
          format={formatSize}
          scale={memoryTotal || 1024}
          isBytes
          {...chart("memory", "memory_used")}
        />
        <Chart
          title={place?.includes(":") ? "Temperature" : "Hottest"}
          format={formatDegrees}
          scale={100}
          {...chart("temperature", "temperature_c")}
        />
        <Chart title="Power" format={formatPower} scale={100} {...chart("power", "power_w")} />
        <Chart title="Link" format={formatTraffic} scale={1024} isBytes {...chart("traffic", "traffic")} />
      </div>
    </>
  );
}
