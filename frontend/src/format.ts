const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
// Made once: making one takes a thousand times as long as using it.
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

export const UNKNOWN = "–";

/** node2 comes before node10. */
export const byName = new Intl.Collator("en", { numeric: true }).compare;

/** The same as `format_size` in gpupool/sizes.py, so that the page and the commands agree. */
export function formatSize(bytes: number): string {
  const inUnit = (power: number) => Number((bytes / 1024 ** power).toFixed(1));
  let power = 0;
  while (power < UNITS.length - 1 && inUnit(power) >= 1024) power += 1;
  return `${inUnit(power)} ${UNITS[power] ?? ""}`;
}

export const formatNumber = (number: number) => WHOLE.format(number);
export const formatHours = (hours: number) => (hours < 1000 ? hours.toFixed(hours < 10 ? 2 : 1) : formatNumber(hours));
export const formatTraffic = (bytes: number) => `${formatSize(Math.round(bytes))}/s`;
export const formatFrequency = (number: number) => `${COMPACT.format(number)}/s`;
export const formatPercent = (percent: number) => `${Math.round(percent)}%`;
export const formatShare = (share: number) => formatPercent(100 * share);
export const formatDegrees = (degrees: number) => `${Math.round(degrees)} °C`;

export function formatPower(watts: number): string {
  if (watts < 999.5) return `${Math.round(watts)} W`;
  const [divisor, unit] = watts < 999_500 ? [1e3, "kW"] : [1e6, "MW"];
  return `${Number((watts / divisor).toPrecision(3))} ${unit}`;
}

export function formatPause(ms: number): string {
  return ms >= 999.5 ? `${(ms / 1000).toFixed(2)} s` : `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
}

export function formatDuration(seconds: number): string {
  const whole = Math.max(0, Math.floor(seconds));
  const two = (large: number, unit: string, small: number, smallUnit: string) =>
    `${Math.floor(large)} ${unit}` + (small >= 1 ? ` ${Math.floor(small)} ${smallUnit}` : "");
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min`;
  if (whole < 86400) return two(whole / 3600, "h", (whole % 3600) / 60, "min");
  return two(whole / 86400, "d", (whole % 86400) / 3600, "h");
}

export const secondsOf = (moment: string) => Date.parse(moment) / 1000;
export const formatClock = (seconds: number) => CLOCK.format(1000 * seconds);
export const formatMoment = (seconds: number) => MOMENT.format(1000 * seconds);

export function known<Value>(value: Value | null | undefined, format: (value: Value) => string): string {
  return value === null || value === undefined ? UNKNOWN : format(value);
}

/** As it would be typed in a shell. */
export function formatCommand(words: string[]): string {
  const quoted = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : quoted(word))).join(" ");
}

export function count(number: number, noun: string): string {
  return `${formatNumber(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** A test for whether a text holds each word of the query, in any letter case. */
export function matcher(query: string): (text: string) => boolean {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => {
    const lower = text.toLowerCase();
    return words.every((word) => lower.includes(word));
  };
}

export function filtered<Row>(rows: Row[], query: string, textOf: (row: Row) => string): Row[] {
  const matches = matcher(query);
  return query.trim() ? rows.filter((row) => matches(textOf(row))) : rows;
}
