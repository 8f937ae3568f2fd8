// The pool's charts, and its nodes and GPUs.

import { computed, type Signal, useSignal } from "@preact/signals";
import { Plus } from "lucide-preact";

import { Body } from "../../components/Body";
import { Choice, Filter } from "../../components/Choice";
import { gpuLook, nodeLook } from "../../components/states";
import { open } from "../../desk/windows";
import { filtered, formatNumber } from "../../format";
import { gpuCounts, memoryOf, labelsOf, modelsOf, nodeList, poolReadings, slotList } from "../../pool/hardware";
import { isOperator } from "../../pool/store";
import { NoNodes } from "./NoNodes";
import { type Period, PeriodChoice, ReadingCharts } from "./ReadingCharts";
import { GpuTable, NodeTable } from "./tables";

const poolMemory = computed(() => memoryOf(slotList.value));

export function Hardware() {
  const view = useSignal<"charts" | "nodes" | "gpus">("charts");
  const period = useSignal<Period>("live");
  const query = useSignal("");
  if (nodeList.value.length === 0) return <NoNodes />;
  return (
    <>
      <div class="toolbar">
        <Choice label="View" chosen={view} options={{ charts: "Pool", nodes: "Nodes", gpus: "GPUs" }} />
        {view.value === "charts" ? (
          <PeriodChoice period={period} />
        ) : (
          <Filter label="Filter nodes and GPUs" query={query} />
        )}
        {isOperator.value && (
          <button class="end" onClick={() => open("add-node")}>
            <Plus size={14} /> Add node
          </button>
        )}
      </div>
      {view.value === "charts" && <WholePool period={period} />}
      {view.value === "nodes" && (
        <NodeTable
          nodes={filtered(nodeList.value, query.value, (node) =>
            [node.name, modelsOf(node), nodeLook(node)[0], ...labelsOf(node)].join(" "),
          )}
        />
      )}
      {view.value === "gpus" && (
        <GpuTable
          slots={filtered(slotList.value, query.value, ({ gpu }) => `${gpu.id} ${gpu.name} ${gpuLook(gpu)[0]}`)}
        />
      )}
    </>
  );
}

function WholePool({ period }: { period: Signal<Period> }) {
  const { inUse, free, unavailable } = gpuCounts.value;
  const figures = {
    "Nodes online": nodeList.value.filter(({ online }) => online).length,
    "GPUs in use": inUse,
    Free: free,
    Unavailable: unavailable,
  };
  return (
    <Body>
      <dl class="totals">
        {Object.entries(figures).map(([name, figure]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{formatNumber(figure)}</dd>
          </div>
        ))}
      </dl>
      <ReadingCharts period={period.value} latest={poolReadings.value} memoryTotal={poolMemory.value} />
    </Body>
  );
}
