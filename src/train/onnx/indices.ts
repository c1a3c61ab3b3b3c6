/** Sorting, grouping and indexing in ONNX. Indices are int64 here. */

import type { Wire } from "../../formats/onnx/write/graph.ts";
import type { DynamicWriter, Length } from "./dynamic.ts";

/** From keys [rows, sorts, width] to the rows in order, [sorts, rows]. TopK is stable, so the last key goes first. */
function orderOf(to: DynamicWriter, keys: Wire, width: number): Wire {
  const columns = to.transpose(keys, 2, 1, 0);
  let order: Wire | undefined;
  for (let column = width - 1; column >= 0; column--) {
    const own = to.op("Squeeze", [to.slice(columns, 0, column, column + 1), to.integers(0)]);
    const inOrder = (wire: Wire, by: Wire): Wire => to.op("GatherElements", [wire, by], { axis: 1 });
    const sorted = to.op("TopK", [order ? inOrder(own, order) : own, to.lengthOf(keys)], { largest: 0 });
    const places = to.graph.secondResult(sorted);
    order = order ? inOrder(order, places) : places;
  }
  return order as Wire;
}

/** From `places` [rows, sorts] to the row that is at each of `length` places, or -1. */
export function inverseOf(to: DynamicWriter, places: Wire, sorts: number, length: Wire): Wire {
  const count = to.lengthOf(places);
  const rows = to.expand(to.reshape(to.range(count), [-1, 1]), [count, sorts]);
  return to.op("ScatterElements", [to.expand(to.integers(-1), [length, sorts]), places, rows]);
}

/** From keys [rows, sorts, width] to ranks [rows, sorts]. */
export function ranksOf(to: DynamicWriter, keys: Wire, sorts: number, width: number): Wire {
  return inverseOf(to, to.transpose(orderOf(to, keys, width), 1, 0), sorts, to.lengthOf(keys));
}

/** Numbers the distinct keys, [rows, width], in order. Unique would do it too, but has no GPU kernel. */
export function groupsOf(
  to: DynamicWriter,
  keys: Wire,
  width: number,
): Readonly<{ index: Wire; count: Wire }> {
  const order = to.reshape(orderOf(to, to.reshape(keys, [-1, 1, width]), width), [-1]);
  const sorted = to.op("Gather", [keys, order]);
  const places = to.range(to.lengthOf(keys));
  const previous = to.op("Gather", [sorted, to.op("Sub", [places, to.integers(1)])]);
  const equalKeys = to.op("MatMul", [
    to.toFloats(to.op("Equal", [sorted, previous])),
    to.graph.floats(new Array(width).fill(1), [width, 1]),
  ]);
  const differs = to.reshape(to.op("Less", [equalKeys, to.graph.scalar(width)]), [-1]);
  const isFirst = to.toIntegers(to.op("Or", [differs, to.op("Equal", [places, to.integers(0)])]));
  const numbers = to.op("Sub", [to.runningSum(isFirst), to.integers(1)]);
  return { index: to.op("ScatterElements", [numbers, order, numbers]), count: to.reduce("Sum", isFirst, 0) };
}

/** For each of `wanted`, the first row of `keys` that equals it, or -1. Both are [rows, width]. */
export function matchesOf(to: DynamicWriter, wanted: Wire, keys: Wire, width: number): Wire {
  const { index, count } = groupsOf(to, to.op("Concat", [keys, wanted], { axis: 0 }), width);
  const [known, all] = [keys, index].map((wire) => to.lengthOf(wire));
  const firsts = to.op("ScatterElements", [to.expand(all, [count]), index, to.range(all)], {
    reduction: "min",
  });
  const found = to.op("Gather", [firsts, to.slice(index, 0, known, all)]);
  return to.op("Where", [to.op("Less", [found, known]), found, to.integers(-1)]);
}

/** A maximum over nothing is 0. */
export function zeroIfEmpty(to: DynamicWriter, largest: Wire): Wire {
  const isEmpty = to.op("Equal", [largest, to.graph.scalar(-Infinity)]);
  return to.op("Where", [isEmpty, to.graph.scalar(0), largest]);
}

/** Combines `values`, of `size` for each entry of `index`, into `count` rows. What points to -1 goes to a spare row. */
export function scattered(
  to: DynamicWriter,
  reduction: "sum" | "maximum",
  [values, index]: readonly Wire[],
  size: number,
  count: Wire,
): Wire {
  const flat = to.reshape(values, [-1, size]);
  const room: Length[] = [to.op("Add", [count, to.integers(1)]), size];
  const places = to.expand(to.reshape(index, [-1, 1]), [to.lengthOf(flat), size]);
  const all = to.op("ScatterElements", [to.filled(reduction === "sum" ? 0 : -Infinity, room), places, flat], {
    reduction: reduction === "sum" ? "add" : "max",
  });
  const kept = to.slice(all, 0, 0, count);
  return reduction === "sum" ? kept : zeroIfEmpty(to, kept);
}
