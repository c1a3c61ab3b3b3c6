/** Matrix products, convolutions, pools and reductions, as rearrangements around sums of rows. */

import type { ModelNodeOf } from "../model/types.ts";
import { checkShape } from "../program/checks.ts";
import { axesLastIndices, identityIndices, pick } from "../tensor/layout.ts";
import { negated, one, quotient, type Rational, rational, zero } from "../tensor/rational.ts";
import { sizeOf } from "../tensor/shape.ts";
import { type Block, blocksOf, type Layer, poolIndices, sidesOf, tabulate } from "./blocks.ts";
import { affine, flat } from "./curve.ts";
import { argMaxOfRows, softmaxOfRows } from "./decisions.ts";
import { zipDistinct } from "./exact.ts";
import { weightedRows } from "./matrix.ts";
import { reachesZero } from "./quantizers.ts";
import { straightened, withoutOffsets } from "./rounding.ts";
import type { Conversion, Step } from "./step.ts";
import { extremeOfRows, multiplied, summedRows } from "./sums.ts";
import { gathered, integerCodes, type Straight, type Value, withCurves } from "./value.ts";

/** A zero that shares the data's line where it can, so that padded rows need no offsets of their own. */
function paddingFor(step: Step, { curves }: Straight): Straight {
  const [curve] = curves;
  const code = curve.scale.numerator === 0n ? undefined : negated(quotient(curve.offset, curve.scale));
  if (code?.denominator === 1n && curves.every(({ key }) => key === curve.key)) {
    return { codes: step.builder.constant([code.numerator]), curves: [curve] };
  }
  return { codes: step.builder.constant([0n]), curves: [flat(zero)] };
}

/** As `gathered`, where the index -1 reads a zero. */
function gatheredWithPadding(step: Step, data: Straight, indices: Int32Array, width: number): Straight {
  const shape = [indices.length / width, width];
  if (!indices.includes(-1)) return gathered([data], indices, shape);
  return gathered(
    [data, paddingFor(step, data)],
    indices.map((index) => (index < 0 ? data.curves.length : index)),
    shape,
  );
}

function blockByVariable(step: Step, data: Straight, weights: Straight, block: Block): Straight {
  const { width } = block;
  const depth = block.weights.length / width;
  const sums = block.results.length;
  checkShape(step.origin, [sums, depth]);
  const left = tabulate(sums, depth, (sum, inner) => block.rows[Math.floor(sum / width) * depth + inner]);
  const right = tabulate(sums, depth, (sum, inner) => block.weights[inner * width + (sum % width)]);
  return summedRows(
    multiplied(gatheredWithPadding(step, data, left, depth), gathered([weights], right)),
    depth,
  );
}

export function convertLayer(step: Step, layer: Layer): Value {
  const { shape } = layer;
  const { data: dataNode, weights: weightsNode } = sidesOf(layer, step.constants);
  const blocks = blocksOf(step.nodes, layer, step.constants);
  const stored: readonly Rational[] | undefined = step.constants.has(weightsNode)
    ? step.constants.exact(weightsNode)
    : undefined;
  const data = (stored ? straightened : withoutOffsets)(step, step.valueOf(dataNode));
  const variable = stored ? data : withoutOffsets(step, step.valueOf(weightsNode));
  const parts = blocks.map((block) => {
    if (!stored) return blockByVariable(step, data, variable, block);
    const rows = gatheredWithPadding(step, data, block.rows, block.weights.length / block.width);
    return weightedRows(step, rows, pick(stored, block.weights), block.width);
  });
  const places = new Int32Array(sizeOf(shape));
  let place = 0;
  for (const { results } of blocks) for (const element of results) places[element] = place++;
  return gathered(
    parts,
    places,
    blocks.length === 1 && places.every((source, at) => source === at) ? parts[0].codes.shape : shape,
  );
}

/** Reduces rows of `width` indices, in which -1 is padding. */
function reducedRows(
  step: Step,
  value: Value,
  indices: Int32Array,
  width: number,
  kind: ModelNodeOf<"reduce">["kind"],
): Value {
  const rows = Array.from({ length: indices.length / width }, (_, row) =>
    indices.subarray(row * width, (row + 1) * width),
  );
  if (kind === "minimum" || kind === "maximum") {
    // A repeated cell changes no extreme, so it can stand in for padding.
    const cells = indices.map((index, at) =>
      index < 0 ? (rows[Math.floor(at / width)].find((cell) => cell >= 0) as number) : index,
    );
    return extremeOfRows(step, value, cells, width, kind);
  }
  const sums = summedRows(gatheredWithPadding(step, straightened(step, value), indices, width), width);
  if (kind === "sum") return sums;
  const counts = rows.map((row) => row.reduce((count, cell) => count + Number(cell >= 0), 0));
  return {
    codes: sums.codes,
    curves: zipDistinct(sums.curves, counts, (curve, count) => affine(curve, rational(1n, BigInt(count)))),
  };
}

export const convertPool: Conversion<"pool"> = (step, node) =>
  reducedRows(
    step,
    step.valueOf(node.operands[0]),
    poolIndices(step.nodes, node),
    sizeOf(node.window.size),
    node.kind,
  );

export const convertReduce: Conversion<"reduce"> = (step, { operands, shape, axes, kind }) => {
  const indices = axesLastIndices(step.nodes[operands[0]].shape, axes);
  return reducedRows(step, step.valueOf(operands[0]), indices, indices.length / sizeOf(shape), kind);
};

function rowsAlong(
  step: Step,
  node: number,
  axis: number,
): { rows: Straight; indices: Int32Array; width: number } {
  const { shape } = step.nodes[node];
  const [indices, width] = [axesLastIndices(shape, [axis]), shape[axis]];
  return {
    rows: gathered([straightened(step, step.valueOf(node))], indices, [indices.length / width, width]),
    indices,
    width,
  };
}

export const convertArgMax: Conversion<"argMax"> = (step, { operands, axis }) => {
  // A softmax along the same axis keeps the order, and need not be built.
  const source = step.nodes[operands[0]];
  const isSoftmax = source.op === "softmax" && source.axis === axis;
  const { rows, width } = rowsAlong(step, isSoftmax ? source.operands[0] : operands[0], axis);
  return argMaxOfRows(rows, width);
};

/** A row of nothing but minus infinity has no softmax. It gives zeros, as in PyTorch's attention. */
function withoutDeadRows(
  step: Step,
  shares: Straight,
  logits: Straight,
  deadBelow: Rational,
  width: number,
): Straight {
  const isLive = reachesZero(
    step,
    withCurves(logits, (curve) => affine(curve, one, negated(deadBelow))),
  );
  const anyLive = integerCodes(isLive).reshape([-1, width]).max().reshape([-1, 1]);
  return { codes: anyLive.select(shares.codes.reshape([-1, width]), 0), curves: shares.curves };
}

export const convertSoftmax: Conversion<"softmax"> = (step, { operands, axis }) => {
  const { rows, indices, width } = rowsAlong(step, operands[0], axis);
  const places = identityIndices(indices.length);
  indices.forEach((element, place) => {
    places[element] = place;
  });
  const { deadBelow } = step.valueOf(operands[0]);
  const all = softmaxOfRows(step, rows, width, step.decides);
  const shares = deadBelow ? withoutDeadRows(step, all, rows, deadBelow, width) : all;
  return gathered([shares], places, shares.codes.shape);
};
