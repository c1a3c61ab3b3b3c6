/** The baseline: boosted trees that see only a track's address. They are asked when needed, not stored as a table. */

import { upTo } from "../../toolkit.ts";
import { type BoostedTrees, boostTrees, predictTrees } from "../../train.ts";
import { type AddressBits, addressOf, layouts } from "./address.ts";
import type { Track } from "./chain.ts";
import { TrackList } from "./examples.ts";
import { compression, huberDelta } from "./networks.ts";
import { rawPtGeV } from "./sector.ts";

/** One ensemble for each layout of the address, if any track had it. */
export type Forest = readonly (BoostedTrees | undefined)[];

const rowWidth = 1 + Math.max(...layouts.map(({ fields }) => fields.length));

function rowOf(track: Track, bits: AddressBits): number[] {
  const row = addressOf(track, bits);
  while (row.length < rowWidth) row.push(0);
  return row;
}

export const addressList = (bits: AddressBits): TrackList =>
  new TrackList("prompt", (track) => rowOf(track, bits));
export const addressRows = (tracks: readonly Track[], bits: AddressBits): Float32Array =>
  new Float32Array(tracks.flatMap((track) => rowOf(track, bits)));

function ofLayout(rows: Float32Array, layout: number): Readonly<{ places: number[]; x: Float32Array }> {
  const places = upTo(rows.length / rowWidth).filter((row) => rows[row * rowWidth] === layout);
  const x = new Float32Array(places.length * rowWidth);
  for (const [at, row] of places.entries())
    x.set(rows.subarray(row * rowWidth, (row + 1) * rowWidth), at * rowWidth);
  return { places, x };
}

/** The target and loss are the networks'. Each ensemble stops where it is best on `validation`. */
export function growForest(training: TrackList, validation: TrackList, seed: number): Forest {
  const targets = [training, validation].map((list) => list.examples.values);
  const { knee, gain } = compression;
  return layouts.map((_, layout) => {
    const [learned, heldOut] = [training, validation].map((list, at) => {
      const { places, x } = ofLayout(list.features, layout);
      const { inverse, inverseWeight } = targets[at];
      const y = places.map((row) => gain * Math.asinh(inverse[row] / knee));
      return places.length > 0 ? { x, y, weights: places.map((row) => inverseWeight[row]) } : undefined;
    });
    const options = {
      rounds: 200,
      depth: 7,
      learningRate: 0.15,
      leastWeight: 5,
      patience: 15,
      huberDelta,
      seed,
    };
    return learned && boostTrees(learned, { ...options, validation: heldOut }).trees;
  });
}

/** 0 for a track that has no address. */
export function forestPt(forest: Forest, rows: Float32Array): Float64Array {
  const pt = new Float64Array(rows.length / rowWidth);
  for (const [layout, trees] of forest.entries()) {
    if (!trees) continue;
    const { places, x } = ofLayout(rows, layout);
    for (const [at, score] of predictTrees(trees, x).entries())
      pt[places[at]] = rawPtGeV(compression.knee * Math.sinh(score / compression.gain));
  }
  return pt;
}
