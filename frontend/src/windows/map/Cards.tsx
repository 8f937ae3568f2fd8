// The map as a card for each machine. Only those in sight are on the page.

import { type Signal, useSignal } from "@preact/signals";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";

import { isDragging } from "../../actions/dragging";
import { scrollTo, useRoving } from "../../components/useRoving";
import { useViewport } from "../../components/useViewport";
import { nodeList } from "../../pool/hardware";
import { sessionList } from "../../pool/work";
import { Lines } from "./Lines";
import { MachineCard } from "./MachineCard";
import { machinesOf, type Plan, planOf } from "./plan";

const SPARE_PIXELS = 120;

export function Cards({ query }: { query: Signal<string> }) {
  const scroller = useRef<HTMLDivElement>(null);
  const { top, width, height } = useViewport(scroller);
  /** The id of the session or the GPU whose lines stand out. */
  const pointed = useSignal<string | null>(null);
  const shown = useRef<Plan | undefined>(undefined);
  const [nodes, sessions, isHeld] = [nodeList.value, sessionList.value, isDragging.value];
  // No target slips from under a drag.
  const plan = useMemo(
    () => (isHeld && shown.current) || planOf(machinesOf(nodes, sessions, query.value), width, shown.current),
    [nodes, sessions, query.value, width, isHeld],
  );

  // What is in sight stays there when cards above it grow.
  useLayoutEffect(() => {
    const [before, element] = [shown.current, scroller.current];
    shown.current = plan;
    const anchor = element?.scrollTop && before?.cards.find(({ box }) => box.y + box.height > element.scrollTop);
    if (anchor) element.scrollTop += (plan.byKey.get(anchor.key) ?? anchor).box.y - anchor.box.y;
  }, [plan]);

  const roving = useRoving(scroller, {
    count: plan.cards.length,
    columns: plan.columns,
    reveal(index) {
      const box = plan.cards[index]?.box;
      if (box) scrollTo(scroller.current, box.y - 8, box.y + box.height + 8);
    },
  });
  const [from, until] = [top - SPARE_PIXELS, top + height + SPARE_PIXELS];
  const inSight = height ? plan.cards.filter(({ box }) => box.y + box.height > from && box.y < until) : [];

  return (
    <div class="map-scroller" ref={scroller} {...roving}>
      {plan.cards.length === 0 && <p class="empty">No node or session matches.</p>}
      <div class="map" style={{ height: `${plan.height}px` }}>
        {inSight.map((card) => (
          <MachineCard key={card.key} card={card} pointed={pointed} />
        ))}
        <Lines plan={plan} inSight={inSight} pointed={pointed} />
      </div>
    </div>
  );
}
