import { create } from "@bufbuild/protobuf";
import { type GraphProto, GraphProtoSchema, type ValueInfoProto } from "onnx-buf";
import { ElementType } from "../../formats/onnx/element-types.ts";
import { neededNodes } from "../../formats/onnx/order.ts";
import { valueInfo } from "../../formats/onnx/write/file.ts";
import type { Wire } from "../../formats/onnx/write/graph.ts";
import { InputError } from "../../tensor/errors.ts";
import type { Shape } from "../../tensor/shape.ts";
import { events, type Feed, type Link, type NetworkGraph, type Rows } from "../network-graph.ts";
import type { DynamicWriter } from "./dynamic.ts";

export const maskName = ({ name }: Rows): string => `${name}_mask`;

const isGiven = (rows: Rows): boolean => rows !== events && !rows.derived && rows.count === undefined;

/** The file's inputs and outputs, and the number of rows of each kind. Padding is cut off here and put back here. */
export class Ports {
  readonly #to: DynamicWriter;
  readonly #net: NetworkGraph;
  readonly #isPadded: boolean;
  readonly #inputs = new Map<string, ValueInfoProto>();
  readonly #outputs: ValueInfoProto[] = [];
  readonly #counts = new Map<Rows, Wire>();
  readonly #validRows = new Map<Rows, Wire>();

  constructor(to: DynamicWriter, net: NetworkGraph, isPadded: boolean) {
    [this.#to, this.#net, this.#isPadded] = [to, net, isPadded];
  }

  feed({ name, shape, rows }: Feed): Wire {
    return this.#packed(this.#input(name, rows, shape, ElementType.FLOAT), rows);
  }

  link({ name, from, to: target }: Link): Wire {
    const to = this.#to;
    const index = this.#packed(this.#input(name, from, [], ElementType.INT64), from);
    if (!this.#hasMask(target)) return index;
    const counted = to.runningSum(to.toIntegers(this.#isValid(target)));
    return to.op("Gather", [to.op("Sub", [counted, to.integers(1)]), index]);
  }

  setCount(rows: Rows, count: Wire): void {
    this.#counts.set(rows, count);
  }

  countOf(rows: Rows): Wire {
    const count = this.#counts.get(rows) ?? this.#count(rows);
    this.setCount(rows, count);
    return count;
  }

  output(name: string, value: Wire, rows: Rows, shape: Shape): void {
    const to = this.#to;
    const whole = this.#hasMask(rows)
      ? to.op("ScatterND", [
          to.filled(0, [to.lengthOf(this.#isValid(rows)), ...shape]),
          to.reshape(this.#validOf(rows), [-1, 1]),
          value,
        ])
      : value;
    to.op("Identity", [whole]);
    to.graph.nodes[to.graph.nodes.length - 1].output = [name];
    this.#outputs.push(this.#describe(name, rows, shape, ElementType.FLOAT));
  }

  /** The graph, less all that no output needs. */
  graph(): GraphProto {
    const names = this.#outputs.map(({ name }) => name);
    const clash = names.find((name) => this.#inputs.has(name));
    if (clash !== undefined)
      throw new InputError(
        `output "${clash}"`,
        "an input has the same name, which ONNX forbids",
        "Rename one of them.",
      );
    const { order, used } = neededNodes(this.#to.graph.nodes, names);
    return create(GraphProtoSchema, {
      name: this.#net.modelName || "model",
      node: order,
      initializer: this.#to.graph.initializers.filter(({ name }) => used.has(name)),
      input: [...this.#inputs.values()].filter(({ name }) => used.has(name)),
      output: this.#outputs,
    });
  }

  #count(rows: Rows): Wire {
    const to = this.#to;
    if (!isGiven(rows)) return to.integers(rows.count ?? 1);
    if (this.#isPadded) return to.lengthOf(this.#validOf(rows));
    const feed = this.#net.feeds.find((each) => each.rows === rows && !each.isTarget);
    const link = this.#net.links.find(({ from, to: target }) => from === rows && target !== events);
    const like = feed ? this.feed(feed) : link && this.link(link);
    return like ? to.lengthOf(like) : this.#input(rows.name, events, [], ElementType.INT64);
  }

  #hasMask(rows: Rows): boolean {
    return this.#isPadded && isGiven(rows);
  }

  #isValid(rows: Rows): Wire {
    const mask = this.#input(maskName(rows), rows, [], ElementType.FLOAT);
    return this.#to.op("Cast", [mask], { to: ElementType.BOOL });
  }

  #validOf(rows: Rows): Wire {
    const valid =
      this.#validRows.get(rows) ?? this.#to.reshape(this.#to.op("NonZero", [this.#isValid(rows)]), [-1]);
    this.#validRows.set(rows, valid);
    return valid;
  }

  #packed(wire: Wire, rows: Rows): Wire {
    return this.#hasMask(rows) ? this.#to.op("Gather", [wire, this.#validOf(rows)]) : wire;
  }

  #input(name: string, rows: Rows, shape: Shape, type: ElementType): Wire {
    this.#inputs.set(name, this.#describe(name, rows, shape, type));
    return { name, shape: [1, ...shape], type };
  }

  #describe(name: string, rows: Rows, shape: Shape, type: ElementType): ValueInfoProto {
    const isOpen = rows !== events && rows.count === undefined;
    return valueInfo({ name, shape: [rows.count ?? 1, ...shape], type }, isOpen ? rows.name : undefined);
  }
}
