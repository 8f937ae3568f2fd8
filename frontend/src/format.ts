const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** The same as `format_size` in gpupool/sizes.py, so that the page and the commands agree. */
export function formatSize(bytes: number): string {
  const inUnit = (power: number) => Number((bytes / 1024 ** power).toFixed(1));
  let power = 0;
  while (power < UNITS.length - 1 && inUnit(power) >= 1024) power += 1;
  return `${inUnit(power)} ${UNITS[power] ?? ""}`;
}

export function formatPause(ms: number): string {
  return ms >= 999.5 ? `${(ms / 1000).toFixed(2)} s` : `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
}

/** As it would be typed in a shell. */
export function formatCommand(words: string[]): string {
  const quoted = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : quoted(word))).join(" ");
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}
