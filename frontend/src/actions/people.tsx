// The dialogs for accounts and groups.

import { ask } from "../components/dialogs";
import { edited, Field, Menu, namesIn, textIn } from "../components/fields";
import { toast } from "../components/toasts";
import { post, Refusal, route } from "../pool/api";
import type { Account, Group } from "../pool/replies";

const ROLES: [string, string][] = [
  ["User: runs programs, and sees their own", "user"],
  ["Viewer: sees all, and changes nothing", "viewer"],
  ["Operator: may do anything", "operator"],
];

function Password({ name, label, hint, isNeeded }: { name: string; label: string; hint?: string; isNeeded?: boolean }) {
  return (
    <Field label={label} hint={hint}>
      <input
        name={name}
        type="password"
        required={isNeeded}
        autocomplete={name === "old" ? "current-password" : "new-password"}
      />
    </Field>
  );
}

export function changeOwnPassword(): void {
  ask({
    title: "Change your password",
    body: (
      <>
        <Password name="old" label="Old password" hint="Leave it empty if you have none." />
        <Password name="new" label="New password" hint="Replacing a password revokes your API tokens." isNeeded />
        <Password name="again" label="The same again" isNeeded />
      </>
    ),
    verb: "Change",
    async submit(form) {
      if (textIn(form, "new") !== textIn(form, "again")) throw new Refusal("the two new passwords differ.");
      await post("me/password", { old_password: textIn(form, "old"), new_password: textIn(form, "new") });
      toast("good", "Your password is changed.");
    },
  });
}

/** With no account, a new one. */
export function editAccount(account?: Account): void {
  ask({
    title: account ? `Edit ${account.username}` : "Add a user",
    body: (
      <>
        {!account && (
          <Field label="User name">
            <input name="username" required maxLength={150} autocomplete="off" autocapitalize="none" />
          </Field>
        )}
        <Field label="Role">
          <Menu name="role" options={ROLES} first={account?.role} />
        </Field>
        <Field label="Groups" hint="With commas between them.">
          <input name="groups" defaultValue={account?.groups.join(", ")} autocomplete="off" />
        </Field>
        <Password
          name="password"
          label={account ? "New password" : "Password"}
          hint={
            account
              ? "Leave it empty to keep it. A new one revokes the user's tokens."
              : "With none, the user needs a token."
          }
        />
      </>
    ),
    verb: account ? "Save" : "Add",
    submit(form) {
      const fields = {
        role: textIn(form, "role"),
        groups: namesIn(form, "groups"),
        password: textIn(form, "password") || undefined,
      };
      if (account) return post(route`users/${account.username}/change`, edited(fields, account));
      return post("users", { username: textIn(form, "username").trim(), ...fields });
    },
  });
}

export async function switchAccount({ username, enabled }: Account): Promise<void> {
  const submit = () => post(route`users/${username}/change`, { enabled: !enabled });
  const body = <p>The user is signed out, and their queued sessions are killed. Programs that run go on.</p>;
  if (enabled) ask({ title: `Disable ${username}?`, body, verb: "Disable", isDestructive: true, submit });
  else await submit();
}

/** With no group, a new one. */
export function editGroup(group?: Group): void {
  ask({
    title: group ? `The members of ${group.name}` : "Add a group",
    body: (
      <>
        {!group && (
          <Field label="Name">
            <input name="name" required maxLength={150} autocomplete="off" />
          </Field>
        )}
        <Field label="Members" hint="User names, with commas between them or one on each line.">
          <textarea name="members" rows={4} defaultValue={group?.members.join(", ")} />
        </Field>
      </>
    ),
    verb: group ? "Save" : "Add",
    submit(form) {
      const members = namesIn(form, "members");
      if (!group) return post("groups", { name: textIn(form, "name").trim(), members });
      const add = members.filter((name) => !group.members.includes(name));
      return post(route`groups/${group.name}/change`, {
        add,
        remove: group.members.filter((name) => !members.includes(name)),
      });
    },
  });
}

export function removeGroup({ name }: Group): void {
  ask({
    title: `Remove the group ${name}?`,
    body: <p>Its quota goes with it. Its members' accounts stay.</p>,
    verb: "Remove",
    isDestructive: true,
    submit: () => post(route`groups/${name}/remove`),
  });
}
