// The tables of users and of groups.

import { Pencil, Trash, UserCheck, UserX } from "lucide-preact";

import { editAccount, editGroup, removeGroup, switchAccount } from "../../actions/people";
import { Badge } from "../../components/Badge";
import { Action } from "../../components/buttons";
import { UserLink } from "../../components/links";
import type { Account, Group } from "../../pool/replies";
import { isOperator } from "../../pool/store";
import { Listed } from "./Listed";

export function Standing({ account: { role, enabled } }: { account: Account }) {
  return enabled ? (
    <Badge tone={role === "operator" ? "busy" : "neutral"}>{role}</Badge>
  ) : (
    <Badge tone="bad">disabled</Badge>
  );
}

export function AccountActions({ account }: { account: Account }) {
  const { username, enabled } = account;
  return (
    <>
      <Action icon={Pencil} look="quiet icon" label={`Edit ${username}`} run={() => editAccount(account)} />
      <Action
        icon={enabled ? UserX : UserCheck}
        look="quiet icon"
        label={`${enabled ? "Disable" : "Enable"} ${username}`}
        run={() => switchAccount(account)}
      />
    </>
  );
}

export function Users({ query }: { query: string }) {
  return (
    <Listed<Account>
      label="Users"
      path="users"
      query={query}
      columns={[
        {
          title: "User",
          cell: ({ username }) => (
            <strong>
              <UserLink name={username} />
            </strong>
          ),
          sort: ({ username }) => username,
        },
        { title: "Role", cell: (account) => <Standing account={account} />, sort: ({ role }) => role, width: 110 },
        { title: "Groups", cell: ({ groups }) => groups.join(", "), sort: ({ groups }) => groups[0], spare: 1 },
        {
          title: "Signs in with",
          cell: ({ has_password }) => (has_password ? "a password" : "a token or a link"),
          width: 140,
          spare: 2,
        },
      ]}
      keyOf={({ username }) => username}
      wordsOf={({ username, role, groups }) => [username, role, ...groups].join(" ")}
      actions={isOperator.value && ((account) => <AccountActions account={account} />)}
      empty="There are no users."
    />
  );
}

export function Groups({ query }: { query: string }) {
  return (
    <Listed<Group>
      label="Groups"
      path="groups"
      query={query}
      columns={[
        { title: "Group", cell: ({ name }) => <strong>{name}</strong>, sort: ({ name }) => name, width: 150 },
        {
          title: "Size",
          cell: ({ members }) => members.length,
          sort: ({ members }) => members.length,
          width: 60,
          spare: 1,
        },
        { title: "Members", cell: ({ members }) => <span title={members.join(", ")}>{members.join(", ")}</span> },
      ]}
      keyOf={({ name }) => name}
      wordsOf={({ name, members }) => [name, ...members].join(" ")}
      actions={
        isOperator.value &&
        ((group) => (
          <>
            <Action icon={Pencil} look="quiet icon" label={`Edit ${group.name}`} run={() => editGroup(group)} />
            <Action icon={Trash} look="quiet icon" label={`Remove ${group.name}`} run={() => removeGroup(group)} />
          </>
        ))
      }
      empty="There are no groups. A group's members can share a quota."
    />
  );
}
