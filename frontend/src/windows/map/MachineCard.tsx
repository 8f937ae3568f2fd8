// One machine on the map: its GPUs, and a chip for each vGPU of the sessions that were started there.

import { type Signal, useComputed } from "@preact/signals";
import { ArrowUpRight, House, Laptop, Lock, Pause, Server } from "lucide-preact";

import { dragVgpu, dropLook, isDraggable } from "../../actions/dragging";
import { askToMove, nameOfVgpu } from "../../actions/moving";
import { opening, PlaceLink, UserLink } from "../../components/links";
import { gpuLook, nodeLook, State } from "../../components/states";
import { type Box, styleOf } from "../../desk/geometry";
import { count, formatPercent, formatSize, known } from "../../format";
import { isInUse, modelsOf, readingsOf, type Slot } from "../../pool/hardware";
import { seesEverything } from "../../pool/store";
import { openMoveOf } from "../../pool/work";
import { shareDone } from "../sessions/MoveLine";
import { shadeOf } from "./looks";
import { type Card, type Chip, chipBox, shownChips, tileBox } from "./plan";

type Pointed = Signal<string | null>;

export function MachineCard({ card, pointed }: { card: Card; pointed: Pointed }) {
  const { node, user = "" } = card;
  const chips = shownChips(card);
  const look = node && nodeLook(node);
  return (
    <div
      class={node ? "machine" : "machine elsewhere"}
      role="group"
      aria-label={node?.name ?? `Machines of ${user}`}
      data-index={card.index}
      style={styleOf(card.box)}
    >
      <div class="machine-head">
        <div class="row">
          {node ? <Server size={14} /> : <Laptop size={14} />}
          <strong class="cut">{node ? <PlaceLink place={node.name} /> : <UserLink name={user} />}</strong>
          <span class="end">{look && look[1] !== "good" && <State look={look} />}</span>
        </div>
        <small class="muted cut">{node ? modelsOf(node) || "No GPUs" : "From machines that are not nodes"}</small>
      </div>
      {node?.slots.map((slot) => (
        <Tile key={slot.gpu.id} slot={slot} box={tileBox(card, slot.position)} pointed={pointed} />
      ))}
      {chips.map((chip, number) => (
        <VgpuChip key={`${chip.session.id}/${chip.vgpu}`} chip={chip} box={chipBox(card, number)} pointed={pointed} />
      ))}
      {chips.length < card.chips.length && (
        <a
          class="chip more"
          style={styleOf(chipBox(card, chips.length))}
          {...opening(node ? `node/${node.name}` : `user/${user}`)}
        >
          {card.chips.length - chips.length} more
        </a>
      )}
      {chips.length === 0 && (
        <small class="no-chips" style={styleOf({ ...chipBox(card, 0), width: card.box.width - 20 })}>
          {seesEverything.value ? "No session started here" : "None of yours started here"}
        </small>
      )}
    </div>
  );
}

function pointing(pointed: Pointed, id: string) {
  const [point, leave] = [() => (pointed.value = id), () => (pointed.value = null)];
  return { onPointerEnter: point, onPointerLeave: leave, onFocus: point, onBlur: leave };
}

function Tile({ slot, box, pointed }: { slot: Slot; box: Box; pointed: Pointed }) {
  const { gpu } = slot;
  const { load, memory, leases } = readingsOf([slot]);
  const drop = useComputed(() => dropLook(gpu.id)).value;
  const [state] = gpuLook(gpu);
  const shade = shadeOf(gpu, load);
  const isLoaded = shade.startsWith("load") && shade !== "load-0" && load !== null;
  const facts = `${count(leases ?? 0, "vGPU")}, load ${known(load, formatPercent)}, memory ${known(memory, formatSize)}`;
  const label = `${gpu.id}: ${state}${gpu.state === "offline" ? "" : `, ${facts}`}`;
  return (
    <a
      class={`tile ${shade} ${drop}`}
      data-gpu={gpu.id}
      style={styleOf(box)}
      title={label}
      {...opening(`gpu/${gpu.id}`)}
      {...pointing(pointed, gpu.id)}
    >
      <span class="unseen">{label}</span>
      <span class="row" aria-hidden="true">
        <small>{gpu.id.split(":")[1]}</small>
        <span class="end leases">
          {gpu.state === "exclusive" ? (
            <Lock size={10} />
          ) : (
            isInUse(gpu) && ((leases ?? 0) > 3 ? `×${leases ?? 0}` : "•".repeat(leases ?? 0))
          )}
        </span>
      </span>
      <strong class="cut" aria-hidden="true">
        {isLoaded ? formatPercent(load) : state.replace("out of service", "out")}
      </strong>
      <span class="memory" style={{ width: `${Math.min(100, (100 * (memory ?? 0)) / gpu.memory_total)}%` }} />
    </a>
  );
}

function VgpuChip({ chip: { session, vgpu }, box, pointed }: { chip: Chip; box: Box; pointed: Pointed }) {
  const place = session.vgpus[vgpu];
  const move = openMoveOf(session, vgpu);
  const where = place?.parked ? "parked" : place?.local ? "local" : "remote";
  const Icon = { parked: Pause, local: House, remote: ArrowUpRight }[where];
  const canDrag = isDraggable(session);
  const label = `${nameOfVgpu(session, vgpu)} of ${session.user}: ${move ? "moving, " : ""}${where}, on ${place?.gpu ?? ""}`;

  function onKeyDown(event: KeyboardEvent) {
    if (!canDrag || !/^m$/i.test(event.key) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    void askToMove(session, vgpu);
  }

  return (
    <a
      class={`chip ${move ? "moving" : where} ${canDrag ? "draggable" : ""}`}
      data-session={session.id}
      style={{ ...styleOf(box), "--done": `${100 * (move ? shareDone(move) : 0)}%` }}
      title={label}
      aria-keyshortcuts={canDrag ? "M" : undefined}
      draggable={false}
      onPointerDown={(press) => dragVgpu(press, session, vgpu)}
      onKeyDown={onKeyDown}
      {...opening(`session/${session.id}`)}
      {...pointing(pointed, session.id)}
    >
      <Icon size={12} />
      <span class="unseen">{label}</span>
      <span class="cut" aria-hidden="true">
        {session.name}
      </span>
      {session.vgpus.length > 1 && (
        <small class="end" aria-hidden="true">
          {vgpu}
        </small>
      )}
    </a>
  );
}
