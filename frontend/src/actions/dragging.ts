// Dragging a vGPU onto a GPU. Any element with `data-gpu` takes the drop.

import { batch, computed, signal } from "@preact/signals";

import { follow } from "../components/gesture";
import { toast } from "../components/toasts";
import type { Destinations } from "../pool/replies";
import { isLive, mayAct } from "../pool/store";
import type { Session } from "../pool/types";
import { isMovable } from "../pool/work";
import { askToMove, destinationsOf, obstacleAt } from "./moving";

const SCROLL_REACH = 36;
const SCROLL_STEP = 12;

export const dragged = signal<{ session: Session; vgpu: number } | null>(null);
/** Null until the server has answered. */
export const destinations = signal<Destinations | null>(null);
export const pointer = signal({ x: 0, y: 0 });
export const gpuUnderPointer = signal<string | null>(null);
export const isDragging = computed(() => dragged.value !== null);

/** A canvas has no elements to point at, so it says itself which GPU is where. */
export const gpuFinders = new WeakMap<Element, (x: number, y: number) => string | undefined>();

/** The class of an element that stands for this GPU. */
export function dropLook(gpu: string): string {
  if (!destinations.value) return "";
  return (
    (gpu in destinations.value.pauses_ms ? "suitable" : "unsuitable") + (gpuUnderPointer.value === gpu ? " over" : "")
  );
}

export function isDraggable(session: Session): boolean {
  return mayAct.value && isLive.value && isMovable(session);
}

export function dragVgpu(press: PointerEvent, session: Session, vgpu: number): void {
  if (!isDraggable(session)) return;
  const mine = { session, vgpu };

  async function findDestinations() {
    const found = await destinationsOf(session, vgpu);
    if (dragged.value === mine) destinations.value = found;
  }

  // Also while the pointer rests, since the map may scroll beneath it.
  function eachFrame() {
    if (dragged.value !== mine) return;
    scrollNearEdge(look());
    requestAnimationFrame(eachFrame);
  }

  follow(press, {
    start() {
      dragged.value = mine;
      requestAnimationFrame(eachFrame);
      void findDestinations();
    },
    move(event) {
      pointer.value = { x: event.clientX, y: event.clientY };
    },
    end(isAbandoned) {
      look();
      const [gpu, known] = [gpuUnderPointer.value, destinations.value];
      batch(() => (dragged.value = destinations.value = gpuUnderPointer.value = null));
      if (isAbandoned || gpu === null) return;
      const obstacle = known && obstacleAt(known, gpu);
      if (obstacle) toast("bad", obstacle, "Not moved");
      else void askToMove(session, vgpu, gpu);
    },
  });
}

function look(): Element | null {
  const { x, y } = pointer.value;
  const element = document.elementFromPoint(x, y);
  const gpu = element?.closest<HTMLElement>("[data-gpu]")?.dataset.gpu ?? (element && gpuFinders.get(element)?.(x, y));
  gpuUnderPointer.value = gpu ?? null;
  return element;
}

function scrollNearEdge(element: Element | null): void {
  const scroller = element?.closest(".map-scroller");
  if (!scroller || gpuUnderPointer.value !== null) return;
  const { top, bottom } = scroller.getBoundingClientRect();
  if (pointer.value.y < top + SCROLL_REACH) scroller.scrollTop -= SCROLL_STEP;
  if (pointer.value.y > bottom - SCROLL_REACH) scroller.scrollTop += SCROLL_STEP;
}
