// Finds any window, node, GPU, session or user.

import { signal } from "@preact/signals";
import { Search as SearchIcon } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";

import { Modal } from "../components/Modal";
import { matcher } from "../format";
import { labelsOf, modelsOf, nodeList, slotList } from "../pool/hardware";
import type { Account } from "../pool/replies";
import type { Session } from "../pool/types";
import { useEnded } from "../pool/useEnded";
import { useListing } from "../pool/useListing";
import { sessionList, wordsOf } from "../pool/work";
import { about, launchable, partsOf } from "./kinds";
import { open } from "./windows";

const MOST_OF_A_KIND = 8;

interface Hit {
  id: string;
  name: string;
  detail: string;
  words?: string;
}

export const isSearching = signal(false);

function hitOf(session: Session): Hit {
  const { id, name, user, state } = session;
  return { id: `session/${id}`, name, detail: `${user} · ${state}`, words: wordsOf(session) };
}

function find(query: string, accounts: Account[]): Hit[] {
  const windows = launchable().map((id) => ({ id, name: about(id).title, detail: about(id).summary ?? "" }));
  const typed = query.trim().toLowerCase();
  if (!typed) return windows;
  const groups: Hit[][] = [
    windows,
    nodeList.value.map((node) => ({
      id: `node/${node.name}`,
      name: node.name,
      detail: [modelsOf(node), ...labelsOf(node)].join(" · "),
    })),
    accounts.map(({ username, role, groups }) => ({
      id: `user/${username}`,
      name: username,
      detail: [role, ...groups].join(" · "),
    })),
    sessionList.value.map(hitOf),
    slotList.value.map(({ gpu }) => ({ id: `gpu/${gpu.id}`, name: gpu.id, detail: gpu.name, words: gpu.uuid })),
  ];
  const matches = matcher(typed);
  // The name itself, then one that starts so, then one that holds it, and then the rest.
  const rank = ({ name }: Hit) =>
    name.toLowerCase() === typed ? 0 : name.toLowerCase().startsWith(typed) ? 1 : matches(name) ? 2 : 3;
  const best = (hits: Hit[]) => [0, 1, 2, 3].flatMap((wanted) => hits.filter((hit) => rank(hit) === wanted));
  const found = groups.map((hits) => hits.filter((hit) => matches(`${hit.name} ${hit.detail} ${hit.words ?? ""}`)));
  return best(found.flatMap((hits) => best(hits).slice(0, MOST_OF_A_KIND)));
}

export function Search() {
  // Read beforehand, so that the hits do not change between the typing and Enter.
  const accounts = useListing<Account[]>("users", { topic: "people" }).data;
  return isSearching.value && <Palette accounts={accounts} />;
}

function Palette({ accounts }: { accounts?: Account[] }) {
  const [query, setQuery] = useState("");
  const [chosen, setChosen] = useState(0);
  // Not live, or Enter could open another hit than the one that was seen.
  const present = useMemo(() => find(query, accounts ?? []), [query, accounts]);
  const ended = useEnded(query.trim() || null, MOST_OF_A_KIND).data?.map(hitOf) ?? [];
  const hits = [...present, ...ended.filter(({ id }) => !present.some((hit) => hit.id === id))];
  const close = () => (isSearching.value = false);

  useEffect(() => {
    document.getElementById(`hit-${chosen}`)?.scrollIntoView({ block: "nearest" });
  }, [chosen]);

  function pick(hit: Hit | undefined) {
    if (!hit) return;
    close();
    open(hit.id);
  }

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) setChosen((chosen + step + hits.length) % Math.max(1, hits.length));
    else if (event.key === "Enter") pick(hits[chosen]);
    else return;
    event.preventDefault();
  }

  return (
    <Modal label="Search" class="palette" onClose={close} closesOnBackdrop>
      <div class="row">
        <SearchIcon size={18} />
        <input
          type="text"
          role="combobox"
          aria-label="Search"
          aria-controls="hits"
          aria-expanded={hits.length > 0}
          aria-activedescendant={hits.length > 0 ? `hit-${chosen}` : undefined}
          placeholder="A node, GPU, session, user or window"
          autocomplete="off"
          spellcheck={false}
          onKeyDown={onKeyDown}
          onInput={(event) => {
            setQuery(event.currentTarget.value);
            setChosen(0);
          }}
        />
      </div>
      <ul id="hits" role="listbox" aria-label="Results" hidden={hits.length === 0}>
        {hits.map((hit, number) => {
          const { kind, subject } = partsOf(hit.id);
          const { icon: Icon, title } = about(kind);
          return (
            <li
              key={hit.id}
              id={`hit-${number}`}
              role="option"
              aria-selected={number === chosen}
              onClick={() => pick(hit)}
            >
              <Icon size={16} />
              <strong class="cut">{hit.name}</strong>
              <span class="muted cut">{hit.detail}</span>
              <span class="muted end">{subject ? title : "Window"}</span>
            </li>
          );
        })}
      </ul>
      <p role="status" class={hits.length === 0 ? "empty" : "unseen"}>
        {hits.length === 0 ? "Nothing matches." : `${hits.length} found`}
      </p>
    </Modal>
  );
}
