import { useSignal } from "@preact/signals";

import { Choice, Filter } from "../../components/Choice";
import { count } from "../../format";
import { nodeList } from "../../pool/hardware";
import { mayAct } from "../../pool/store";
import { openMoves } from "../../pool/work";
import { NoNodes } from "../nodes/NoNodes";
import { OpenMove } from "../sessions/MoveLine";
import { Cards } from "./Cards";
import { LOAD_STEPS } from "./looks";
import { Overview } from "./Overview";

const MANY_NODES = 60;
const MOST_MOVES = 2;

export function PoolMap() {
  const query = useSignal("");
  const view = useSignal<"cards" | "overview">(nodeList.peek().length > MANY_NODES ? "overview" : "cards");
  if (nodeList.value.length === 0) return <NoNodes />;
  return (
    <>
      <div class="toolbar">
        <Choice label="View" chosen={view} options={{ cards: "Nodes", overview: "Overview" }} />
        <Filter label="Filter the map" query={query} />
        {mayAct.value && <span class="muted hint end">Drag a session onto a GPU to move it</span>}
      </div>
      <div class="map-frame">
        {view.value === "cards" ? <Cards query={query} /> : <Overview query={query} />}
        <MovesUnderWay />
      </div>
      <div class="legend">
        <span>
          Idle
          {LOAD_STEPS.map((step) => (
            <i key={step} class={step} />
          ))}
          Full load
        </span>
        <span>
          <i class="withdrawn" /> Out of service
        </span>
        <span>
          <i class={view.value === "cards" ? "fault" : "fault solid"} /> Offline or faulty
        </span>
        <span>
          <i class="line" /> Remote, by traffic
        </span>
      </div>
    </>
  );
}

function MovesUnderWay() {
  const all = openMoves.value.filter(({ move }) => move.phase !== "queued");
  if (all.length === 0) return null;
  return (
    <ul class="lines map-moves" aria-label="Moves under way">
      {all.slice(0, MOST_MOVES).map(({ session, move }) => (
        <OpenMove key={move.id} session={session} move={move} />
      ))}
      {all.length > MOST_MOVES && <li class="muted">and {count(all.length - MOST_MOVES, "other")}</li>}
    </ul>
  );
}
