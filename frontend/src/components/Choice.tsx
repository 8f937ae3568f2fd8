// The controls that choose what a window shows.

import type { Signal } from "@preact/signals";
import { Search } from "lucide-preact";
import { useId } from "preact/hooks";

interface Props<Key extends string> {
  label: string;
  chosen: Signal<Key>;
  options: Partial<Record<Key, string>>;
}

/** Radio buttons that look like tabs. */
export function Choice<Key extends string>({ label, chosen, options }: Props<Key>) {
  const name = useId();
  return (
    <div class="choice" role="radiogroup" aria-label={label}>
      {(Object.keys(options) as Key[]).map((key) => (
        <label key={key}>
          <input type="radio" name={name} checked={chosen.value === key} onChange={() => (chosen.value = key)} />
          {options[key]}
        </label>
      ))}
    </div>
  );
}

export function Filter({ label, query }: { label: string; query: Signal<string> }) {
  return (
    <label class="filter">
      <Search size={14} />
      <input
        type="search"
        aria-label={label}
        placeholder="Filter"
        spellcheck={false}
        value={query.value}
        onInput={(event) => (query.value = event.currentTarget.value)}
      />
    </label>
  );
}
