/**
 * A network as an ONNX file for one event. Each tensor's rows take the place that the events have in the file of
 * a Model, so a Model's operations are spelt by that writer.
 */

import { fileOf } from "../../formats/onnx/write/file.ts";
import { GraphWriter, type Wire } from "../../formats/onnx/write/graph.ts";
import { Operands } from "../../formats/onnx/write/operands.ts";
import { writeOperation } from "../../formats/onnx/write/operations.ts";
import type { ModelNode } from "../../model/types.ts";
import { InputError } from "../../tensor/errors.ts";
import { sizeOf } from "../../tensor/shape.ts";
import { Exporter } from "../export.ts";
import type { Network } from "../network.ts";
import { type Custom, events, type Link, operandsInModel, type Rows } from "../network-graph.ts";
import type { Weights } from "../types.ts";
import { writeAttention } from "./attention.ts";
import { DynamicWriter } from "./dynamic.ts";
import { writeIdiom } from "./idioms.ts";
import { groupsOf, inverseOf, matchesOf, ranksOf, scattered, zeroIfEmpty } from "./indices.ts";
import { maskName, Ports } from "./ports.ts";

/** The network's nodes as a Model's: what no event reaches is a constant, and what a Model lacks is an input. */
function modelNodes(net: Network, weights: Weights, needed: readonly number[]): ModelNode[] {
  const exporter = new Exporter(net, weights);
  const nodes = net.nodes.map(
    ({ shape, origin }): ModelNode => ({ op: "input", port: 0, operands: [], shape, origin }),
  );
  for (const index of needed) {
    const [node, special] = [net.nodes[index], net.specials.get(index)];
    if (special?.kind === "acrossBatch" || special?.kind === "noise")
      throw new InputError(
        node.origin,
        `ONNX cannot hold ${special.kind}`,
        "Use it only in the first argument of ifTraining, or in the loss.",
      );
    if (!net.rowsOf(index))
      nodes[index] = { ...nodes[index], op: "constant", values: exporter.valueOf(index) };
    else if (!special) nodes[index] = node;
    else if (special.kind === "ifTraining" || special.kind === "gradientOf")
      nodes[index] = { ...node, op: "reshape" };
    else if (special.kind === "grid")
      nodes[index] = { ...node, op: "quantize", quantizer: exporter.quantizerOf(special, node.shape) };
  }
  return nodes;
}

class OnnxExporter {
  readonly #net: Network;
  readonly #needed: readonly number[];
  readonly #to: DynamicWriter;
  readonly #from: Operands;
  readonly #ports: Ports;
  readonly #customs = new Map<Custom, Wire[]>();

