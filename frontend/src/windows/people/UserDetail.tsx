// One user: the account, its sessions and its quotas.

import { SearchX } from "lucide-preact";

import { Body } from "../../components/Body";
import { Facts, Section, When } from "../../components/figures";
import { Empty, Loaded } from "../../components/Notice";
import { formatHours } from "../../format";
import { route } from "../../pool/api";
import type { Account, Usage } from "../../pool/replies";
import { isOperator } from "../../pool/store";
import { useListing } from "../../pool/useListing";
import { sessionList } from "../../pool/work";
import { SomeSessions } from "../sessions/columns";
import { AccountActions, Standing } from "./accounts";
import { Quotas } from "./quotas";

export function UserDetail({ subject: name }: { subject: string }) {
  return (
    <Loaded listing={useListing<Account[]>("users", { topic: "people" })}>
      {(accounts) => {
        const account = accounts.find(({ username }) => username === name);
        return account ? (
          <Detail account={account} />
        ) : (
          <Empty icon={SearchX} title={`There is no user ${name} whom you may see`} />
        );
      }}
    </Loaded>
  );
}

function Detail({ account }: { account: Account }) {
  const name = account.username;
  const usage = useListing<Usage>("usage", { everySeconds: 30 }).data;
  const own = sessionList.value.filter(({ user }) => user === name);
  return (
    <>
      <div class="toolbar">
        <Standing account={account} />
        <span class="row end">{isOperator.value && <AccountActions account={account} />}</span>
      </div>
      <Body>
        <Facts
          facts={{
            Groups: account.groups.join(", ") || "None",
            "GPU-hours in 30 days": usage && formatHours(usage.rows.find((row) => row.name === name)?.gpu_hours ?? 0),
            Added: <When moment={account.created_at} />,
          }}
        />
        <Section title="Sessions">
          <SomeSessions label={`Sessions of ${name}`} rows={own} empty="None is running." />
        </Section>
        <Section title="Quotas that apply">
          <div class="inset quotas">
            <Quotas query="" path={route`quotas?user=${name}`} />
          </div>
        </Section>
      </Body>
    </>
  );
}
