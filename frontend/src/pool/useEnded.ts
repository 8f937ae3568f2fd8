import { useEffect, useState } from "preact/hooks";

import { route } from "./api";
import type { Session } from "./types";
import { type Listing, useListing } from "./useListing";

const TYPING_MS = 200;
const LONGEST_SEARCH = 200;

/** The sessions that ended last, which the feed does not carry. With no search, none are read. */
export function useEnded(search: string | null, limit: number): Listing<Session[]> {
  const [settled, settle] = useState<string | null>(null);
  useEffect(() => {
    const timer = setTimeout(settle, TYPING_MS, search);
    return () => clearTimeout(timer);
  }, [search]);
  const isAsked = search !== null && search === settled;
  const path = isAsked
    ? route`ended-sessions?search=${search.slice(0, LONGEST_SEARCH).toWellFormed()}&limit=${limit}`
    : null;
  return useListing(path, { everySeconds: 10 });
}
