/** Matrix products and convolutions, in tiles of sums that stay in registers. */

import { fixed, type Index, shifted, type Value } from "../../kernel/builder.ts";
import { usualLength } from "./elementwise.ts";
import type { Lanes, Nest, Position } from "./nest.ts";
import type { Step } from "./steps.ts";

type Product = NonNullable<Step["product"]>;
/** `height` passes of the loop `down`, by `width` vectors along the last loop of the result. */
type Tile = Readonly<{ down: number; height: number; width: number }>;
type Bounds = readonly [start: Value | number, end: Value | number];

/** Long sums are made in blocks of about this many terms, whose operands stay in the cache from tile to tile. */
const blockTerms = 64;
const mostUnblockedTerms = 512;
/** Loads and multiplications that a processor starts each cycle, and the cycles until a sum can be used again. */
const throughput = 2;
const latency = 4;

function pieces(length: number, size: number): [count: number, size: number][] {
  return [
    [Math.floor(length / size), size],
    [Number(length % size > 0), length % size],
  ];
}

function chooseTile(nest: Nest, { scalars, vectors }: Product, kept: readonly number[]): Tile {
  const { lanes, accumulators } = nest.builder.target;
  const { loops } = nest.step;
  const most = nest.vector.element === "f32" ? accumulators : accumulators / 2;
  const across = Math.ceil(loops[kept.length - 1].count / lanes);
  let best = { cycles: Infinity, down: 0, height: 1, width: 1 };
  for (const down of kept.filter((loop) => vectors.strides[loop] === 0 && scalars.strides[loop] !== 0)) {
    const length = usualLength(loops[down]);
    for (let width = 1; width <= Math.min(4, across); width++) {
      for (let height = 1; height <= Math.min(most / width, length, 12); height++) {
        let cycles = 0;
        for (const [rowTiles, rows] of pieces(length, height))
          for (const [columnTiles, columns] of pieces(across, width))
            cycles +=
              rowTiles *
              columnTiles *
              (Math.max((rows * columns) / throughput, latency) + (rows + columns) / 8);
        if (cycles / length < best.cycles) best = { cycles: cycles / length, down, height, width };
      }
    }
  }
  return best;
}

class ProductEmitter {
  readonly #nest: Nest;
  readonly #product: Product;
  readonly #kept: readonly number[];
  readonly #summed: readonly number[];
  readonly #tile: Tile;

  constructor(nest: Nest, product: Product) {
    const { loops, destination } = nest.step;
    const last = destination.strides.findLastIndex((stride) => stride !== 0);
    this.#nest = nest;
    this.#product = product;
    this.#kept = [...loops.keys()].slice(0, last + 1);
    this.#summed = [...loops.keys()].slice(last + 1);
    this.#tile = chooseTile(nest, product, this.#kept);
  }

