// The tables of GPUs and of nodes.

import { useComputed } from "@preact/signals";

import { dropLook } from "../../actions/dragging";
import { type Column, DataTable } from "../../components/DataTable";
import { Meter } from "../../components/figures";
import { PlaceLink } from "../../components/links";
import { gpuLook, nodeLook, State } from "../../components/states";
import { formatDegrees, formatPercent, formatPower, formatSize, known } from "../../format";
import {
  memoryOf,
  labelsOf,
  modelsOf,
  type NamedNode,
  type Readings,
  readingsOf,
  type Slot,
} from "../../pool/hardware";

function readingColumns<Row>(slots: (row: Row) => Slot[]): Column<Row>[] {
  const reading = (name: keyof Readings) => (row: Row) => readingsOf(slots(row))[name];
  const figure = (title: string, name: keyof Readings, format: (value: number) => string, spare: number) => ({
    title,
    cell: (row: Row) => known(reading(name)(row), format),
    sort: reading(name),
    width: 74,
    spare,
    isFigure: true,
  });
  const meter =
    (name: "load" | "memory", format: (value: number) => string, most: (row: Row) => number) => (row: Row) => {
      const value = reading(name)(row);
      return <Meter share={value && value / most(row)}>{known(value, format)}</Meter>;
    };
  return [
    { title: "Load", cell: meter("load", formatPercent, () => 100), sort: reading("load"), width: 124, spare: 1 },
    {
      title: "Memory",
      cell: meter("memory", formatSize, (row) => memoryOf(slots(row))),
      sort: reading("memory"),
      width: 136,
      spare: 2,
    },
    figure("vGPUs", "leases", String, 4),
    figure("Temp.", "temperature", formatDegrees, 5),
    figure("Power", "power", formatPower, 6),
  ];
}

function DropTarget({ gpu }: { gpu: string }) {
  const look = useComputed(() => dropLook(gpu)).value;
  return (
    <strong class={`drop-target cut ${look}`} data-gpu={gpu}>
      <PlaceLink place={gpu} />
    </strong>
  );
}

const GPU_COLUMNS: Column<Slot>[] = [
  { title: "GPU", cell: ({ gpu }) => <DropTarget gpu={gpu.id} />, sort: ({ gpu }) => gpu.id },
  { title: "Model", cell: ({ gpu }) => gpu.name.replace(/^NVIDIA /, ""), sort: ({ gpu }) => gpu.name, spare: 3 },
  { title: "State", cell: ({ gpu }) => <State look={gpuLook(gpu)} />, sort: ({ gpu }) => gpuLook(gpu)[0], width: 124 },
  ...readingColumns<Slot>((slot) => [slot]),
];

const NODE_COLUMNS: Column<NamedNode>[] = [
  {
    title: "Node",
    cell: ({ name }) => (
      <strong>
        <PlaceLink place={name} />
      </strong>
    ),
    sort: ({ name }) => name,
  },
  { title: "GPUs", cell: (node) => `${node.gpus.length} × ${modelsOf(node) || "none"}`, sort: modelsOf, spare: 3 },
  { title: "State", cell: (node) => <State look={nodeLook(node)} />, sort: (node) => nodeLook(node)[0], width: 124 },
  ...readingColumns<NamedNode>((node) => node.slots),
  { title: "Labels", cell: (node) => labelsOf(node).join(", "), spare: 7 },
];

export function GpuTable({ slots }: { slots: Slot[] }) {
  return (
    <DataTable
      label="GPUs"
      rows={slots}
      columns={GPU_COLUMNS}
      keyOf={({ gpu }) => gpu.id}
      empty={<p class="empty">No GPU matches.</p>}
    />
  );
}

export function NodeTable({ nodes }: { nodes: NamedNode[] }) {
  return (
    <DataTable
      label="Nodes"
      rows={nodes}
      columns={NODE_COLUMNS}
      keyOf={({ name }) => name}
      empty={<p class="empty">No node matches.</p>}
    />
  );
}
