/** Shares of a job's events. They follow one another in order, and together hold every event once. */

import type { SampleCounts } from "./sample-types.ts";
import type { ColumnSpec, Stretch, ValueType } from "./types.ts";

/** Share `index` of `count`, from 0. */
export type Shard = Readonly<{
  index: number;
  count: number;
  /** The types that all files together give to kept columns. With them, a shard need not open the files of others. */
  keptTypes?: Readonly<Record<string, ValueType>> | undefined;
  /** Told those types, once they are found. */
  onKept?: (kept: readonly ColumnSpec[]) => void;
}>;

/** It lies past the last event, so running it checks a job's options and columns and does no work. */
export const emptyShard: Shard = { index: 1, count: 1 };

/** `part / whole` of `total`, rounded down. Neighbouring shards must agree on it, so it is exact. */
export function portion(total: number, part: number, whole: number): number {
  return Number((BigInt(total) * BigInt(Math.max(0, Math.min(part, whole)))) / BigInt(Math.max(whole, 1)));
}

/** A shard's stretch of `total` things. No shard means all. */
export function stretchOf(shard: Shard | undefined, total: number): Stretch {
  if (!shard) return { from: 0, to: total };
  return { from: portion(total, shard.index, shard.count), to: portion(total, shard.index + 1, shard.count) };
}

/** Deals files by their size: the stretch of each one's bytes that a shard has, if any. */
export function bytesOfFiles(shard: Shard | undefined, sizes: readonly number[]): (Stretch | undefined)[] {
  // An empty file counts as one byte, so that some shard opens it and refuses it.
  const lengths = sizes.map((size) => Math.max(size, 1));
  const { from, to } = stretchOf(
    shard,
    lengths.reduce((total, length) => total + length, 0),
  );
  let start = 0;
  return lengths.map((length) => {
    const own = { from: Math.max(from - start, 0), to: Math.min(to - start, length) };
    start += length;
    return own.from < own.to ? own : undefined;
  });
}

export function mergedCounts(shards: readonly SampleCounts[]): SampleCounts {
  const total: SampleCounts = { eventsRead: 0, eventsCut: 0, rows: 0, objects: {} };
  for (const { objects, ...events } of shards) {
    for (const key of ["eventsRead", "eventsCut", "rows"] as const) total[key] += events[key];
    for (const [name, counts] of Object.entries(objects)) {
      total.objects[name] ??= { read: 0, cut: 0, truncated: 0 };
      for (const key of ["read", "cut", "truncated"] as const) total.objects[name][key] += counts[key];
    }
  }
  return total;
}
