import { keepsOrder, resolve } from "../graph/index-map.ts";
import { type Extent, type Length, longAxes, type Tensor } from "../graph/tensor.ts";
import type { Rows } from "../network-graph.ts";
import type { Layout, Storage } from "./steps.ts";

/** The most rows of each kind that a kernel has room for. */
export type Capacities = ReadonlyMap<Rows, number>;

/** The tensor that `tensor` merely renames, if any. */
export function plainBase(tensor: Tensor): Tensor | undefined {
  const { base, map } = resolve(tensor);
  return keepsOrder(map, tensor.shape, base.shape) ? base : undefined;
}

/** Decides how tensors lie in memory. Rows are padded to whole vectors, except where they arrive without. */
export class Layouts {
  readonly lanes: number;
  readonly #capacities: Capacities;

  constructor(lanes: number, capacities: Capacities) {
    this.lanes = lanes;
    this.#capacities = capacities;
  }

  room(length: Length): number {
    return typeof length === "number" ? length : (this.#capacities.get(length) as number);
  }

  width(shape: Extent): number {
    return this.room(shape[longAxes(shape).at(-1) ?? 0] ?? 1);
  }

  paddedPitch(shape: Extent): number {
    return Math.ceil(this.width(shape) / this.lanes) * this.lanes;
  }

  pitchOf(tensor: Tensor): number {
    const { op, shape } = tensor;
    const shared = this.sharedBy(tensor);
    if (shared && this.width(shared.shape) === this.width(shape)) return this.pitchOf(shared);
    const [call] = tensor.operands;
    const isFromHost = op === "result" && call.op === "call" && "compute" in call.routine;
    const isDense = isFromHost || op === "feed" || op === "table" || op === "reshape";
    return isDense ? this.width(shape) : this.paddedPitch(shape);
  }

  /** The tensor whose memory a reshape can use as it is. */
  sharedBy(tensor: Tensor): Tensor | undefined {
    const base = tensor.op === "reshape" ? plainBase(tensor.operands[0]) : undefined;
    if (!base) return undefined;
    const width = this.width(base.shape);
    const hasNoGaps = this.pitchOf(base) === width || longAxes(base.shape).length === 1;
    return hasNoGaps || width === this.width(tensor.shape) ? base : undefined;
  }

  strides(shape: Extent, pitch: number): number[] {
    const strides = shape.map(() => 0);
    let stride = 1;
    longAxes(shape)
      .reverse()
      .forEach((axis, fromEnd) => {
        strides[axis] = stride;
        stride *= fromEnd === 0 ? pitch : this.room(shape[axis]);
      });
    return strides;
  }

  /** It includes room for a last vector to run over. */
  elements(shape: Extent, pitch: number): number {
    const lines = longAxes(shape)
      .slice(0, -1)
      .reduce((count, axis) => count * this.room(shape[axis]), 1);
    return (Math.ceil((lines * pitch) / this.lanes) + 1) * this.lanes;
  }

  temporary(shape: Extent, pitch: number): Layout {
    const storage: Storage = { elements: this.elements(shape, pitch), address: 0, isTemporary: true };
    return { storage, pitch };
  }
}
