import { writingTask } from "../../toolkit.ts";
import { writeEvents } from "../output.ts";
import type { RunRequest, ShardOutcome } from "../types.ts";
import type { RegionConfig } from "./config.ts";
import { openRegions, type ReadOptions } from "./read.ts";
import type { Regions } from "./regions.ts";

/** A value for each region. `counts` are added up over batches, under labels for people. */
export type Decisions = Readonly<{
  score: Float32Array | Float64Array;
  accept: Uint8Array | Float32Array | Float64Array;
  counts?: Readonly<Record<string, number>>;
}>;

const outputs = [
  { name: "score", shape: [], type: "float64" },
  { name: "accept", shape: [], type: "uint8" },
] as const;

export function countOf(values: ArrayLike<number>, holds: (value: number) => boolean): number {
  let count = 0;
  for (let at = 0; at < values.length; at++) if (holds(values[at])) count++;
  return count;
}

/** Writes `score` and `accept` for every region, in the order of the files. */
export async function writeDecisions(
  { config, data, out, options }: RunRequest<RegionConfig>,
  decide: (regions: Regions) => Decisions,
  reading: Pick<ReadOptions, "extra" | "sums"> = {},
): Promise<ShardOutcome> {
  const sample = await openRegions(data, config, { ...options, ...reading });

  const totals: Record<string, number> = { Regions: 0, accepted: 0 };
  await writeEvents(out, outputs, { kept: sample.kept, inputs: [data].flat() }, async (write) => {
    for await (const { regions, kept, progress } of sample.batches()) {
      const { score, accept, counts } = decide(regions);
      await write({ events: regions.count, tensors: [score, accept], kept });
      totals.Regions += regions.count;
      for (let row = 0; row < regions.count; row++) totals.accepted += accept[row];
      for (const [label, count] of Object.entries(counts ?? {})) totals[label] = (totals[label] ?? 0) + count;
      options.onProgress?.({ task: writingTask, share: progress });
    }
  });
  return { counts: totals, warnings: sample.notices() };
}
