// A line from each remote vGPU to its GPU, and one along each move.

import type { Signal } from "@preact/signals";

import { dragged } from "../../actions/dragging";
import type { Box } from "../../desk/geometry";
import { nodeOf } from "../../pool/hardware";
import { openMoveOf, ratesOf } from "../../pool/work";
import { weightOf } from "./looks";
import { type Card, chipBox, type Plan, tileBox } from "./plan";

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
  const marked = dragged.value?.session.id ?? pointed.value;
  const lines = [];
  for (const card of plan.cards) {
    for (const [number, { session, vgpu }] of card.chips.entries()) {
      const place = session.vgpus[vgpu];
      const destination = openMoveOf(session, vgpu)?.destination;
      if (!place || !(seen.has(card.key) || seen.has(place.node) || (destination && seen.has(nodeOf(destination)))))
        continue;
      const chip = within(card, chipBox(card, number));
      const isPointed = marked === session.id || marked === place.gpu;
      const key = `${session.id}/${vgpu}`;
      const gpu = !place.parked && (!place.local || isPointed) && tileOf(plan, place.gpu);
      if (gpu) {
        const weight = weightOf(ratesOf(session.id, vgpu)?.traffic ?? 0);
        const look = `${place.local ? "local" : "remote"} ${isPointed ? "pointed" : ""} ${seen.has(card.key) && seen.has(place.node) ? "" : "far"}`;
        lines.push(<Line key={key} id={session.id} chip={chip} tile={gpu} weight={weight} look={look} />);
      }
      const arrival = destination && tileOf(plan, destination);
      if (arrival)
        lines.push(<Line key={`${key} move`} id={session.id} chip={chip} tile={arrival} weight={2.5} look="moving" />);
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

function tileOf(plan: Plan, gpu: string): Box | undefined {
  const card = plan.byKey.get(nodeOf(gpu));
  const position = card?.node?.gpus.findIndex(({ id }) => id === gpu) ?? -1;
  return card && position >= 0 ? within(card, tileBox(card, position)) : undefined;
}

function Line({ id, chip, tile, weight, look }: { id: string; chip: Box; tile: Box; weight: number; look: string }) {
  const start = { x: chip.x + chip.width / 2, y: chip.y + chip.height / 2 };
  // It reaches the side of the GPU that faces the chip: from below, which is 1, or from above.
  const side = start.y > tile.y ? 1 : -1;
  const end = { x: tile.x + tile.width / 2, y: tile.y + tile.height / 2 + side * (tile.height / 2 + 1) };
  const across = end.x - start.x;
  const isStraight = Math.abs(across) < chip.width;
  // One that goes sideways sags, to pass below the chip beside its own.
  const bend = isStraight ? { x: start.x, y: start.y - side * 30 } : { x: start.x + across * 0.15, y: start.y + 56 };
  const dip = side * (isStraight ? 20 : Math.min(70, 24 + Math.abs(across) / 8));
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
