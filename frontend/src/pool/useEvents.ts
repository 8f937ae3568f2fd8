// Events of one sort: those that the feed has brought, and earlier ones from the API.

import { events } from "./store";
import type { PoolEvent } from "./types";
import { useListing } from "./useListing";

export const EVENTS_PAGE = 500;
// The feed's are soon pushed out in a busy pool, and must have been read from the API by then.
const REREAD_SECONDS = 60;

const SORTS = {
  all: { parameter: "", holds: () => true },
  move: { parameter: "&subject=move", holds: ({ subject }: PoolEvent) => subject === "move" },
  node: { parameter: "&subject=node", holds: ({ subject }: PoolEvent) => subject === "node" },
  problems: { parameter: "&problems=true", holds: ({ level }: PoolEvent) => level === "warning" || level === "error" },
};

export type EventSort = keyof typeof SORTS;

/** The newest first: up to now, or before the one with that id. */
export function useEvents(sort: EventSort, before?: number) {
  const { parameter, holds } = SORTS[sort];
  const isPast = before !== undefined;
  const path = `events?limit=${EVENTS_PAGE}${parameter}${isPast ? `&before=${before}` : ""}`;
  const { data, refusal } = useListing<PoolEvent[]>(path, { everySeconds: isPast ? undefined : REREAD_SECONDS });
  const newer = isPast ? [] : events.value.filter((event) => event.id > (data?.[0]?.id ?? 0) && holds(event));
  return { all: [...newer, ...(data ?? [])], isWhole: data !== undefined, refusal };
}
