// A table that sorts, and puts only the rows in sight on the page.

import type { Signal } from "@preact/signals";
import { ArrowDown, ArrowUp } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { byName } from "../format";
import { scrollTo, useRoving } from "./useRoving";
import { useViewport } from "./useViewport";

const HEAD_HEIGHT = 32;
const SPARE_ROWS = 3;
const TICK_WIDTH = 36;
const LEAST_SHARE = 110;

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** Numbers sort with the largest first. */
  sort?: (row: Row) => string | number | null | undefined;
  /** In pixels. Those with none share the rest. */
  width?: number;
  /** As the table narrows, the column with the highest goes first. One with none stays. */
  spare?: number;
  isFigure?: boolean;
  hidesTitle?: boolean;
}

interface Props<Row> {
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  keyOf: (row: Row) => string;
  empty: ComponentChildren;
  rowHeight?: number;
  selection?: { keys: Signal<ReadonlySet<string>>; nameOf: (row: Row) => string };
}

interface Order {
  title: string;
  isReversed: boolean;
}

export function DataTable<Row>({ label, rows, columns, keyOf, empty, rowHeight = 36, selection }: Props<Row>) {
  const scroller = useRef<HTMLDivElement>(null);
  const { top, width, height } = useViewport(scroller);
  const [order, setOrder] = useState<Order>();
  const sortKey = columns.find(({ title }) => title === order?.title)?.sort;
  // No row slips from under the pointer: while that is on the rows, they keep their order.
  const [held, hold] = useState<Map<string, number>>();
  const all = held
    ? sorted(rows, (row) => held.get(keyOf(row)), true)
    : sortKey && order
      ? sorted(rows, sortKey, order.isReversed)
      : rows;
  const shown = fitting(columns, width - (selection ? TICK_WIDTH : 0));
  const length = Math.ceil(height / rowHeight) + 2 * SPARE_ROWS;
  const first = Math.max(0, Math.min(Math.floor(top / rowHeight) - SPARE_ROWS, all.length - length));
  const inSight = all.slice(first, first + length);
  const roving = useRoving(scroller, {
    count: all.length,
    columns: 1,
    reveal: (index) => scrollTo(scroller.current, index * rowHeight, (index + 1) * rowHeight + HEAD_HEIGHT),
  });

  // A filter or a key may change what is asked for while the pointer rests.
  useEffect(() => {
    const letGo = () => hold(undefined);
    addEventListener("keydown", letGo);
    return () => removeEventListener("keydown", letGo);
  }, []);

  function tick(some: Row[], isTicked: boolean) {
    const keys = new Set(selection?.keys.value);
    for (const row of some) keys[isTicked ? "add" : "delete"](keyOf(row));
    if (selection) selection.keys.value = keys;
  }

  function tickBox(some: Row[], name: string) {
    const keys = selection?.keys.value;
    const ticked = keys?.size ? some.filter((row) => keys.has(keyOf(row))).length : 0;
    return (
      <input
        type="checkbox"
        aria-label={`Select ${name}`}
        checked={ticked === some.length}
        indeterminate={ticked > 0 && ticked < some.length}
        onChange={(event) => tick(some, event.currentTarget.checked)}
      />
    );
  }

  return (
    <div class="data-table" ref={scroller} {...roving}>
      {all.length === 0 ? (
        empty
      ) : (
        <div style={{ height: `${HEAD_HEIGHT + all.length * rowHeight}px` }}>
          <table aria-label={label} aria-rowcount={all.length + 1}>
            <thead>
              <tr aria-rowindex={1} style={{ height: `${HEAD_HEIGHT}px` }}>
                {selection && <td style={{ width: `${TICK_WIDTH}px` }}>{tickBox(all, "all")}</td>}
                {shown.map((column) => (
                  <Heading
                    key={column.title}
                    column={column}
                    sample={all}
                    order={order}
                    setOrder={(wanted) => {
                      hold(undefined);
                      setOrder(wanted);
                    }}
                  />
                ))}
              </tr>
            </thead>
            <tbody
              onPointerMove={() => held ?? hold(new Map(all.map((row, place) => [keyOf(row), place])))}
              onPointerLeave={() => hold(undefined)}
            >
              <tr aria-hidden="true" style={{ height: `${first * rowHeight}px` }} />
              {inSight.map((row, offset) => (
                <tr
                  key={keyOf(row)}
                  data-index={first + offset}
                  aria-rowindex={first + offset + 2}
                  style={{ height: `${rowHeight}px` }}
                >
                  {selection && <td>{tickBox([row], selection.nameOf(row))}</td>}
                  {shown.map(({ title, cell, isFigure }) => (
                    <td key={title} class={isFigure ? "figure" : undefined}>
                      {cell(row)}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </div>
  );
}

interface HeadingProps<Row> {
  column: Column<Row>;
  sample: Row[];
  order?: Order;
  setOrder: (order: Order) => void;
}

function Heading<Row>({
  column: { title, sort, width, isFigure, hidesTitle },
  sample,
  order,
  setOrder,
}: HeadingProps<Row>) {
  const isSorted = order?.title === title;
  const isRising = isSorted && sample.some((row) => typeof sort?.(row) === "string") !== order.isReversed;
  const Arrow = isRising ? ArrowUp : ArrowDown;
  return (
    <th
      scope="col"
      class={isFigure ? "figure" : undefined}
      style={width ? { width: `${width}px` } : {}}
      aria-sort={isSorted ? (isRising ? "ascending" : "descending") : undefined}
    >
      {sort ? (
        <button onClick={() => setOrder({ title, isReversed: isSorted && !order.isReversed })}>
          {title}
          {isSorted && <Arrow size={12} />}
        </button>
      ) : (
        <span class={hidesTitle ? "unseen" : undefined}>{title}</span>
      )}
    </th>
  );
}

/** Rows with no value come last either way. */
function sorted<Row>(rows: Row[], keyOf: NonNullable<Column<Row>["sort"]>, isReversed: boolean): Row[] {
  const sign = isReversed ? -1 : 1;
  return rows
    .map((row) => ({ row, key: keyOf(row) ?? null }))
    .sort(({ key: a }, { key: b }) => {
      if (a === b) return 0;
      if (a === null || b === null) return a === null ? 1 : -1;
      return sign * (typeof a === "number" && typeof b === "number" ? b - a : byName(String(a), String(b)));
    })
    .map(({ row }) => row);
}

function fitting<Row>(columns: Column<Row>[], room: number): Column<Row>[] {
  const needed = columns.reduce((sum, { width }) => sum + (width ?? LEAST_SHARE), 0);
  const highest = Math.max(...columns.map(({ spare }) => spare ?? 0));
  return needed <= room || highest === 0
    ? columns
    : fitting(
        columns.filter(({ spare }) => spare !== highest),
        room,
      );
}
