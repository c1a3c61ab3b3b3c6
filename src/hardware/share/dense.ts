import type { NodeOf } from "../../program/types.ts";
import { type Bounds, bitLength, magnitude } from "../../tensor/integers.ts";
import { upTo } from "../../tensor/lists.ts";
import { floorShift, multiply, wrap } from "../scalar/arithmetic.ts";
import { type ScalarGraph, viewOf, type Weighted } from "../scalar/graph.ts";
import { bitsOf, isConstant, type Scalar } from "../scalar/types.ts";
import { lutsPerDigitBit, lutsPerProductBit, matrixDigits, multiplexerLuts } from "./rough-cost.ts";
import { accumulate, type Element, streamOf } from "./streams.ts";

type Matrix = NodeOf<"matrix">;

/** A way to spread one row of a matrix product over several cycles. `ranges` are those of the row's results. */
export type DenseFold = Readonly<{
  lutsPerRow: number;
  build: (row: readonly Scalar[], ranges: readonly Bounds[]) => Scalar[];
}>;

/** The cheaper of feeding a few bits of every input in each cycle, and feeding a few whole inputs. */
export function planDenseFold(
  graph: ScalarGraph,
  node: Matrix,
  row: readonly Element[],
  ways: number,
): DenseFold {
  const columns = node.weights.length / row.length;
  const bits = row.reduce((most, { scalar }) => Math.max(most, bitsOf(viewOf(scalar).base)), 1);
  const sizes = new Set(node.weights.map(magnitude));
  const weightBits = sizes.size === 1 ? 1 : 1 + bitLength([...sizes].reduce((all, size) => all | size));
  // An accumulator, and an adder for the bias that can no longer join the sum.
  const overhead =
    2 * columns * (bits + weightBits + Math.log2(row.length) / 2) +
    (row.length * bits * multiplexerLuts(ways)) / ways;
  const digitBits = Math.ceil(bits / ways);
  const byDigit = overhead + matrixDigits(node) * (digitBits + 0.5) * lutsPerDigitBit;
  const lanes = Math.ceil(row.length / ways);
  const weightLuts = weightBits * Math.min(Math.max(0.5, ways / 48), 2 ** ways / (lanes * columns));
  const byInput = overhead + lanes * columns * ((bits * weightBits + 1) * lutsPerProductBit + weightLuts);
  if (byInput < byDigit) {
    return {
      lutsPerRow: byInput,
      build: (scalars, ranges) => foldInputs(graph, node, scalars, ranges, lanes),
    };
  }
  return { lutsPerRow: byDigit, build: (scalars, ranges) => foldDigits(graph, node, scalars, ranges, ways) };
}

function shifted({ min, max }: Bounds, offset: bigint): Bounds {
  return { min: min + offset, max: max + offset };
}

/** Distributed arithmetic: the constant matrix works on one digit of each input at a time, highest first. */
function foldDigits(
  graph: ScalarGraph,
  { weights }: Matrix,
  row: readonly Scalar[],
  ranges: readonly Bounds[],
  mostWays: number,
): Scalar[] {
  const views = row.map(viewOf);
  const bits = views.reduce((most, { base }) => Math.max(most, bitsOf(base)), 1);
  const digitBits = Math.ceil(bits / mostWays);
  const phases = upTo(Math.ceil(bits / digitBits));
  const inputs = views.map(({ base, scale, offset }) => {
    // Inverting the sign bit makes every digit unsigned.
    const lift = isConstant(base) ? -base.min : base.min < 0n ? 1n << BigInt(bitsOf(base) - 1) : 0n;
    const digits = phases
      .toReversed()
      .map((place) => ({ scalar: digitOf(graph, base, lift, place * digitBits, digitBits) }));
    return { stream: streamOf(graph, digits, phases), scale, rest: offset - lift * scale };
  });
  const batch = graph.newBatch();
  return ranges.map((range, column) => {
    const weightOf = (index: number): bigint => weights[index * ranges.length + column];
    const terms = inputs.map(({ stream, scale }, index): Weighted => [stream, scale * weightOf(index)]);
    const rest = inputs.reduce((sum, input, index) => sum + input.rest * weightOf(index), 0n);
    const total = accumulate(
      graph,
      graph.sum(terms, 0n, batch),
      phases.length,
      digitBits,
      shifted(range, -rest),
    );
    return graph.affine(total, 1n, rest);
  });
}

/** Bits of scalar + lift, which is not negative and no wider than the scalar. */
function digitOf(graph: ScalarGraph, scalar: Scalar, lift: bigint, first: number, count: number): Scalar {
  const width = bitsOf(scalar);
  if (first >= width) return graph.constant(0n);
  const upper = floorShift(graph, scalar, first);
  return first + count < width
    ? wrap(graph, upper, count, false)
    : graph.affine(upper, 1n, lift >> BigInt(first));
}

/** Multiply and accumulate: each lane takes its inputs in turn, with their weights from a table of the phase. */
function foldInputs(
  graph: ScalarGraph,
  { weights }: Matrix,
  row: readonly Scalar[],
  ranges: readonly Bounds[],
  laneCount: number,
): Scalar[] {
  const phases = upTo(Math.ceil(row.length / laneCount));
  const lanes = Array.from({ length: laneCount }, (_, lane) => {
    const indices = phases.map((phase) => phase * laneCount + lane);
    // A lane that runs out repeats its first weight on a constant, which keeps both streams narrow.
    const filler = graph.constant(row[lane].min);
    const elements = indices.map((index) => ({ scalar: row[index] ?? filler }));
    const fillers = BigInt(indices.filter((index) => index >= row.length).length);
    const sources = indices.map((index) => (index < row.length ? index : lane));
    return { stream: streamOf(graph, elements, phases), sources, excess: fillers * filler.min };
  });
  return ranges.map((range, column) => {
    const weightOf = (index: number): bigint => weights[index * ranges.length + column];
    const terms = lanes.map(({ stream, sources }): Weighted => {
      const factors = sources.map((index) => ({ scalar: graph.constant(weightOf(index)) }));
      return [multiply(graph, stream, streamOf(graph, factors, phases)), 1n];
    });
    const excess = lanes.reduce((sum, lane, index) => sum + lane.excess * weightOf(index), 0n);
    return graph.affine(
      accumulate(graph, graph.sum(terms), phases.length, 0, shifted(range, excess)),
      1n,
      -excess,
    );
  });
}
