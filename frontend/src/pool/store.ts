// What the page knows about the pool. The socket writes it, and the windows read it.

import { batch, computed, signal } from "@preact/signals";

import type {
  PackedRates,
  PackedReadings,
  PoolEvent,
  PoolNode,
  QueuePlace,
  Rows,
  Session,
  Update,
  User,
} from "./types";

const KEPT_EVENTS = 500;

/** Changed in place, since copying thousands of rows twice a second would keep the collector busy. */
class Table<Row> {
  #rows = new Map<string, Row>();
  // Wrapped anew at each change, since a signal passes on no value that it has had already.
  #latest = signal({ rows: this.#rows });
  #membership = signal({ rows: this.#rows });

  /** A component that reads this is drawn again when any row changes. */
  get rows(): ReadonlyMap<string, Row> {
    return this.#latest.value.rows;
  }

  /** Another at each change. */
  get version(): object {
    return this.#latest.value;
  }

  /** A component that reads this is drawn again only when a row comes or goes. */
  get keys(): Iterable<string> {
    return this.#membership.value.rows.keys();
  }

  apply(changes: Rows<Row> | undefined, isWhole: boolean): void {
    if (!changes && !isWhole) return;
    const rows = this.#rows;
    let hasOtherKeys = isWhole;
    if (isWhole) rows.clear();
    for (const key in changes) {
      const row = changes[key];
      hasOtherKeys ||= !row || !rows.has(key);
      if (row) rows.set(key, row);
      else rows.delete(key);
    }
    this.#latest.value = { rows };
    if (hasOtherKeys) this.#membership.value = { rows };
  }
}

export const nodes = new Table<PoolNode>();
export const readings = new Table<PackedReadings[]>();
export const sessions = new Table<Session>();
export const rates = new Table<(PackedRates | null)[]>();
export const places = new Table<QueuePlace>();
/** The newest first. */
export const events = signal<PoolEvent[]>([]);
/** Each rises when its listings are to be read again. */
export const revisions = { rules: signal(0), people: signal(0) };

export const connection = signal<"connecting" | "live" | "lost">("connecting");
export const isLive = computed(() => connection.value === "live");
/** The server's time at its last message, in whole seconds. It stands still while the connection is lost. */
export const now = signal(0);

export const user = signal<User | null>(null);
export const isOperator = computed(() => user.value?.role === "operator");
export const mayAct = computed(() => user.value !== null && user.value.role !== "viewer");
export const seesEverything = computed(() => user.value !== null && user.value.role !== "user");

export function apply(update: Update): void {
  const isWhole = update.type === "snapshot";
  batch(() => {
    nodes.apply(update.nodes, isWhole);
    readings.apply(update.readings, isWhole);
    sessions.apply(update.sessions, isWhole);
    rates.apply(update.rates, isWhole);
    places.apply(update.places, isWhole);
    if (update.events || isWhole) {
      events.value = [...(update.events ?? []).toReversed(), ...(isWhole ? [] : events.value)].slice(0, KEPT_EVENTS);
    }
    for (const topic of isWhole ? (["rules", "people"] as const) : (update.changed ?? [])) revisions[topic].value += 1;
    if (update.user) user.value = update.user;
    now.value = Math.floor(update.at);
    connection.value = "live";
  });
}
