import { useSignal } from "@preact/signals";

import { Choice, Filter } from "../../components/Choice";
import { opening } from "../../components/links";
import { byName } from "../../format";
import { nodeList } from "../../pool/hardware";
import { mayAct } from "../../pool/store";
import { openMoves } from "../../pool/work";
import { NoNodes } from "../nodes/NoNodes";
import { shareDone } from "../sessions/MoveLine";
import { Cards } from "./Cards";
import { LOAD_STEPS } from "./looks";
import { Overview } from "./Overview";

const MANY_NODES = 60;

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
      <div class="map-frame">{view.value === "cards" ? <Cards query={query} /> : <Overview query={query} />}</div>
      <div class="map-foot">
        <Legend isOverview={view.value === "overview"} />
        <MovesUnderWay />
      </div>
    </>
  );
}

function Legend({ isOverview }: { isOverview: boolean }) {
  return (
    <div class="legend">
      <span>
        Idle
        {LOAD_STEPS.map((step) => (
          <i key={step} class={step} />
        ))}
        Full load
      </span>
      <span>
        <i class="line" /> Remote, by traffic
      </span>
      <span>
        <i class="withdrawn" /> Out of service
      </span>
      <span>
        <i class={isOverview ? "fault solid" : "fault"} /> Offline or faulty
      </span>
    </div>
  );
}

/** The latest, in one line that covers none of the map. */
function MovesUnderWay() {
  const all = openMoves.value.filter(({ move }) => move.phase !== "queued");
  const [latest] = all.toSorted((a, b) => byName(b.move.created_at ?? "", a.move.created_at ?? ""));
  if (!latest) return null;
  const { session, move } = latest;
  return (
    <a class="map-move" {...opening("events")}>
      <strong class="cut">{session.name}</strong>
      {move.destination ? `to ${move.destination}` : "to disk"}
      <progress aria-label="Progress" max={1} value={shareDone(move)} />
      {all.length > 1 && `and ${all.length - 1} more`}
    </a>
  );
}
