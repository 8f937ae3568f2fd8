// What an operator can do to a node or a GPU.

import { ask } from "../components/dialogs";
import { Field, textIn } from "../components/fields";
import { count } from "../format";
import { post, route } from "../pool/api";
import { readingsOf, slotsAt } from "../pool/hardware";

export const runSelfTest = (gpu: string) => post(route`gpus/${gpu}/self-test`);
export const returnToService = (place: string) => post(route`gpus/${place}/undrain`);
export const removeLabel = (node: string, label: string) => post(route`nodes/${node}/labels`, { remove: [label] });

function holding(place: string): string {
  return `It holds ${count(readingsOf(slotsAt(place)).leases ?? 0, "vGPU")} now.`;
}

export function askToDrain(place: string): void {
  ask({
    title: `Drain ${place}?`,
    body: (
      <p>
        It gets no new sessions. All that runs there is moved to another GPU, or parked if none has room.{" "}
        {holding(place)}
      </p>
    ),
    verb: "Drain",
    isDestructive: true,
    submit: () => post(route`gpus/${place}/empty`),
  });
}

export function askToWithdraw(place: string): void {
  ask({
    title: `Take ${place} out of service?`,
    body: <p>It gets no new sessions. Those that run there stay until they end. {holding(place)}</p>,
    verb: "Take out of service",
    isDestructive: true,
    submit: () => post(route`gpus/${place}/drain`),
  });
}

export function askForLabels(node: string): void {
  ask({
    title: `Label ${node}`,
    body: (
      <Field label="Labels" hint="Words or KEY=VALUE, with commas between them. Sessions choose nodes by --label.">
        <input name="labels" required placeholder="infiniband, rack=a3" autocomplete="off" />
      </Field>
    ),
    verb: "Add",
    submit: (form) => post(route`nodes/${node}/labels`, { add: [textIn(form, "labels")] }),
  });
}
