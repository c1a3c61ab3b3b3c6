/** Turns a network and its weights into an ordinary Model. */

import { ModelBuilder } from "../model/builder.ts";
import { evaluateNode } from "../model/evaluate.ts";
import { quantizerOf } from "../model/quantizer.ts";
import type { Model, ModelNode, Quantizer } from "../model/types.ts";
import { spread } from "../model/values.ts";
import { InputError } from "../tensor/errors.ts";
import { roundNumber } from "../tensor/rounding.ts";
import { type Shape, sizeOf } from "../tensor/shape.ts";
import { collect, counting, FixedRows } from "./export-rows.ts";
import type { Network } from "./network.ts";
import {
  type Custom,
  events,
  extraOperands,
  type Link,
  operandsInModel,
  type Rows,
  type Special,
} from "./network-graph.ts";
import type { Weights } from "./types.ts";

/** For each kind of rows, how many the Model has room for. */
export type Sizes = Readonly<Record<string, number>>;

function repeated(quantizer: Quantizer, times: number): Quantizer {
  const tile = (list: readonly number[]): readonly number[] =>
    list.length === 1 ? list : new Array(times).fill(list).flat();
  const { scale, zeroPoint, min, max } = quantizer;
  return { ...quantizer, scale: tile(scale), zeroPoint: tile(zeroPoint), min: tile(min), max: tile(max) };
}

/** Rows within an event become a first axis of fixed length, and links become matrices of 0 and 1. */
export class Exporter {
  readonly #net: Network;
  readonly #weights: Weights;
  readonly #sizes: Sizes;
  readonly #builder: ModelBuilder;
  readonly #copies = new Map<number, number>();
  readonly #known = new Map<number, Float64Array>();
  readonly #customs = new Map<Custom, number[]>();
  readonly #pointers = new Map<Link, number>();

