/** Scratch memory: one head of a segment's keys, and what a few queries need. */

import type { Index } from "../../kernel/builder.ts";
import type { Rows } from "../network-graph.ts";
import { type Matrix, mostLines, padded, queryVectors, type Tiles } from "./tiles.ts";
import type { Problem } from "./types.ts";

/** "keys" are all those of a segment, and "queries" those that are taken at once. */
type Extent = Readonly<{ lines: number | "keys" | "queries"; size: number | "queries" }>;

/** A guess, where only the batch knows. */
const usualKeys = 128;

export function mostKeys({ keyRows, blockSize = Infinity }: Problem, room: (rows: Rows) => number): number {
  return Math.min(room(keyRows), blockSize);
}

export function cyclesPerRow({ tables, heads, keySize, valueSize, blockSize = usualKeys }: Problem): number {
  return (tables * heads * blockSize * (keySize + valueSize)) / 16;
}

export class Workspace<Name extends string> {
  readonly #extents: Readonly<Record<Name, Extent>>;

  constructor(extents: Readonly<Record<Name, Extent>>) {
    this.#extents = extents;
  }

  /** The elements of each matrix. Tiles and transposed squares may run past its last line. */
  room(keys: number, lanes: number): number[] {
    const lengths = { keys, queries: queryVectors * lanes };
    return Object.values<Extent>(this.#extents).map(({ lines, size }) => {
      const [height, width] = [lines, size].map((length) =>
        typeof length === "number" ? length : lengths[length],
      );
      return padded(height, Math.max(lanes, mostLines)) * padded(width, lanes);
    });
  }

  matrices(tiles: Tiles, addresses: readonly Index[]): Record<Name, Matrix> {
    const entries = Object.entries<Extent>(this.#extents).map(([name, { size }], at) => {
      const width = size === "queries" ? queryVectors * tiles.lanes : padded(size, tiles.lanes);
      return [name, { address: addresses[at], pitch: width * tiles.elementBytes }];
    });
    return Object.fromEntries(entries);
  }
}
