// The command that joins a machine to the pool, with a token of its own.

import { useSignal } from "@preact/signals";
import { KeyRound, Lock } from "lucide-preact";
import { useMemo } from "preact/hooks";

import { Body } from "../../components/Body";
import { Action } from "../../components/buttons";
import { Copyable } from "../../components/Copyable";
import { PlaceLink } from "../../components/links";
import { Empty, Notice } from "../../components/Notice";
import { formatCommand, formatMoment } from "../../format";
import { post } from "../../pool/api";
import { nodeList } from "../../pool/hardware";
import type { IssuedToken } from "../../pool/replies";
import { isOperator, nodes, now } from "../../pool/store";
import { isLoopback, usePoolUrl } from "../../pool/usePoolUrl";

export function AddNode() {
  const token = useSignal<string | undefined>(undefined);
  const url = usePoolUrl();
  const before = useMemo(() => new Set(nodes.rows.keys()), []);
  const joined = nodeList.value.filter(({ name }) => !before.has(name));
  if (!isOperator.value) return <Empty icon={Lock} title="Only an operator may add a node" />;

  async function makeToken() {
    token.value = (
      await post<IssuedToken>("node-tokens", { name: `panel, ${formatMoment(now.value)}`.replace(/\s/g, " ") })
    ).token;
  }

  return (
    <Body>
      {isLoopback(url) && (
        <Notice tone="warn">
          This pool listens on its own machine alone. For other machines to join, start it with{" "}
          <code>gpupool server</code>.
        </Notice>
      )}
      <ol class="steps">
        <li>
          <strong>Install gpupool on the machine.</strong>
          <p class="muted">It needs the same version as the server, and NVIDIA's driver 580 or later.</p>
        </li>
        <li>
          <strong>Paste this command there.</strong>
          {token.value === undefined ? (
            <p>
              <Action icon={KeyRound} look="primary" run={makeToken}>
                Make the command
              </Action>
            </p>
          ) : (
            <Copyable
              text={`GPUPOOL_JOIN_TOKEN=${formatCommand([token.value, "gpupool-agent", "--server", url])}`}
              what="the command"
            />
          )}
          <p class="muted">
            It holds a new node token, which is shown only here, serves any number of nodes, and can be revoked under
            People. Add <code>--cpu</code> on a machine with no GPU.
          </p>
        </li>
        <li aria-live="polite">
          <strong>The node appears within seconds.</strong>
          {joined.length === 0 && <p class="muted">None has joined since this window was opened.</p>}
          {joined.slice(0, 10).map(({ name }) => (
            <Notice key={name} tone="good">
              <PlaceLink place={name} /> has joined.
            </Notice>
          ))}
        </li>
      </ol>
    </Body>
  );
}
