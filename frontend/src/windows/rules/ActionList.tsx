// What rules did, or would do.

import { Badge, type Tone } from "../../components/Badge";
import { When } from "../../components/figures";
import { PlaceLink, WindowLink } from "../../components/links";
import { count } from "../../format";
import type { RuleAction } from "../../pool/replies";
import { sessions } from "../../pool/store";

const MOST_LISTED = 50;
const OUTCOMES: Record<RuleAction["outcome"], [text: string, tone: Tone]> = {
  would: ["would", "busy"],
  held_back: ["held back", "warn"],
  pending: ["under way", "busy"],
  running: ["under way", "busy"],
  done: ["done", "good"],
  failed: ["failed", "bad"],
};

export function ActionList({ actions, empty }: { actions: RuleAction[]; empty: string }) {
  if (actions.length === 0) return <p class="muted">{empty}</p>;
  return (
    <ul class="lines">
      {actions.slice(0, MOST_LISTED).map((action, number) => {
        const { deed, session, gpu, destination, reason, detail, at } = action;
        const [outcome, tone] = OUTCOMES[action.outcome];
        return (
          <li key={number}>
            <Badge tone={tone}>{outcome}</Badge>
            <span class="text">
              {{ move: "Move", park: "Park", withdraw: "Withdraw" }[deed]}{" "}
              {session !== null && (
                <>
                  <strong>
                    <WindowLink to={`session/${session}`}>
                      {action.session_name ?? sessions.rows.get(session)?.name}
                    </WindowLink>
                  </strong>{" "}
                  from{" "}
                </>
              )}
              <PlaceLink place={gpu} />
              {destination !== null && ` to ${destination}`}
              <small class="muted below">{detail === null ? reason : `${reason}; ${detail}`}</small>
            </span>
            {at !== null && (
              <span class="muted end">
                <When moment={at} />
              </span>
            )}
          </li>
        );
      })}
      {actions.length > MOST_LISTED && <li class="muted">and {count(actions.length - MOST_LISTED, "other")}</li>}
    </ul>
  );
}
