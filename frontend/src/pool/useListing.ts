// Reads a route of the REST API, and again whenever it may have changed.

import { useEffect, useState } from "preact/hooks";

import { get, reasonOf } from "./api";
import { isLive, revisions } from "./store";
import type { Topic } from "./types";

const RETRY_SECONDS = 10;

let requests = 0;

export interface Listing<Reply> {
  data?: Reply;
  refusal?: string;
}

interface When {
  topic?: Topic;
  everySeconds?: number;
}

/** A failure takes the place of the data, which would be out of date. With no path, nothing is read. */
export function useListing<Reply>(path: string | null, { topic, everySeconds }: When = {}): Listing<Reply> {
  const [latest, setLatest] = useState<Listing<Reply> & { path?: string; number: number }>({ number: 0 });
  const revision = topic && revisions[topic].value;
  const live = isLive.value;

  useEffect(() => {
    let timer: number | undefined;
    let isCurrent = true;

    async function read(from: string): Promise<void> {
      const number = (requests += 1);
      const listing: Listing<Reply> = await get<Reply>(from).then(
        (data) => ({ data }),
        (error: unknown) => ({ refusal: reasonOf(error) }),
      );
      // Even if another has been asked for since, or changes that come faster than answers would show none.
      setLatest((shown) => (number > shown.number ? { ...listing, path: from, number } : shown));
      const seconds = everySeconds ?? (listing.refusal ? RETRY_SECONDS : 0);
      if (seconds && isCurrent) timer = setTimeout(() => void read(from), 1000 * seconds);
    }

    if (path !== null && live) void read(path);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [path, revision, live, everySeconds]);

  return latest.path === path ? latest : {};
}
