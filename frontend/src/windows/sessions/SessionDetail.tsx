// One session: what it runs, where, how fast, and how it got there.

import { ChevronsUp, OctagonX, SearchX } from "lucide-preact";

import { askForPriority, askTo, DEEDS } from "../../actions/sessions";
import { Badge } from "../../components/Badge";
import { Body } from "../../components/Body";
import { Action } from "../../components/buttons";
import { Chart } from "../../components/Chart";
import { Copyable } from "../../components/Copyable";
import { Facts, Section, Since, When } from "../../components/figures";
import { PlaceLink, UserLink, WindowLink } from "../../components/links";
import { Empty, Notice, Prose } from "../../components/Notice";
import { SessionState } from "../../components/states";
import { useSamples } from "../../components/useSamples";
import { useTitle } from "../../desk/titles";
import { formatCommand, formatFrequency, formatShare, formatTraffic } from "../../format";
import { route } from "../../pool/api";
import { mayAct, now, places, sessions } from "../../pool/store";
import type { Session } from "../../pool/types";
import { useListing } from "../../pool/useListing";
import { hasEnded, isOpen, ranksOf, type Rates, ratesOf } from "../../pool/work";
import { SomeSessions } from "./columns";
import { Outcome } from "./MoveLine";
import { VgpuCard } from "./VgpuCard";

const CHARTED_SECONDS = 180;
const MOST_MOVES = 20;

export function SessionDetail({ subject: id }: { subject: string }) {
  const live = sessions.rows.get(id);
  // The feed has only those that have not ended. A wrapper may still correct a loss.
  const { data: past, refusal } = useListing<Session>(live ? null : route`sessions/${id}`, { everySeconds: 15 });
  const session = live ?? past;
  useTitle(`session/${id}`, session?.name);
  if (!session) {
    return refusal === undefined ? (
      <p class="empty">Loading…</p>
    ) : (
      <Empty icon={SearchX} title="This session cannot be shown">
        <p>
          <Prose text={refusal} />
        </p>
      </Empty>
    );
  }
  const isRunning = !hasEnded(session) && session.vgpus.length > 0;
  return (
    <>
      <div class="toolbar">
        <SessionState session={session} />
        {session.direct && <Badge>direct: it cannot move</Badge>}
        {session.is_allocation && <Badge>allocation</Badge>}
        {mayAct.value && !hasEnded(session) && (
          <span class="row end">
            {session.state === "queued" && (
              <Action icon={ChevronsUp} run={() => askForPriority(session)}>
                Priority
              </Action>
            )}
            <Action icon={OctagonX} look="danger" run={() => askTo(DEEDS.kill, [session])}>
              Kill
            </Action>
          </span>
        )}
      </div>
      <Body>
        <Standing session={session} />
        {session.command.length > 0 && <Copyable text={formatCommand(session.command)} what="the command" />}
        <Summary session={session} />
        {isRunning && (
          <Section title="vGPUs">
            {session.vgpus.map((place, number) => (
              <VgpuCard key={number} session={session} place={place} number={number} />
            ))}
          </Section>
        )}
        {session.job && (
          <Section title="Ranks of its job">
            <SomeSessions label="Ranks" rows={ranksOf(session.job.id)} empty="All have ended." />
          </Section>
        )}
        {isRunning && !session.direct && !session.is_allocation && <RateCharts rates={ratesOf(session.id)} />}
        <PastMoves session={session} />
      </Body>
    </>
  );
}

function Standing({ session }: { session: Session }) {
  const place = places.rows.get(session.id);
  if (place) {
    return (
      <Notice tone="warn">
        It is {place.position} of {place.length} in the queue: <Prose text={place.reason} />
      </Notice>
    );
  }
  if (session.reason !== null) {
    return (
      <Notice tone={session.state === "lost" ? "bad" : "warn"}>
        <Prose text={session.reason} />
      </Notice>
    );
  }
  return session.vgpus.length > 0 || hasEnded(session) ? null : (
    <Notice tone="neutral">No GPU yet. It asks for one at its first CUDA call.</Notice>
  );
}

function Summary({ session }: { session: Session }) {
  const { started_at: start, ended_at: end, deadline, allocation, job } = session;
  return (
    <Facts
      facts={{
        User: <UserLink name={session.user} />,
        "Started from":
          session.home_node === null ? "A machine that is not a node" : <PlaceLink place={session.home_node} />,
        "Running for": start && !hasEnded(session) && <Since moment={start} />,
        Started: start && hasEnded(session) && <When moment={start} />,
        Ended: end && <When moment={end} />,
        "Exit status": session.exit_code !== null && String(session.exit_code),
        "Ran on": hasEnded(session) && session.vgpus.map(({ gpu }) => gpu).join(", "),
        "To be killed": deadline && !hasEnded(session) && <When moment={deadline} />,
        Priority: session.priority,
        Within: allocation && <WindowLink to={`session/${allocation}`}>{allocation}</WindowLink>,
        Job: job && <WindowLink to={`session/${job.id}`}>{job.id}</WindowLink>,
        Rank: job && `${job.rank} of ${job.size}`,
        Id: <code>{session.id}</code>,
      }}
    />
  );
}

function RateCharts({ rates }: { rates: Rates | null }) {
  const samples = useSamples(rates);
  const times = samples.map(({ at }) => at);
  const chart = (field: keyof Rates) => ({
    series: { times, values: samples.map(({ values }) => values?.[field] ?? null) },
    period: [now.value - Math.min(CHARTED_SECONDS, Math.max(60, now.value - (times[0] ?? 0))), now.value] as [
      number,
      number,
    ],
    latest: rates?.[field] ?? null,
  });
  return (
    <div class="charts">
      <Chart title="CUDA calls" format={formatFrequency} scale={10} {...chart("calls")} />
      <Chart title="Network traffic" format={formatTraffic} scale={1024} isBytes {...chart("traffic")} />
      <Chart title="Time lost to the network" format={formatShare} scale={0.1} {...chart("networkShare")} />
    </div>
  );
}

function PastMoves({ session }: { session: Session }) {
  const moves = session.moves.filter((move) => !isOpen(move)).slice(-MOST_MOVES);
  return (
    <Section title="Moves">
      {moves.length === 0 && <p class="muted">It has not moved.</p>}
      <ul class="lines">
        {moves.toReversed().map((move) => (
          <li key={move.id}>
            <span class="text">
              {session.vgpus.length > 1 && <span class="muted">vGPU {move.vgpu}: </span>}
              <Outcome move={move} /> {move.rule !== null && <Badge>rule {move.rule}</Badge>}
            </span>
            <span class="muted end">
              <When moment={move.created_at} />
            </span>
          </li>
        ))}
      </ul>
    </Section>
  );
}
