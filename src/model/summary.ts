import { groupBy } from "../tensor/lists.ts";
import { describeShape, type Shape } from "../tensor/shape.ts";
import { printable, printTable } from "../tensor/table.ts";
import { constantValues } from "./evaluate.ts";
import { isLayout, isQuantizer, multiplyAddsOf } from "./operations.ts";
import { entryAt } from "./quantizer.ts";
import type { Model, ModelNode, Quantizer } from "./types.ts";

/** The fewest and most bits of any element. */
export type BitRange = Readonly<{ min: number; max: number }>;

/** `bits` is there if the file declares the values of an input. */
export type TensorSummary = Readonly<{ name: string; shape: Shape; bits?: BitRange }>;

/** One layer of the user's model that works on the event. */
export type LayerSummary = Readonly<{
  name: string;
  operations: readonly string[];
  /** The names under which a design can end here. */
  tensors: readonly string[];
  shape: Shape;
  /** The constants that multiply the event in dense layers and convolutions, after their quantisers. */
  weights: number;
  zeroWeights: number;
  multiplyAdds: number;
  weightBits?: BitRange;
  outputBits?: BitRange;
}>;

export type ModelSummary = Readonly<{
  name: string;
  inputs: readonly TensorSummary[];
  outputs: readonly TensorSummary[];
  layers: readonly LayerSummary[];
  quantizers: number;
  weights: number;
  zeroWeights: number;
  multiplyAdds: number;
}>;

function quantizerBits({ min, max }: Quantizer): BitRange {
  const range = { min: Infinity, max: 0 };
  for (let element = 0; element < Math.max(min.length, max.length); element++) {
    const bits = Math.ceil(Math.log2(entryAt(max, element) - entryAt(min, element) + 1));
    [range.min, range.max] = [Math.min(range.min, bits), Math.max(range.max, bits)];
  }
  return range;
}

/** The widths of the quantiser that a node comes from, seen through changes of layout and a binary layer's scale. */
function bitsAt(nodes: readonly ModelNode[], index: number): BitRange | undefined {
  let node = nodes[index];
  while (isLayout(node)) node = nodes[node.operands[0]];
  if (node.op === "quantize") return quantizerBits(node.quantizer);
  const isScaled =
    node.op === "arithmetic" && node.kind === "multiply" && nodes[node.operands[1]].op === "constant";
  return (isScaled ? nodes[node.operands[0]] : node).op === "bipolar" ? { min: 1, max: 1 } : undefined;
}

function operationName(node: ModelNode): string {
  if (node.op === "function") return node.name;
  if (node.op === "arithmetic") return node.kind;
  return "kind" in node ? `${node.op} ${node.kind}` : node.op;
}

function total<Item>(items: readonly Item[], countOf: (item: Item) => number): number {
  return items.reduce((sum, item) => sum + countOf(item), 0);
}

function layersOf({ nodes, tensors }: Model): LayerSummary[] {
  const constants = constantValues(nodes);
  const computed = [...nodes.keys()].filter((index) => !constants[index] && nodes[index].op !== "input");
  const tensorsAt = groupBy(tensors, ({ node }) => node);
  return [...groupBy(computed, (index) => nodes[index].origin)].map(([name, indices]) => {
    const own = indices.map((index) => nodes[index]);
    const last = indices[indices.length - 1];
    const weightNodes = own
      .filter((node) => multiplyAddsOf(nodes, node) > 0)
      .flatMap(({ operands }) => operands.filter((operand) => constants[operand]));
    const weights = [...new Set(weightNodes)].map((index) => constants[index] as Float64Array);
    const weightBits = weightNodes.length > 0 ? bitsAt(nodes, weightNodes[0]) : undefined;
    const outputBits = bitsAt(nodes, last);
    return {
      name,
      operations: [...new Set(own.map(operationName))],
      tensors: indices.flatMap((index) => tensorsAt.get(index) ?? []).map((tensor) => tensor.name),
      shape: (tensorsAt.get(last)?.[0] ?? nodes[last]).shape,
      weights: total(weights, (values) => values.length),
      zeroWeights: total(weights, (values) => values.filter((value) => value === 0).length),
      multiplyAdds: total(own, (node) => multiplyAddsOf(nodes, node)),
      ...(weightBits && { weightBits }),
      ...(outputBits && { outputBits }),
    };
  });
}

/** What a model holds, as plain data. Shapes and counts are for one event. */
export function summarizeModel(model: Model): ModelSummary {
  const layers = layersOf(model);
  return {
    name: model.name,
    inputs: model.inputs.map(({ name, shape, declared }) => ({
      name,
      shape,
      ...(declared && { bits: quantizerBits(declared) }),
    })),
    outputs: model.outputs.map(({ name, shape }) => ({ name, shape })),
    layers,
    quantizers: model.nodes.filter(isQuantizer).length,
    weights: total(layers, (layer) => layer.weights),
    zeroWeights: total(layers, (layer) => layer.zeroWeights),
    multiplyAdds: total(layers, (layer) => layer.multiplyAdds),
  };
}

function describeBits(bits: BitRange | undefined): string {
  if (!bits) return "";
  return bits.min === bits.max ? `${bits.max}-bit` : `${bits.min}- to ${bits.max}-bit`;
}

/** The summary as text for a terminal. */
export function describeModel(summary: ModelSummary): string {
  const port = (role: string, { name, shape, bits }: TensorSummary): string[] => [
    role,
    name,
    describeShape(shape),
    describeBits(bits),
  ];
  const layers = summary.layers.map((layer) => [
    layer.name,
    layer.operations.join(", "),
    `${describeShape(layer.shape)} ${describeBits(layer.outputBits)}`,
    layer.weights > 0 ? `${layer.weights} ${describeBits(layer.weightBits) || "float"}` : "",
    layer.tensors.join(", "),
  ]);
  const { name, weights, zeroWeights, multiplyAdds, quantizers } = summary;
  return [
    `Model ${name}: ${weights} weights (${zeroWeights} zero), ${multiplyAdds} multiply-adds an event, ${quantizers} quantisers`,
    printTable([
      ...summary.inputs.map((input) => port("input", input)),
      ...summary.outputs.map((output) => port("output", output)),
    ]),
    "",
    printTable([["Layer", "Operations", "Result", "Weights", "Tensor, for --output"], ...layers]),
  ]
    .map(printable)
    .join("\n");
}
