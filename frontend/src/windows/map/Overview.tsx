// The whole pool at a glance: a square for each GPU, on a canvas, since there may be thousands.

import { type Signal, useSignal } from "@preact/signals";
import { useEffect, useMemo, useRef } from "preact/hooks";

import { destinations, dragged, gpuFinders } from "../../actions/dragging";
import { gpuLook } from "../../components/states";
import { useViewport } from "../../components/useViewport";
import { colour, shade } from "../../desk/theme";
import { open } from "../../desk/windows";
import { count, formatPercent, known } from "../../format";
import { loadOf, nodeList, type Slot } from "../../pool/hardware";
import { now, readings } from "../../pool/store";
import { ratesOf, sessionList } from "../../pool/work";
import { Grid } from "./grid";
import { shadeOf, weightOf } from "./looks";
import { machinesOf } from "./plan";

const LINES_SECONDS = 4;
const REDRAW_MS = 200;

export function Overview({ query }: { query: Signal<string> }) {
  const scroller = useRef<HTMLDivElement>(null);
  const [squares, lines] = [useRef<HTMLCanvasElement>(null), useRef<HTMLCanvasElement>(null)];
  const { width, height } = useViewport(scroller);
  const pointed = useSignal<Slot | undefined>(undefined);
  const nodes = useMemo(() => {
    const machines = query.value.trim() ? machinesOf(nodeList.value, sessionList.peek(), query.value) : undefined;
    return machines?.flatMap(({ node }) => node ?? []) ?? nodeList.value;
  }, [nodeList.value, query.value]);

  const grid = useMemo(() => new Grid(nodes, width, height), [nodes, width, height]);
  const drawn = useRef(grid);

  function slotAt(x: number, y: number) {
    const corner = squares.current?.getBoundingClientRect();
    return corner && drawn.current.at(x - corner.left, y - corner.top);
  }

  useEffect(() => {
    if (squares.current) gpuFinders.set(squares.current, (x, y) => slotAt(x, y)?.gpu.id);
  }, []);

  useUnhurried(() => {
    if (width && squares.current) drawSquares(cleared(squares.current, grid), (drawn.current = grid));
  }, [grid, readings.version, destinations.value, shade.value]);

  useUnhurried(() => {
    if (width && lines.current) drawLines(cleared(lines.current, grid), grid);
  }, [nodes.length, query.value, width, height, shade.value, Math.floor(now.value / LINES_SECONDS)]);

  return (
    <>
      <div class="map-scroller overview" ref={scroller} tabIndex={0}>
        {nodes.length === 0 && <p class="empty">No node or session matches.</p>}
        <canvas
          ref={squares}
          role="img"
          aria-label={`The load of each GPU on ${count(nodes.length, "node")}. The view Nodes shows the same as text.`}
          onPointerMove={({ clientX, clientY }) => (pointed.value = slotAt(clientX, clientY))}
          onPointerLeave={() => (pointed.value = undefined)}
          onClick={({ clientX, clientY }) => {
            const slot = slotAt(clientX, clientY);
            if (slot) open(`node/${slot.node}`);
          }}
        />
        <canvas ref={lines} aria-hidden="true" />
      </div>
      <Caption pointed={pointed} />
    </>
  );
}

/** An effect that runs in a task of its own, and at most a few times a second. */
function useUnhurried(draw: () => void, causes: unknown[]): void {
  const state = useRef({ draw, isDue: false, drawnAt: -Infinity }).current;
  state.draw = draw;
  useEffect(() => {
    if (state.isDue) return;
    state.isDue = true;
    setTimeout(
      () => {
        Object.assign(state, { isDue: false, drawnAt: performance.now() });
        state.draw();
      },
      Math.max(0, state.drawnAt + REDRAW_MS - performance.now()),
    );
  }, causes);
}

function Caption({ pointed: { value: slot } }: { pointed: Signal<Slot | undefined> }) {
  if (!slot) return null;
  return (
    <p class="map-caption">
      <strong>{slot.gpu.id}</strong> {slot.gpu.name} · {gpuLook(slot.gpu)[0]} · load{" "}
      {known(loadOf(slot), formatPercent)}
    </p>
  );
}

function cleared(canvas: HTMLCanvasElement, { width, height }: Grid): CanvasRenderingContext2D {
  const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = canvas.getContext("2d") as CanvasRenderingContext2D;
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

function drawSquares(pen: CanvasRenderingContext2D, grid: Grid): void {
  const [all, suitable] = [readings.rows, destinations.value?.pauses_ms];
  const byShade = new Map<string, number[]>();
  grid.nodes.forEach(({ name, gpus }, node) => {
    const own = all.get(name);
    gpus.forEach((gpu, position) => {
      const look = suitable ? (gpu.id in suitable ? "target" : "load-0") : shadeOf(gpu, own?.[position]?.[0] ?? null);
      const corners = byShade.get(look) ?? [];
      if (corners.push(grid.x(node, position), grid.y(node, position)) === 2) byShade.set(look, corners);
    });
  });
  const side = grid.side - Math.ceil(grid.side / 12);
  for (const [look, corners] of byShade) {
    pen.fillStyle = colour(look === "fault" ? "bad" : look);
    for (let at = 0; at < corners.length; at += 2) pen.fillRect(corners[at] ?? 0, corners[at + 1] ?? 0, side, side);
  }
  const home = suitable ? grid.nodes.findIndex(({ name }) => name === dragged.peek()?.session.home_node) : -1;
  if (home >= 0) {
    const [x, y, last] = [grid.x(home, 0), grid.y(home, 0), (grid.nodes[home]?.gpus.length ?? 1) - 1];
    Object.assign(pen, { strokeStyle: colour("text"), lineWidth: 2 });
    pen.strokeRect(x - 2, y - 2, grid.across * grid.side + 3, grid.y(home, last) - y + grid.side + 3);
  }
}

function drawLines(pen: CanvasRenderingContext2D, grid: Grid): void {
  const numbers = new Map(grid.nodes.map(({ name }, number) => [name, number]));
  const remote = sessionList.peek().flatMap(({ id, home_node, vgpus }) =>
    vgpus.flatMap((place, vgpu) => {
      const [from, to] = [numbers.get(home_node ?? ""), numbers.get(place.node)];
      return from === undefined || to === undefined || place.local || place.parked ? [] : { id, vgpu, place, from, to };
    }),
  );
  const middle = grid.side / 2;
  pen.strokeStyle = colour("remote");
  for (const { id, vgpu, place, from, to } of remote) {
    const position = grid.nodes[to]?.gpus.findIndex((gpu) => gpu.id === place.gpu) ?? 0;
    // Hairlines, weighted by their strength: wide ones would hide the squares, and take long to draw.
    pen.lineWidth = 1 / devicePixelRatio;
    pen.globalAlpha = Math.min(1, weightOf(ratesOf(id, vgpu)?.traffic ?? 0) / Math.sqrt(remote.length));
    pen.beginPath();
    pen.moveTo(grid.x(from, 0) - 1, grid.y(from, 0) - 1);
    pen.lineTo(grid.x(to, position) + middle, grid.y(to, position) + middle);
    pen.stroke();
  }
}
