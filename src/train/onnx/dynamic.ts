import { ElementType } from "../../formats/onnx/element-types.ts";
import type { Attributes, GraphWriter, Wire } from "../../formats/onnx/write/graph.ts";

/** A number, or a tensor [1] of int64 that holds it. */
export type Length = number | Wire;

/** Writes operators on tensors whose lengths only the event knows. The shapes of their wires mean nothing. */
export class DynamicWriter {
  readonly graph: GraphWriter;

  constructor(graph: GraphWriter) {
    this.graph = graph;
  }

  op(opType: string, inputs: readonly Wire[], attributes: Attributes = {}): Wire {
    return this.graph.node(opType, inputs, { shape: [], attributes });
  }

  integers(...values: readonly number[]): Wire {
    return this.graph.integers(values);
  }

  toIntegers(wire: Wire): Wire {
    return this.op("Cast", [wire], { to: ElementType.INT64 });
  }

  toFloats(wire: Wire): Wire {
    return this.op("Cast", [wire], { to: ElementType.FLOAT });
  }

  lengthOf(wire: Wire): Wire {
    return this.op("Shape", [wire], { end: 1 });
  }

  /** With a fixed shape, one length may be -1. */
  reshape(wire: Wire, shape: readonly Length[]): Wire {
    return this.op("Reshape", [wire, this.#shape(shape)], { allowzero: Number(!shape.includes(-1)) });
  }

  expand(wire: Wire, shape: readonly Length[]): Wire {
    return this.op("Expand", [wire, this.#shape(shape)]);
  }

  filled(value: number, shape: readonly Length[]): Wire {
    return this.expand(this.graph.scalar(value), shape);
  }

  transpose(wire: Wire, ...perm: readonly number[]): Wire {
    return this.op("Transpose", [wire], { perm });
  }

  /** The axis stays, with length 1. */
  reduce(kind: "Sum" | "Mean" | "Max", wire: Wire, axis: number): Wire {
    return this.op(`Reduce${kind}`, [wire, this.integers(axis)]);
  }

  slice(wire: Wire, axis: number, start: Length, end: Length): Wire {
    return this.op("Slice", [wire, this.#shape([start]), this.#shape([end]), this.integers(axis)]);
  }

  /** 0, 1, 2 and so on, as int64. */
  range(count: Wire): Wire {
    const bounds = [this.integers(0), count, this.integers(1)].map((bound) => this.op("Squeeze", [bound]));
    return this.op("Range", bounds);
  }

  runningSum(vector: Wire): Wire {
    return this.op("CumSum", [vector, this.op("Squeeze", [this.integers(0)])]);
  }

  /** How many runs of `size` it takes to hold `count`. */
  runsOf(count: Wire, size: number): Wire {
    return this.op("Div", [this.op("Add", [count, this.integers(size - 1)]), this.integers(size)]);
  }

  /** Adds rows of zeros at the end, which is where an index of -1 reads. */
  withZeroRows(wire: Wire, count: Length): Wire {
    return this.op("Pad", [wire, this.#shape([0, count]), this.graph.scalar(0), this.integers(0)]);
  }

  #shape(lengths: readonly Length[]): Wire {
    if (lengths.every((length) => typeof length === "number")) return this.integers(...lengths);
    const parts = lengths.map((length) => (typeof length === "number" ? this.integers(length) : length));
    return parts.length === 1 ? parts[0] : this.op("Concat", parts, { axis: 0 });
  }
}
