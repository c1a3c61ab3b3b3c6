/** The bins of ET and |eta| that have a threshold each. They count from 1, with eta running fastest. */

import type { Signal } from "../../index.ts";

export type BinEdges = Readonly<Record<"etEdgesGeV" | "etaEdges", readonly number[]>>;

/** A port that rounds up to multiples of `scale`, which keeps low < value <= high. */
type Rounded = Readonly<{ codes: Signal; scale: number }>;

export function binCount({ etEdgesGeV, etaEdges }: BinEdges): number {
  return (etEdgesGeV.length - 1) * (etaEdges.length - 1);
}

/** The ranges of ET and |eta| of each bin, for a table. */
export function binRanges({ etEdgesGeV, etaEdges }: BinEdges): [et: string, eta: string][] {
  const ranges = (edges: readonly number[]): string[] =>
    edges.slice(1).map((to, at) => `${edges[at]} to ${to}`);
  return ranges(etEdgesGeV).flatMap((et) => ranges(etaEdges).map((eta): [string, string] => [et, eta]));
}

/** The firmware's bin, or 0 outside. */
export function findBin(et: Rounded, eta: Rounded, edges: BinEdges): Signal {
  const place = ({ codes, scale }: Rounded, along: readonly number[]): Signal =>
    codes.thresholds(along.map((edge) => (edge > 0 ? Math.round(edge / scale) + 1 : 0)));
  const [rows, columns] = [edges.etEdgesGeV.length - 1, edges.etaEdges.length - 1];
  const [row, column] = [place(et, edges.etEdgesGeV), place(eta, edges.etaEdges)];
  const isInside = row
    .greater(0)
    .and(row.lessOrEqual(rows))
    .and(column.greater(0))
    .and(column.lessOrEqual(columns));
  return isInside.select(row.subtract(1).multiply(columns).add(column), 0).clamp(0, binCount(edges));
}
