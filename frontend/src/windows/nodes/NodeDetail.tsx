import { Plus, X } from "lucide-preact";

import { askForLabels, removeLabel } from "../../actions/service";
import { Badge } from "../../components/Badge";
import { Body } from "../../components/Body";
import { Action } from "../../components/buttons";
import { Section } from "../../components/figures";
import { nodeLook, State } from "../../components/states";
import { findNode, modelsOf } from "../../pool/hardware";
import { isOperator } from "../../pool/store";
import type { PoolNode } from "../../pool/types";
import { sessionList } from "../../pool/work";
import { SomeSessions } from "../sessions/columns";
import { NoSuchPlace, Occupants, PlaceCharts, ServiceActions, Troubles } from "./parts";
import { GpuTable } from "./tables";

export function NodeDetail({ subject: name }: { subject: string }) {
  const node = findNode(name);
  if (!node) return <NoSuchPlace place={name} />;
  const slots = node.slots;
  const startedHere = sessionList.value.filter((session) => session.home_node === name);
  return (
    <>
      <div class="toolbar">
        <State look={nodeLook(node)} />
        <span class="muted">
          {slots.length} × {modelsOf(node) || "GPU"}
          {node.cuda !== null && ` · CUDA ${Math.floor(node.cuda / 1000)}.${(node.cuda % 1000) / 10}`}
        </span>
        {node.driver_released && <Badge tone="good">driver free to upgrade</Badge>}
        <ServiceActions place={name} slots={slots} />
      </div>
      <Body>
        <Troubles slots={slots} />
        <Labels name={name} node={node} />
        {slots.length > 0 && (
          <div class="inset" style={{ height: `${34 + 36 * slots.length}px` }}>
            <GpuTable slots={slots} />
          </div>
        )}
        <PlaceCharts place={name} slots={slots} />
        <Occupants place={name} slots={slots} />
        {startedHere.length > 0 && (
          <Section title="Started from here">
            <SomeSessions label={`Sessions from ${name}`} rows={startedHere} empty="" />
          </Section>
        )}
      </Body>
    </>
  );
}

function Labels({ name, node }: { name: string; node: PoolNode }) {
  const reported = node.reported_labels.filter((label) => !node.labels.includes(label));
  return (
    <div class="row wrap" role="group" aria-label="Labels">
      <span class="muted">{reported.length + node.labels.length > 0 ? "Labels" : "No labels"}</span>
      {reported.map((label) => (
        <span key={label} class="label" title="Its agent reports this one">
          {label}
        </span>
      ))}
      {node.labels.map((label) => (
        <span key={label} class="label">
          {label}
          {isOperator.value && (
            <Action
              icon={X}
              look="quiet icon"
              label={`Remove the label ${label}`}
              run={() => removeLabel(name, label)}
            />
          )}
        </span>
      ))}
      {isOperator.value && (
        <Action icon={Plus} look="quiet" run={() => askForLabels(name)}>
          Add label
        </Action>
      )}
    </div>
  );
}
