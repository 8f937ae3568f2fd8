// Small ways to show a value.

import type { ComponentChildren } from "preact";

import { formatClock, formatDuration, formatMoment, secondsOf, UNKNOWN } from "../format";
import { now } from "../pool/store";

const A_DAY = 86400;

export function Meter({ share, children }: { share: number | null; children: ComponentChildren }) {
  return (
    <span class="meter">
      <span class="bar" aria-hidden="true">
        <span style={{ width: `${100 * Math.min(1, share ?? 0)}%` }} />
      </span>
      <span>{children}</span>
    </span>
  );
}

/** Those that are false or null are left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          Boolean(value) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Section({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="section">
      <div class="row">
        <h3>{title}</h3>
        {aside && <div class="row end">{aside}</div>}
      </div>
      {children}
    </section>
  );
}

export function Since({ moment }: { moment: string | null }) {
  return <>{moment === null ? UNKNOWN : formatDuration(now.value - secondsOf(moment))}</>;
}

/** The time alone if it is recent, else with its date. */
export function When({ moment, never = UNKNOWN }: { moment: string | null; never?: string }) {
  if (moment === null) return <span class="muted">{never}</span>;
  const seconds = secondsOf(moment);
  const isRecent = Math.abs(now.value - seconds) < A_DAY / 2;
  return (
    <time dateTime={moment} title={formatMoment(seconds)}>
      {isRecent ? formatClock(seconds) : formatMoment(seconds)}
    </time>
  );
}
