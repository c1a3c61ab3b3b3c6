import type { KernelBuilder, Value } from "../../kernel/builder.ts";
import type { Element } from "../../kernel/types.ts";
import type { ArithmeticKind, ModelNode, ModelNodeOf, Quantizer, ReductionKind } from "../../model/types.ts";
import { windowIndices } from "../../model/window.ts";
import {
  axesLastIndices,
  broadcastIndices,
  concatIndices,
  gatherIndices,
  transposeIndices,
} from "../../tensor/layout.ts";
import { type Shape, sizeOf } from "../../tensor/shape.ts";
import { countPassed, largestPositions, reduce } from "../lanes/scan.ts";
import { constant, converted, formula, indicesOf, picked, type Tensor } from "../lanes/tensor.ts";
import type { Tile } from "../lanes/tile.ts";
import { exponential, limited } from "./exponential.ts";
import { functionEmitters, indicator, roundedFloat } from "./functions.ts";
import { lowerConvolution, lowerMatMul, windowsOf } from "./products.ts";

export type QuantizerModes = Pick<Quantizer, "rounding" | "overflow" | "roundsFirst">;

export type Context = Readonly<{
  tile: Tile;
  element: Element;
  inputs: readonly Tensor[];
  shapes: readonly Shape[];
  operands: readonly Tensor[];
}>;

export function combined(builder: KernelBuilder, kind: ArithmeticKind, left: Value, right: Value): Value {
  if (kind === "less" || kind === "lessOrEqual" || kind === "equal")
    return indicator(builder, builder.compare(kind, left, right), left);
  const result = builder.arithmetic(kind, left, right);
  // These two pass on a NaN only from the right.
  return kind === "minimum" || kind === "maximum"
    ? builder.select(builder.compare("equal", left, left), result, left)
    : result;
}

function arithmetic(kind: ArithmeticKind, left: Tensor, right: Tensor): Tensor {
  return formula(left.element, [left, right], (builder, [first, second]) =>
    combined(builder, kind, first, second),
  );
}

function spread(tile: Tile, tensor: Tensor, from: Shape, to: Shape): Tensor {
  return tensor.size === sizeOf(to)
    ? tensor
    : tile.rearranged(tensor.element, [tensor], broadcastIndices(from, to));
}

/** Puts the values that each result combines next to each other. */
function withAxesLast(tensor: Tensor, shape: Shape, axes: readonly number[]): Tensor {
  return picked(tensor, axesLastIndices(shape, axes));
}

/** `counts` divides a mean. */
function reduced(
  tile: Tile,
  kind: ReductionKind,
  runs: Tensor,
  length: number,
  counts: readonly number[] = [length],
): Tensor {
  const step = kind === "sum" || kind === "mean" ? "add" : kind;
  const totals = reduce(tile, runs, length, (total, value) => combined(tile.builder, step, total, value));
  if (kind !== "mean") return totals;
  return arithmetic(
    "divide",
    totals,
    picked(
      constant(runs.element, counts),
      indicesOf(totals.size, (index) => index % counts.length),
    ),
  );
}

function lowerPool(tile: Tile, { kind, window }: ModelNodeOf<"pool">, data: Tensor, shape: Shape): Tensor {
  const cells = windowIndices(shape.slice(2), window);
  const taps = sizeOf(window.size);
  const counts = Array.from(
    { length: cells.length / taps },
    (_, place) => cells.subarray(place * taps, (place + 1) * taps).filter((cell) => cell >= 0).length,
  );
  return reduced(
    tile,
    kind,
    windowsOf(tile, data, shape, cells, kind === "maximum" ? -Infinity : 0),
    taps,
    counts,
  );
}

function lowerSoftmax(tile: Tile, operand: Tensor, shape: Shape, axis: number): Tensor {
  const along = (kind: ReductionKind, tensor: Tensor): Tensor =>
    spread(
      tile,
      reduced(tile, kind, withAxesLast(tensor, shape, [axis]), shape[axis]),
      shape.with(axis, 1),
      shape,
    );
  const data = tile.store(operand);
  const lowered = arithmetic("subtract", data, along("maximum", data));
  const powers = tile.store(formula(data.element, [lowered], (builder, [x]) => exponential(builder, x)));
  return arithmetic("divide", powers, along("sum", powers));
}

