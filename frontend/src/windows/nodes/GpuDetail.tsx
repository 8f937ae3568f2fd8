import { Stethoscope } from "lucide-preact";

import { runSelfTest } from "../../actions/service";
import { Badge, type Tone } from "../../components/Badge";
import { Body } from "../../components/Body";
import { Action } from "../../components/buttons";
import { Facts, Section, When } from "../../components/figures";
import { PlaceLink } from "../../components/links";
import { gpuLook, State } from "../../components/states";
import { formatSize } from "../../format";
import { slotsAt } from "../../pool/hardware";
import { isOperator } from "../../pool/store";
import type { Gpu, SelfTest } from "../../pool/types";
import { NoSuchPlace, Occupants, PlaceCharts, ServiceActions, Troubles } from "./parts";

const TONES: Record<SelfTest["state"], Tone> = {
  not_tested: "neutral",
  testing: "busy",
  passed: "good",
  failed: "bad",
};

export function GpuDetail({ subject: id }: { subject: string }) {
  const slots = slotsAt(id).filter(({ gpu }) => gpu.id === id);
  if (!slots[0]) return <NoSuchPlace place={id} />;
  const { gpu, node } = slots[0];
  return (
    <>
      <div class="toolbar">
        <State look={gpuLook(gpu)} />
        {gpu.kind === "cpu" && <Badge tone="warn">CPU, not a GPU</Badge>}
        <ServiceActions place={id} slots={slots} />
      </div>
      <Body>
        <Troubles slots={slots} />
        <Facts
          facts={{
            Model: gpu.name,
            Node: <PlaceLink place={node} />,
            Memory: formatSize(gpu.memory_total),
            "Compute capability": gpu.capability && (gpu.capability / 10).toFixed(1),
            "Same card as on": gpu.shared_with?.join(", "),
            UUID: <code>{gpu.uuid}</code>,
          }}
        />
        <PlaceCharts place={id} slots={slots} />
        <Occupants place={id} slots={slots} />
        {gpu.kind === "gpu" && <SelfTestResult gpu={gpu} />}
      </Body>
    </>
  );
}

function SelfTestResult({ gpu }: { gpu: Gpu }) {
  const test = gpu.self_test;
  const state = test?.state ?? "not_tested";
  const button = isOperator.value && (
    <Action
      icon={Stethoscope}
      disabled={test?.running || gpu.drained || gpu.state === "offline"}
      run={() => runSelfTest(gpu.id)}
    >
      {test?.running ? "Testing…" : "Test now"}
    </Action>
  );
  return (
    <Section title="Self-test" aside={button}>
      <div aria-live="polite">
        <Facts
          facts={{
            Verdict: <Badge tone={TONES[state]}>{state.replace("_", " ")}</Badge>,
            Tested: test?.at && <When moment={test.at} />,
            Upload: speed(test?.upload_speed),
            Download: speed(test?.download_speed),
            "Within the GPU": speed(test?.copy_speed),
            "Not run": test?.obstacle,
          }}
        />
      </div>
    </Section>
  );
}

function speed(bytesPerSecond: number | null | undefined): string | undefined {
  const gigabytes = (bytesPerSecond ?? 0) / 1e9;
  return gigabytes ? `${gigabytes.toFixed(gigabytes < 100 ? 1 : 0)} GB/s` : undefined;
}
