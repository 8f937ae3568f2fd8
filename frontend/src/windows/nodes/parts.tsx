// What a node's window and a GPU's have in common.

import { useSignal } from "@preact/signals";
import { Ban, CircleCheck, LogOut, SearchX } from "lucide-preact";

import { askToDrain, askToWithdraw, returnToService } from "../../actions/service";
import { Action } from "../../components/buttons";
import { Section } from "../../components/figures";
import { Empty, Notice } from "../../components/Notice";
import { count } from "../../format";
import { isInUse, isOutOfService, memoryOf, readingsOf, type Slot } from "../../pool/hardware";
import { isOperator, seesEverything } from "../../pool/store";
import type { Gpu } from "../../pool/types";
import { sessionList } from "../../pool/work";
import { SomeSessions } from "../sessions/columns";
import { type Period, PeriodChoice, ReadingCharts } from "./ReadingCharts";

interface Props {
  place: string;
  slots: Slot[];
}

export function NoSuchPlace({ place }: { place: string }) {
  return <Empty icon={SearchX} title={`The pool has no ${place}`} />;
}

export function ServiceActions({ place, slots }: Props) {
  if (!isOperator.value || slots.length === 0) return null;
  const gpus = slots.map(({ gpu }) => gpu);
  const isOffline = gpus.some((gpu) => gpu.state === "offline");
  const isAllOut = gpus.every(isOutOfService);
  return (
    <span class="row wrap end">
      {gpus.some((gpu) => isOutOfService(gpu) || gpu.xid || gpu.ecc_errors) && (
        <Action icon={CircleCheck} look="primary" disabled={isOffline} run={() => returnToService(place)}>
          Return to service
        </Action>
      )}
      {!isAllOut && (
        <Action icon={Ban} disabled={isOffline} run={() => askToWithdraw(place)}>
          Take out of service
        </Action>
      )}
      {(!isAllOut || gpus.some(isInUse)) && (
        <Action icon={LogOut} disabled={isOffline || gpus.every((gpu) => gpu.emptying)} run={() => askToDrain(place)}>
          Drain
        </Action>
      )}
    </span>
  );
}

function troublesOf(gpu: Gpu): string[] {
  const troubles = [
    gpu.self_test?.state === "failed" &&
      `failed its self-test, and gets no new sessions: ${gpu.self_test.reason ?? ""}`,
    gpu.withdrawn && `is out of service: ${gpu.withdrawn}`,
    gpu.drained && gpu.undrain?.state === "failed" && `could not return to service: ${gpu.undrain.reason ?? ""}`,
    gpu.xid && `has had the Xid error ${gpu.xid}`,
    gpu.ecc_errors && `has ${count(gpu.ecc_errors, "uncorrected ECC error")}`,
    gpu.driver_mismatch && "runs another driver than the one on disk",
  ];
  return troubles.filter((trouble) => typeof trouble === "string").map((trouble) => `${gpu.id} ${trouble}.`);
}

export function Troubles({ slots }: { slots: Slot[] }) {
  const [first] = slots;
  return (
    <>
      {first?.gpu.state === "offline" && (
        <Notice>{first.node} is offline: its agent does not report. Programs on it may still be running.</Notice>
      )}
      {slots
        .flatMap(({ gpu }) => troublesOf(gpu))
        .map((trouble) => (
          <Notice key={trouble}>{trouble}</Notice>
        ))}
    </>
  );
}

export function PlaceCharts({ place, slots }: Props) {
  const period = useSignal<Period>("live");
  return (
    <Section title="Readings" aside={<PeriodChoice period={period} />}>
      <ReadingCharts place={place} period={period.value} latest={readingsOf(slots)} memoryTotal={memoryOf(slots)} />
    </Section>
  );
}

export function Occupants({ place, slots }: Props) {
  const ids = new Set(slots.map(({ gpu }) => gpu.id));
  const rows = sessionList.value.filter(({ vgpus }) => vgpus.some(({ gpu, parked }) => ids.has(gpu) && !parked));
  const own = rows.flatMap(({ vgpus }) => vgpus).filter(({ gpu, parked }) => ids.has(gpu) && !parked).length;
  const others = seesEverything.value ? 0 : (readingsOf(slots).leases ?? 0) - own;
  const outsiders = slots.reduce((sum, { gpu }) => sum + (gpu.outsiders ?? 0), 0);
  return (
    <Section title="Who is on it">
      <SomeSessions
        label={`Sessions on ${place}`}
        rows={rows}
        empty={seesEverything.value ? "No session." : "None of your sessions."}
      />
      {others > 0 && <p class="muted">Other users have {count(others, "vGPU")} here.</p>}
      {outsiders > 0 && <p class="muted">It also runs {count(outsiders, "program")} from outside the pool.</p>}
    </Section>
  );
}
