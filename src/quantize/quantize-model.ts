/** Model to Program, in exact arithmetic on the model's stored constants. */

import { isQuantizer } from "../model/operations.ts";
import type { Model, ModelNode, ModelOperation } from "../model/types.ts";
import { ProgramBuilder } from "../program/builder.ts";
import { InputError } from "../tensor/errors.ts";
import { product, quotient, rational } from "../tensor/rational.ts";
import { sizeOf } from "../tensor/shape.ts";
import { bitsOf } from "./codes.ts";
import { Constants, isRearrangement, layoutIndices } from "./constants.ts";
import * as elementWise from "./convert-elementwise.ts";
import * as linear from "./convert-linear.ts";
import { isStraight, line } from "./curve.ts";
import { mapDistinct, remembered, zipDistinct } from "./exact.ts";
import { leafGrids, usersOf } from "./leaves.ts";
import { endingIn } from "./pins.ts";
import { addOutput, inputPort, planInputs } from "./ports.ts";
import { settingGrids } from "./settings.ts";
import { roundRational } from "./staircase.ts";
import type { Conversion, Step } from "./step.ts";
import type { Approximation, QuantizedModel, QuantizeOptions, TensorLink } from "./types.ts";
import { constantValue, gathered, type Value } from "./value.ts";

export const defaultTableError = 2 ** -8;
export const finestTableError = 2 ** -14;

/** A sum of leaves is the whole result of a boosted tree, so it gets this share of a table's error. */
const leafErrorShare = 1 / 16;

/** How far a value may grow beyond the widest input. */
const mostExtraBits = 256;

type Converted = Exclude<ModelOperation["op"], "input" | "constant">;

function convertLayout(step: Step, node: ModelNode): Value {
  const parts = node.operands.filter((operand) => sizeOf(step.nodes[operand].shape) > 0).map(step.valueOf);
  return node.op === "reshape"
    ? parts[0]
    : gathered(parts, layoutIndices(step.nodes, node) as Int32Array, node.shape);
}

const conversions: { readonly [Op in Converted]: Conversion<Op> } = {
  reshape: convertLayout,
  broadcast: convertLayout,
  transpose: convertLayout,
  concat: convertLayout,
  gather: convertLayout,
  arithmetic: elementWise.convertArithmetic,
  where: elementWise.convertWhere,
  function: elementWise.convertFunction,
  quantize: elementWise.convertQuantize,
  bipolar: elementWise.convertBipolar,
  thresholds: elementWise.convertThresholds,
  matMul: linear.convertLayer,
  convolution: linear.convertLayer,
  pool: linear.convertPool,
  reduce: linear.convertReduce,
  argMax: linear.convertArgMax,
  softmax: linear.convertSoftmax,
};

/** For each node, whether it reaches an output or an argmax through nothing but layout and steps with a constant. */
export function decidingNodes(model: Model, constants: Constants): boolean[] {
  const decides = model.nodes.map((_, index) => model.outputs.some(({ node }) => node === index));
  for (let index = model.nodes.length - 1; index >= 0; index--) {
    const node = model.nodes[index];
    const passesOn =
      isRearrangement(node) ||
      (node.op === "arithmetic" && node.operands.some((operand) => constants.has(operand)));
    if (node.op === "argMax" || (decides[index] && passesOn))
      for (const operand of node.operands) decides[operand] = true;
  }
  return decides;
}

export function checkedTableError(error = defaultTableError): number {
  if (error >= finestTableError && error <= 0.25) return error;
  throw new InputError(
    `--table-error ${error}`,
    "it is out of range",
    "Give a number from 0.000062 to 0.25.",
  );
}

function checkWidth({ codes }: Value, origin: string, limit: number): void {
  const bits = bitsOf(codes.bounds);
  if (bits <= limit) return;
  // Only the stand-in for infinity is this long.
  if (bits > 1024) {
    const remedy = "Use a finite value, such as -999, in its place. Only a softmax can take minus infinity.";
    throw new InputError(
      `layer "${origin}"`,
      "it works with an infinite constant, which no integer can hold",
      remedy,
    );
  }
  const remedy = "Put a quantiser before this layer, or let --calibrate choose one.";
  throw new InputError(
    `layer "${origin}"`,
    `its exact values need ${bits} bits, and the limit is ${limit}`,
    remedy,
  );
}

