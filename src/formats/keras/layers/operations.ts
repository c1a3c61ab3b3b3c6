import type { ModelBuilder } from "../../../model/builder.ts";
import { einsum } from "../../../model/einsum.ts";
import type { FunctionName } from "../../../model/functions.ts";
import type { ArithmeticKind, ReductionKind } from "../../../model/types.ts";
import { clamped } from "../../../tensor/reals.ts";
import { isJsonObject } from "../../python-json.ts";
import { activations, softmaxOver } from "../activations.ts";
import {
  type Activation,
  constantOf,
  eventAxes,
  eventAxis,
  type LayerCall,
  refuseLayer,
  Tensor,
  takeArgument,
  takeKeyword,
  tensorsIn,
} from "../layer.ts";
import { untupled } from "../settings.ts";
import { literalTensor } from "./literals.ts";
import { repeatEach, reshapeEvent } from "./reshaping.ts";

// Functions applied to tensors between layers, such as `x + y`, `x[:, :4]` or `keras.ops.sum(x, axis=1)`.
// Keras 3 puts their settings in a config and Keras 2 in the call: both arrive here as the call's arguments.

export type Operation = (call: LayerCall) => number | readonly number[];

function operand(call: LayerCall, position: number, ...names: readonly string[]): number {
  const named = names.map((name) => takeKeyword(call, name)).find((value) => value !== undefined);
  const value = named ?? call.positional[position];
  if (value instanceof Tensor) return value.node;
  const literal =
    literalTensor(value) ?? refuseLayer(call.builder, `argument ${position + 1} is not a tensor or a number`);
  return constantOf(call.builder, literal);
}

const first = (call: LayerCall): number =>
  operand(call, 0, "x", "x1", "input", "input_tensor", "tensor", "features", "a");
const second = (call: LayerCall): number => operand(call, 1, "y", "x2", "b");

function integers(call: LayerCall, position: number, name: string, fallback?: readonly number[]): number[] {
  const values = [untupled(takeArgument(call, position, name)) ?? fallback].flat();
  return values.every(Number.isInteger)
    ? (values as number[])
    : refuseLayer(call.builder, `its ${name} must be given as integers`);
}

/** Broadcasting aligns the last axes, so a tensor of lower rank would put its batch axis on another. */
const arithmetic =
  (kind: ArithmeticKind, swaps = false): Operation =>
  (call) => {
    const operands = [first(call), second(call)];
    const result = call.builder.arithmetic(kind, operands[Number(swaps)], operands[Number(!swaps)]);
    const rank = call.builder.shapeOf(result).length;
    if (call.inputs.some((input) => call.builder.shapeOf(input).length < rank)) {
      refuseLayer(
        call.builder,
        "it broadcasts across the batch axis",
        "Give both operands the same number of axes.",
      );
    }
    return result;
  };

const elementwise =
  (activation: Activation): Operation =>
  (call) =>
    activation(call.builder, first(call));
const applying = (name: FunctionName, parameter = 0): Operation =>
  elementwise((builder, value) => builder.apply(name, value, parameter));

const reduction =
  (kind: ReductionKind): Operation =>
  (call) => {
    const [{ builder }, value] = [call, first(call)];
    const axes = eventAxes(builder, value, integers(call, 1, "axis", [0]));
    return builder.dropAxes(builder.reduce(kind, value, axes), takeArgument(call, 2, "keepdims") ? [] : axes);
  };

function withNewAxis(builder: ModelBuilder, value: number, axis: number): number {
  const shape = builder.shapeOf(value);
  const position = axis < 0 ? axis + shape.length + 1 : axis;
  const result = builder.reshape(value, shape.toSpliced(position, 0, 1));
  eventAxis(builder, result, position);
  return result;
}

function sliceAxis(
  builder: ModelBuilder,
  value: number,
  axis: number,
  bounds: Readonly<Record<string, unknown>>,
): number {
  const length = builder.shapeOf(value)[axis];
  const [start, stop, step = 1] = [bounds.start, bounds.stop, bounds.step].map(
    (bound) => bound ?? undefined,
  ) as (number | undefined)[];
  if (![start ?? 0, stop ?? 0, step].every(Number.isInteger) || step === 0)
    refuseLayer(builder, "a slice's bounds are not integers");
  if (start === undefined && stop === undefined && step === 1) return value;
  const [low, high] = step > 0 ? [0, length] : [-1, length - 1];
  const place = (bound: number): number => clamped(bound < 0 ? bound + length : bound, low, high);
  const [from, to] = step > 0 ? [low, high] : [high, low];
  return builder.slice(
    value,
    eventAxis(builder, value, axis),
    start === undefined ? from : place(start),
    stop === undefined ? to : place(stop),
    step,
  );
}

