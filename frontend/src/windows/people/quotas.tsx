// Quotas, and how much of each is in use.

import { Pencil, Trash } from "lucide-preact";
import { useState } from "preact/hooks";

import { Action } from "../../components/buttons";
import type { Column } from "../../components/DataTable";
import { ask } from "../../components/dialogs";
import { Amount, amountIn, edited, Field, SIZES, textIn, TIMES } from "../../components/fields";
import { Meter } from "../../components/figures";
import { formatDuration, formatNumber, formatSize } from "../../format";
import { post } from "../../pool/api";
import type { Quota } from "../../pool/replies";
import { isOperator } from "../../pool/store";
import { Listed } from "./Listed";

const NO_LIMIT = "No limit";
const LIMITS = ["gpus", "memory", "run_seconds", "priority"] as const;

function holderOf({ user, group }: Quota): string {
  return user ?? (group === null ? "Each user" : `Group ${group}`);
}

function Use({
  used,
  limit,
  format,
}: {
  used: number | null;
  limit: number | null;
  format: (value: number) => string;
}) {
  if (limit === null) return <span class="muted">{NO_LIMIT}</span>;
  return used === null ? (
    <>{format(limit)}</>
  ) : (
    <Meter share={limit ? used / limit : 1}>{`${format(used)} of ${format(limit)}`}</Meter>
  );
}

const COLUMNS: Column<Quota>[] = [
  { title: "For", cell: (quota) => <strong>{holderOf(quota)}</strong>, sort: holderOf },
  {
    title: "GPUs",
    cell: (quota) => <Use used={quota.gpus_in_use} limit={quota.gpus} format={formatNumber} />,
    sort: ({ gpus }) => gpus,
    width: 140,
  },
  {
    title: "Memory",
    cell: (quota) => <Use used={quota.memory_in_use} limit={quota.memory} format={formatSize} />,
    sort: ({ memory }) => memory,
    width: 190,
    spare: 1,
  },
  {
    title: "Run time",
    cell: (quota) => <Use used={null} limit={quota.run_seconds} format={formatDuration} />,
    sort: ({ run_seconds }) => run_seconds,
    width: 100,
    spare: 2,
  },
  {
    title: "Priority",
    cell: ({ priority }) => `up to ${priority ?? 0}`,
    sort: ({ priority }) => priority,
    width: 84,
    spare: 3,
  },
];

function Holder() {
  const [kind, setKind] = useState("user");
  return (
    <>
      <Field label="For">
        <select value={kind} onInput={(event) => setKind(event.currentTarget.value)}>
          <option value="user">A user</option>
          <option value="group">A group's members together</option>
          <option value="">Each user who has no quota</option>
        </select>
      </Field>
      {kind && (
        <Field label="Name">
          <input name={kind} required autocomplete="off" autocapitalize="none" />
        </Field>
      )}
    </>
  );
}

/** With no quota, a new one. */
export function editQuota(quota?: Quota): void {
  // A new one leaves out what is empty, so that it lifts no limit that its holder has already.
  const blank = quota ? NO_LIMIT : "As it is";
  ask({
    title: quota ? `Quota: ${holderOf(quota)}` : "Add a quota",
    body: (
      <>
        {!quota && <Holder />}
        <Amount name="gpus" label="GPUs at once" value={quota?.gpus} blank={blank} />
        <Amount name="memory" label="GPU memory at once" units={SIZES} value={quota?.memory} blank={blank} />
        <Amount
          name="run_seconds"
          label="Run time of a session"
          units={TIMES}
          value={quota?.run_seconds}
          blank={blank}
        />
        <Amount
          name="priority"
          label="Highest priority"
          max={100}
          value={quota?.priority}
          blank={quota ? "0" : blank}
        />
      </>
    ),
    verb: "Save",
    submit(form) {
      const [user, group] = (["user", "group"] as const).map(
        (key) => quota?.[key] ?? (form.has(key) ? textIn(form, key).trim() : null),
      );
      const limits = edited(Object.fromEntries(LIMITS.map((name) => [name, amountIn(form, name)])), quota ?? {});
      return quota && Object.keys(limits).length === 0 ? undefined : post("quotas", { user, group, ...limits });
    },
  });
}

function removeQuota(quota: Quota): void {
  ask({
    title: `Remove the quota: ${holderOf(quota)}?`,
    body: <p>Its limits are lifted at once. Any other quota still applies.</p>,
    verb: "Remove",
    isDestructive: true,
    submit: () => post("quotas/remove", { user: quota.user, group: quota.group }),
  });
}

export function Quotas({ query, path = "quotas" }: { query: string; path?: string }) {
  return (
    <Listed<Quota>
      label="Quotas"
      path={path}
      query={query}
      columns={COLUMNS}
      keyOf={holderOf}
      wordsOf={holderOf}
      actions={
        isOperator.value &&
        ((quota) => (
          <>
            <Action
              icon={Pencil}
              look="quiet icon"
              label={`Edit the quota: ${holderOf(quota)}`}
              run={() => editQuota(quota)}
            />
            <Action
              icon={Trash}
              look="quiet icon"
              label={`Remove the quota: ${holderOf(quota)}`}
              run={() => removeQuota(quota)}
            />
          </>
        ))
      }
      empty="No quota is set."
    />
  );
}
