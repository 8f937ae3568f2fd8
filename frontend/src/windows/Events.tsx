// The moves under way, and what has happened.

import { useComputed, useSignal } from "@preact/signals";
import { History } from "lucide-preact";

import { Body } from "../components/Body";
import { Choice, Filter } from "../components/Choice";
import { EventList } from "../components/EventList";
import { Section } from "../components/figures";
import { Empty, Loaded } from "../components/Notice";
import { filtered } from "../format";
import { route } from "../pool/api";
import { events } from "../pool/store";
import type { PoolEvent } from "../pool/types";
import { useListing } from "../pool/useListing";
import { openMoves } from "../pool/work";
import { OpenMove } from "./sessions/MoveLine";

const PAGE = 50;
const OLDER_PAGE = 1000;
const SHOWN = {
  all: () => true,
  move: ({ subject }: PoolEvent) => subject === "move",
  node: ({ subject }: PoolEvent) => subject === "node",
  problems: ({ level }: PoolEvent) => level === "warning" || level === "error",
};

export function Events() {
  const shown = useSignal<keyof typeof SHOWN>("all");
  const query = useSignal("");
  /** Older pages come from the API, and begin before this id. */
  const before = useSignal<number | undefined>(undefined);
  const older = useListing<PoolEvent[]>(
    before.value === undefined ? null : route`events?before=${before.value}&limit=${OLDER_PAGE}`,
  );
  const isEmpty = useComputed(() => events.value.length === 0).value;

  return (
    <>
      <div class="toolbar">
        <Choice
          label="Show"
          chosen={shown}
          options={{ all: "All", move: "Moves", node: "Nodes", problems: "Problems" }}
        />
        <Filter label="Filter events" query={query} />
        {before.value !== undefined && (
          <button class="end" onClick={() => (before.value = undefined)}>
            Back to now
          </button>
        )}
      </div>
      {isEmpty ? (
        <Empty icon={History} title="Nothing has happened yet" />
      ) : (
        <Body key={before.value}>
          {before.value === undefined && <UnderWay query={query.value} />}
          <Loaded listing={before.value === undefined ? { data: events.value } : older}>
            {(all) => {
              const found = filtered(
                all.filter(SHOWN[shown.value]),
                query.value,
                ({ text, user, rule }) => `${text} ${user ?? ""} ${rule ?? ""}`,
              );
              const last = (found.length > PAGE ? found[PAGE - 1] : all.at(-1))?.id ?? 0;
              const mayHaveMore = found.length > PAGE || all.length >= (before.value === undefined ? PAGE : OLDER_PAGE);
              return (
                <>
                  <EventList
                    events={found.slice(0, PAGE)}
                    empty={mayHaveMore ? `None of these ${all.length} events matches.` : "No event matches."}
                  />
                  {mayHaveMore && (
                    <button class="more" onClick={() => (before.value = last)}>
                      Older events
                    </button>
                  )}
                </>
              );
            }}
          </Loaded>
        </Body>
      )}
    </>
  );
}

function UnderWay({ query }: { query: string }) {
  const all = filtered(
    openMoves.value,
    query,
    ({ session, move }) => `${session.name} ${session.user} ${move.source} ${move.destination}`,
  );
  if (all.length === 0) return null;
  return (
    <Section title={`Under way: ${all.length}`}>
      <ul class="lines">
        {all.slice(0, PAGE).map(({ session, move }) => (
          <OpenMove key={move.id} session={session} move={move} />
        ))}
      </ul>
    </Section>
  );
}
