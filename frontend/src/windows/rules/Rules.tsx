// The rules in their order, beside the editor of one.

import { ArrowDown, ArrowUp, Plus, Workflow } from "lucide-preact";
import { useRef, useState } from "preact/hooks";

import { Action } from "../../components/buttons";
import { Empty, Loaded } from "../../components/Notice";
import { toast } from "../../components/toasts";
import { post, reasonOf, request, route } from "../../pool/api";
import type { Rule } from "../../pool/replies";
import { isLive, isOperator } from "../../pool/store";
import { useListing } from "../../pool/useListing";
import { RULE_KINDS } from "./kinds";
import { RuleEditor } from "./RuleEditor";

const NEW = "";

export function Rules() {
  const listing = useListing<Rule[]>("rules", { topic: "rules" });
  const [chosenName, choose] = useState<string>();
  // A reading that fails takes the list away, but not the form with what was typed into it.
  const latest = useRef<Rule[]>([]);
  const rules = (latest.current = listing.data ?? latest.current);
  const isNew = chosenName === NEW && isOperator.value;
  const chosen = isNew ? undefined : (rules.find(({ name }) => name === chosenName) ?? rules[0]);

  return (
    <>
      <div class="toolbar">
        <span class="muted">An earlier rule has the first call on a session and on a GPU.</span>
        {isOperator.value && (
          <button class="end" onClick={() => choose(NEW)}>
            <Plus size={14} /> New rule
          </button>
        )}
      </div>
      <div class="split" onInput={() => chosen && choose(chosen.name)}>
        {listing.data?.length !== 0 && (
          <div class="side">
            <Loaded listing={listing}>
              {() => (
                <ol class="rules" aria-label="Rules">
                  {rules.map((rule, number) => (
                    <RuleLine
                      key={rule.name}
                      rule={rule}
                      position={number + 1}
                      of={rules.length}
                      isChosen={rule === chosen}
                      choose={choose}
                    />
                  ))}
                </ol>
              )}
            </Loaded>
          </div>
        )}
        {chosen || isNew ? (
          <RuleEditor key={chosen?.name ?? NEW} rule={chosen} onSaved={choose} />
        ) : (
          listing.data && (
            <Empty icon={Workflow} title="There are no rules">
              Sessions move only when a person moves them.
            </Empty>
          )
        )}
      </div>
    </>
  );
}

interface LineProps {
  rule: Rule;
  position: number;
  of: number;
  isChosen: boolean;
  choose: (name: string) => void;
}

function RuleLine({ rule, position, of, isChosen, choose }: LineProps) {
  const { name, enabled } = rule;
  const putAt = (wanted: number) => post(route`rules/${name}/position`, { position: wanted });

  function toggle() {
    request("PUT", route`rules/${name}`, { ...rule, enabled: !enabled }).catch((error: unknown) =>
      toast("bad", reasonOf(error), "Refused"),
    );
  }

  return (
    <li class={isChosen ? "chosen" : undefined}>
      <button
        class="switch"
        role="switch"
        aria-checked={enabled}
        aria-label={`${name} is on`}
        disabled={!isOperator.value || !isLive.value}
        onClick={toggle}
      />
      <button class="quiet name" aria-current={isChosen} onClick={() => choose(name)}>
        <strong class="cut">{name}</strong>
        <small class="muted cut">{RULE_KINDS[rule.kind].title}</small>
      </button>
      {isOperator.value && of > 1 && (
        <>
          <Action
            icon={ArrowUp}
            look="quiet icon"
            label={`Ask ${name} earlier`}
            disabled={position === 1}
            run={() => putAt(position - 1)}
          />
          <Action
            icon={ArrowDown}
            look="quiet icon"
            label={`Ask ${name} later`}
            disabled={position === of}
            run={() => putAt(position + 1)}
          />
        </>
      )}
    </li>
  );
}
