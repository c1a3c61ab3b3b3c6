/** A matrix product with gathered rows that skips those that are missing, as a sparse convolution needs. */

import { type Index, scalarInt, type Value } from "../../kernel/builder.ts";
import { describeShape, sameShape } from "../../tensor/shape.ts";
import { addressIn, type Run } from "../attention/segments.ts";
import { type Head, type Matrix, mostLines, padded, Tiles } from "../attention/tiles.ts";
import { transpose } from "../graph/operations.ts";
import { callRoutine, type KernelRoutine, type RoutineFrame, type Stored } from "../graph/routine.ts";
import { addressesOf } from "../graph/rows.ts";
import type { Tensor } from "../graph/tensor.ts";
import type { Network } from "../network.ts";
import type { Rows } from "../network-graph.ts";

/** Each row of `readers` has `taps` places in its index. A product takes `inputs` channels to `outputs`. */
type Sizes = Readonly<{ readers: Rows; taps: number; inputs: number; outputs: number }>;
/** Some of a tap's pairs, as the rows that read and the rows that are read. */
type Pairs = Readonly<{ readers: Run; sources: Run }>;

const pairsAtOnce = 64;

/** The first two operands of each routine are the index and its addresses. Its first two scratch areas list pairs. */
class TapWork {
  readonly tiles: Tiles;
  readonly frame: RoutineFrame;
  readonly #readers: Rows;

  constructor(frame: RoutineFrame, { readers }: Sizes) {
    this.frame = frame;
    this.#readers = readers;
    this.tiles = new Tiles(frame);
  }

  matrix(area: number, size: number): Matrix {
    const { lanes, elementBytes } = this.tiles;
    return { address: this.frame.scratch[2 + area], pitch: padded(size, lanes) * elementBytes };
  }

  vectorsIn(size: number): number {
    return Math.ceil(size / this.tiles.lanes);
  }

  eachPart(tap: Value, emit: (pairs: Pairs) => void): void {
    const { builder, scratch } = this.frame;
    const count = this.#listPairs(tap);
    builder.loop(0, count, pairsAtOnce, (start) => {
      const [readers, sources] = scratch.map((list) => ({
        count: builder.arithmetic("minimum", builder.subtract(count, start), pairsAtOnce),
        rowAt: (position: Value) => builder.load(scalarInt, this.#entry(list, builder.add(start, position))),
      }));
      emit({ readers, sources });
    });
  }

  #entry(list: Index, base: Value, stride = 1): Index {
    return this.frame.builder.scaled({ base, offset: 0 }, 4 * stride, list);
  }

