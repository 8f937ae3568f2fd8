import { useLayoutEffect, useRef } from "preact/hooks";

import { useViewport } from "../components/useViewport";
import { snapOffer } from "./arranging";
import { deskSize, inPixels, SNAPS, styleOf } from "./geometry";
import { Apps } from "./Launcher";
import { Window } from "./Window";
import { stack, windows } from "./windows";

export function Desk() {
  const desk = useRef<HTMLDivElement>(null);
  const { width, height } = useViewport(desk);
  useLayoutEffect(() => {
    if (width) deskSize.value = { width, height };
  }, [width, height]);

  return (
    <div class="desk" ref={desk}>
      {stack.value.length === 0 && (
        <div class="bare-desk">
          <Apps />
        </div>
      )}
      {windows.value.map((open) => (
        <Window key={open.id} open={open} />
      ))}
      <SnapOffer />
      <p id="window-keys" hidden>
        Arrow keys move the window. With Shift they resize it, and with Control they snap it. Escape closes it.
      </p>
    </div>
  );
}

function SnapOffer() {
  const snap = snapOffer.value;
  return (
    snap && <div class="snap-offer" style={{ ...styleOf(inPixels(SNAPS[snap])), zIndex: stack.value[0]?.level }} />
  );
}
