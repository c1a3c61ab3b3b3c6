/** The drift-tube trigger: the speed of the finder's emulator, the area of each design, and RTL against emulator. */

import { join } from "node:path";
import {
  type Batch,
  compile,
  createEventWriter,
  openEmulator,
  type Program,
  Random,
  synth,
  type VerifyOptions,
  verify,
} from "../src/index.ts";
import { whole } from "../src/toolkit.ts";
import { firmwareDesigns } from "../src/triggers/dt-showers/firmware.ts";
import { dtShowers } from "../src/triggers.ts";
import { hasSharedData, inScratchFolder, printTable, sharedData } from "./support.ts";

const { barrel, dtDefaults, finderInputs, readHits, ShowerEmulator, sendHits, showerFinder } = dtShowers;

type Events = readonly (readonly dtShowers.Transfer[])[];

const eventsPerBench = 100;

/** Events of 2 µs, in which one superlayer gets more hits than its link can carry. */
function bursts(): Events {
  const random = new Random(1);
  const [chamber] = barrel.chambers.filter(({ layers }) => layers[0][1].lastWire === 96);
  const hit = (): dtShowers.Hit => ({
    chamber,
    sl: 1,
    layer: random.integer(2, 3),
    wire: random.integer(1, 96),
    time: random.integer(0, 2000),
  });
  return Array.from({ length: 100 }, () => sendHits(Array.from({ length: 1000 }, hit), dtDefaults.link));
}

function leastCpuSeconds(work: () => void): number {
  const times = Array.from({ length: 12 }, () => {
    const start = process.cpuUsage();
    work();
    const { user, system } = process.cpuUsage(start);
    return (user + system) / 1e6;
  });
  return Math.min(...times);
}

async function streamSeconds(program: Program, batch: Batch): Promise<number> {
  const emulator = await openEmulator(program, { engine: "native", threads: 1 });
  const spare = emulator.run(batch);
  return leastCpuSeconds(() => emulator.run(batch, 0, spare));
}

async function speedRow(name: string, events: Events): Promise<string[]> {
  const hits = events.flat().reduce((total, { sent }) => total + sent.length, 0);
  const batch = finderInputs(events, dtDefaults);
  const finder = await ShowerEmulator.open({ ...dtDefaults, engine: "native" });
  const seconds = [
    leastCpuSeconds(() => finder.find(events, dtDefaults.threshold)),
    await streamSeconds(showerFinder({ withProfile: false }), batch),
    await streamSeconds(showerFinder(), batch),
  ];
  const rates = seconds.map((time) => (hits / time / 1e6).toFixed(1));
  return [name, whole(hits), whole(batch.events), ...rates];
}

async function requireAgreement(build: string, options: VerifyOptions): Promise<void> {
  const { passed, checks } = await verify(build, options);
  if (!passed) throw new Error(`${build}: ${checks.map(({ message }) => message).join(" ")}`);
}

async function areaRows(folder: string): Promise<string[][]> {
  const rows: string[][] = [];
  for (const [name, { title, program, options }] of Object.entries(firmwareDesigns(dtDefaults))) {
    const { estimate, latencyNs } = (await compile(program, join(folder, name), options)).report;
    await requireAgreement(join(folder, name), { events: 200 });
    const { yosys } = await synth(join(folder, name), { yosys: process.env.TRIGSMITH_YOSYS });
    rows.push([
      title,
      ...[estimate.lut, estimate.ff, yosys.lutSites, yosys.ff, yosys.dsp].map(whole),
      `${latencyNs}`,
    ]);
  }
  return rows;
}

/** A part at a time, since a test bench holds every cycle in memory. */
async function verifyStream(folder: string, name: string, events: Events): Promise<void> {
  const data = join(folder, "stream.npz");
  let crossings = 0;
  for (let first = 0; first < events.length; first += eventsPerBench) {
    const batch = finderInputs(events.slice(first, first + eventsPerBench), dtDefaults);
    const writer = await createEventWriter(data, showerFinder().inputs);
    writer.write(batch);
    writer.finish();
    await requireAgreement(join(folder, "superlayer"), { data, events: batch.events });
    crossings += batch.events;
  }
  console.log(`${name}: the Verilog equals the emulator in all ${whole(crossings)} crossings.`);
}

export async function run(): Promise<void> {
  const streams: [string, Events][] = [["Saturating bursts", bursts()]];
  if (hasSharedData()) {
    const table = await readHits(sharedData("dt/link-hits.csv"));
    streams.push(["CMS simulation", [...table.events()].map(({ hits }) => sendHits(hits, dtDefaults.link))]);
  }
  const speeds = [
    [
      "Million hits per CPU second",
      "Hits",
      "Crossings",
      "Events to showers",
      "Every crossing",
      "With profile",
    ],
  ];
  for (const [name, events] of streams) speeds.push(await speedRow(name, events));
  console.log(printTable(speeds));
  await inScratchFolder(async (folder) => {
    const heading = [
      "Design",
      "LUTs, estimated",
      "Bits, estimated",
      "LUTs, Yosys",
      "Bits, Yosys",
      "DSPs",
      "ns",
    ];
    console.log(printTable([heading, ...(await areaRows(folder))]));
    for (const [name, events] of streams) await verifyStream(folder, name, events);
  });
}