  #listPairs(tap: Value): Value {
    const { builder, element, operands, scratch } = this.frame;
    const [index, { address, strides }] = operands;
    const count = builder.variable(builder.constant(scalarInt, 0));
    builder.loop(0, this.frame.countOf(this.#readers), 1, (row) => {
      const place = builder.load({ element, vector: false }, addressIn(this.frame, index, [row, tap]));
      builder.when(builder.convert(builder.compare("lessOrEqual", 0, place), "i32"), () => {
        const source = this.#entry(this.#entry(address, tap, strides[1]), row, strides[0]);
        builder.store(this.#entry(scratch[0], count), row);
        builder.store(this.#entry(scratch[1], count), builder.load(scalarInt, source));
        builder.assign(count, builder.add(count, 1));
      });
    });
    return count;
  }
}

function wholeRows(tensor: Stored, size: number): Head {
  return { tensor, position: [], size };
}

function scratchFor({ readers, inputs, outputs }: Sizes): NonNullable<KernelRoutine["scratch"]> {
  return (room, lanes) => [
    room(readers),
    room(readers),
    pairsAtOnce * padded(inputs, lanes),
    pairsAtOnce * padded(outputs, lanes),
    inputs * padded(outputs, lanes),
  ];
}

/** Adds, for each pair, the row at one end times the tap's matrix to the row at the other end, `to`. */
function productRoutine(sizes: Sizes, to: keyof Pairs, resultRows: Rows): KernelRoutine {
  const { taps, inputs, outputs } = sizes;
  const emit = (frame: RoutineFrame): void => {
    const [{ builder }, work] = [frame, new TapWork(frame, sizes)];
    const [{ tiles }, [, , data, weights], [result]] = [work, frame.operands, frame.results];
    const [packed, products] = [work.matrix(0, inputs), work.matrix(1, outputs)];
    tiles.clear(result.address, builder.multiply(frame.countOf(resultRows), result.strides[0]));
    builder.loop(0, taps, 1, (tap) =>
      work.eachPart(tap, (pairs) => {
        tiles.pack(
          to === "readers" ? pairs.sources : pairs.readers,
          mostLines,
          wholeRows(data, inputs),
          packed,
        );
        tiles.multiply({
          lines: pairs[to].count,
          terms: inputs,
          width: work.vectorsIn(outputs),
          scalars: packed,
          sumsAlongLines: true,
          vectors: matrixOfTap(work, weights, tap),
          result: products,
        });
        tiles.unpack(pairs[to], products, wholeRows(result, outputs), 1);
      }),
    );
  };
  return { emit, scratch: scratchFor(sizes), cyclesPerRow: taps + (inputs * outputs) / 16 };
}

function matrixOfTap({ frame, tiles }: TapWork, weights: Stored, tap: Value): Matrix {
  const address = addressIn(frame, { ...weights, strides: weights.strides.slice(1) }, [tap]);
  return { address, pitch: weights.strides[2] * tiles.elementBytes };
}

function weightGradientRoutine(sizes: Sizes): KernelRoutine {
  const { taps, inputs, outputs } = sizes;
  const emit = (frame: RoutineFrame): void => {
    const [{ builder }, work] = [frame, new TapWork(frame, sizes)];
    const [{ tiles }, [, , data, outer], [result]] = [work, frame.operands, frame.results];
    const [read, wanted, sums] = [inputs, outputs, outputs].map((size, area) => work.matrix(area, size));
    builder.loop(0, taps, 1, (tap) => {
      tiles.clear(sums.address, inputs * padded(outputs, tiles.lanes));
      work.eachPart(tap, ({ readers, sources }) => {
        tiles.pack(sources, 1, wholeRows(data, inputs), read);
        tiles.pack(readers, 1, wholeRows(outer, outputs), wanted);
        tiles.multiply({
          lines: inputs,
          terms: readers.count,
          width: work.vectorsIn(outputs),
          scalars: read,
          sumsAlongLines: false,
          vectors: wanted,
          result: sums,
          start: (old) => old,
        });
      });
      const lines = {
        ...result,
        address: matrixOfTap(work, result, tap).address,
        strides: result.strides.slice(2),
      };
      tiles.unpack(
        { count: builder.constant(scalarInt, inputs), rowAt: (line) => line },
        sums,
        wholeRows(lines, outputs),
      );
    });
  };
  return { emit, scratch: scratchFor(sizes) };
}

function lowerProduct(
  [value, index, weights]: Tensor[],
  sizes: Sizes,
  sources: Rows,
  origin: string,
): Tensor[] {
  const { readers, inputs, outputs } = sizes;
  const places = [index, addressesOf(index, { origin, from: readers, to: sources, isComplete: false })];
  return callRoutine(
    productRoutine(sizes, "readers", readers),
    [...places, value, weights],
    [[readers, outputs]],
    ([given]) => {
      const outer = given as Tensor;
      const backward = productRoutine({ ...sizes, inputs: outputs, outputs: inputs }, "sources", sources);
      return [
        undefined,
        undefined,
        ...callRoutine(backward, [...places, outer, transpose(weights, [0, 1, 3, 2])], [value.shape]),
        ...callRoutine(weightGradientRoutine(sizes), [...places, value, outer], [weights.shape]),
      ];
    },
  );
}

/**
 * The sum over taps of `gatherRows(value, index)` times that tap's matrix, at a cost that follows the rows that are
 * there. `value` is [inputs], `index` is [taps], and `weights` is [taps, inputs, outputs].
 */
export function gatherProduct(net: Network, value: number, index: number, weights: number): number {
  const [taps, inputs, outputs] = net.shapeOf(weights);
  const shapes = [value, index, weights].map((tensor) => net.shapeOf(tensor));
  if (
    shapes[2].length !== 3 ||
    !sameShape(shapes[0], [inputs]) ||
    !sameShape(shapes[1], [taps]) ||
    net.rowsOf(weights)
  )
    net.refuse(
      `its value, index and weights have the shapes ${shapes.map((shape) => describeShape(shape)).join(", ")}`,
      "Give [inputs] and [taps] on rows, and [taps, inputs, outputs] that no event reaches.",
    );
  const [sources, readers] = [value, index].map((tensor) => net.eventOf(net.rowsOf(tensor)).from);
  const { origin } = net;
  return net.custom({
    meaning: { kind: "gatherProduct" },
    operands: [value, index, weights],
    results: [{ shape: [outputs], rows: readers }],
    lower: (operands) => lowerProduct(operands, { readers, taps, inputs, outputs }, sources, origin),
  })[0];
}
