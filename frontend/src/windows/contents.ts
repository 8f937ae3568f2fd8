// What each kind of window shows.

import type { FunctionComponent } from "preact";

import type { Kind } from "../desk/kinds";
import { Events } from "./Events";
import { Help } from "./Help";
import { PoolMap } from "./map/PoolMap";
import { AddNode } from "./nodes/AddNode";
import { GpuDetail } from "./nodes/GpuDetail";
import { Hardware } from "./nodes/Hardware";
import { NodeDetail } from "./nodes/NodeDetail";
import { People } from "./people/People";
import { UserDetail } from "./people/UserDetail";
import { Rules } from "./rules/Rules";
import { Queue } from "./sessions/Queue";
import { SessionDetail } from "./sessions/SessionDetail";
import { Sessions } from "./sessions/Sessions";
import { Usage } from "./Usage";

export const CONTENTS: Record<Kind, FunctionComponent<{ subject: string }>> = {
  map: PoolMap,
  gpus: Hardware,
  sessions: Sessions,
  queue: Queue,
  events: Events,
  rules: Rules,
  usage: Usage,
  people: People,
  "add-node": AddNode,
  help: Help,
  node: NodeDetail,
  gpu: GpuDetail,
  session: SessionDetail,
  user: UserDetail,
};
