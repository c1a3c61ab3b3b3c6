import { clamped, modulo } from "../../../tensor/reals.ts";
import { describeShape } from "../../../tensor/shape.ts";
import type { OnnxValue, OperatorCall, OperatorTable } from "../call.ts";
import { ElementType } from "../element-types.ts";
import { listOf } from "./positions.ts";

function slice(call: OperatorCall): number {
  const { builder } = call;
  const [starts, ends] = [
    call.listOrInput("starts", 1) ?? call.numbers(1),
    call.listOrInput("ends", 2) ?? call.numbers(2),
  ];
  const axes = call.listOrInput("axes", 3) ?? [...starts.keys()];
  const steps = call.has(4) ? call.numbers(4) : starts.map(() => 1);
  if ([ends, axes, steps].some((list) => list.length !== starts.length) || steps.includes(0)) {
    call.refuse("its starts, ends, axes and steps differ in length, or a step is 0");
  }
  return axes.reduce((sliced, axis, entry) => {
    const length = call.shape()[builder.axisOf(sliced, axis)];
    const [start, end] = [starts[entry], ends[entry]].map((position) =>
      position < 0 ? position + length : position,
    );
    const step = steps[entry];
    return step > 0
      ? builder.slice(sliced, axis, clamped(start, 0, length), clamped(end, 0, length), step)
      : builder.slice(sliced, axis, clamped(start, 0, length - 1), clamped(end, -1, length - 1), step);
  }, call.input());
}

function pieces(call: OperatorCall, axis: number, lengths: readonly number[]): number[] {
  const total = lengths.reduce((sum, length) => sum + length, 0);
  if (total !== call.shape()[axis] || lengths.some((length) => length < 0)) {
    call.refuse(
      `parts of lengths ${describeShape(lengths)} do not make up axis ${axis} of ${describeShape(call.shape())}`,
    );
  }
  let end = 0;
  return lengths.map((length) => {
    end += length;
    return call.builder.slice(call.input(), axis, end - length, end);
  });
}

/** Parts of `size` elements each, with a shorter last one. */
function chunks(
  call: OperatorCall,
  length: number,
  size: number,
  count = Math.ceil(length / size),
): number[] {
  return listOf(call.builder, count, (part) => clamped(length - part * size, 0, size));
}

function split(call: OperatorCall): number[] {
  const axis = call.axis(0);
  const [length, count] = [call.shape()[axis], call.number("num_outputs", call.outputCount)];
  return pieces(
    call,
    axis,
    call.listOrInput("split", 1) ?? chunks(call, length, Math.ceil(length / count), count),
  );
}

function splitToSequence(call: OperatorCall): OnnxValue {
  const axis = call.axis(0);
  const isListed = call.has(1) && call.shape(1).length > 0;
  const parts = pieces(
    call,
    axis,
    isListed ? call.numbers(1) : chunks(call, call.shape()[axis], call.scalar(1, 1)),
  );
  const keepsAxis = call.has(1) || call.flag("keepdims", true);
  return {
    node: -1,
    type: call.type(),
    items: keepsAxis ? parts : parts.map((part) => call.builder.dropAxes(part, [axis])),
  };
}

const itemsOf = (call: OperatorCall): readonly number[] =>
  call.value(0).items ?? call.refuse("input 0 is not a sequence");

function concatFromSequence(call: OperatorCall): number {
  const { builder } = call;
  const axis = call.number("axis");
  if (!call.flag("new_axis")) return builder.concat(itemsOf(call), axis);
  const stacked = builder.concat(
    itemsOf(call).map((item) => builder.reshape(item, [1, ...builder.shapeOf(item)])),
    0,
  );
  return builder.moveAxis(stacked, 0, axis);
}

/** For each mode but "constant", the cell that a position outside 0..length-1 copies. */
const paddingSources: Record<string, (position: number, length: number) => number> = {
  edge: (position, length) => clamped(position, 0, length - 1),
  wrap: modulo,
  reflect: (position, length) =>
    length === 1 ? 0 : length - 1 - Math.abs(modulo(position, 2 * length - 2) - length + 1),
};

function pad(call: OperatorCall): number {
  const { builder } = call;
  const shape = call.shape();
  const counts = call.listOrInput("pads", 1) ?? call.numbers(1);
  const axes = call.has(3)
    ? call.numbers(3).map((axis) => builder.axisOf(call.input(), axis))
    : [...shape.keys()];
  if (counts.length !== 2 * axes.length)
    call.refuse(`${describeShape(counts)} is not two pads for each axis`);
  const [before, after] = [0, axes.length].map((first) =>
    shape.map((_, axis) => (axes.includes(axis) ? counts[first + axes.indexOf(axis)] : 0)),
  );
  const mode = call.text("mode", "constant");
  if (mode === "constant")
    return builder.pad(call.input(), before, after, call.scalar(2, call.number("value", 0)));
  const cropped = builder.pad(
    call.input(),
    before.map((count) => Math.min(count, 0)),
    after.map((count) => Math.min(count, 0)),
  );
  return builder.shapeOf(cropped).reduce((padded, length, axis) => {
    const [first, last] = [Math.max(before[axis], 0), Math.max(after[axis], 0)];
    return builder.gather(
      padded,
      axis,
      listOf(builder, first + length + last, (cell) => paddingSources[mode](cell - first, length)),
    );
  }, cropped);
}

export const sliceOperators: OperatorTable = {
  Slice: { attributes: ["starts", "ends", "axes"], convert: slice },
  Split: { attributes: ["axis", "split", "num_outputs"], convert: split },
  Pad: {
    attributes: ["pads", "value"],
    choices: { mode: ["constant", ...Object.keys(paddingSources)] },
    convert: pad,
  },
  SplitToSequence: { attributes: ["axis", "keepdims"], convert: splitToSequence },
  SequenceConstruct: { convert: (call) => ({ node: -1, type: call.type(), items: call.inputs }) },
  SequenceAt: {
    convert: (call) =>
      itemsOf(call).at(call.scalar(1)) ?? call.refuse("the position is outside the sequence"),
  },
  SequenceLength: {
    convert: (call) => ({ node: call.builder.scalar(itemsOf(call).length), type: ElementType.INT64 }),
  },
  ConcatFromSequence: { attributes: ["axis", "new_axis"], convert: concatFromSequence },
};
