/** Layout changes as index lists: element i of the result is element `indices[i]` of the source. */

import { type Shape, sizeOf } from "./shape.ts";

export function stridesOf(shape: Shape): number[] {
  return shape.map((_, axis) => sizeOf(shape.slice(axis + 1)));
}

/** Every sum of one offset from each axis, in row-major order. */
function sumsOfOffsets(offsets: readonly (readonly number[])[]): Int32Array {
  let sums = Int32Array.of(0);
  for (const choices of offsets) {
    const next = new Int32Array(sums.length * choices.length);
    for (let outer = 0, at = 0; outer < sums.length; outer++) {
      for (const choice of choices) next[at++] = sums[outer] + choice;
    }
    sums = next;
  }
  return sums;
}

function multiples(count: number, stride: number): number[] {
  return Array.from({ length: count }, (_, position) => position * stride);
}

export function identityIndices(size: number): Int32Array {
  return new Int32Array(size).map((_, element) => element);
}

export function transposeIndices(shape: Shape, order: readonly number[]): Int32Array {
  const strides = stridesOf(shape);
  return sumsOfOffsets(order.map((axis) => multiples(shape[axis], strides[axis])));
}

/** Puts `axes` last, so that the values that a reduction combines lie next to each other. */
export function axesLastIndices(shape: Shape, axes: readonly number[]): Int32Array {
  const others = [...shape.keys()].filter((axis) => !axes.includes(axis));
  return transposeIndices(shape, [...others, ...new Set(axes)]);
}

export function gatherIndices(shape: Shape, axis: number, positions: readonly number[]): Int32Array {
  return sumsOfOffsets(
    stridesOf(shape).map((stride, each) =>
      each === axis ? positions.map((position) => position * stride) : multiples(shape[each], stride),
    ),
  );
}

export function broadcastIndices(from: Shape, to: Shape): Int32Array {
  const padded = [...to.slice(from.length).fill(1), ...from];
  const strides = stridesOf(padded);
  return sumsOfOffsets(to.map((length, axis) => multiples(length, padded[axis] === 1 ? 0 : strides[axis])));
}

/** The source is all parts laid end to end. */
export function concatIndices(shapes: readonly Shape[], axis: number): Int32Array {
  const indices = new Int32Array(shapes.reduce((size, shape) => size + sizeOf(shape), 0));
  const rows = sizeOf(shapes[0].slice(0, axis));
  let [source, column] = [0, 0];
  for (const shape of shapes) {
    const width = sizeOf(shape.slice(axis));
    for (let row = 0; row < rows; row++) {
      const first = (row * indices.length) / rows + column;
      for (let step = 0; step < width; step++) indices[first + step] = source++;
    }
    column += width;
  }
  return indices;
}

/** The shape that NumPy would broadcast to, if there is one. */
export function broadcastShapes(...shapes: readonly Shape[]): Shape | undefined {
  const rank = Math.max(...shapes.map((shape) => shape.length));
  const result: number[] = [];
  for (let axis = -rank; axis < 0; axis++) {
    const lengths = new Set(shapes.map((shape) => shape.at(axis) ?? 1).filter((length) => length !== 1));
    if (lengths.size > 1) return undefined;
    result.push([...lengths][0] ?? 1);
  }
  return result;
}

export function pick<Item>(items: readonly Item[], indices: Int32Array): Item[] {
  const picked = new Array<Item>(indices.length);
  for (let at = 0; at < indices.length; at++) picked[at] = items[indices[at]];
  return picked;
}
