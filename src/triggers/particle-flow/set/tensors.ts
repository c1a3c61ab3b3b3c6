/** Small expressions that the set decoder shares. Columns lie along the last axis. */

import { huberLoss, type Network, type Rows } from "../../../train.ts";
import { asColumn, channelsOf, counting } from "../blocks.ts";

export function column(net: Network, value: number, at: number): number {
  return net.dropAxes(net.slice(value, -1, at, at + 1), [-1]);
}

export function columns(net: Network, value: number): number[] {
  return Array.from({ length: channelsOf(net, value) }, (_, at) => column(net, value, at));
}

export function joinColumns(net: Network, values: readonly number[]): number {
  return net.concat(
    values.map((value) => asColumn(net, value)),
    -1,
  );
}

export function sumColumns(net: Network, value: number): number {
  return net.dropAxes(net.reduce("sum", value, [-1]), [-1]);
}

export function sum(net: Network, ...terms: readonly number[]): number {
  return terms.reduce((total, term) => net.add(total, term));
}

export function product(net: Network, ...factors: readonly number[]): number {
  return factors.reduce((total, factor) => net.multiply(total, factor));
}

export function squaredLength(net: Network, vector: number): number {
  return sumColumns(net, net.multiply(vector, vector));
}

export function unitLength(net: Network, vector: number): number {
  const inverse = net.apply("power", net.clip(squaredLength(net, vector), 1e-16, Infinity), -0.5);
  return net.multiply(vector, asColumn(net, inverse));
}

export function log1p(net: Network, value: number): number {
  return net.apply("log", net.affine(value, 1, 1));
}

export function not(net: Network, condition: number): number {
  return net.affine(condition, -1, 1);
}

export function equals(net: Network, value: number, wanted: number): number {
  return net.arithmetic("equal", value, net.scalar(wanted));
}

export function atLeast(net: Network, value: number, least: number): number {
  return net.arithmetic("lessOrEqual", net.scalar(least), value);
}

export function below(net: Network, value: number, limit: number): number {
  return net.arithmetic("less", value, net.scalar(limit));
}

/** `index` where the condition holds, and -1, which points to no row, elsewhere. */
export function indexIf(net: Network, condition: number, index: number): number {
  return net.where(condition, index, net.scalar(-1));
}

export function oneHot(net: Network, index: number, length: number): number {
  return net.arithmetic("equal", asColumn(net, index), counting(net, length));
}

/** For each of `rows`, how many entries of `index` point to it. */
export function countPointers(net: Network, index: number, rows: Rows): number {
  return net.scatterRows("sum", atLeast(net, index, 0), index, rows);
}

/** Quadratic within `beta` of 0, and of slope 1 beyond. */
export function smoothL1(net: Network, error: number, beta = 1): number {
  return net.affine(huberLoss(net, error, net.broadcast(net.scalar(0), net.shapeOf(error)), beta), 1 / beta);
}

/** 1 where `index` names a place at which `accepted` is true. */
export function isAmong(net: Network, index: number, accepted: readonly boolean[]): number {
  return sumColumns(
    net,
    net.multiply(oneHot(net, index, accepted.length), net.constant(accepted.map(Number))),
  );
}
