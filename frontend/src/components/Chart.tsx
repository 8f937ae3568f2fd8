// One reading over time.

import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";

import { colour, shade } from "../desk/theme";
import { formatClock, formatMoment, known } from "../format";
import { useViewport } from "./useViewport";

const FONT = '10px "Inter Variable", system-ui, sans-serif';
const SHORT_CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const SHORT_DATE = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const TIME_STEPS = [
  60,
  120,
  300,
  600,
  900,
  1800,
  ...[1, 2, 3, 6, 12, 24, 48, 96, 168, 336].map((hours) => 3600 * hours),
];

export interface Series {
  times: number[];
  values: (number | null)[];
  /** Where each value is a mean. */
  peaks?: (number | null)[];
}

interface Props {
  title: string;
  series: Series;
  period: [from: number, until: number];
  latest: number | null;
  format: (value: number) => string;
  /** The top of the scale, unless a value is higher. */
  scale: number;
  /** Its scale goes by powers of two. */
  isBytes?: boolean;
}

export function Chart({ title, series, period, latest, format, scale, isBytes = false }: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const { width, height } = useViewport(holder);
  const plot = useRef<uPlot | null>(null);
  const [pointed, setPointed] = useState<number | null>(null);
  const highest = Math.max(0, ...(series.peaks ?? series.values).map((value) => value ?? 0));
  const top = highest <= scale ? scale : roundedUp(highest, isBytes);
  const hasValues = series.values.some((value) => value !== null);
  const theme = shade.value;

  useEffect(() => {
    if (!holder.current) return;
    const made = (plot.current = new uPlot(optionsFor(format, setPointed), [[], [], []], holder.current));
    return () => made.destroy();
  }, [theme, format]);

  useEffect(() => {
    const chart = plot.current;
    if (!chart || !width) return;
    chart.batch(() => {
      if (chart.width !== width || chart.height !== height) chart.setSize({ width, height });
      chart.setData([series.times, series.peaks ?? series.values.map(() => null), series.values], false);
      chart.setScale("x", { min: period[0], max: period[1] });
      chart.setScale("y", { min: 0, max: top });
    });
  }, [theme, format, series.times, period[1], top, width, height]);

  const pointedAt = pointed === null ? undefined : series.times[pointed];
  const peak = pointed === null ? null : series.peaks?.[pointed];
  return (
    <figure class="chart">
      <figcaption>
        <span class="muted cut">
          {pointedAt ? (period[1] - period[0] > 43200 ? formatMoment : formatClock)(pointedAt) : title}
        </span>
        <strong class="end">{known(pointed === null ? latest : series.values[pointed], format)}</strong>
        {typeof peak === "number" && <span class="muted">peak {format(peak)}</span>}
      </figcaption>
      <div
        class={hasValues ? "plot" : "plot blank"}
        ref={holder}
        role="img"
        aria-label={hasValues ? `${title} over time; the highest is ${format(highest)}` : `${title}: no readings`}
      />
    </figure>
  );
}

function roundedUp(value: number, isBytes: boolean): number {
  if (isBytes) return 2 ** Math.ceil(Math.log2(value));
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

/** A value between two gaps has no line to show it. */
function lonePoints(chart: uPlot, series: number): number[] {
  const values = Array.from<number | null | undefined>(chart.data[series] ?? []);
  const isKnown = (index: number) => typeof values[index] === "number";
  return [...values.keys()].filter((index) => isKnown(index) && !isKnown(index - 1) && !isKnown(index + 1));
}

function optionsFor(format: (value: number) => string, point: (index: number | null) => void): uPlot.Options {
  const axis = { stroke: colour("muted"), font: FONT, ticks: { show: false }, gap: 3 };
  const noDots = { show: false };
  return {
    width: 0,
    height: 0,
    padding: [6, 10, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: noDots },
    scales: { x: { auto: false }, y: { auto: false } },
    hooks: { setCursor: [(chart) => point(chart.cursor.idx ?? null)] },
    series: [
      {},
      { stroke: colour("chart-peak"), width: 1, points: noDots },
      {
        stroke: colour("accent"),
        fill: colour("chart-fill"),
        width: 1.5,
        points: { show: false, size: 5, filter: lonePoints },
      },
    ],
    axes: [
      {
        ...axis,
        size: 20,
        gap: 7,
        space: 52,
        incrs: TIME_STEPS,
        grid: { show: false },
        values: (_chart, times, _axis, _space, step) =>
          times.map((time) => (step < 86400 ? SHORT_CLOCK : SHORT_DATE).format(1000 * time)),
      },
      {
        ...axis,
        size: (_chart, labels: string[] | null) => 6 + 6 * Math.max(4, ...(labels ?? []).map((label) => label.length)),
        grid: { stroke: colour("line"), width: 1 },
        splits: (_chart, _axis, _least, most) => [0, most / 2, most],
        values: (_chart, values) => values.map((value) => (value ? format(value) : "0")),
      },
    ],
  };
}
