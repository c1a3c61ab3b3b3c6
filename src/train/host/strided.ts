/** Copies a tensor from a kernel's memory into the dense array that a host step reads. */

type Memory = Float32Array | Float64Array | Int32Array;

/** A tensor within a memory, counted in elements. */
export type Strided = Readonly<{ start: number; lengths: readonly number[]; strides: readonly number[] }>;

type Axis = { length: number; stride: number };

/** Calls `copy` for each plane of the last two axes, in row-major order. Axes that can be one are joined first. */
function eachPlane(
  { start, lengths, strides }: Strided,
  copy: (at: number, done: number, lines: Axis, line: Axis) => void,
): void {
  const axes: Axis[] = [];
  for (const [axis, length] of [...lengths.entries()].reverse()) {
    const inner = axes.at(0);
    if (inner && strides[axis] === inner.length * inner.stride) inner.length *= length;
    else if (length !== 1) axes.unshift({ length, stride: strides[axis] });
  }
  while (axes.length < 2) axes.unshift({ length: 1, stride: 0 });
  const [lines, line] = axes.splice(-2);
  let done = 0;
  const walk = (axis: number, at: number): void => {
    if (axis < axes.length) {
      for (let step = 0; step < axes[axis].length; step++) walk(axis + 1, at + step * axes[axis].stride);
      return;
    }
    copy(at, done, lines, line);
    done += lines.length * line.length;
  };
  walk(0, start);
}

/** Below this length, making a view costs more than a loop. */
const longLine = 64;

export function readStrided(memory: Memory, tensor: Strided, dense: Float64Array): void {
  eachPlane(tensor, (start, done, lines, { length, stride }) => {
    for (let line = 0, at = start, to = done; line < lines.length; line++, at += lines.stride, to += length) {
      if (stride === 1 && length > longLine) dense.set(memory.subarray(at, at + length), to);
      else for (let step = 0; step < length; step++) dense[to + step] = memory[at + step * stride];
    }
  });
}
