// What follows the pointer while a vGPU is dragged: what a drop there would do, or why it would not.

import { useSignalEffect } from "@preact/signals";
import { useRef } from "preact/hooks";

import { Prose } from "../components/Notice";
import { count, formatPause } from "../format";
import { nodeOf } from "../pool/hardware";
import { destinations, dragged, gpuUnderPointer, pointer } from "./dragging";
import { nameOfVgpu, obstacleAt } from "./moving";

const OFFSET = 14;

export function DragLabel() {
  return dragged.value && <Label name={nameOfVgpu(dragged.value.session, dragged.value.vgpu)} />;
}

function Label({ name }: { name: string }) {
  const label = useRef<HTMLDivElement>(null);
  useSignalEffect(() => {
    const { x, y } = pointer.value;
    const beside = (at: number, room: number) => (at > room ? `calc(${at - OFFSET}px - 100%)` : `${at + OFFSET}px`);
    label.current?.style.setProperty("translate", `${beside(x, innerWidth - 320)} ${beside(y, innerHeight - 120)}`);
  });
  const [tone, text] = verdict();
  return (
    <div class={`drag-label ${tone}`} ref={label} role="status">
      <strong class="cut">{name}</strong>
      <span>
        <Prose text={text} />
      </span>
    </div>
  );
}

function verdict(): [tone: string, text: string] {
  const [known, gpu] = [destinations.value, gpuUnderPointer.value];
  if (!known) return ["neutral", "Looking for room…"];
  if (known.refusal !== null) return ["bad", known.refusal];
  if (gpu === null) {
    const suitable = Object.keys(known.pauses_ms).length;
    return [
      "neutral",
      suitable ? `${count(suitable, "GPU")} can take it` : "No GPU can take it now. Point at one to see why.",
    ];
  }
  const obstacle = obstacleAt(known, gpu);
  return obstacle
    ? ["bad", obstacle]
    : [
        "busy",
        `${nodeOf(gpu) === dragged.value?.session.home_node ? "Home to" : "To"} ${gpu}, with a pause of about ${formatPause(known.pauses_ms[gpu] ?? 0)}`,
      ];
}
