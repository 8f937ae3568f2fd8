// A line from each remote vGPU to its GPU, and one along each move.

import type { Signal } from "@preact/signals";

import type { Box } from "../../desk/geometry";
import { nodeOf } from "../../pool/hardware";
import { openMoveOf, ratesOf } from "../../pool/work";
import { weightOf } from "./looks";
import { type Card, chipBox, type Plan, tileBox } from "./plan";

interface Point {
  x: number;
  y: number;
}

interface Props {
  plan: Plan;
  inSight: Card[];
  pointed: Signal<string | null>;
}

export function Lines({ plan, inSight, pointed }: Props) {
  const [first, last] = [inSight[0]?.box, inSight.at(-1)?.box];
  if (!first || !last) return null;
  const seen = new Set(inSight.map((card) => card.key));
  const [top, height] = [first.y - 16, last.y + last.height - first.y + 32];
  const lines = [];
  for (const card of plan.cards) {
    for (const [number, { session, vgpu }] of card.chips.entries()) {
      const place = session.vgpus[vgpu];
      const destination = openMoveOf(session, vgpu)?.destination;
      if (!place || !(seen.has(card.key) || seen.has(place.node) || (destination && seen.has(nodeOf(destination)))))
        continue;
      const chip = within(card, chipBox(card, number));
      const isPointed = pointed.value === session.id || pointed.value === place.gpu;
      const key = `${session.id}/${vgpu}`;
      const gpu = !place.parked && (!place.local || isPointed) && footOf(plan, place.gpu);
      if (gpu) {
        const weight = weightOf(ratesOf(session.id, vgpu)?.traffic ?? 0);
        const look = `${place.local ? "local" : "remote"} ${isPointed ? "pointed" : ""} ${seen.has(card.key) && seen.has(place.node) ? "" : "far"}`;
        lines.push(<Line key={key} id={session.id} chip={chip} end={gpu} weight={weight} look={look} />);
      }
      const arrival = destination && footOf(plan, destination);
      if (arrival)
        lines.push(<Line key={`${key} move`} id={session.id} chip={chip} end={arrival} weight={2.5} look="moving" />);
    }
  }
  return (
    <svg class="map-lines" aria-hidden="true" style={{ top: `${top}px`, height: `${height}px` }}>
      <g transform={`translate(0 ${-top})`}>{lines}</g>
    </svg>
  );
}

function within(card: Card, box: Box): Box {
  return { ...box, x: card.box.x + box.x, y: card.box.y + box.y };
}

function footOf(plan: Plan, gpu: string): Point | undefined {
  const card = plan.byKey.get(nodeOf(gpu));
  const position = card?.node?.gpus.findIndex(({ id }) => id === gpu) ?? -1;
  if (!card || position < 0) return undefined;
  const tile = within(card, tileBox(card, position));
  return { x: tile.x + tile.width / 2, y: tile.y + tile.height + 1 };
}

function Line({ id, chip, end, weight, look }: { id: string; chip: Box; end: Point; weight: number; look: string }) {
  const start = { x: chip.x + chip.width / 2, y: chip.y + chip.height / 2 };
  const across = end.x - start.x;
  // It leaves the chip's side, or its top for a GPU right above, and reaches the GPU from below.
  const isAbove = Math.abs(across) < chip.width && end.y < start.y;
  const bend = isAbove
    ? { x: start.x, y: start.y - 24 }
    : { x: start.x + Math.sign(across || 1) * Math.max(chip.width, Math.abs(across) * 0.6), y: start.y };
  const dip = isAbove ? 16 : Math.min(70, 24 + Math.abs(across) / 8);
  return (
    <g class={look} data-line={id}>
      <path
        d={`M${start.x} ${start.y}C${bend.x} ${bend.y} ${end.x} ${end.y + dip} ${end.x} ${end.y}`}
        stroke-width={weight}
      />
      <circle cx={end.x} cy={end.y} r={2.5 + weight / 2} />
    </g>
  );
}
