// The moves under way, and what has happened.

import { useSignal } from "@preact/signals";
import { History } from "lucide-preact";

import { Body } from "../components/Body";
import { Choice, Filter } from "../components/Choice";
import { EventList } from "../components/EventList";
import { Section } from "../components/figures";
import { Empty, Notice } from "../components/Notice";
import { filtered } from "../format";
import { EVENTS_PAGE, type EventSort, useEvents } from "../pool/useEvents";
import { openMoves } from "../pool/work";
import { OpenMove } from "./sessions/MoveLine";

const LISTED = 50;

export function Events() {
  const sort = useSignal<EventSort>("all");
  const query = useSignal("");
  const before = useSignal<number | undefined>(undefined);
  const isNow = before.value === undefined;
  const { all, isWhole, refusal } = useEvents(sort.value, before.value);
  const found = filtered(all, query.value, ({ text, user, rule }) => `${text} ${user ?? ""} ${rule ?? ""}`);
  const hasMore = found.length > LISTED || all.length >= EVENTS_PAGE;
  const none = !isWhole ? "Loading…" : hasMore ? `None of these ${all.length} events matches.` : "No event matches.";

  return (
    <>
      <div class="toolbar">
        <Choice
          label="Show"
          chosen={sort}
          options={{ all: "All", move: "Moves", node: "Nodes", problems: "Problems" }}
        />
        <Filter label="Filter events" query={query} />
        {!isNow && (
          <button class="end" onClick={() => (before.value = undefined)}>
            Back to now
          </button>
        )}
      </div>
      {isNow && sort.value === "all" && all.length + openMoves.value.length === 0 ? (
        <Empty icon={History} title="Nothing has happened yet" />
      ) : (
        <Body key={before.value}>
          {isNow && (sort.value === "all" || sort.value === "move") && <UnderWay query={query.value} />}
          <EventList events={found.slice(0, LISTED)} empty={none} />
          {refusal !== undefined && <Notice>Earlier events are not shown: {refusal}</Notice>}
          {hasMore && (
            <button
              class="more"
              onClick={() => (before.value = (found.length > LISTED ? found[LISTED - 1] : all.at(-1))?.id)}
            >
              Older events
            </button>
          )}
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
        {all.slice(0, LISTED).map(({ session, move }) => (
          <OpenMove key={move.id} session={session} move={move} />
        ))}
      </ul>
    </Section>
  );
}
