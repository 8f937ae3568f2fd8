// The dialog that chooses where a vGPU goes, and shows the pause before anything is moved.

import { effect, useSignal } from "@preact/signals";
import { ArrowRight } from "lucide-preact";
import { useMemo } from "preact/hooks";

import { Badge } from "../components/Badge";
import { Filter } from "../components/Choice";
import { ask, hasQuestion } from "../components/dialogs";
import { Amount, amountIn, textIn } from "../components/fields";
import { Notice, Prose } from "../components/Notice";
import { toast } from "../components/toasts";
import { count, filtered, formatPause } from "../format";
import { get, post, reasonOf, Refusal, route } from "../pool/api";
import { nodeOf, slotList } from "../pool/hardware";
import type { Destinations } from "../pool/replies";
import { sessions } from "../pool/store";
import type { Move, Session } from "../pool/types";
import { isOpen } from "../pool/work";

export const HOME = "local";
const MOST_OFFERED = 40;

interface Props {
  session: Session;
  vgpu: number;
  known: Destinations;
}

export function destinationsRoute(session: string, vgpu: number): string {
  return route`destinations?session=${session}&vgpu=${vgpu}`;
}

export function destinationsOf(session: Session, vgpu: number): Promise<Destinations> {
  const nowhere = { pauses_ms: {}, obstacles: {}, measured: false, home: null, home_obstacle: null };
  return get<Destinations>(destinationsRoute(session.id, vgpu)).catch((error: unknown) => ({
    ...nowhere,
    refusal: reasonOf(error),
  }));
}

export function obstacleAt(known: Destinations, gpu: string): string | undefined {
  return known.refusal ?? (gpu in known.pauses_ms ? undefined : (known.obstacles[gpu] ?? `${gpu} is not in service`));
}

export function nameOfVgpu(session: Session, vgpu: number): string {
  return session.vgpus.length > 1 ? `${session.name}, vGPU ${vgpu}` : session.name;
}

/** To a GPU, to HOME, or with neither to one that the user is to choose. */
export async function askToMove(session: Session, vgpu: number, to?: string): Promise<void> {
  // First, so that nothing can be confirmed before its pause is shown.
  const known = await destinationsOf(session, vgpu);
  if (hasQuestion()) return; // the user has turned to something else meanwhile
  if (known.refusal !== null) {
    toast("bad", known.refusal, "Not moved");
    return;
  }
  ask({
    title: `Move ${nameOfVgpu(session, vgpu)}${to === HOME ? " home" : ""}?`,
    body: (
      <>
        {to === undefined ? (
          <Picker session={session} vgpu={vgpu} known={known} />
        ) : (
          <Forecast session={session} vgpu={vgpu} known={known} gpu={to === HOME ? known.home : to} />
        )}
        <details>
          <summary>Limit the pause</summary>
          <Amount name="max_pause_ms" label="Give up if it would be longer than" unit="ms" min={1} blank="No limit" />
        </details>
      </>
    ),
    verb: "Move",
    async submit(form) {
      const place = to ?? textIn(form, "to");
      if (!place) throw new Refusal("no GPU is chosen.");
      const body = { to: place, vgpu, max_pause_ms: amountIn(form, "max_pause_ms") };
      tellOutcome(session, await post<Move>(route`sessions/${session.id}/moves`, body));
    },
  });
}

/** A failure comes as a notification anyway. */
function tellOutcome({ id, name }: Session, started: Move): void {
  const stop = effect(() => {
    const session = sessions.rows.get(id);
    const move = session?.moves.find((each) => each.id === started.id) ?? started;
    if (session && isOpen(move)) return;
    queueMicrotask(() => stop());
    if (move.state !== "done") return;
    const pause =
      move.kind === "move" && move.pause_ms !== null ? `, after a pause of ${formatPause(move.pause_ms)}` : "";
    toast("good", `${name} is now on ${move.destination}${pause}.`);
  });
}

function Forecast({ session, vgpu, known, gpu }: Props & { gpu: string | null }) {
  const obstacle = gpu === null ? known.home_obstacle : obstacleAt(known, gpu);
  if (obstacle || gpu === null) {
    return (
      <Notice tone="warn">
        It cannot go there now: <Prose text={obstacle ?? "it has no home"} />
      </Notice>
    );
  }
  const from = session.vgpus[vgpu];
  return (
    <>
      <div class="journey">
        <span>
          <strong>{from?.gpu}</strong>
          <Badge tone={from?.local ? "good" : "warn"}>
            {from?.parked ? "parked" : from?.local ? "local" : "remote"}
          </Badge>
        </span>
        <ArrowRight size={20} role="img" aria-label="to" />
        <span>
          <strong>{gpu}</strong>
          <Badge tone={isHome(session, gpu) ? "good" : "warn"}>{isHome(session, gpu) ? "local" : "remote"}</Badge>
        </span>
      </div>
      <p>
        Estimated pause: <strong>{formatPause(known.pauses_ms[gpu] ?? 0)}</strong>. <Basis known={known} />
      </p>
    </>
  );
}

function Basis({ known }: { known: Destinations }) {
  return (
    <span class="muted">
      The estimate comes from {known.measured ? "its last move" : "the memory that it holds and the speed of the link"}.
    </span>
  );
}

function isHome(session: Session, gpu: string): boolean {
  return nodeOf(gpu) === session.home_node;
}

function Picker({ session, known }: Props) {
  const query = useSignal("");
  const chosen = useSignal("");
  const all = useMemo(() => {
    const gpus = slotList.peek().map(({ gpu }) => gpu);
    const rank = ({ id, state }: (typeof gpus)[number]) =>
      (id in known.pauses_ms ? 0 : 4) + (isHome(session, id) ? 0 : 2) + (state === "free" ? 0 : 1);
    return [0, 1, 2, 3, 4, 5, 6, 7].flatMap((wanted) => gpus.filter((gpu) => rank(gpu) === wanted));
  }, [known]);
  const found = filtered(all, query.value, (gpu) => `${gpu.id} ${gpu.name}`);
  return (
    <>
      <Filter label="Filter GPUs" query={query} />
      <div
        class="picker"
        role="radiogroup"
        aria-label="Destination"
        tabIndex={found[0] && found[0].id in known.pauses_ms ? undefined : 0}
      >
        {found.slice(0, MOST_OFFERED).map(({ id, state }) => {
          const obstacle = obstacleAt(known, id);
          return (
            <label key={id}>
              <input
                type="radio"
                name="to"
                value={id}
                required
                disabled={obstacle !== undefined}
                checked={chosen.value === id}
                onChange={() => (chosen.value = id)}
              />
              <strong>{id}</strong>
              {isHome(session, id) && <Badge tone="good">home</Badge>}
              <span class="muted end">
                {obstacle ??
                  `${state === "free" ? "free" : "shared"} · pause about ${formatPause(known.pauses_ms[id] ?? 0)}`}
              </span>
            </label>
          );
        })}
        {found.length === 0 && <p class="empty">No GPU matches.</p>}
      </div>
      <p class="muted">
        {found.length > MOST_OFFERED && `The filter finds any of ${count(found.length - MOST_OFFERED, "more GPU")}. `}
        <Basis known={known} />
      </p>
    </>
  );
}
