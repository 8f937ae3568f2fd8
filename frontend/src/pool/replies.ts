// What the REST API answers. These mirror gpupool/wire/{destinations,history,people,rules}.py.

import type { Role } from "./types";

export interface Destinations {
  refusal: string | null;
  pauses_ms: Record<string, number>;
  obstacles: Record<string, string>;
  measured: boolean;
  home: string | null;
  home_obstacle: string | null;
}

export type HistoryField = "load_percent" | "memory_used" | "temperature_c" | "power_w" | "traffic";

export interface History {
  points: ({ at: string } & Record<HistoryField, { mean: number; peak: number } | null>)[];
}

export type RuleKind = "go_home" | "network" | "spread" | "health" | "park_idle" | "make_room";

export interface Rule {
  kind: RuleKind;
  name: string;
  enabled: boolean;
  [setting: string]: string | number | boolean | null;
}

export interface RuleAction {
  rule: string;
  deed: "move" | "park" | "withdraw";
  session: string | null;
  session_name: string | null;
  gpu: string;
  destination: string | null;
  reason: string;
  outcome: "would" | "held_back" | "pending" | "running" | "done" | "failed";
  detail: string | null;
  at: string | null;
}

export interface Account {
  username: string;
  role: Role;
  enabled: boolean;
  groups: string[];
  has_password: boolean;
  created_at: string;
}

export interface Group {
  name: string;
  members: string[];
}

export interface Token {
  id: number;
  name: string;
  user: string;
  created_at: string;
  last_used_at: string | null;
  expires_at: string | null;
}

export interface NodeToken {
  id: number;
  name: string;
  state: "active" | "replaced" | "revoked";
  nodes: string[];
  last_used_at: string | null;
}

export interface IssuedToken {
  token: string;
}

export interface Quota {
  user: string | null;
  group: string | null;
  gpus: number | null;
  memory: number | null;
  run_seconds: number | null;
  priority: number | null;
  gpus_in_use: number | null;
  memory_in_use: number | null;
}

export interface Usage {
  rows: { name: string; gpu_hours: number }[];
}
