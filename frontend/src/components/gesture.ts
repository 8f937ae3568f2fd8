// Follows a pointer from its press to its release.

const SLACK = 4;

interface Gesture {
  /** Once it has gone too far to be a click. */
  start?: () => void;
  move: (event: PointerEvent, right: number, down: number) => void;
  /** Escape, or the browser taking the pointer to scroll with, abandons it. */
  end: (isAbandoned: boolean) => void;
}

export function follow(press: PointerEvent, gesture: Gesture): void {
  if (press.button !== 0 || !press.isPrimary) return;
  const listening = new AbortController();
  // On the window, since the element that was pressed may leave the page meanwhile.
  const options = { signal: listening.signal, capture: true };
  let state: "pressed" | "moving" | "abandoned" = "pressed";

  function onMove(event: PointerEvent): void {
    const [right, down] = [event.clientX - press.clientX, event.clientY - press.clientY];
    if (state === "pressed" && Math.hypot(right, down) > SLACK) {
      state = "moving";
      getSelection()?.removeAllRanges();
      gesture.start?.();
    }
    if (state === "moving") gesture.move(event, right, down);
  }

  function onEnd(event: PointerEvent): void {
    listening.abort();
    if (state === "moving") gesture.end(event.type === "pointercancel");
    if (state !== "pressed") addEventListener("click", swallow, { capture: true, signal: AbortSignal.timeout(0) });
  }

  function onKey(event: KeyboardEvent): void {
    if (event.key !== "Escape" || state !== "moving") return;
    swallow(event);
    state = "abandoned";
    gesture.end(true);
  }

  addEventListener("pointermove", onMove, options);
  addEventListener("pointerup", onEnd, options);
  addEventListener("pointercancel", onEnd, options);
  addEventListener("keydown", onKey, options);
  addEventListener("selectstart", swallow, options);
  addEventListener("dragstart", swallow, options);
}

function swallow(event: Event): void {
  event.preventDefault();
  event.stopPropagation();
}
