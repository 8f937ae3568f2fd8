// What can be done to sessions, singly or many at once.

import { ask, tell } from "../components/dialogs";
import { Amount, amountIn, SIZES } from "../components/fields";
import { Prose } from "../components/Notice";
import { toast } from "../components/toasts";
import { count, formatSize } from "../format";
import { post, reasonOf, route } from "../pool/api";
import type { Move, Session } from "../pool/types";
import { awayFromHome, ratesOf, standsForItsJob } from "../pool/work";
import { HOME } from "./moving";

const MOST_NAMED = 8;
const MOST_PRIORITY = 100;

export const park = (session: Session, vgpu?: number) => post(route`sessions/${session.id}/park`, { vgpu });
export const resume = (session: Session, vgpu?: number) => post(route`sessions/${session.id}/resume`, { vgpu });
export const cancel = (move: Move) => post(route`moves/${move.id}/cancel`);

interface Deed {
  verb: string;
  question: (what: string) => string;
  effect: string;
  isDestructive?: boolean;
  ask: (session: Session) => Promise<unknown>;
}

export const DEEDS = {
  home: {
    verb: "Move home",
    question: (what) => `Move ${what} home?`,
    effect: "Each remote vGPU moves to a GPU of its own node, and its program pauses briefly.",
    async ask(session) {
      for (const vgpu of awayFromHome(session)) await post(route`sessions/${session.id}/moves`, { to: HOME, vgpu });
    },
  },
  park: {
    verb: "Park",
    question: (what) => `Park ${what}?`,
    effect:
      "GPU memory is written to disk, and the GPU is freed. At its next CUDA call a program queues for one again.",
    ask: park,
  },
  resume: {
    verb: "Resume",
    question: (what) => `Resume ${what}?`,
    effect: "Each parked vGPU gets a GPU again, or queues for one.",
    ask: resume,
  },
  kill: {
    verb: "Kill",
    question: (what) => `Kill ${what}?`,
    effect: "A killed program ends at once, and loses whatever it has not saved.",
    isDestructive: true,
    ask: (session) => post(route`sessions/${session.id}/kill`),
  },
} satisfies Record<string, Deed>;

export function askTo(deed: Deed, chosen: Session[]): void {
  const only = chosen.length === 1 ? chosen[0] : undefined;
  ask({
    title: deed.question(only?.name ?? count(chosen.length, "session")),
    body: (
      <>
        <p>{deed.effect}</p>
        {chosen.some((session) => session.is_allocation) && <p>An allocation takes all that runs within it along.</p>}
        {deed === DEEDS.kill && chosen.some(standsForItsJob) && <p>All the ranks of the job end too.</p>}
        <ul class="named">
          {chosen.slice(0, MOST_NAMED).map(({ id, name, user }) => (
            <li key={id}>
              <strong>{name}</strong> <span class="muted">of {user}</span>
            </li>
          ))}
          {chosen.length > MOST_NAMED && <li class="muted">and {count(chosen.length - MOST_NAMED, "other")}</li>}
        </ul>
      </>
    ),
    verb: deed.verb,
    isDestructive: deed.isDestructive,
    submit: (_form, isWanted) => (only ? deed.ask(only) : askForEach(deed, chosen, isWanted)),
  });
}

/** One refusal does not stop the rest. Closing the dialog does. */
async function askForEach(deed: Deed, chosen: Session[], isWanted: () => boolean): Promise<void> {
  const refused: [Session, string][] = [];
  let accepted = 0;
  for (const session of chosen) {
    if (!isWanted()) break;
    try {
      await deed.ask(session);
      accepted += 1;
    } catch (error) {
      refused.push([session, reasonOf(error)]);
    }
  }
  const summary = `${deed.verb}: ${accepted} of ${count(chosen.length, "session")} accepted`;
  if (refused.length === 0) {
    toast("good", `${summary}.`);
    return;
  }
  tell(
    summary,
    <ul class="named" tabIndex={0} aria-label="Refusals">
      {refused.map(([{ id, name }, reason]) => (
        <li key={id}>
          <strong>{name}</strong>: <Prose text={reason} />
        </li>
      ))}
    </ul>,
  );
}

export function askToResize(session: Session, vgpu: number): void {
  const held = ratesOf(session.id, vgpu)?.memory;
  ask({
    title: `Resize ${session.name}`,
    body: (
      <Amount
        name="memory"
        label="Memory limit"
        units={SIZES}
        value={session.details[vgpu]?.memory}
        hint={`It is reserved on the GPU.${held === undefined ? "" : ` The program holds ${formatSize(held)} now.`}`}
      />
    ),
    verb: "Resize",
    submit: (form) => post(route`sessions/${session.id}/resize`, { memory: amountIn(form, "memory"), vgpu }),
  });
}

export function askForPriority(session: Session): void {
  ask({
    title: `The priority of ${session.name}`,
    body: (
      <Amount
        name="priority"
        label="Priority"
        value={session.priority}
        min={-MOST_PRIORITY}
        max={MOST_PRIORITY}
        hint="The highest goes first."
      />
    ),
    verb: "Save",
    submit: (form) => post(route`sessions/${session.id}/priority`, { priority: amountIn(form, "priority") }),
  });
}