const isEllipsis = (entry: unknown): boolean => isJsonObject(entry) && entry.class_name === "__ellipsis__";

/** Python's `x[...]`, with integers, slices, None and an ellipsis. */
const getItem: Operation = (call) => {
  const { builder } = call;
  const key = takeArgument(call, 1, "key") ?? takeKeyword(call, "slice_spec");
  const entries: unknown[] = [untupled(key)].flat();
  let [value, axis] = [first(call), 0];
  const skipped =
    builder.shapeOf(value).length - entries.filter((entry) => entry !== null && !isEllipsis(entry)).length;
  for (const entry of entries) {
    if (isEllipsis(entry)) axis += skipped;
    else if (entry === null) value = withNewAxis(builder, value, axis++);
    else if (typeof entry === "number") {
      const index = entry < 0 ? entry + builder.shapeOf(value)[axis] : entry;
      value = builder.dropAxes(builder.gather(value, eventAxis(builder, value, axis), [index]), [axis]);
    } else {
      const bounds = isJsonObject(entry) && entry.class_name === "__slice__" ? entry.config : entry;
      if (!isJsonObject(bounds) || !("start" in bounds))
        return refuseLayer(builder, "only integers and slices can index a tensor");
      value = sliceAxis(builder, value, axis++, bounds);
    }
  }
  return value;
};

/** Gives the equation back if each operand that has a batch axis, and the result, start with the same one. */
export function checkBatchLeads(
  builder: ModelBuilder,
  equation: string,
  hasBatch: readonly boolean[],
): string {
  const terms = equation.split(/,|->/);
  const batch = terms[terms.length - 1][0];
  const fits =
    terms.length === hasBatch.length + 1 &&
    hasBatch.every((leads, at) => (leads ? terms[at][0] === batch : !terms[at].includes(batch)));
  return fits
    ? equation
    : refuseLayer(builder, `"${equation}" acts across events`, "Keep the batch axis first in every term.");
}

const listedTensors = (call: LayerCall): number[] =>
  tensorsIn(takeArgument(call, 0, "xs") ?? takeKeyword(call, "values") ?? takeKeyword(call, "x"));

const shaping: Readonly<Record<string, Operation>> = {
  getitem: getItem,
  concatenate: (call) => {
    const parts = listedTensors(call);
    return call.builder.concat(parts, eventAxis(call.builder, parts[0], integers(call, 1, "axis", [0])[0]));
  },
  stack: (call) => {
    const [parts, [axis]] = [listedTensors(call), integers(call, 1, "axis", [0])];
    return call.builder.concat(
      parts.map((part) => withNewAxis(call.builder, part, axis)),
      axis,
    );
  },
  split: (call) => {
    const [{ builder }, value] = [call, first(call)];
    const parts = takeArgument(call, 1, "indices_or_sections") ?? takeKeyword(call, "num_or_size_splits");
    const axis = eventAxis(builder, value, integers(call, 2, "axis", [0])[0]);
    const length = builder.shapeOf(value)[axis] / Number(parts);
    if (typeof parts !== "number" || !Number.isInteger(length))
      refuseLayer(builder, "it must split into equal parts", "Use slices instead.");
    return Array.from({ length: parts }, (_, part) =>
      builder.slice(value, axis, part * length, (part + 1) * length),
    );
  },
  expanddims: (call) => withNewAxis(call.builder, first(call), integers(call, 1, "axis")[0]),
  squeeze: (call) => {
    const value = first(call);
    return call.builder.dropAxes(value, eventAxes(call.builder, value, integers(call, 1, "axis")));
  },
  reshape: (call) => {
    const [batch, ...target] = integers(call, 1, call.keywords.has("shape") ? "shape" : "newshape");
    if (batch !== -1) refuseLayer(call.builder, "it reshapes the batch axis", "Start the shape with -1.");
    return reshapeEvent(call.builder, first(call), target);
  },
  transpose: (call) => {
    const order = integers(call, 1, call.keywords.has("perm") ? "perm" : "axes");
    if (order[0] !== 0) refuseLayer(call.builder, "it moves the batch axis", "Keep that axis first.");
    return call.builder.transpose(first(call), order);
  },
  repeat: (call) => {
    const [value, times] = [first(call), integers(call, 1, "repeats")];
    if (times.length !== 1) refuseLayer(call.builder, "its repeats must be one integer");
    return repeatEach(
      call.builder,
      value,
      eventAxis(call.builder, value, integers(call, 2, "axis")[0]),
      times[0],
    );
  },
};

