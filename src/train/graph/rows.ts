/** Moves values between rows along an index. */

import { addresses } from "../host/routines.ts";
import type { Rows } from "../network-graph.ts";
import { choose, expand, scatter, take } from "./operations.ts";
import { callHost } from "./routine.ts";
import { identities, type Tensor } from "./tensor.ts";

/** An index holds row numbers within the event. Unless it `isComplete`, it may also hold -1 for none. */
export type Pointing = Readonly<{ origin: string; from: Rows; to: Rows; isComplete: boolean }>;

const converted = new WeakMap<Tensor, Map<Rows, Tensor>>();

/** The host checks an index once, however often it is followed. */
export function addressesOf(index: Tensor, { origin, from, to }: Pointing): Tensor {
  const known = converted.get(index) ?? new Map<Rows, Tensor>();
  const shape = index.shape.with(0, from);
  const result = known.get(to) ?? callHost(addresses(origin, to), [expand(index, shape)], [shape])[0];
  converted.set(index, known.set(to, result));
  return result;
}

function unlessMissing(value: Tensor, index: Tensor, { isComplete }: Pointing, other: number): Tensor {
  if (isComplete) return value;
  return choose(expand(index, value.shape, [...index.shape.keys()]), "less", 0, other, value);
}

export function gatherRows(value: Tensor, index: Tensor, pointing: Pointing): Tensor {
  return unlessMissing(take(value, 0, addressesOf(index, pointing)), index, pointing, 0);
}

/** Combines rows into those that `addresses` names. Where nothing points, the result is 0. */
export function collect(reduction: "sum" | "maximum", value: Tensor, addresses: Tensor, to: Rows): Tensor {
  const result = scatter(reduction === "sum" ? "add" : reduction, value, 0, addresses, to);
  return reduction === "sum" ? result : choose(result, "equal", -Infinity, 0, result);
}

export function scatterRows(
  reduction: "sum" | "maximum",
  value: Tensor,
  index: Tensor,
  pointing: Pointing,
): Tensor {
  const onRows = expand(value, value.shape.with(0, pointing.from));
  const present = unlessMissing(onRows, index, pointing, identities[reduction === "sum" ? "add" : reduction]);
  return collect(reduction, present, addressesOf(index, pointing), pointing.to);
}
