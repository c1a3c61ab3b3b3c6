import { create } from "@bufbuild/protobuf";
import {
  type AttributeProto,
  AttributeProtoSchema,
  AttributeProto_AttributeType as Kind,
  type NodeProto,
  NodeProtoSchema,
  type TensorProto,
  TensorProtoSchema,
} from "onnx-buf";
import { commonShape } from "../../../model/shapes.ts";
import { type FloatTensor, picked } from "../../../model/values.ts";
import { gatherIndices } from "../../../tensor/layout.ts";
import { type Shape, sameShape, sizeOf } from "../../../tensor/shape.ts";
import { ElementType } from "../element-types.ts";

/** A tensor of the file. `shape` is the one that it has in a batch of one event. */
export type Wire = Readonly<{ name: string; shape: Shape; type: ElementType }>;

/** A bare number is an integer. */
type Attribute = number | string | readonly number[] | Readonly<{ float: number }>;
export type Attributes = Readonly<Record<string, Attribute>>;

/** By default, a node gives floats in the shape that its inputs broadcast to. */
type NodeOptions = Readonly<{ shape?: Shape; type?: ElementType; attributes?: Attributes; domain?: string }>;

function attributeOf(name: string, value: Attribute): AttributeProto {
  const schema = AttributeProtoSchema;
  if (typeof value === "number") return create(schema, { name, type: Kind.INT, i: BigInt(value) });
  if (typeof value === "string") {
    return create(schema, { name, type: Kind.STRING, s: new TextEncoder().encode(value) });
  }
  if ("float" in value) return create(schema, { name, type: Kind.FLOAT, f: value.float });
  return create(schema, { name, type: Kind.INTS, ints: value.map(BigInt) });
}

/** Cuts to length 1 each axis along which nothing changes. */
function compacted(tensor: FloatTensor): FloatTensor {
  return tensor.shape.reduce(({ shape, values }, length, axis) => {
    const stride = sizeOf(shape.slice(axis + 1));
    const repeats = values.every(
      (value, at) => value === values[at - (Math.floor(at / stride) % length) * stride],
    );
    if (!repeats) return { shape, values };
    return { shape: shape.with(axis, 1), values: picked(values, gatherIndices(shape, axis, [0])) };
  }, tensor);
}

/** The nodes and stored tensors of a file, with names that are all distinct. */
export class GraphWriter {
  /** The user's layer, after which new nodes are named. */
  origin = "";
  readonly nodes: NodeProto[] = [];
  readonly initializers: TensorProto[] = [];
  readonly results: Wire[] = [];
  readonly #taken: Set<string>;
  readonly #suffixes = new Map<string, number>();

  constructor(reservedNames: Iterable<string>) {
    this.#taken = new Set(reservedNames);
  }

  #fresh(role: string): string {
    const stem = `${this.origin}_${role}`;
    let [name, suffix] = [stem, this.#suffixes.get(stem) ?? 0];
    while (this.#taken.has(name)) name = `${stem}_${++suffix}`;
    this.#suffixes.set(stem, suffix);
    this.#taken.add(name);
    return name;
  }

  node(opType: string, inputs: readonly Wire[], options: NodeOptions = {}): Wire {
    const { type = ElementType.FLOAT, attributes = {}, domain } = options;
    const shape = options.shape ?? commonShape(inputs.map((input) => input.shape));
    const result = { name: this.#fresh(`${opType}_out`), shape, type };
    this.nodes.push(
      create(NodeProtoSchema, {
        name: this.#fresh(opType),
        opType,
        domain,
        input: inputs.map(({ name }) => name),
        output: [result.name],
        attribute: Object.entries(attributes).map(([name, value]) => attributeOf(name, value)),
      }),
    );
    this.results.push(result);
    return result;
  }

  /** The second result of the node that gave `first`, such as the indices of TopK. */
  secondResult(first: Wire): Wire {
    const name = this.#fresh("second_out");
    this.nodes.findLast(({ output }) => output[0] === first.name)?.output.push(name);
    return { ...first, name };
  }

  #store(
    data: Float32Array<ArrayBuffer> | BigInt64Array<ArrayBuffer>,
    shape: Shape,
    type: ElementType,
  ): Wire {
    const name = this.#fresh("constant");
    const rawData = new Uint8Array(data.buffer);
    this.initializers.push(
      create(TensorProtoSchema, { name, dataType: type, dims: shape.map(BigInt), rawData }),
    );
    return { name, shape, type };
  }

  floats(values: ArrayLike<number>, shape: Shape): Wire {
    return this.#store(Float32Array.from(values), shape, ElementType.FLOAT);
  }

  scalar(value: number): Wire {
    return this.floats([value], []);
  }

  integers(values: readonly number[]): Wire {
    return this.#store(BigInt64Array.from(values, BigInt), [values.length], ElementType.INT64);
  }

  /** A list with one entry, or one for each element of `shape`, as the smallest tensor that broadcasts to it. */
  list(entries: ArrayLike<number>, shape: Shape): Wire {
    const values = Float64Array.from(entries);
    if (values.every((value) => value === values[0])) return this.scalar(values[0]);
    const small = compacted({ shape, values });
    return this.floats(small.values, small.shape.slice(small.shape.findIndex((length) => length > 1)));
  }

  /** The first axis is left open, since it grows with the batch. */
  reshape(wire: Wire, shape: Shape): Wire {
    if (sameShape(wire.shape, shape)) return wire;
    return this.node("Reshape", [wire, this.integers(shape.with(0, -1))], { shape });
  }

  transpose(wire: Wire, perm: readonly number[]): Wire {
    if (perm.every((axis, position) => axis === position)) return wire;
    return this.node("Transpose", [wire], {
      attributes: { perm },
      shape: perm.map((axis) => wire.shape[axis]),
    });
  }

  cast(wire: Wire, type: ElementType): Wire {
    return this.node("Cast", [wire], { attributes: { to: type }, type });
  }

  /** A comparison that gives 0 or 1 as floats. */
  compare(opType: string, left: Wire, right: Wire): Wire {
    return this.cast(this.node(opType, [left, right], { type: ElementType.BOOL }), ElementType.FLOAT);
  }
}