const scalarArgument = (call: LayerCall, position: number, ...names: readonly string[]): number => {
  const value =
    names.map((name) => takeKeyword(call, name)).find((entry) => entry !== undefined) ??
    call.positional[position];
  return typeof value === "number"
    ? Math.fround(value)
    : refuseLayer(call.builder, `its ${names[0]} must be a number`);
};

const sameNamed = [
  "abs",
  "sign",
  "floor",
  "ceil",
  "round",
  "exp",
  "log",
  "sqrt",
  "sin",
  "cos",
  "tan",
  "sinh",
  "cosh",
  "erf",
] as const;
const withoutSettings = ["relu", "relu6", "sigmoid", "tanh", "silu", "softplus", "softsign", "selu"];

/** By name in lower case, without underscores. */
const operations: Readonly<Record<string, Operation>> = {
  ...shaping,
  ...Object.fromEntries(sameNamed.map((name) => [name, applying(name)])),
  ...Object.fromEntries(
    withoutSettings.map((name) => [name, elementwise(activations.get(name) as Activation)]),
  ),
  ...Object.fromEntries(
    (["add", "subtract", "multiply", "divide", "minimum", "maximum", "less", "equal"] as const).map(
      (kind) => [kind, arithmetic(kind)],
    ),
  ),
  lessequal: arithmetic("lessOrEqual"),
  greater: arithmetic("less", true),
  greaterequal: arithmetic("lessOrEqual", true),
  sum: reduction("sum"),
  mean: reduction("mean"),
  max: reduction("maximum"),
  min: reduction("minimum"),
  rsqrt: applying("power", -0.5),
  reciprocal: applying("power", -1),
  negative: elementwise((builder, value) => builder.affine(value, -1)),
  square: elementwise((builder, value) => builder.multiply(value, value)),
  log1p: elementwise((builder, value) => builder.apply("log", builder.affine(value, 1, 1))),
  power: (call) => call.builder.apply("power", first(call), scalarArgument(call, 1, "x2", "y")),
  gelu: (call) => call.builder.apply(takeArgument(call, 1, "approximate") ? "geluTanh" : "gelu", first(call)),
  leakyrelu: (call) => {
    const slope = takeArgument(call, 1, "negative_slope") ?? takeKeyword(call, "alpha") ?? 0.2;
    return call.builder.apply("leakyRelu", first(call), Math.fround(Number(slope)));
  },
  softmax: (call) => softmaxOver(integers(call, 1, "axis", [-1]))(call.builder, first(call)),
  clip: (call) =>
    call.builder.clip(
      first(call),
      scalarArgument(call, 1, "x_min", "clip_value_min"),
      scalarArgument(call, 2, "x_max", "clip_value_max"),
    ),
  where: (call) =>
    call.builder.where(
      operand(call, 0, "condition"),
      operand(call, 1, "x1", "x"),
      operand(call, 2, "x2", "y"),
    ),
  cast: (call) => {
    const type = String(takeArgument(call, 1, "dtype"));
    return /^float(32|64)$/.test(type)
      ? first(call)
      : refuseLayer(call.builder, `a cast to ${type} is not supported`, "Remove it.");
  },
  matmul: (call) => {
    const [{ builder, inputs }, left, right] = [call, first(call), second(call)];
    const ranks = [left, right].map((side) => builder.shapeOf(side).length);
    const isAcrossEvents = inputs.includes(right)
      ? ranks[1] < 3 || ranks[0] > ranks[1] || (inputs.includes(left) && ranks[0] < ranks[1])
      : ranks[1] > 2;
    return isAcrossEvents ? refuseLayer(builder, "it multiplies across events") : builder.matMul(left, right);
  },
  einsum: (call) => {
    const equation = String(takeKeyword(call, "subscripts")).replace(/\s/g, "");
    const operands = call.positional.map((_, position) => operand(call, position));
    return einsum(
      call.builder,
      checkBatchLeads(
        call.builder,
        equation,
        call.positional.map((entry) => entry instanceof Tensor),
      ),
      operands,
    );
  },
};

const synonyms: Readonly<Record<string, string>> = {
  absolute: "abs",
  truedivide: "divide",
  truediv: "divide",
  concat: "concatenate",
  pow: "power",
  amax: "max",
  amin: "min",
  clipbyvalue: "clip",
};

/** Takes a class of `keras.ops`, or a TensorFlow symbol such as "math.reduce_sum". */
export function operationNamed(name: string): Operation | undefined {
  const plain = name.replace(/^.*\.(reduce_)?|_/g, "").toLowerCase();
  const key = Object.hasOwn(synonyms, plain) ? synonyms[plain] : plain;
  return Object.hasOwn(operations, key) ? operations[key] : undefined;
}
