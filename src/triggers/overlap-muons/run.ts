import { sampleNotices, tallied, writingTask } from "../../toolkit.ts";
import { blocksOf } from "../blocks.ts";
import { writeEvents } from "../output.ts";
import type { RunRequest, ShardOutcome, SimulateRequest } from "../types.ts";
import type { Config } from "./config.ts";
import { findMuons, muonOutputs, withStage } from "./emulation.ts";
import { overlapProgram } from "./firmware.ts";
import type { Sectors } from "./sectors.ts";
import { displacedGun, promptGun, Simulation } from "./simulation.ts";
import { openStubs, writeStubs } from "./stub-files.ts";
import { readWeights } from "./weights.ts";

const blockEvents = 2048;

/** Writes one row for each event, in the order of the files. */
export async function run({
  config,
  weights,
  data,
  out,
  options,
}: RunRequest<Config>): Promise<ShardOutcome> {
  const program = overlapProgram(readWeights(weights));
  const { sample, batches } = await openStubs(data, options);
  const names = config.output === "all" ? muonOutputs : (["pt", "charge"] as const);
  const specs = names.map((name) => ({ name, shape: [] }));
  const counts = { Events: 0, stubs: 0, "stubs cut": 0, tracks: 0 };
  await writeEvents(out, specs, { kept: sample.kept, inputs: [data].flat() }, (write) =>
    withStage(program, options, async (finder) => {
      for await (const { sectors, batch } of batches()) {
        const muons = findMuons(finder, sectors);
        await write({ events: sectors.count, tensors: names.map((name) => muons[name]), kept: batch.kept });
        counts.Events += sectors.count;
        counts.stubs += sectors.stubs;
        counts["stubs cut"] += sectors.stubsCut;
        for (const pt of muons.pt) counts.tracks += Number(pt > 0);
        options.onProgress?.({ task: writingTask, share: batch.progress });
      }
    }),
  );
  const cut = tallied`A layer holds its first two stubs, so ${[counts["stubs cut"], "later stub"]} took no part.`;
  return { counts, warnings: [...sampleNotices(sample), cut] };
}

export async function simulate(request: SimulateRequest<Config>): Promise<ShardOutcome> {
  const { config, seed, out, options } = request;
  const { muon, pileup } = config.simulation;
  const gun = { prompt: promptGun, displaced: displacedGun, none: undefined }[muon];
  const counts = { Events: 0, stubs: 0, "stubs cut": 0 };
  function* batches(): Iterable<Sectors> {
    for (const { count, stream, progress } of blocksOf(request, blockEvents)) {
      const sectors = new Simulation(seed, stream).events(count, gun, { pileup });
      counts.Events += count;
      counts.stubs += sectors.stubs;
      counts["stubs cut"] += sectors.stubsCut;
      options.onProgress?.({ task: writingTask, share: progress });
      yield sectors;
    }
  }
  await writeStubs(out, batches());
  return { counts };
}
