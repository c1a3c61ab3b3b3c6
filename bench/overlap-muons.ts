/** The speed of the muon simulation, and of the overlap finder beside its baseline. */

import { join } from "node:path";
import { Random } from "../src/index.ts";
import { fire, Tracer } from "../src/triggers/muons/index.ts";
import {
  findMuons,
  learnPatterns,
  matchPatterns,
  overlapProgram,
  promptGun,
  readWeights,
  Simulation,
  withStage,
} from "../src/triggers/overlap-muons/index.ts";
import { run as runTrigger, simulate } from "../src/triggers.ts";
import { inScratchFolder, printTable } from "./support.ts";

const events = 200_000;

/** In CPU time, which other work on the machine disturbs least. */
async function timed(job: string, work: () => unknown): Promise<string[]> {
  const start = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(start);
  return [job, Math.round((1e6 * events) / (user + system)).toLocaleString("en")];
}

function traceEndcap(): void {
  const [tracer, random] = [new Tracer({ discsZCm: [599, 697, 827, 937, 1027] }), new Random(1)];
  for (let muon = 0; muon < events; muon++)
    tracer.trace(fire({ ptGeV: [2, 7000], power: 2, eta: [1.2, 2.5] }, random), random);
}

export async function run(): Promise<void> {
  const simulation = new Simulation(1);
  const sectors = simulation.events(events, promptGun, { pileup: 200 });
  const patterns = learnPatterns(simulation.events(50_000, promptGun, { pileup: 0 }));
  const rows = [
    ["Job", "Events for each CPU-second"],
    await timed("trace endcap muons", traceEndcap),
    await timed("simulate overlap muons at pile-up 200", () =>
      simulation.events(events, promptGun, { pileup: 200 }),
    ),
    await timed("golden patterns", () => matchPatterns(patterns, sectors)),
  ];
  for (const engine of ["native", "wasm"] as const)
    await withStage(overlapProgram(readWeights()), { engine, threads: 1 }, async (stage) => {
      findMuons(stage, sectors);
      rows.push(await timed(`the firmware's emulator, ${engine}`, () => findMuons(stage, sectors)));
    });
  await inScratchFolder(async (folder) => {
    const [stubs, muons] = [join(folder, "stubs.csv"), join(folder, "muons.csv")];
    rows.push(
      await timed("simulate, to CSV", () => simulate("overlap-muons", stubs, { events, threads: 1 })),
    );
    rows.push(
      await timed("run, from CSV to CSV", () => runTrigger("overlap-muons", stubs, muons, { threads: 1 })),
    );
  });
  console.log(printTable(rows));
}
