// The kinds of window. A window's id is its kind, and for one about a single thing a slash and that thing's name.

import {
  ArrowRightLeft,
  ChartBar,
  CircleQuestionMark,
  Cpu,
  Hourglass,
  ListChecks,
  type LucideIcon,
  Server,
  ServerCog,
  SquareTerminal,
  UserRound,
  UsersRound,
  Waypoints,
  Workflow,
} from "lucide-preact";

import { isOperator, seesEverything } from "../pool/store";

interface About {
  title: string;
  icon: LucideIcon;
  size: [width: number, height: number];
  /** For the launcher. A kind with none is about a single thing. */
  summary?: string;
}

export const KINDS = {
  map: { title: "Pool map", icon: Waypoints, size: [900, 600], summary: "Who runs where; drag to move" },
  gpus: { title: "GPUs and nodes", icon: Server, size: [920, 620], summary: "Load, health and service" },
  sessions: { title: "Sessions", icon: ListChecks, size: [960, 520], summary: "Programs that run or wait" },
  queue: { title: "Queue", icon: Hourglass, size: [940, 460], summary: "Who waits, and why" },
  events: { title: "Moves and events", icon: ArrowRightLeft, size: [720, 520], summary: "What is going on" },
  rules: { title: "Rules", icon: Workflow, size: [900, 640], summary: "Moves with nobody watching" },
  usage: { title: "Usage", icon: ChartBar, size: [680, 500], summary: "GPU-hours by user and group" },
  people: { title: "People", icon: UsersRound, size: [860, 520], summary: "Users, tokens and quotas" },
  "add-node": { title: "Add node", icon: ServerCog, size: [640, 440], summary: "Join a machine to the pool" },
  help: { title: "Help", icon: CircleQuestionMark, size: [680, 700], summary: "Commands and keys" },
  node: { title: "Node", icon: Server, size: [820, 760] },
  gpu: { title: "GPU", icon: Cpu, size: [800, 720] },
  session: { title: "Session", icon: SquareTerminal, size: [740, 620] },
  user: { title: "User", icon: UserRound, size: [720, 560] },
} satisfies Record<string, About>;

export type Kind = keyof typeof KINDS;

export function about(kind: Kind): About {
  return kind === "people" && !seesEverything.value ? { ...KINDS.people, title: "Tokens and quotas" } : KINDS[kind];
}

/** Those that the launcher offers this user. */
export function launchable(): Kind[] {
  const kinds = Object.keys(KINDS) as Kind[];
  return kinds.filter((kind) => about(kind).summary && (kind !== "add-node" || isOperator.value));
}

export function partsOf(id: string): { kind: Kind; subject: string } {
  const [kind, ...rest] = id.split("/");
  return { kind: kind as Kind, subject: rest.join("/") };
}

export function isWindowId(id: unknown): id is string {
  if (typeof id !== "string" || id.length > 200) return false;
  const { kind, subject } = partsOf(id);
  return Object.hasOwn(KINDS, kind) && ("summary" in KINDS[kind] ? id === kind : subject !== "");
}
