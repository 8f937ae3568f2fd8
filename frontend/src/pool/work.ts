// Sessions in order, with their rates and moves.

import { computed, untracked } from "@preact/signals";

import { rates, sessions } from "./store";
import type { Move, Session } from "./types";

export interface Rates {
  calls: number;
  launches: number;
  traffic: number;
  networkShare: number;
  idleSeconds: number;
  memory: number;
}

const newestFirst = computed(() => {
  const keys = [...sessions.keys];
  const all = untracked(() => sessions.rows);
  const groups = new Map<string, { at: string; members: { id: string; rank: number }[] }>();
  for (const id of keys) {
    const { job, created_at: at = "" } = all.get(id) ?? {};
    const group = groups.get(job?.id ?? id) ?? { at, members: [] };
    group.members.push({ id, rank: job?.rank ?? 0 });
    groups.set(job?.id ?? id, group);
  }
  return [...groups.values()]
    .sort((a, b) => (a.at < b.at ? 1 : a.at > b.at ? -1 : 0))
    .flatMap(({ members }) => members.sort((a, b) => a.rank - b.rank).map(({ id }) => id));
});

/** The newest first, with the ranks of a job together and in their order. */
export const sessionList = computed(() => {
  const all = sessions.rows;
  return newestFirst.value.map((id) => all.get(id) as Session);
});

export const openMoves = computed(() =>
  sessionList.value
    .filter(({ moves }) => moves.some(isOpen))
    .flatMap((session) => session.moves.filter(isOpen).map((move) => ({ session, move }))),
);

export const sessionCounts = computed(() => {
  const counts = { running: 0, remote: 0, parked: 0, queued: 0 };
  for (const session of sessionList.value) {
    counts[session.state === "parked" || session.state === "queued" ? session.state : "running"] += 1;
    if (isRemote(session)) counts.remote += 1;
  }
  return counts;
});

/** Those that have not ended. */
export function ranksOf(job: string): Session[] {
  return sessionList.value.filter((session) => session.job?.id === job);
}

/** Whether killing it kills all the ranks of a job. */
export function standsForItsJob({ id, job, started_at }: Session): boolean {
  return job !== null && (job.id === id || started_at === null);
}

export function isOpen(move: Move): boolean {
  return move.state === "pending" || move.state === "running";
}

export function openMoveOf(session: Session, vgpu: number): Move | undefined {
  return session.moves.find((move) => move.vgpu === vgpu && isOpen(move));
}

export function hasEnded(session: Session): boolean {
  return session.state === "finished" || session.state === "lost";
}

export function isMovable(session: Session): boolean {
  return session.vgpus.length > 0 && !(session.direct || session.is_allocation || hasEnded(session));
}

export function isRemote(session: Session): boolean {
  return session.vgpus.some((vgpu) => !vgpu.local && !vgpu.parked);
}

/** The numbers of its vGPUs that have a home to go to. */
export function awayFromHome(session: Session): number[] {
  if (session.home_node === null || !isMovable(session)) return [];
  return session.vgpus.flatMap((vgpu, number) => (vgpu.local || vgpu.parked ? [] : [number]));
}

/** Of one vGPU, or of all together. Null if none has reported. */
export function ratesOf(session: string, vgpu?: number): Rates | null {
  let sum: Rates | null = null;
  for (const [number, packed] of rates.rows.get(session)?.entries() ?? []) {
    if (!packed || (vgpu ?? number) !== number) continue;
    sum ??= { calls: 0, launches: 0, traffic: 0, networkShare: 0, idleSeconds: Infinity, memory: 0 };
    sum.calls += packed[0];
    sum.launches += packed[1];
    sum.traffic += packed[2];
    sum.networkShare = Math.max(sum.networkShare, packed[3]);
    sum.idleSeconds = Math.min(sum.idleSeconds, packed[4]);
    sum.memory += packed[5];
  }
  return sum;
}

/** All that a filter or a search finds it by. */
export function wordsOf(session: Session): string {
  const places = session.vgpus.map((vgpu) => vgpu.gpu);
  const job = session.job ? `job ${session.job.id}` : "";
  return [session.name, session.id, job, session.user, session.state, ...places, ...session.command].join(" ");
}