/** Turns a Model into a Program that computes the same, or refuses with the layer, the cause and a remedy. */
export function quantizeModel(model: Model, options: QuantizeOptions = {}): QuantizedModel {
  const { nodes } = model;
  const tableError = checkedTableError(options.tableError);
  const constants = new Constants(model);
  const plans = planInputs(model, constants, options.inputFormats ?? []);
  const outputGrids = settingGrids(options.outputFormats ?? [], model.outputs, "output");
  const ports = model.inputs.map((input, port) => inputPort(input, plans[port]));
  const widest = Math.max(...ports.map(({ bits }) => bits)) + mostExtraBits;

  const builder = new ProgramBuilder(model.name);
  const values = new Map<number, Value>();
  ports.forEach((port, at) => {
    values.set(model.inputs[at].node, {
      codes: builder.inputPort(port),
      curves: zipDistinct(port.scale, port.offset, line),
    });
  });
  const leaves = leafGrids(model, constants, tableError * leafErrorShare);
  const storedValue = remembered((index: number): Value => {
    const step = leaves.steps.get(index);
    if (!step) return constantValue(builder, constants.exact(index));
    const onGrid = mapDistinct(constants.exact(index), (leaf) =>
      product(rational(roundRational(quotient(leaf, step), "halfEven")), step),
    );
    return constantValue(builder, onGrid, step);
  });

  const approximations: Approximation[] = [...leaves.approximations];
  const [decides, users] = [decidingNodes(model, constants), usersOf(model)];
  const inexact = new Set<number>();
  const stepAt = (index: number): Step => ({
    builder,
    nodes,
    constants,
    tableError,
    origin: nodes[index].origin,
    decides: decides[index],
    feedsSoftmax: !decides[index] && users[index].every((user) => nodes[user].op === "softmax"),
    isInexact: nodes[index].operands.some((operand) => inexact.has(operand)),
    valueOf: (node) => values.get(node) ?? storedValue(node),
    report: (approximation) => {
      inexact.add(index);
      approximations.push(approximation);
    },
  });

  nodes.forEach((node, index) => {
    if (node.op === "input" || node.op === "constant" || constants.has(index) || sizeOf(node.shape) === 0)
      return;
    const step = stepAt(index);
    const value = builder.layer(node.origin, () =>
      (conversions[node.op] as Conversion<Converted>)(step, node),
    );
    checkWidth(value, node.origin, widest);
    values.set(index, value);
    if (isQuantizer(node)) inexact.delete(index);
    else if (step.isInexact) inexact.add(index);
  });
  const outputs = model.outputs.map((output, at) => {
    const step = { ...stepAt(output.node), isInexact: inexact.has(output.node) };
    return builder.layer(step.origin, () =>
      addOutput(step, model, constants, output, step.valueOf(output.node), outputGrids[at]),
    );
  });

  const { program, nodeOf } = builder.buildLinked();
  const tensors = [...values].flatMap(([modelNode, { codes, curves }]): TensorLink[] => {
    const programNode = nodeOf(codes);
    if (programNode === undefined || !curves.every(isStraight)) return [];
    return [
      {
        modelNode,
        programNode,
        scale: curves.map(({ scale }) => scale),
        offset: curves.map(({ offset }) => offset),
      },
    ];
  });
  const distinct = [...new Map(approximations.map((each) => [JSON.stringify(each), each])).values()];
  return {
    program,
    tensors,
    pins: outputs.flatMap(({ overflowing }, output) => {
      if (!overflowing) return [];
      const { codes, held } = overflowing;
      return {
        output,
        held,
        codes: nodeOf(codes) ?? endingIn(builder, codes, `${model.outputs[output].name} (codes)`),
      };
    }),
    ports: [...plans, ...outputs].map(({ note }) => note),
    approximations: distinct,
  };
}
