import { type SparseTensorProto, type TensorProto, TensorProto_DataLocation } from "onnx-buf";
import { modelLimits } from "../../model/shapes.ts";
import type { FloatTensor } from "../../model/values.ts";
import { InputError } from "../../tensor/errors.ts";
import { halfValue } from "../../tensor/reals.ts";
import { describeShape, type Shape, sizeOf } from "../../tensor/shape.ts";
import { ElementType, integerType, typeName } from "./element-types.ts";

/** Gives the whole of a file. The path is relative to the model's folder, and has no `..` in it. */
export type ReadExternal = (path: string) => Uint8Array;
export type StoredTensor = FloatTensor & Readonly<{ type: ElementType }>;

type Unpack = (buffer: ArrayBuffer) => ArrayLike<number>;

const packed =
  (bits: number, signed: boolean): Unpack =>
  (buffer) => {
    const [bytes, perByte] = [new Uint8Array(buffer), 8 / bits];
    return new Int8Array(bytes.length * perByte).map((_, index) => {
      const atTop = bytes[Math.floor(index / perByte)] << (32 - bits - (index % perByte) * bits);
      return signed ? atTop >> (32 - bits) : atTop >>> (32 - bits);
    });
  };

/** For each element type, its width in bits and how to read it. */
const layouts: Partial<Record<ElementType, readonly [number, Unpack]>> = {
  [ElementType.FLOAT]: [32, (buffer) => new Float32Array(buffer)],
  [ElementType.DOUBLE]: [64, (buffer) => new Float64Array(buffer)],
  [ElementType.FLOAT16]: [16, (buffer) => Float32Array.from(new Uint16Array(buffer), halfValue)],
  [ElementType.BFLOAT16]: [
    16,
    (buffer) => new Float32Array(Uint32Array.from(new Uint16Array(buffer), (bits) => bits << 16).buffer),
  ],
  [ElementType.BOOL]: [8, (buffer) => new Uint8Array(buffer).map((byte) => Math.sign(byte))],
  [ElementType.INT2]: [2, packed(2, true)],
  [ElementType.UINT2]: [2, packed(2, false)],
  [ElementType.INT4]: [4, packed(4, true)],
  [ElementType.UINT4]: [4, packed(4, false)],
  [ElementType.INT8]: [8, (buffer) => new Int8Array(buffer)],
  [ElementType.UINT8]: [8, (buffer) => new Uint8Array(buffer)],
  [ElementType.INT16]: [16, (buffer) => new Int16Array(buffer)],
  [ElementType.UINT16]: [16, (buffer) => new Uint16Array(buffer)],
  [ElementType.INT32]: [32, (buffer) => new Int32Array(buffer)],
  [ElementType.UINT32]: [32, (buffer) => new Uint32Array(buffer)],
  [ElementType.INT64]: [64, (buffer) => Array.from(new BigInt64Array(buffer), Number)],
  [ElementType.UINT64]: [64, (buffer) => Array.from(new BigUint64Array(buffer), Number)],
};

function damaged(name: string, reason: string): InputError {
  return new InputError(`tensor "${name}"`, reason, "The file is damaged: copy or export it again.");
}

function checkedShape(name: string, dims: readonly bigint[]): Shape {
  const shape = dims.map(Number);
  if (shape.some((length) => length < 0)) throw damaged(name, `${describeShape(shape)} is no shape`);
  if (sizeOf(shape) <= modelLimits.tensorElements) return shape;
  const reason = `shape ${describeShape(shape)} is too large: the limit is ${modelLimits.tensorElements} elements`;
  throw new InputError(`tensor "${name}"`, reason, "Make the model smaller.");
}

/** The values of a tensor that keeps them in a typed list instead of raw bytes. */
function listedValues(tensor: TensorProto, bits: number, unpack: Unpack): ArrayLike<number> {
  if (tensor.dataType === ElementType.FLOAT) return tensor.floatData;
  if (tensor.dataType === ElementType.DOUBLE) return tensor.doubleData;
  if (tensor.dataType === ElementType.INT64) return tensor.int64Data.map(Number);
  if (bits >= 32 && !integerType(tensor.dataType)?.signed) return tensor.uint64Data.map(Number);
  if (bits === 32) return tensor.int32Data;
  return unpack((bits === 16 ? new Uint16Array(tensor.int32Data) : new Uint8Array(tensor.int32Data)).buffer);
}

