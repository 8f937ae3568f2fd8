// How the states of GPUs, nodes and sessions look, wherever they are shown.

import { isFaulty, isOutOfService } from "../pool/hardware";
import type { Gpu, PoolNode, Session } from "../pool/types";
import { Badge, type Tone } from "./Badge";

type Look = [text: string, tone: Tone];

const GPUS: Record<Gpu["state"], Look> = {
  free: ["free", "good"],
  shared: ["in use", "busy"],
  exclusive: ["exclusive", "busy"],
  offline: ["offline", "bad"],
  failed: ["failed", "bad"],
  drained: ["out of service", "neutral"],
  busy: ["used outside", "warn"],
  mig: ["split (MIG)", "neutral"],
};

const SESSIONS: Record<Session["state"], Tone> = {
  queued: "warn",
  running: "good",
  moving: "busy",
  parked: "neutral",
  finished: "neutral",
  lost: "bad",
};

export function gpuLook(gpu: Gpu): Look {
  if (gpu.state === "offline") return GPUS.offline;
  if (gpu.emptying) return ["draining", "warn"];
  if (gpu.drained && gpu.undrain?.state === "testing") return ["testing", "busy"];
  if (isOutOfService(gpu)) return GPUS.drained;
  return gpu.state !== "failed" && isFaulty(gpu) ? ["faulty", "bad"] : GPUS[gpu.state];
}

export function nodeLook({ online, gpus }: PoolNode): Look {
  if (!online) return GPUS.offline;
  if (gpus.some((gpu) => gpu.emptying)) return ["draining", "warn"];
  if (gpus.length > 0 && gpus.every(isOutOfService)) return GPUS.drained;
  if (gpus.some(isFaulty)) return ["faulty GPU", "bad"];
  return gpus.some(isOutOfService) ? ["partly out", "warn"] : ["online", "good"];
}

export function State({ look: [text, tone] }: { look: Look }) {
  return (
    <Badge tone={tone} dot>
      {text}
    </Badge>
  );
}

export function SessionState({ session }: { session: Session }) {
  return <State look={[session.state, SESSIONS[session.state]]} />;
}
