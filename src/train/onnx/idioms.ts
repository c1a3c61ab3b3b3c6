/** Steps that runtimes have fast kernels for, if they are spelt as PyTorch spells them. */

import type { Wire } from "../../formats/onnx/write/graph.ts";
import type { Operands } from "../../formats/onnx/write/operands.ts";
import type { ArithmeticKind, ModelNode } from "../../model/types.ts";
import { sameShape } from "../../tensor/shape.ts";
import type { DynamicWriter } from "./dynamic.ts";

function operandsIf(kind: ArithmeticKind, node: ModelNode | undefined): readonly number[] {
  return node?.op === "arithmetic" && node.kind === kind ? node.operands : [];
}

/** What `node` is the mean of, along the last axis. */
function averaged(node: ModelNode | undefined): number {
  const isMean =
    node?.op === "reduce" && node.kind === "mean" && sameShape(node.axes, [node.shape.length - 1]);
  return isMean ? node.operands[0] : -1;
}

type Norm = Readonly<{ source: number; epsilon: number; gain: number; isCentred: boolean }>;

/** Recognises the steps of `ModelBuilder`'s `rmsNorm` and `layerNorm`, up to their gain. */
function normAt({ nodes, constants }: Operands, node: ModelNode | undefined): Norm | undefined {
  const [scaled, gain] = operandsIf("multiply", node);
  const [value, inverse] = operandsIf("multiply", nodes[scaled]);
  const root: ModelNode | undefined = nodes[inverse];
  if (root?.op !== "function" || root.name !== "power" || root.parameter !== -0.5) return undefined;
  const [meanSquare, offset] = operandsIf("add", nodes[root.operands[0]]);
  const isOwnSquare = sameShape(operandsIf("multiply", nodes[averaged(nodes[meanSquare])]), [value, value]);
  const isPerChannel = constants[gain] && sameShape(nodes[gain].shape, nodes[value].shape.slice(-1));
  if (!isOwnSquare || !isPerChannel || constants[offset]?.length !== 1 || nodes[offset].shape.length > 0)
    return undefined;
  const [uncentred, mean] = operandsIf("subtract", nodes[value]);
  const isCentred = averaged(nodes[mean]) === uncentred;
  return { source: isCentred ? uncentred : value, epsilon: constants[offset][0], gain, isCentred };
}

function writeNorm(to: DynamicWriter, from: Operands, node: ModelNode): Wire | undefined {
  const [sum, shift] = operandsIf("add", node);
  const norm = normAt(from, from.constants[shift] ? from.nodes[sum] : node);
  if (!norm) return undefined;
  const [shifts, { graph }] = [from.constants[shift] ? [shift] : [], to];
  if (shifts.length > 0 && !(norm.isCentred && sameShape(from.nodes[shift].shape, node.shape.slice(-1))))
    return undefined;
  const value = from.perEvent(norm.source, [1, ...node.shape]);
  const terms = [norm.gain, ...shifts].map((term) => from.constant(term));
  if (norm.isCentred)
    return to.op("LayerNormalization", [value, ...terms], { epsilon: { float: norm.epsilon } });
  const meanSquare = to.reduce("Mean", to.op("Pow", [value, graph.scalar(2)]), -1);
  const size = to.op("Sqrt", [to.op("Add", [meanSquare, graph.scalar(norm.epsilon)])]);
  return to.op("Mul", [to.op("Div", [value, size]), terms[0]]);
}

/** The node with its rows first, if it ends an idiom. */
export function writeIdiom(to: DynamicWriter, from: Operands, node: ModelNode): Wire | undefined {
  if (node.op !== "gather") return writeNorm(to, from, node);
  const { indices, axis, operands } = node;
  if (!indices.every((index, at) => index === indices[0] + at)) return undefined;
  const whole = from.perEvent(operands[0], [1, ...from.nodes[operands[0]].shape]);
  return to.slice(whole, axis + 1, indices[0], indices[0] + indices.length);
}