/** Decodes each tensor once, and only when the graph needs it. */
export class TensorReader {
  readonly #readExternal: ReadExternal | undefined;
  readonly #files = new Map<string, Uint8Array>();
  readonly #tensors = new Map<TensorProto, StoredTensor>();

  constructor(readExternal: ReadExternal | undefined) {
    this.#readExternal = readExternal;
  }

  read(tensor: TensorProto | SparseTensorProto): StoredTensor {
    if (tensor.$typeName === "onnx.SparseTensorProto") return this.#readSparse(tensor);
    const stored = this.#tensors.get(tensor) ?? this.#decode(tensor);
    this.#tensors.set(tensor, stored);
    return stored;
  }

  #decode(tensor: TensorProto): StoredTensor {
    const { name, dataType: type } = tensor;
    const layout = layouts[type as ElementType];
    if (!layout) {
      const remedy = "Export the model with float32 or integer tensors.";
      throw new InputError(
        `tensor "${name}"`,
        `its element type, ${typeName(type)}, is not supported`,
        remedy,
      );
    }
    const [bits, unpack] = layout;
    const shape = checkedShape(name, tensor.dims);
    const size = sizeOf(shape);
    const byteCount = Math.ceil((size * bits) / 8);
    const isExternal = tensor.dataLocation === TensorProto_DataLocation.EXTERNAL;
    const raw = isExternal ? this.#externalBytes(tensor, byteCount) : tensor.rawData;
    const misfit = (): InputError => damaged(name, `its data do not fill shape ${describeShape(shape)}`);
    if (raw.length > 0 && raw.length !== byteCount) throw misfit();
    // The copy aligns the bytes, which lie anywhere in the file.
    const values = raw.length > 0 ? unpack(new Uint8Array(raw).buffer) : listedValues(tensor, bits, unpack);
    if (Math.ceil((values.length * bits) / 8) !== byteCount) throw misfit();
    return { shape, type, values: new Float64Array(values).subarray(0, size) };
  }

  #readSparse({ values, indices, dims }: SparseTensorProto): StoredTensor {
    if (!values || !indices) throw damaged(values?.name ?? "", "the sparse tensor lacks values or indices");
    const shape = checkedShape(values.name, dims);
    const [stored, places] = [this.read(values), this.read(indices)];
    const lengths = places.shape.length === 1 ? [sizeOf(shape)] : shape;
    const dense = new Float64Array(sizeOf(shape));
    stored.values.forEach((value, entry) => {
      const place = lengths.reduce(
        (flat, length, axis) => flat * length + places.values[entry * lengths.length + axis],
        0,
      );
      if (dense[place] === undefined) throw damaged(values.name, "a sparse index lies outside the tensor");
      dense[place] = value;
    });
    return { shape, type: stored.type, values: dense };
  }

  #externalBytes({ name, externalData }: TensorProto, byteCount: number): Uint8Array {
    const fields = new Map(externalData.map(({ key, value }) => [key, value]));
    const path = fields.get("location") ?? "";
    const [offset, length] = [Number(fields.get("offset") ?? 0), Number(fields.get("length") ?? byteCount)];
    const bytes = this.#files.get(path) ?? this.#openExternal(name, path);
    this.#files.set(path, bytes);
    if (!(Number.isInteger(offset) && offset >= 0 && length >= 0 && offset + length <= bytes.length)) {
      const reason = `it needs bytes ${offset} to ${offset + length} of "${path}", which has ${bytes.length}`;
      throw new InputError(
        `tensor "${name}"`,
        reason,
        "Copy that file again, from the same export as the model.",
      );
    }
    return bytes.subarray(offset, offset + length);
  }

  #openExternal(name: string, path: string): Uint8Array {
    const refuse = (reason: string, remedy: string): InputError =>
      new InputError(`tensor "${name}"`, `its data are in "${path}", ${reason}`, remedy);
    if (/^$|^[/\\]|^[a-z]+:|\0/i.test(path) || path.split(/[/\\]/).includes("..")) {
      throw refuse("which is outside the model's folder", "Save the model again with its data beside it.");
    }
    if (!this.#readExternal) throw refuse("but no other file can be read", "Pass the option readExternal.");
    try {
      return this.#readExternal(path);
    } catch (error) {
      if (error instanceof InputError) throw error;
      const cause = error instanceof Error ? error.message : String(error);
      throw refuse(`which cannot be read (${cause})`, "Keep that file beside the model, under that name.");
    }
  }
}
