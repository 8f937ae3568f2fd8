import { signal } from "@preact/signals";
import { useEffect } from "preact/hooks";

import { about, partsOf } from "./kinds";

// A session's window is known by an id, and titled by a name that only the window itself can find out.
const names = signal<Record<string, string | undefined>>({});

export function titleOf(id: string): string {
  const { kind, subject } = partsOf(id);
  return subject ? (names.value[id] ?? subject) : about(kind).title;
}

export function useTitle(id: string, name: string | undefined): void {
  useEffect(() => {
    names.value = { ...names.value, [id]: name };
    return () => {
      names.value = Object.fromEntries(Object.entries(names.value).filter(([other]) => other !== id));
    };
  }, [id, name]);
}
