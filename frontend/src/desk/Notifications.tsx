// The events that deserve attention: counted on the bell, and shown for a moment as they come.

import { Bell } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";

import { EventList } from "../components/EventList";
import { closeOnUse } from "../components/popovers";
import { toast } from "../components/toasts";
import { events, user } from "../pool/store";
import type { PoolEvent } from "../pool/types";
import { useEvents } from "../pool/useEvents";
import { seenEvent } from "./layout";
import { open } from "./windows";

const LISTED = 30;

/** How another user's program ended is no news for an operator, unless the pool lost it. */
function isNotable({ level, subject, user: owner }: PoolEvent): boolean {
  return level === "error" || subject !== "session" || owner === user.value?.username;
}

export function Notifications() {
  const notable = useEvents("problems").all.filter(isNotable);
  const unread = notable.filter(({ id }) => id > seenEvent.value).length;
  const announced = useRef(events.peek()[0]?.id ?? 0);
  const [newest] = notable;

  useEffect(() => {
    const fresh = notable.filter(({ id }) => id > announced.current).length;
    if (!newest || fresh === 0) return;
    announced.current = newest.id;
    toast(newest.level === "error" ? "bad" : "warn", newest.text + (fresh > 1 ? ` (and ${fresh - 1} more)` : ""));
  }, [newest?.id]);

  return (
    <>
      <button class="quiet bell" popovertarget="notifications" aria-label={`Notifications: ${unread} unread`}>
        <Bell size={17} />
        {unread > 0 && <span class="count">{unread > 99 ? "99+" : unread}</span>}
      </button>
      <div
        id="notifications"
        popover="auto"
        class="flyout notifications"
        role="group"
        aria-label="Notifications"
        onClick={closeOnUse}
        onToggle={() => (seenEvent.value = Math.max(seenEvent.value, newest?.id ?? 0))}
      >
        <div class="row">
          <h2>Notifications</h2>
          <button class="quiet end" data-closes onClick={() => open("events")}>
            All events
          </button>
        </div>
        <EventList events={notable.slice(0, LISTED)} empty="Nothing needs your attention." />
      </div>
    </>
  );
}
