import { Random } from "../../index.ts";
import { writingTask } from "../../toolkit.ts";
import { type Block, blocksOf } from "../blocks.ts";
import { writeRows } from "../output.ts";
import type { ShardOutcome, SimulateRequest } from "../types.ts";
import { guns, SectorSimulation } from "./chambers.ts";
import type { EndcapConfig } from "./config.ts";
import { type Sector, stubLimits, stubRow, truthLimits } from "./stub-files.ts";
import type { Row } from "./table-files.ts";

const blockEvents = 1024;

/** An event is one muon, and the pile-up of its sector. All twelve sectors are alike, so any may be it. */
function* sectors(
  { config: { simulation: settings }, seed }: SimulateRequest<EndcapConfig>,
  { first, count, stream }: Block,
): Iterable<Sector> {
  const [simulation, random] = [new SectorSimulation(seed, stream), new Random(~seed, stream)];
  for (let event = first; event < first + count; event++) {
    const bare = simulation.muon(random.uniform() < settings.displacedShare ? guns.displaced : guns.prompt);
    const { stubs, muon } = settings.pileUp > 0 ? simulation.withPileUp(bare, settings.pileUp) : bare;
    yield { event, endcap: random.choice([1, -1]), sector: random.integer(1, 6), stubs, muon };
  }
}

export async function simulateEndcap(request: SimulateRequest<EndcapConfig>): Promise<ShardOutcome> {
  const { out, options } = request;
  let events = 0;
  function* rows(): Iterable<Row[]> {
    for (const block of blocksOf(request, blockEvents)) {
      options.onProgress?.({ task: writingTask, share: block.progress });
      const all: Row[] = [];
      for (const sector of sectors(request, block))
        for (const stub of sector.stubs) all.push(stubRow(sector, stub));
      events += block.count;
      yield all;
    }
  }
  const layout = {
    columns: Object.keys({ ...stubLimits, ...truthLimits }),
    reals: Object.keys(truthLimits).slice(1),
  };
  const stubs = await writeRows(out, layout, rows());
  return { counts: { events, stubs } };
}
