/** Copies between a kernel's memory and the dense arrays of a host step. */

type Memory = Float32Array | Float64Array | Int32Array;

/** A tensor within a memory, counted in elements. */
export type Strided = Readonly<{ start: number; lengths: readonly number[]; strides: readonly number[] }>;

/** Calls `copy` for each of the longest lines that have one stride, in row-major order. */
function eachLine(
  { start, lengths, strides }: Strided,
  copy: (at: number, stride: number, done: number, length: number) => void,
): void {
  const axes = [{ length: 1, stride: 1 }];
  for (const [axis, length] of [...lengths.entries()].reverse()) {
    if (length === 1) continue;
    const [inner] = axes;
    if (inner.length === 1) axes[0] = { length, stride: strides[axis] };
    else if (strides[axis] === inner.length * inner.stride) inner.length *= length;
    else axes.unshift({ length, stride: strides[axis] });
  }
  const line = axes[axes.length - 1];
  let done = 0;
  const walk = (axis: number, at: number): void => {
    if (axis < axes.length - 1) {
      for (let step = 0; step < axes[axis].length; step++) walk(axis + 1, at + step * axes[axis].stride);
      return;
    }
    copy(at, line.stride, done, line.length);
    done += line.length;
  };
  walk(0, start);
}

/** Below this length, making a view costs more than a loop. */
const longLine = 64;

export function readStrided(memory: Memory, tensor: Strided, dense: Float64Array): void {
  eachLine(tensor, (at, stride, done, length) => {
    if (stride === 1 && length > longLine) dense.set(memory.subarray(at, at + length), done);
    else for (let step = 0; step < length; step++) dense[done + step] = memory[at + step * stride];
  });
}

export function writeStrided(memory: Memory, tensor: Strided, dense: Float64Array): void {
  eachLine(tensor, (at, stride, done, length) => {
    if (stride === 1 && length > longLine) memory.set(dense.subarray(done, done + length), at);
    else for (let step = 0; step < length; step++) memory[at + step * stride] = dense[done + step];
  });
}
