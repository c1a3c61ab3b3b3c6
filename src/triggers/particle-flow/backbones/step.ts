import type { Network, Rows } from "../../../train.ts";

/** One layer of a backbone, with weights of its own at each call. */
export type Step = (value: number) => number;

/** floor(whole / divisor) for whole numbers. The half keeps rounding from crossing a step. */
export function quotient(net: Network, whole: number, divisor: number): number {
  return net.apply("floor", net.divide(net.affine(whole, 1, 0.5), divisor));
}

/** For each row, how many blocks of `size` its event fills, the last perhaps in part. */
export function blocksInEvent(net: Network, rows: Rows, size: number): number {
  const blocks = quotient(net, net.affine(net.countOf(rows), 1, size - 1), net.scalar(size));
  return net.take(blocks, net.eventOf(rows));
}
