// Reads a route of the REST API, and again whenever it may have changed.

import { useEffect, useState } from "preact/hooks";

import { get, reasonOf } from "./api";
import { isLive, revisions } from "./store";
import type { Topic } from "./types";

const RETRY_SECONDS = 10;

export interface Listing<Reply> {
  data?: Reply;
  refusal?: string;
}

interface When {
  topic?: Topic;
  everySeconds?: number;
  /** Anything else whose change outdates it. */
  after?: unknown;
}

/** A failure takes the place of the data, which would be out of date. With no path, nothing is read. */
export function useListing<Reply>(path: string | null, { topic, everySeconds, after }: When = {}): Listing<Reply> {
  const [latest, setLatest] = useState<Listing<Reply> & { path?: string }>({});
  const revision = topic && revisions[topic].value;
  const live = isLive.value;

  useEffect(() => {
    let timer: number | undefined;
    let isWanted = true;

    async function read(from: string): Promise<void> {
      const listing: Listing<Reply> = await get<Reply>(from).then(
        (data) => ({ data }),
        (error: unknown) => ({ refusal: reasonOf(error) }),
      );
      if (!isWanted) return;
      setLatest({ ...listing, path: from });
      const seconds = everySeconds ?? (listing.refusal ? RETRY_SECONDS : 0);
      if (seconds) timer = setTimeout(() => void read(from), 1000 * seconds);
    }

    if (path !== null && live) void read(path);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [path, revision, live, everySeconds, after]);

  return latest.path === path ? latest : {};
}
