import { create } from "@bufbuild/protobuf";
import { type GraphProto, GraphProtoSchema, type ValueInfoProto } from "onnx-buf";
import { isQuantizer } from "../../model/operations.ts";
import type { Model } from "../../model/types.ts";
import { InputError } from "../../tensor/errors.ts";
import { sameShape } from "../../tensor/shape.ts";
import { annotationKey, annotationOf } from "./annotations.ts";
import { columnEntries } from "./metadata.ts";
import { neededNodes } from "./order.ts";
import { fileOf, valueInfo } from "./write/file.ts";
import { GraphWriter, type Wire } from "./write/graph.ts";
import { Operands } from "./write/operands.ts";
import { writeOperation } from "./write/operations.ts";

export type OnnxExportOptions = Readonly<{
  /**
   * "onnx" has standard operators only, and an open batch size. "qonnx" has Quant, BipolarQuant and
   * MultiThreshold, and the batch size of 1 that qonnx and hls4ml need. The default is "qonnx" if the model has quantisers.
   */
  dialect?: "onnx" | "qonnx" | undefined;
}>;

function writeNodes(from: Operands): void {
  from.nodes.forEach((node, index) => {
    if (node.op === "constant" || from.constants[index]) return;
    from.graph.origin = node.origin;
    from.views[index] = node.op === "reshape" ? from.views[node.operands[0]] : [writeOperation(from, node)];
  });
}

/** The user's name for each tensor that holds one of the model's outputs or named tensors. */
function userNames(model: Model, from: Operands): Map<string, string> {
  const names = new Map(from.inputs.map(({ name }) => [name, name]));
  for (const { name, node, shape } of model.outputs) {
    from.graph.origin = name;
    const wire = from.perEvent(node, [1, ...shape]);
    if (names.get(wire.name) === name) continue;
    if (from.inputs.some((input) => input.name === name)) {
      throw new InputError(
        `output "${name}"`,
        "an input has the same name, which ONNX forbids",
        "Rename one of them.",
      );
    }
    names.set((names.has(wire.name) ? from.graph.node("Identity", [wire]) : wire).name, name);
  }
  const given = new Set(names.values());
  for (const { name, node, shape } of model.tensors) {
    const wire = from.views[node]?.find((view) => sameShape(view.shape, [1, ...shape]));
    if (wire && name !== "" && !given.has(name) && !names.has(wire.name)) names.set(wire.name, name);
  }
  return names;
}

function graphOf(model: Model, isQonnx: boolean): GraphProto {
  const graph = new GraphWriter(
    [...model.inputs, ...model.outputs, ...model.tensors].map(({ name }) => name),
  );
  const from = new Operands(model, graph, isQonnx);
  writeNodes(from);
  const names = userNames(model, from);
  const renamed = (name: string): string => names.get(name) ?? name;
  for (const node of graph.nodes)
    [node.input, node.output] = [node.input.map(renamed), node.output.map(renamed)];
  const outputNames = model.outputs.map(({ name }) => name);
  const { order, used } = neededNodes(graph.nodes, outputNames);
  const wires = new Map([...from.inputs, ...graph.results].map((wire) => [renamed(wire.name), wire]));
  const describe = (name: string): ValueInfoProto =>
    valueInfo({ ...(wires.get(name) as Wire), name }, isQonnx ? undefined : "events");
  const inner = order.map(({ output }) => output[0]).filter((name) => !outputNames.includes(name));
  return create(GraphProtoSchema, {
    name: model.name || "model",
    node: order,
    initializer: graph.initializers.filter(({ name }) => used.has(name)),
    input: model.inputs.map(({ name }) => describe(name)),
    output: outputNames.map(describe),
    // qonnx's executor runs only a graph in which every shape is given.
    valueInfo: isQonnx ? inner.map(describe) : [],
    quantizationAnnotation: model.inputs.flatMap(({ name, declared }) => {
      const value = declared && annotationOf(declared);
      return value ? [{ tensorName: name, quantParameterTensorNames: [{ key: annotationKey, value }] }] : [];
    }),
  });
}

/** A Model as an ONNX file of float32 tensors, with the event as the first axis. Equal models give equal bytes. */
export function exportOnnx(model: Model, { dialect }: OnnxExportOptions = {}): Uint8Array {
  if (dialect !== undefined && dialect !== "onnx" && dialect !== "qonnx") {
    throw new InputError(`dialect "${dialect}"`, "it is not known", 'Use "onnx" or "qonnx".');
  }
  const isQonnx = dialect ? dialect === "qonnx" : model.nodes.some(isQuantizer);
  return fileOf(graphOf(model, isQonnx), isQonnx, columnEntries(model));
}