  constructor(net: Network, weights: Weights, sizes: Sizes = {}) {
    [this.#net, this.#weights, this.#sizes] = [net, weights, sizes];
    this.#builder = new ModelBuilder(net.modelName);
  }

  model(): Model {
    const [net, builder] = [this.#net, this.#builder];
    this.#copyAll([...net.feeds.filter(({ isTarget }) => !isTarget), ...net.outputs].map(({ node }) => node));
    for (const [node, copy] of this.#copies) for (const name of net.namesOf(node)) builder.name(name, copy);
    for (const { name, node, shape } of net.outputs)
      builder.output(name, this.#copyOf(node), [...this.#leading(node), ...shape]);
    return builder.build();
  }

  /** The value of a tensor that no event reaches. */
  valueOf(node: number): Float64Array {
    if (this.#net.rowsOf(node))
      throw new InputError(
        this.#net.nodes[node].origin,
        "this tensor differs between events",
        "Make it an output, and use predict.",
      );
    this.#copyAll([node]);
    return this.#evaluate(this.#copyOf(node));
  }

  quantizerOf(grid: Extract<Special, { kind: "grid" }>, shape: Shape): Quantizer {
    const [scale, min, max] = extraOperands(grid).map((node) => {
      const values = this.valueOf(node).map((value) => value + 0);
      return values.every((value) => value === values[0])
        ? [values[0]]
        : [...spread({ shape: this.#net.shapeOf(node), values }, shape)];
    });
    return quantizerOf({ scale, min, max, rounding: grid.rounding, overflow: grid.overflow });
  }

  #copyAll(roots: readonly number[]): void {
    const net = this.#net;
    for (const node of net.neededBy(
      roots.filter((root) => !this.#copies.has(root)),
      operandsInModel,
    )) {
      if (this.#copies.has(node)) continue;
      this.#builder.origin = net.nodes[node].origin;
      this.#copies.set(node, this.#copy(node));
    }
  }

  #copyOf(node: number): number {
    return this.#copies.get(node) as number;
  }

  #evaluate(copy: number): Float64Array {
    const value =
      this.#known.get(copy) ?? evaluateNode(this.#builder.nodes, copy, (operand) => this.#evaluate(operand));
    this.#known.set(copy, value);
    return value;
  }

  #sizeOf({ name, count }: Rows): number {
    const size = count ?? this.#sizes[name];
    if (Number.isInteger(size) && size > 0) return size;
    this.#refuse(
      `a Model needs a fixed number of ${name}`,
      `Say how many it has room for: model({ sizes: { ${name}: 16 } }).`,
    );
  }

  /** The axis that a node's rows become, if any. */
  #leading(node: number): Shape {
    const rows = this.#net.rowsOf(node) ?? events;
    return rows === events ? [] : [this.#sizeOf(rows)];
  }

  #copy(index: number): number {
    const [net, builder] = [this.#net, this.#builder];
    const node = net.nodes[index];
    const leading = this.#leading(index);
    const shape = [...leading, ...node.shape];
    const [variable, special] = [net.variables.find((each) => each.node === index), net.specials.get(index)];
    if (variable) return builder.constant(this.#weights[variable.name], shape);
    if (special) return this.#copySpecial(special, node, leading);
    if (node.op !== "input")
      return leading.length > 0
        ? this.#copyOnRows(node, leading[0])
        : builder.append(
            node,
            node.operands.map((operand) => this.#copyOf(operand)),
            shape,
          );
    const { name, isTarget } = net.feeds[node.port];
    if (isTarget)
      this.#refuse(
        `an output depends on the target "${name}"`,
        "Declare it as an input, or keep it out of the outputs.",
      );
    const declared = net.declaredFor(index);
    return builder.input(name, shape, declared && repeated(declared, sizeOf(leading)));
  }

  #copyOnRows(node: ModelNode, count: number): number {
    const builder = this.#builder;
    const shape = [count, ...node.shape];
    const copies = node.operands.map((operand) => this.#copyOf(operand));
    const aligned = (): number[] =>
      node.operands.map((operand, at) => {
        const own = this.#net.shapeOf(operand);
        return this.#net.rowsOf(operand)
          ? builder.reshape(copies[at], [count, ...node.shape.slice(own.length).fill(1), ...own])
          : copies[at];
      });
    switch (node.op) {
      case "transpose":
        return builder.transpose(copies[0], [0, ...node.order.map((axis) => axis + 1)]);
      case "concat":
        return builder.concat(
          node.operands.map((part, at) => builder.broadcast(copies[at], [count, ...this.#net.shapeOf(part)])),
          node.axis + 1,
        );
      case "reduce":
        return builder.reduce(
          node.kind,
          copies[0],
          node.axes.map((axis) => axis + 1),
        );
      case "quantize":
        return builder.quantize(copies[0], repeated(node.quantizer, count));
      case "convolution":
      case "pool": {
        if (this.#net.rowsOf(node.operands[1])) return this.#rowByRow(node, count);
        const [images, ...rest] = this.#net.shapeOf(node.operands[0]);
        return builder.reshape(
          builder.append(node, copies.with(0, builder.reshape(copies[0], [count * images, ...rest]))),
          shape,
        );
      }
      case "reshape":
        return builder.reshape(copies[0], shape);
      default:
        return "axis" in node
          ? builder.append({ ...node, axis: node.axis + 1 }, copies)
          : builder.append(node, aligned(), shape);
    }
  }

  #rowByRow(node: ModelNode, count: number): number {
    const builder = this.#builder;
    const results = Array.from({ length: count }, (_, row) => {
      const operands = node.operands.map((operand) => {
        const copy = this.#copyOf(operand);
        return this.#net.rowsOf(operand)
          ? builder.reshape(builder.gather(copy, 0, [row]), this.#net.shapeOf(operand))
          : copy;
      });
      return builder.reshape(builder.append(node, operands), [1, ...node.shape]);
    });
    return builder.concat(results, 0);
  }

  #copySpecial(special: Special, { operands, shape }: ModelNode, leading: Shape): number {
    const builder = this.#builder;
    const source = this.#copyOf(operands[0]);
    switch (special.kind) {
      case "ifTraining":
      case "gradientOf":
      case "range":
        return builder.broadcast(source, [...leading, ...shape]);
      case "acrossBatch":
      case "noise":
        return this.#refuse(
          `a Model cannot hold ${special.kind}`,
          "Use it only in the first argument of ifTraining, or in the loss.",
        );
      case "custom": {
        const results = this.#customs.get(special.custom) ?? this.#copyCustom(special.custom);
        this.#customs.set(special.custom, results);
        return builder.reshape(results[special.place], [...leading, ...shape]);
      }
      case "powerOfTwo":
        return builder.constant(
          this.#evaluate(source).map((x) => 2 ** roundNumber(Math.min(127, Math.max(-126, x)), "halfEven")),
          shape,
        );
      case "grid":
        return builder.quantize(source, repeated(this.quantizerOf(special, shape), sizeOf(leading)));
      case "take": {
        const { link } = special;
        if (link.to === events) return builder.broadcast(source, [...leading, ...shape]);
        return builder.reshape(
          builder.matMul(
            this.#pointersOf(link),
            builder.reshape(source, [this.#sizeOf(link.to), sizeOf(shape)]),
          ),
          [...leading, ...shape],
        );
      }
      case "segment": {
        const count = this.#sizeOf(special.link.from);
        const rows = builder.reshape(builder.broadcast(source, [count, ...shape]), [count, sizeOf(shape)]);
        return builder.reshape(
          collect(
            builder,
            special.reduction,
            rows,
            builder.transpose(this.#pointersOf(special.link), [1, 0]),
          ),
          [...leading, ...shape],
        );
      }
    }
  }

  #copyCustom({ meaning, operands, results: [{ rows, shape }] }: Custom): number[] {
    const [net, builder] = [this.#net, this.#builder];
    if (meaning.kind === "host")
      this.#refuse(
        `a Model cannot hold the host step "${meaning.name}"`,
        "Use it only in the loss, or give its results as inputs.",
      );
    if ("rows" in meaning)
      this.#refuse(
        `a Model cannot make rows, such as these ${meaning.rows.name}`,
        "Declare them with rows and link, so that they come with the event, or export the network with onnx().",
      );
    const lengthOf = (own: Rows): number => (own === events ? 1 : this.#sizeOf(own));
    const presentIn = (own: Rows): number =>
      own === events ? builder.constant([1], [1, 1]) : this.#pointersOf(net.eventOf(own));
    const given = operands.map((node) => {
      const own = (meaning.kind === "scatter" ? meaning.from : net.rowsOf(node)) ?? events;
      const value = builder.broadcast(this.#copyOf(node), [lengthOf(own), ...net.shapeOf(node)]);
      return { value, present: () => presentIn(own) };
    });
    if (meaning.kind === "count") return [builder.reduce("sum", presentIn(meaning.from), [0])];
    return new FixedRows(builder).write(meaning, given, [lengthOf(rows), ...shape]);
  }

  /** A matrix [from, to] that is 1 where a row points. It adds the input that says where. */
  #pointersOf(link: Link): number {
    const builder = this.#builder;
    const positions = (rows: Rows): number => counting(builder, this.#sizeOf(rows));
    const column = (value: number): number => builder.reshape(value, [this.#sizeOf(link.from), 1]);
    const count = this.#sizeOf(link.from);
    const create = (): number => {
      if (link.to === events && link.from.count) return builder.broadcast(builder.scalar(1), [count, 1]);
      if (link.to === events)
        return builder.arithmetic(
          "less",
          column(positions(link.from)),
          builder.input(link.name, [1], quantizerOf({ min: [0], max: [count] })),
        );
      const indices = builder.input(
        link.name,
        [count],
        quantizerOf({ min: [-1], max: [this.#sizeOf(link.to) - 1] }),
      );
      return builder.arithmetic("equal", column(indices), positions(link.to));
    };
    const pointers = this.#pointers.get(link) ?? create();
    this.#pointers.set(link, pointers);
    return pointers;
  }

  #refuse(reason: string, remedy: string): never {
    throw new InputError(this.#builder.origin, reason, remedy);
  }
}
