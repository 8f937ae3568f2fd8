// The form of one rule, its try-out, and what it did lately.

import { FlaskConical, Trash } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { Body } from "../../components/Body";
import { Action } from "../../components/buttons";
import { ask } from "../../components/dialogs";
import { Amount, Field, Tick } from "../../components/fields";
import { Section } from "../../components/figures";
import { Loaded, Notice, Refused } from "../../components/Notice";
import { toast } from "../../components/toasts";
import { formatClock } from "../../format";
import { get, post, reasonOf, request, route } from "../../pool/api";
import type { Rule, RuleAction, RuleKind } from "../../pool/replies";
import { isLive, isOperator, now, seesEverything } from "../../pool/store";
import { useListing } from "../../pool/useListing";
import { ActionList } from "./ActionList";
import { GUARDS, RULE_KINDS, ruleIn, type Setting } from "./kinds";

interface Props {
  /** With none, a new one. */
  rule?: Rule;
  onSaved: (name: string) => void;
}

export function RuleEditor({ rule, onSaved }: Props) {
  const form = useRef<HTMLFormElement>(null);
  const [kind, setKind] = useState<RuleKind>(rule?.kind ?? "network");
  const [refusal, setRefusal] = useState<string>();
  const [trial, setTrial] = useState<{ at: number; actions: RuleAction[] }>();
  // What the fields were filled from. They follow a change of the rule, unless that would lose an edit.
  const [base, setBase] = useState(rule);
  const [isEdited, setEdited] = useState(false);
  const isOutdated = settingsOf(base) !== settingsOf(rule);
  useEffect(() => {
    if (!rule || !isOutdated || isEdited) return;
    setBase(rule);
    setKind(rule.kind);
  }, [rule, isOutdated, isEdited]);

  const draft = () => ruleIn(new FormData(form.current ?? undefined), kind, rule?.enabled ?? true);

  async function showingRefusal(deed: () => Promise<void>) {
    setRefusal(undefined);
    await deed().catch((error: unknown) => setRefusal(reasonOf(error)));
  }

  async function save() {
    const wanted = draft();
    await (rule ? request("PUT", route`rules/${rule.name}`, wanted) : post("rules", wanted));
    toast("good", `The rule ${wanted.name} is saved${wanted.enabled ? ", and in force" : ""}.`);
    setEdited(false);
    onSaved(wanted.name);
  }

  async function tryOut() {
    if (!form.current?.reportValidity()) return;
    const actions = isOperator.value
      ? post<RuleAction[]>("rule-actions/try", draft())
      : get<RuleAction[]>(route`rule-actions/try?rule=${rule?.name ?? ""}`);
    setTrial({ actions: await actions, at: now.value });
  }

  return (
    <Body>
      <form
        ref={form}
        aria-label={rule ? `The rule ${rule.name}` : "A new rule"}
        onInput={() => {
          setEdited(true);
          setTrial(undefined);
        }}
        onSubmit={(event) => {
          event.preventDefault();
          void showingRefusal(save);
        }}
      >
        {isOutdated && isEdited && (
          <Notice tone="warn">
            This rule has been changed elsewhere. Saving would undo that.{" "}
            <button type="button" onClick={() => setEdited(false)}>
              Load the change
            </button>
          </Notice>
        )}
        <fieldset key={settingsOf(base)} class="fields" disabled={!isOperator.value}>
          <Field label="Name">
            <input
              name="name"
              required
              maxLength={64}
              pattern="\s*[A-Za-z0-9][A-Za-z0-9._\-]*\s*"
              title="Letters, digits, dots, dashes and underscores"
              defaultValue={base?.name}
              autocomplete="off"
            />
          </Field>
          <Field label="Kind">
            <select value={kind} onInput={(event) => setKind(event.currentTarget.value as RuleKind)}>
              {Object.entries(RULE_KINDS).map(([value, { title }]) => (
                <option key={value} value={value}>
                  {title}
                </option>
              ))}
            </select>
          </Field>
          <p class="muted">{RULE_KINDS[kind].does}</p>
          {RULE_KINDS[kind].settings.map((setting) => (
            <SettingField key={kind + setting.name} setting={setting} rule={base} />
          ))}
          <hr />
          {GUARDS.map((setting) => (
            <SettingField key={setting.name} setting={setting} rule={base} />
          ))}
        </fieldset>
        {refusal !== undefined && <Refused reason={refusal} />}
        <div class="row wrap">
          {isOperator.value && (
            <button class="primary" disabled={!isLive.value}>
              {rule ? "Save" : "Add rule"}
            </button>
          )}
          {seesEverything.value && (
            <Action icon={FlaskConical} run={() => showingRefusal(tryOut)}>
              Try out
            </Action>
          )}
          {rule && isOperator.value && (
            <span class="end">
              <Action icon={Trash} look="danger" run={() => askToRemove(rule)}>
                Remove
              </Action>
            </span>
          )}
        </div>
      </form>
      <div aria-live="polite">
        {trial && (
          <Section title={`What it would have done at ${formatClock(trial.at)}`}>
            <ActionList actions={trial.actions} empty="Nothing: no session or GPU meets its conditions." />
          </Section>
        )}
      </div>
      {rule && <Lately name={rule.name} />}
    </Body>
  );
}

function settingsOf(rule?: Rule): string {
  return JSON.stringify({ ...rule, enabled: null });
}

function SettingField({ setting, rule }: { setting: Setting; rule?: Rule }) {
  const value = rule && setting.name in rule ? rule[setting.name] : setting.usual;
  if (typeof value === "boolean") return <Tick name={setting.name} label={setting.label} checked={value} />;
  return <Amount {...setting} value={value as number | null} />;
}

function Lately({ name }: { name: string }) {
  const listing = useListing<RuleAction[]>(route`rule-actions?rule=${name}&limit=20`, { topic: "rules" });
  return (
    <Section title="What it did lately">
      <Loaded listing={listing}>
        {(actions) => <ActionList actions={actions.toReversed()} empty="Nothing yet." />}
      </Loaded>
    </Section>
  );
}

function askToRemove({ name }: Rule): void {
  ask({
    title: `Remove the rule ${name}?`,
    body: <p>Moves that it has begun go on, and its log stays. To keep its settings, switch it off instead.</p>,
    verb: "Remove",
    isDestructive: true,
    submit: () => request("DELETE", route`rules/${name}`),
  });
}
