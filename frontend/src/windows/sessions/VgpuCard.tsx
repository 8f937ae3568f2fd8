// Where one vGPU lies, what going home would gain, and the buttons that move it.

import { ArrowRightLeft, House, Pause, Play, Scaling } from "lucide-preact";

import { askToMove, destinationsRoute, HOME } from "../../actions/moving";
import { askToResize, park, resume } from "../../actions/sessions";
import { Badge } from "../../components/Badge";
import { Action } from "../../components/buttons";
import { PlaceLink } from "../../components/links";
import { Prose } from "../../components/Notice";
import { formatDuration, formatPause, formatShare, formatSize } from "../../format";
import type { Destinations } from "../../pool/replies";
import { mayAct } from "../../pool/store";
import type { Session, Vgpu } from "../../pool/types";
import { useListing } from "../../pool/useListing";
import { awayFromHome, isMovable, openMoveOf, ratesOf } from "../../pool/work";
import { Whereabouts } from "./columns";
import { OpenMove } from "./MoveLine";

const IDLE_SECONDS = 10;
const LEAST_SHARE = 0.005;

export function VgpuCard({ session, place, number }: { session: Session; place: Vgpu; number: number }) {
  const detail = session.details[number];
  const rates = ratesOf(session.id, number);
  const move = openMoveOf(session, number);
  const isAway = awayFromHome(session).includes(number);
  const isBusy = move !== undefined;
  const facts = [
    !place.parked && rates && `holds ${formatSize(rates.memory)}`,
    detail?.memory && `limit ${formatSize(detail.memory)}`,
    rates && rates.idleSeconds >= IDLE_SECONDS && `idle for ${formatDuration(rates.idleSeconds)}`,
    detail?.reason && `placed here: ${detail.reason}`,
  ];
  return (
    <div class="card vgpu" role="group" aria-label={`vGPU ${number}`}>
      <div class="row wrap">
        {session.vgpus.length > 1 && <span class="muted">vGPU {number}</span>}
        <strong>
          <PlaceLink place={place.gpu} />
        </strong>
        <Whereabouts place={place} />
        {detail?.exclusive && <Badge>exclusive</Badge>}
        {detail?.pinned && <Badge>pinned</Badge>}
        {mayAct.value && isMovable(session) && (
          <span class="row wrap end">
            <Action icon={Scaling} disabled={isBusy} run={() => askToResize(session, number)}>
              Resize
            </Action>
            <Action
              icon={place.parked ? Play : Pause}
              disabled={isBusy}
              run={() => (place.parked ? resume : park)(session, number)}
            >
              {place.parked ? "Resume" : "Park"}
            </Action>
            <Action icon={ArrowRightLeft} disabled={isBusy} run={() => askToMove(session, number)}>
              Move
            </Action>
            {isAway && (
              <Action
                icon={House}
                look={detail?.never_home ? undefined : "primary"}
                disabled={isBusy}
                run={() => askToMove(session, number, HOME)}
              >
                Move home
              </Action>
            )}
          </span>
        )}
      </div>
      <p class="muted">{facts.filter(Boolean).join(" · ")}</p>
      {move && (
        <ul class="lines">
          <OpenMove move={move} />
        </ul>
      )}
      {isAway && !move && <GainAtHome session={session} number={number} share={rates?.networkShare} />}
    </div>
  );
}

function GainAtHome({ session, number, share }: { session: Session; number: number; share?: number }) {
  const { data } = useListing<Destinations>(destinationsRoute(session.id, number), { everySeconds: 10 });
  const pause = data?.home ? data.pauses_ms[data.home] : undefined;
  const obstacle = session.details[number]?.never_home ?? data?.home_obstacle ?? data?.refusal;
  return (
    <p class="gain">
      <House size={15} />
      <span>
        {share === undefined ? (
          "What it loses to the network is not known yet. "
        ) : share < LEAST_SHARE ? (
          "It loses next to no time to the network now, so at home it would run no faster. "
        ) : (
          <>
            At home it would save <strong>{formatShare(share)}</strong> of its time, or {formatDuration(3600 * share)}{" "}
            in each hour.{" "}
          </>
        )}
        {pause !== undefined && `${data?.home ?? ""} can take it now, after a pause of about ${formatPause(pause)}.`}
        {pause === undefined && obstacle && <Prose text={`It cannot go there now: ${obstacle}`} />}
      </span>
    </p>
  );
}
