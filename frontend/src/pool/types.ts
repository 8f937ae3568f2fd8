// What the feed sends. These mirror gpupool/wire/{feed,api,events}.py; an optional field is left out at its default.

export type Role = "viewer" | "user" | "operator";

export interface User {
  username: string;
  role: Role;
}

export interface SelfTest {
  state: "not_tested" | "testing" | "passed" | "failed";
  reason: string | null;
  at: string | null;
  upload_speed: number | null;
  download_speed: number | null;
  copy_speed: number | null;
  running: boolean;
  obstacle: string | null;
}

export interface Gpu {
  id: string;
  name: string;
  kind: "gpu" | "cpu";
  uuid: string;
  memory_total: number;
  state: "free" | "shared" | "exclusive" | "offline" | "failed" | "drained" | "busy" | "mig";
  self_test?: SelfTest;
  drained?: boolean;
  emptying?: boolean;
  undrain?: { state: "testing" | "passed" | "untested" | "failed"; reason: string | null };
  withdrawn?: string;
  capability?: number;
  shared_with?: string[];
  outsiders?: number;
  xid?: number;
  ecc_errors?: number;
  driver_mismatch?: boolean;
}

export interface PoolNode {
  online: boolean;
  labels: string[];
  reported_labels: string[];
  cuda: number | null;
  driver_released: boolean;
  gpus: Gpu[];
}

type Reading = number | null;
export type PackedReadings = [
  load: Reading,
  memory: Reading,
  temperature: Reading,
  power: Reading,
  leases: number,
  traffic: Reading,
];

export type PackedRates = [
  calls: number,
  launches: number,
  traffic: number,
  networkShare: number,
  idleSeconds: number,
  memory: number,
];

export interface Vgpu {
  node: string;
  gpu: string;
  local: boolean;
  parked?: boolean;
}

export interface VgpuDetail {
  reason: string;
  exclusive: boolean;
  memory: number | null;
  pinned: boolean;
  never_home: string | null;
}

export interface Move {
  id: string;
  vgpu: number;
  source: string;
  destination: string;
  state: "pending" | "running" | "done" | "failed";
  pause_ms: number | null;
  bytes: number | null;
  reason: string | null;
  kind: "move" | "park" | "resume";
  phase: "queued" | "preparing" | "copying" | "paused" | null;
  bytes_total: number | null;
  rate: number | null;
  estimated_pause_ms: number | null;
  cancel_requested: boolean;
  rule: string | null;
  created_at: string | null;
}

export interface QueuePlace {
  position: number;
  length: number;
  reason: string;
}

export interface Session {
  id: string;
  name: string;
  user: string;
  command: string[];
  state: "queued" | "running" | "moving" | "parked" | "finished" | "lost";
  exit_code: number | null;
  reason: string | null;
  home_node: string | null;
  direct: boolean;
  vgpus: Vgpu[];
  details: VgpuDetail[];
  moves: Move[];
  priority: number;
  gpus: number;
  is_allocation: boolean;
  allocation: string | null;
  created_at: string;
  started_at: string | null;
  ended_at: string | null;
  deadline: string | null;
  /** A job has the id of its rank 0. */
  job: { id: string; rank: number; size: number } | null;
}

export interface PoolEvent {
  id: number;
  at: string;
  subject: "session" | "move" | "node";
  level: "info" | "good" | "warning" | "error";
  text: string;
  session?: string;
  user?: string;
  node?: string;
  rule?: string;
}

export type Topic = "rules" | "people";
export type Rows<Row> = Record<string, Row | null>;

export interface Update {
  type: "snapshot" | "changes";
  at: number;
  user?: User;
  nodes?: Rows<PoolNode>;
  readings?: Rows<PackedReadings[]>;
  sessions?: Rows<Session>;
  rates?: Rows<(PackedRates | null)[]>;
  places?: Rows<QueuePlace>;
  events?: PoolEvent[];
  changed?: Topic[];
}
