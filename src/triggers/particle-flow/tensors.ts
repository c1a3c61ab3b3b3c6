/** Small expressions on tensors, with no weights of their own. Columns lie along the last axis. */

import { upTo } from "../../toolkit.ts";
import { huberLoss, type Network, type Rows } from "../../train.ts";

export function channelsOf(net: Network, value: number): number {
  return net.shapeOf(value).at(-1) ?? 1;
}

/** 0, 1, ... up to but not including `length`. */
export function counting(net: Network, length: number): number {
  return net.constant(upTo(length));
}

export function identityMatrix(net: Network, size: number): number {
  const ones = Array.from({ length: size * size }, (_, at) => Number(at % (size + 1) === 0));
  return net.constant(ones, [size, size]);
}

/** Adds a last axis of length 1. */
export function asColumn(net: Network, value: number): number {
  return net.reshape(value, [...net.shapeOf(value), 1]);
}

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

/** atan2, from the tangent of the half angle, which needs no division by zero. */
export function angleOf(net: Network, sine: number, cosine: number): number {
  const length = net.apply("sqrt", net.add(net.multiply(sine, sine), net.multiply(cosine, cosine)));
  const across = net.clip(net.add(length, net.apply("abs", cosine)), 1e-30, Infinity);
  const near = net.affine(net.apply("atan", net.divide(sine, across)), 2);
  const halfTurn = net.where(below(net, sine, 0), net.scalar(-Math.PI), net.scalar(Math.PI));
  return net.where(below(net, cosine, 0), net.subtract(halfTurn, near), near);
}
