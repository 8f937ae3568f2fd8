import { CircleAlert, CircleCheck, Info, TriangleAlert } from "lucide-preact";

import type { PoolEvent } from "../pool/types";
import { Badge } from "./Badge";
import { When } from "./figures";
import { WindowLink } from "./links";

const LOOKS = {
  info: { tone: "neutral", Icon: Info },
  good: { tone: "good", Icon: CircleCheck },
  warning: { tone: "warn", Icon: TriangleAlert },
  error: { tone: "bad", Icon: CircleAlert },
} as const;

export function EventList({ events, empty }: { events: PoolEvent[]; empty: string }) {
  if (events.length === 0) return <p class="empty">{empty}</p>;
  return (
    <ul class="lines events">
      {events.map((event) => (
        <EventLine key={event.id} event={event} />
      ))}
    </ul>
  );
}

function EventLine({ event }: { event: PoolEvent }) {
  const { tone, Icon } = LOOKS[event.level];
  const subject = event.session ? `session/${event.session}` : event.node && `node/${event.node}`;
  return (
    <li>
      <Icon size={15} class={`sign ${tone}`} role="img" aria-label={event.level} />
      <span class="text">
        {subject ? <WindowLink to={subject}>{event.text}</WindowLink> : event.text}{" "}
        {event.rule && <Badge>rule {event.rule}</Badge>}
      </span>
      <span class="muted end">
        <When moment={event.at} />
      </span>
    </li>
  );
}
