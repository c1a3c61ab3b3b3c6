import { stretchOf } from "../toolkit.ts";
import type { SimulateRequest } from "./types.ts";

/** Events `first` and on, drawn from `new Random(seed, stream)`. `progress` is the share done once they are made. */
export type Block = Readonly<{ first: number; count: number; stream: number; progress: number }>;

/**
 * The events that a request has to simulate, in blocks of `size`. If nothing passes from one block to the next, an
 * event depends only on the seed and its place, so any shard can make it.
 */
export function* blocksOf({ events, shard }: SimulateRequest<unknown>, size: number): Iterable<Block> {
  const { from, to } = stretchOf(shard, Math.ceil(events / size));
  for (let stream = from; stream < to; stream++) {
    const first = stream * size;
    yield {
      first,
      count: Math.min(size, events - first),
      stream,
      progress: (stream + 1 - from) / (to - from),
    };
  }
}