/** A quantiser's code before it is brought into range. */
export function unboundedCode(
  builder: KernelBuilder,
  { rounding, roundsFirst }: QuantizerModes,
  [x, step, zero]: readonly Value[],
): Value {
  const scaled = builder.divide(x, step);
  return roundsFirst
    ? builder.add(roundedFloat(builder, scaled, rounding), zero)
    : roundedFloat(builder, builder.add(scaled, zero), rounding);
}

/** `operands` are the value, the scale, the zero point, and the least and greatest code. */
export function quantizedFloat(
  builder: KernelBuilder,
  modes: QuantizerModes,
  operands: readonly Value[],
): Value {
  const [, step, zero, least, most] = operands;
  const code = unboundedCode(builder, modes, operands);
  const wrapped = (): Value => {
    const period = builder.add(builder.subtract(most, least), 1);
    const turns = builder.unary("floor", builder.divide(builder.subtract(code, least), period));
    return builder.subtract(code, builder.multiply(turns, period));
  };
  const bounded = modes.overflow === "wrap" ? wrapped() : limited(builder, code, least, most);
  return builder.multiply(builder.subtract(bounded, zero), step);
}

function lowerQuantize(quantizer: Quantizer, data: Tensor): Tensor {
  const { scale, zeroPoint, min, max } = quantizer;
  const parameters = [scale, zeroPoint, min, max].map((list) => constant(data.element, list, data.size));
  return formula(data.element, [data, ...parameters], (builder, operands) =>
    quantizedFloat(builder, quantizer, operands),
  );
}

function lowerThresholds(
  tile: Tile,
  { axis, lists, shape }: ModelNodeOf<"thresholds">,
  data: Tensor,
): Tensor {
  const stride = sizeOf(shape.slice(axis + 1));
  const listOf = indicesOf(data.size, (index) => Math.floor(index / stride) % lists.length);
  const ascending = lists.map((list) => list.toSorted((left, right) => left - right));
  return countPassed(tile, data, { lists: ascending, listOf, comparison: "lessOrEqual", never: Number.NaN });
}

export function lowerModelNode(
  node: ModelNode,
  { tile, element, inputs, shapes, operands }: Context,
): Tensor {
  const [[data], [shape]] = [operands, shapes];
  const broadcast = (): Tensor[] =>
    operands.map((operand, index) => spread(tile, operand, shapes[index], node.shape));
  switch (node.op) {
    case "input":
      return inputs[node.port];
    case "constant":
      return constant(element, node.values);
    case "reshape":
      return data;
    case "broadcast":
      return broadcast()[0];
    case "transpose":
      return picked(data, transposeIndices(shape, node.order));
    case "concat":
      return tile.rearranged(element, operands, concatIndices(shapes, node.axis));
    case "gather":
      return tile.rearranged(element, operands, gatherIndices(shape, node.axis, node.indices));
    case "arithmetic": {
      const [left, right] = broadcast();
      return arithmetic(node.kind, left, right);
    }
    case "where":
      return formula(element, broadcast(), (builder, [flag, ifSet, ifClear]) =>
        builder.select(builder.compare("equal", flag, 0), ifClear, ifSet),
      );
    case "function":
      return formula(element, operands, (builder, [x]) =>
        functionEmitters[node.name](builder, x, node.parameter),
      );
    case "matMul":
      return lowerMatMul(tile, node.shape, shapes, operands);
    case "convolution":
      return lowerConvolution(tile, node, shape, operands);
    case "pool":
      return lowerPool(tile, node, data, shape);
    case "reduce":
      return reduced(tile, node.kind, withAxesLast(data, shape, node.axes), data.size / sizeOf(node.shape));
    case "argMax":
      return converted(
        largestPositions(tile, withAxesLast(data, shape, [node.axis]), shape[node.axis], 1),
        element,
      );
    case "softmax":
      return lowerSoftmax(tile, data, shape, node.axis);
    case "quantize":
      return lowerQuantize(node.quantizer, data);
    case "bipolar":
      return formula(element, operands, (builder, [x]) =>
        builder.select(builder.compare("lessOrEqual", 0, x), builder.constant(x, 1), -1),
      );
    case "thresholds":
      return converted(lowerThresholds(tile, node, data), element);
  }
}
