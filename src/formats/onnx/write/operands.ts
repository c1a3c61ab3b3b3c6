import { constantValues, evaluateNode } from "../../../model/evaluate.ts";
import { isLayout } from "../../../model/operations.ts";
import type { Model, ModelNode } from "../../../model/types.ts";
import { picked } from "../../../model/values.ts";
import { type Shape, sameShape } from "../../../tensor/shape.ts";
import { ElementType } from "../element-types.ts";
import type { GraphWriter, Wire } from "./graph.ts";
import { bipolarNode, quantNode } from "./quantizers.ts";

/** How a constant is stored: times a positive `factor`, and with only the elements at `places`. */
type ConstantForm = Readonly<{ shape?: Shape; factor?: number; places?: readonly number[] }>;

/** Gives any node of a Model as a tensor of the file, in the shape that its reader wants. */
export class Operands {
  readonly nodes: readonly ModelNode[];
  readonly inputs: readonly Wire[];
  readonly constants: readonly (Float64Array | undefined)[];
  readonly graph: GraphWriter;
  readonly isQonnx: boolean;
  /** The tensors that hold each node, in all the shapes asked for so far. A reshape shares its operand's list. */
  readonly views: Wire[][] = [];
  /** Gives the length of the first axis. A network with rows sets it for each node, as they differ there. */
  batchLength = (): Wire =>
    this.graph.node("Shape", [this.inputs[0]], {
      attributes: { end: 1 },
      shape: [1],
      type: ElementType.INT64,
    });

  constructor(model: Pick<Model, "nodes" | "inputs">, graph: GraphWriter, isQonnx: boolean) {
    this.nodes = model.nodes;
    this.graph = graph;
    this.isQonnx = isQonnx;
    this.constants = constantValues(model.nodes);
    this.inputs = model.inputs.map(({ name, shape }) => ({
      name,
      shape: [1, ...shape],
      type: ElementType.FLOAT,
    }));
  }

  /** A node with the event as the first axis of `shape`. A constant is repeated for each event. */
  perEvent(node: number, shape: Shape): Wire {
    const { graph } = this;
    if (this.constants[node]) {
      const type = ElementType.INT64;
      const lengths = graph.node("Concat", [this.batchLength(), graph.integers(shape.slice(1))], {
        attributes: { axis: 0 },
        shape: [shape.length],
        type,
      });
      return graph.node("Expand", [this.constant(node, { shape }), lengths], { shape });
    }
    const views = this.views[node];
    const known = views.find((view) => sameShape(view.shape, shape));
    return known ?? views[views.push(graph.reshape(views[0], shape)) - 1];
  }

  /** As `perEvent`, for operators that broadcast a constant themselves. */
  broadcastable(node: number, shape: Shape): Wire {
    return this.constants[node] ? this.constant(node) : this.perEvent(node, shape);
  }

  /** In QONNX, quantised weights are stored as they are used, with their quantiser just after them. */
  constant(node: number, { shape = this.nodes[node].shape, factor = 1, places }: ConstantForm = {}): Wire {
    const chosen = (all: Float64Array): Float64Array => (places ? picked(all, places) : all);
    const values = chosen(this.constants[node] as Float64Array).map((value) => value * factor);
    const stored = this.graph.floats(values, shape);
    if (!this.isQonnx) return stored;
    const layouts: number[] = [];
    let source = node;
    for (; isLayout(this.nodes[source]); source = this.nodes[source].operands[0]) layouts.unshift(source);
    const origin = this.nodes[source];
    if (this.#isSigns(origin) && !values.includes(0)) {
      return bipolarNode(this.graph, stored, this.graph.list(values.map(Math.abs), shape));
    }
    if (origin.op !== "quantize") return stored;
    const [scale, zeroPoint] = [origin.quantizer.scale, origin.quantizer.zeroPoint].map((list) => {
      if (list.length === 1) return list;
      let entries: Float64Array = Float64Array.from(list);
      for (const step of layouts) entries = evaluateNode(this.nodes, step, () => entries);
      return Array.from(chosen(entries));
    });
    return quantNode(this.graph, stored, {
      ...origin.quantizer,
      scale: scale.map((step) => step * factor),
      zeroPoint,
    });
  }

  /** Takes a power of two off a layer's input, for its weights to carry: hls4ml fails on such a step. */
  unscaled(node: number): { source: number; factor: number } {
    let own = this.nodes[node];
    while (own.op === "reshape") own = this.nodes[own.operands[0]];
    const unchanged = { source: node, factor: 1 };
    if (own.op !== "arithmetic" || (own.kind !== "multiply" && own.kind !== "divide")) return unchanged;
    const scale = this.constants[own.operands[1]];
    if (scale?.length !== 1 || !Number.isInteger(Math.log2(scale[0]))) return unchanged;
    return { source: own.operands[0], factor: own.kind === "multiply" ? scale[0] : 1 / scale[0] };
  }

  /** Whether a constant is -1 or +1, perhaps times a scale. */
  #isSigns(node: ModelNode): boolean {
    const isProduct = node.op === "arithmetic" && node.kind === "multiply";
    return (
      node.op === "bipolar" ||
      (isProduct && node.operands.some((factor) => this.nodes[factor].op === "bipolar"))
    );
  }
}
