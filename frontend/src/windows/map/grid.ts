// Lays the overview out.

import type { NamedNode, Slot } from "../../pool/hardware";

const MARGIN = 12;
const SIDES = [36, 28, 22, 18, 14, 12, 10, 9, 8, 7, 6, 5];

/** Every node has a block of the same size, with squares as large as let all be seen at once. */
export class Grid {
  readonly side: number;
  readonly height: number;
  readonly across: number;
  #block: { width: number; height: number };
  #columns: number;
  #left: number;

  constructor(
    readonly nodes: NamedNode[],
    readonly width: number,
    room: number,
  ) {
    const most = nodes.reduce((largest, { gpus }) => Math.max(largest, gpus.length), 1);
    const across = (this.across = Math.min(most, Math.max(4, Math.ceil(Math.sqrt(most)))));
    const options = SIDES.map((side) => {
      const gap = Math.ceil(side / 2);
      const block = { width: across * side + gap, height: Math.ceil(most / across) * side + gap };
      const columns = Math.max(1, Math.floor((width - 2 * MARGIN + gap) / block.width));
      return { side, block, columns, height: Math.ceil(nodes.length / columns) * block.height - gap + 2 * MARGIN };
    });
    const best = options.reduce((chosen, smaller) => (chosen.height <= room ? chosen : smaller));
    [this.side, this.height, this.#block, this.#columns] = [best.side, best.height, best.block, best.columns];
    this.#left = Math.round((width - Math.min(nodes.length, best.columns) * best.block.width + best.side / 2) / 2);
  }

  x(node: number, position: number): number {
    return this.#left + (node % this.#columns) * this.#block.width + (position % this.across) * this.side;
  }

  y(node: number, position: number): number {
    return (
      MARGIN + Math.floor(node / this.#columns) * this.#block.height + Math.floor(position / this.across) * this.side
    );
  }

  at(x: number, y: number): Slot | undefined {
    const [column, row] = [
      Math.floor((x - this.#left) / this.#block.width),
      Math.floor((y - MARGIN) / this.#block.height),
    ];
    const number = row * this.#columns + column;
    const node = column >= 0 && column < this.#columns ? this.nodes[number] : undefined;
    // The gaps count towards the squares before them, which are small enough to miss.
    const within = (offset: number, squares: number) => Math.min(Math.floor(offset / this.side), squares - 1);
    const down = within(y - this.y(number, 0), Math.ceil((node?.slots.length ?? 0) / this.across));
    return node?.slots[down * this.across + within(x - this.x(number, 0), this.across)];
  }
}
