// The events that deserve attention: counted on the bell, and shown for a moment as they come.

import { computed, useSignalEffect } from "@preact/signals";
import { Bell } from "lucide-preact";
import { useRef } from "preact/hooks";

import { EventList } from "../components/EventList";
import { closeOnUse } from "../components/popovers";
import { toast } from "../components/toasts";
import { events } from "../pool/store";
import { seenEvent } from "./layout";
import { open } from "./windows";

const LISTED = 30;

const notable = computed(() => events.value.filter(({ level }) => level === "warning" || level === "error"));

export function Notifications() {
  const unread = notable.value.filter(({ id }) => id > seenEvent.value).length;
  const announced = useRef(events.peek()[0]?.id ?? 0);

  useSignalEffect(() => {
    const fresh = notable.value.filter(({ id }) => id > announced.current);
    const [newest] = fresh;
    if (!newest) return;
    announced.current = newest.id;
    const more = fresh.length > 1 ? ` (and ${fresh.length - 1} more)` : "";
    toast(newest.level === "error" ? "bad" : "warn", newest.text + more);
  });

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
        onToggle={() => (seenEvent.value = Math.max(seenEvent.value, notable.value[0]?.id ?? 0))}
      >
        <div class="row">
          <h2>Notifications</h2>
          <button class="quiet end" data-closes onClick={() => open("events")}>
            All events
          </button>
        </div>
        <EventList events={notable.value.slice(0, LISTED)} empty="Nothing needs your attention." />
      </div>
    </>
  );
}
