// API tokens and node tokens.

import { Trash } from "lucide-preact";

import { Badge } from "../../components/Badge";
import { Action } from "../../components/buttons";
import { Copyable } from "../../components/Copyable";
import { ask, tell } from "../../components/dialogs";
import { Amount, amountIn, Field, textIn, TIMES } from "../../components/fields";
import { When } from "../../components/figures";
import { count, secondsOf } from "../../format";
import { post, route } from "../../pool/api";
import type { IssuedToken, NodeToken, Token } from "../../pool/replies";
import { isOperator, user } from "../../pool/store";
import { Listed } from "./Listed";

function moment<Row>(title: string, of: (row: Row) => string | null, spare: number) {
  return {
    title,
    cell: (row: Row) => <When moment={of(row)} never="never" />,
    sort: (row: Row) => secondsOf(of(row) ?? "") || null,
    width: 150,
    spare,
  };
}

export function addToken(): void {
  ask({
    title: "Make an API token",
    body: (
      <>
        <Field label="Name" hint="What it is for.">
          <input name="name" required maxLength={100} autocomplete="off" />
        </Field>
        {isOperator.value && (
          <Field label="User">
            <input name="user" required defaultValue={user.value?.username} autocomplete="off" autocapitalize="none" />
          </Field>
        )}
        <Amount name="expires_in" label="Expires after" units={TIMES} blank="Never" />
      </>
    ),
    verb: "Make",
    async submit(form) {
      const wanted = {
        name: textIn(form, "name").trim(),
        user: textIn(form, "user").trim() || null,
        expires_in: amountIn(form, "expires_in"),
      };
      const { token } = await post<IssuedToken>("tokens/add", wanted);
      tell(
        `The token ${wanted.name}`,
        <>
          <p>Copy it now: it is not shown again.</p>
          <Copyable text={token} what="the token" />
        </>,
      );
    },
  });
}

function Revoke({ name, path, effect }: { name: string; path: string; effect: string }) {
  const question = { title: `Revoke the token ${name}?`, body: <p>{effect}</p>, verb: "Revoke", isDestructive: true };
  return (
    <Action
      icon={Trash}
      look="quiet icon"
      label={`Revoke ${name}`}
      run={() => ask({ ...question, submit: () => post(path) })}
    />
  );
}

export function Tokens({ query }: { query: string }) {
  return (
    <Listed<Token>
      label="API tokens"
      path={isOperator.value ? "tokens?all=true" : "tokens"}
      query={query}
      columns={[
        { title: "Name", cell: ({ name }) => <strong>{name}</strong>, sort: ({ name }) => name },
        { title: "User", cell: (token) => token.user, sort: (token) => token.user, width: 110 },
        moment<Token>("Made", (token) => token.created_at, 3),
        moment<Token>("Last used", (token) => token.last_used_at, 1),
        moment<Token>("Expires", (token) => token.expires_at, 2),
      ]}
      keyOf={({ id }) => String(id)}
      wordsOf={(token) => `${token.name} ${token.user}`}
      actions={(token) => (
        <Revoke
          name={token.name}
          path={route`tokens/${token.id}/revoke`}
          effect={`Whatever signs in with it as ${token.user} is refused from now on.`}
        />
      )}
      empty="There are no tokens. Scripts and the command line sign in with one."
    />
  );
}

export function NodeTokens({ query }: { query: string }) {
  return (
    <Listed<NodeToken>
      label="Node tokens"
      path="node-tokens"
      query={query}
      columns={[
        { title: "Name", cell: ({ name }) => <strong>{name}</strong>, sort: ({ name }) => name },
        {
          title: "State",
          cell: ({ state }) => <Badge tone={state === "active" ? "good" : "neutral"}>{state}</Badge>,
          sort: ({ state }) => state,
          width: 100,
        },
        {
          title: "Nodes",
          cell: ({ nodes }) => (nodes.length > 4 ? count(nodes.length, "node") : nodes.join(", ")),
          sort: ({ nodes }) => nodes.length,
          spare: 1,
        },
        moment<NodeToken>("Last used", (token) => token.last_used_at, 2),
      ]}
      keyOf={({ id }) => String(id)}
      wordsOf={({ name, nodes }) => [name, ...nodes].join(" ")}
      actions={({ id, name, state, nodes }) =>
        state !== "revoked" && (
          <Revoke
            name={name}
            path={route`node-tokens/${id}/revoke`}
            effect={`This cuts off the ${count(nodes.length, "node")} that joined with it. Programs there run on.`}
          />
        )
      }
      empty="There are no node tokens."
    />
  );
}
