// Users, groups, tokens and quotas, as far as the role allows.

import { useSignal } from "@preact/signals";
import { Plus } from "lucide-preact";

import { editAccount, editGroup } from "../../actions/people";
import { Action } from "../../components/buttons";
import { Choice, Filter } from "../../components/Choice";
import { open } from "../../desk/windows";
import { isOperator, seesEverything, user } from "../../pool/store";
import { Groups, Users } from "./accounts";
import { editQuota, Quotas } from "./quotas";
import { addToken, NodeTokens, Tokens } from "./tokens";

const TABS = {
  users: { title: "Users", List: Users, button: "Add user", add: () => editAccount() },
  groups: { title: "Groups", List: Groups, button: "Add group", add: () => editGroup() },
  tokens: { title: "Tokens", List: Tokens, button: "Make token", add: addToken },
  quotas: { title: "Quotas", List: Quotas, button: "Add quota", add: () => editQuota() },
  nodes: { title: "Node tokens", List: NodeTokens, button: "Add node", add: () => open("add-node") },
};
type Tab = keyof typeof TABS;

export function People() {
  return <Tabs key={user.value?.role} />;
}

function Tabs() {
  const tab = useSignal<Tab>(seesEverything.value ? "users" : "tokens");
  const query = useSignal("");
  const allowed: Tab[] = seesEverything.value ? ["users", "groups", "tokens", "quotas"] : ["tokens", "quotas"];
  if (isOperator.value) allowed.push("nodes");
  const { List, button, add } = TABS[tab.value];
  return (
    <>
      <div class="toolbar">
        <Choice label="Show" chosen={tab} options={Object.fromEntries(allowed.map((key) => [key, TABS[key].title]))} />
        <Filter label="Filter" query={query} />
        {(isOperator.value || tab.value === "tokens") && (
          <span class="end">
            <Action icon={Plus} run={add}>
              {button}
            </Action>
          </span>
        )}
      </div>
      <List query={query.value} />
    </>
  );
}