  constructor(net: Network, weights: Weights, isPadded: boolean) {
    const names = [...net.feeds, ...net.links, ...net.outputs].map(({ name }) => name);
    const graph = new GraphWriter([...names, ...net.links.map(({ from }) => maskName(from))]);
    this.#net = net;
    this.#needed = net.neededBy(
      net.outputs.map(({ node }) => node),
      operandsInModel,
    );
    this.#to = new DynamicWriter(graph);
    this.#from = new Operands({ nodes: modelNodes(net, weights, this.#needed), inputs: [] }, graph, false);
    this.#ports = new Ports(this.#to, net, isPadded);
  }

  file(): Uint8Array {
    const [net, from] = [this.#net, this.#from];
    for (const index of this.#needed) {
      if (from.constants[index]) continue;
      const node = from.nodes[index];
      from.graph.origin = node.origin;
      from.views[index] = node.op === "reshape" ? from.views[node.operands[0]] : [this.#write(index)];
    }
    for (const { name, node, shape } of net.outputs) {
      const rows = this.#rowsOf(node);
      this.#ports.output(name, from.graph.reshape(this.#wireOf(node, rows), [1, ...shape]), rows, shape);
    }
    return fileOf(this.#ports.graph());
  }

  #rowsOf(node: number): Rows {
    return this.#net.rowsOf(node) ?? events;
  }

  /** A constant is repeated for each of `rows`. */
  #wireOf(node: number, rows = this.#rowsOf(node)): Wire {
    this.#from.batchLength = () => this.#ports.countOf(rows);
    return this.#from.perEvent(node, [1, ...this.#net.shapeOf(node)]);
  }

  #indexOf(node: number, rows?: Rows): Wire {
    return this.#to.toIntegers(this.#wireOf(node, rows));
  }

  #write(index: number): Wire {
    const [from, node] = [this.#from, this.#from.nodes[index]];
    from.batchLength = () => this.#ports.countOf(this.#rowsOf(index));
    const own = node.op === "input" ? this.#writeBeyondModel(index) : writeIdiom(this.#to, from, node);
    if (own) return { ...own, shape: [1, ...node.shape] };
    return writeOperation(from, node as Parameters<typeof writeOperation>[1]);
  }

  #writeBeyondModel(index: number): Wire {
    const [net, to] = [this.#net, this.#to];
    const [{ operands, shape }, special] = [net.nodes[index], net.specials.get(index)];
    const shaped = (wire: Wire): Wire => to.reshape(wire, [-1, ...shape]);
    switch (special?.kind) {
      case "take":
        return special.link.to === events
          ? to.expand(this.#wireOf(operands[0]), [this.#ports.countOf(special.link.from), ...shape])
          : to.op("Gather", [this.#wireOf(operands[0]), this.#ports.link(special.link)]);
      case "segment":
        return shaped(this.#writeSegment(special.reduction, operands[0], special.link));
      case "custom": {
        const results = this.#customs.get(special.custom) ?? this.#writeCustom(special.custom);
        this.#customs.set(special.custom, results);
        return shaped(results[special.place]);
      }
      default: {
        const [feed] = net.feeds.filter(({ node }) => node === index);
        if (!feed.isTarget) return this.#ports.feed(feed);
        return this.#refuse(
          `an output depends on the target "${feed.name}"`,
          "Declare it as an input, or keep it out of the outputs.",
        );
      }
    }
  }

  #writeSegment(reduction: "sum" | "maximum", node: number, link: Link): Wire {
    const [to, value] = [this.#to, this.#wireOf(node, link.from)];
    if (link.to !== events)
      return scattered(
        to,
        reduction,
        [value, this.#ports.link(link)],
        sizeOf(value.shape),
        this.#ports.countOf(link.to),
      );
    return reduction === "sum" ? to.reduce("Sum", value, 0) : zeroIfEmpty(to, to.reduce("Max", value, 0));
  }

  /** Each result has its elements in order, in any shape. */
  #writeCustom({ meaning, operands, results }: Custom): Wire[] {
    const [net, to, ports] = [this.#net, this.#to, this.#ports];
    const [[first, second], [{ rows, shape }]] = [operands, results];
    const widthOf = (keys: number): number => net.shapeOf(keys).at(-1) as number;
    const linesOf = (keys: number): Wire => to.reshape(this.#wireOf(keys), [-1, widthOf(keys)]);
    const gathered = (): Wire =>
      to.op("Gather", [to.withZeroRows(this.#wireOf(first), 1), this.#indexOf(second, rows)]);
    switch (meaning.kind) {
      case "position":
        return [to.toFloats(to.range(ports.countOf(rows)))];
      case "count":
        return [to.toFloats(ports.countOf(meaning.from))];
      case "rank": {
        const keys = to.reshape(this.#wireOf(first), [-1, sizeOf(shape), widthOf(first)]);
        return [to.toFloats(ranksOf(to, keys, sizeOf(shape), widthOf(first)))];
      }
      case "find":
        return [to.toFloats(matchesOf(to, linesOf(first), linesOf(second), widthOf(first)))];
      case "group": {
        const { index, count } = groupsOf(to, linesOf(first), widthOf(first));
        ports.setCount(meaning.rows, count);
        return [to.toFloats(index)];
      }
      case "bin":
        ports.setCount(
          meaning.rows,
          to.runsOf(ports.countOf(this.#rowsOf(first)), meaning.rows.derived?.each as number),
        );
        return [to.graph.scalar(0)];
      case "members": {
        const length = to.op("Mul", [ports.countOf(rows), to.integers(shape[0])]);
        return [to.toFloats(inverseOf(to, to.reshape(this.#indexOf(first), [-1, 1]), 1, length))];
      }
      case "gather":
        return [gathered()];
      case "gatherProduct": {
        const weights = this.#from.constant(operands[2], {
          shape: [sizeOf(net.shapeOf(operands[2])) / shape[0], shape[0]],
        });
        return [to.op("MatMul", [to.reshape(gathered(), [-1, weights.shape[0]]), weights])];
      }
      case "scatter": {
        const given = [this.#wireOf(first, meaning.from), this.#indexOf(second, meaning.from)];
        return [scattered(to, meaning.reduction, given, sizeOf(shape), ports.countOf(rows))];
      }
      case "matMulByEvent":
        return [to.op("MatMul", [this.#wireOf(first), linesOf(second)])];
      case "outerSum":
        return [to.op("MatMul", [to.transpose(this.#wireOf(first), 1, 0), this.#wireOf(second)])];
      case "attend":
        return writeAttention(
          to,
          operands.map((node) => this.#wireOf(node)),
          { ...meaning, isAmongEquals: rows === this.#rowsOf(second) },
        );
      case "host":
        return this.#refuse(
          `ONNX cannot hold the host step "${meaning.name}"`,
          "Use it only in the loss, or state it with rankOf, groupRows and findRows.",
        );
    }
  }

  #refuse(reason: string, remedy: string): never {
    throw new InputError(this.#from.graph.origin, reason, remedy);
  }
}

export function networkAsOnnx(net: Network, weights: Weights, isPadded: boolean): Uint8Array {
  if (net.outputs.length === 0)
    throw new InputError(
      net.modelName,
      "the network has no output",
      "Mark at least one tensor as an output.",
    );
  return new OnnxExporter(net, weights, isPadded).file();
}