  emit(): void {
    const nest = this.#nest;
    const { builder } = nest;
    const { loops, value, accumulates } = nest.step;
    const [outer, ...inner] = this.#summed.map((loop) => loops[loop]);
    const length = nest.lengthOf(outer);
    const innerTerms = inner.reduce((terms, loop) => terms * usualLength(loop), 1);
    const isPlain = value === this.#product.result && (accumulates ?? "add") === "add";
    if (!isPlain || (!outer.rows && outer.count * innerTerms <= mostUnblockedTerms)) {
      this.#eachTile([0, length]);
      return;
    }
    // The first block runs even with no rows, because it clears the result.
    const block = Math.ceil(blockTerms / innerTerms);
    const end = builder.arithmetic("maximum", builder.constant({ element: "i32", vector: false }, 1), length);
    builder.loop(0, end, block, (start) => {
      this.#eachTile(
        [start, builder.arithmetic("minimum", builder.add(start, block), length)],
        accumulates ? undefined : builder.less(0, start),
      );
    });
  }

  #eachTile(bounds: Bounds, continues?: Value): void {
    const nest = this.#nest;
    const { builder } = nest;
    const { down, height, width } = this.#tile;
    const across = this.#kept.length - 1;
    const outer = this.#kept.filter((loop) => loop !== down && loop !== across);
    nest.each(nest.start, outer, (matrix) => {
      const strip = (rows: number) => (position: Position) =>
        nest.eachGroup(position, across, width, (vectors) =>
          this.#emitTile(rows, vectors, bounds, continues),
        );
      const length = nest.lengthOf(nest.step.loops[down]);
      if (typeof length === "number") {
        const whole = length - (length % height);
        nest.range(matrix, down, 0, whole, height, strip(height));
        nest.range(matrix, down, whole, length, height, strip(length - whole));
        return;
      }
      const done = builder.variable(builder.constant(length, 0));
      nest.range(matrix, down, 0, builder.subtract(length, height - 1), height, (position, counter) => {
        strip(height)(position);
        builder.assign(done, builder.add(builder.constant(length, height), counter));
      });
      nest.range(matrix, down, done, length, 1, strip(1));
    });
  }

  #emitTile(
    height: number,
    vectors: readonly [Position, Lanes][],
    bounds: Bounds,
    continues: Value | undefined,
  ): void {
    const nest = this.#nest;
    const { builder, vector } = nest;
    const cells = Array.from({ length: height }, (_, row) =>
      vectors.map(([position, lanes]) => ({
        position: nest.advance(position, this.#tile.down, fixed(row)),
        lanes,
        sum: builder.variable(builder.constant(vector, 0)),
      })),
    );
    if (continues) {
      builder.when(continues, () => {
        for (const { position, sum } of cells.flat())
          builder.assign(sum, builder.load(vector, position.get(nest.step.destination) as Index));
      });
    }
    this.#sumAlong(
      cells[0][0].position,
      this.#summed,
      bounds,
      cells.map((row) => row.map(({ sum }) => sum)),
    );
    for (const { position, lanes, sum } of cells.flat())
      nest.store(
        position,
        lanes,
        nest.evaluate(nest.step.value, position, lanes, new Map([[this.#product.result, sum]])),
      );
  }

  #sumAlong(
    position: Position,
    [loop, ...inner]: readonly number[],
    [start, end]: Bounds,
    sums: readonly Value[][],
  ): void {
    const nest = this.#nest;
    const { builder } = nest;
    const factors = [this.#product.scalars, this.#product.vectors];
    const own: Position = new Map(factors.map((access) => [access, position.get(access) as Index]));
    if (inner.length > 0) {
      nest.range(own, loop, start, end, 1, (next) =>
        this.#sumAlong(next, inner, [0, nest.lengthOf(nest.step.loops[inner[0]])], sums),
      );
      return;
    }
    const first = nest.advance(
      own,
      loop,
      typeof start === "number" ? fixed(start) : { base: start, offset: 0 },
    );
    // Pointers that step spare WebAssembly a multiplication for each load.
    const pointers = factors.map((access) => builder.variable(builder.valueOf(first.get(access) as Index)));
    // A sum over rows reads what the forward pass left long ago, and would wait for it in each block's first tile.
    const ahead =
      nest.step.loops[loop].rows && blockTerms * factors[0].strides[loop] * nest.bytesOf(factors[0]);
    builder.loop(start, end, 1, () => {
      if (ahead) builder.prefetch({ base: pointers[0], offset: ahead });
      this.#addTerm(
        pointers.map((base) => ({ base, offset: 0 })),
        sums,
      );
      factors.forEach((access, side) => {
        builder.assign(
          pointers[side],
          builder.add(pointers[side], access.strides[loop] * nest.bytesOf(access)),
        );
      });
    });
  }

  #addTerm([scalarsAt, vectorsAt]: readonly Index[], sums: readonly Value[][]): void {
    const { builder, vector } = this.#nest;
    const { scalars } = this.#product;
    const bytes = this.#nest.bytesOf(scalars);
    const columns = sums[0].map((_, column) =>
      builder.load(vector, shifted(vectorsAt, column * builder.target.lanes * bytes)),
    );
    sums.forEach((row, at) => {
      const factor = builder.loadSplat(
        vector,
        shifted(scalarsAt, at * scalars.strides[this.#tile.down] * bytes),
      );
      for (const [column, sum] of row.entries())
        builder.assign(sum, builder.multiplyAdd(columns[column], factor, sum));
    });
  }
}

export function emitProduct(nest: Nest, product: Product): void {
  new ProductEmitter(nest, product).emit();
}
