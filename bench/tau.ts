/** The tau trigger's speed. `npm run bench -- tau study` also repeats the study that made the shipped weights. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { estimateHardware } from "../src/index.ts";
import { significant, whole } from "../src/toolkit.ts";
import { calorimeter, run as runTrigger, study, tau } from "../src/triggers.ts";
import { hasSharedData, inScratchFolder, printTable, runPython, sharedData } from "./support.ts";

const data = sharedData("simulated/calo_rois.parquet");

/** In CPU time, as the peer's is, so that other work on the machine counts against neither. */
async function bestMicroseconds(runs: number, regions: number, work: () => unknown): Promise<number> {
  let best = Number.POSITIVE_INFINITY;
  for (let run = 0; run < runs; run++) {
    const start = process.cpuUsage();
    await work();
    const { user, system } = process.cpuUsage(start);
    best = Math.min(best, (user + system) / regions);
  }
  return best;
}

async function readRegions(): Promise<calorimeter.Regions> {
  const parts: calorimeter.Regions[] = [];
  for await (const { regions } of (await calorimeter.openRegions(data, calorimeter.regionConfig())).batches())
    parts.push(calorimeter.pickRegions(regions, [...regions.eta.keys()]));
  return calorimeter.joinRegions(parts);
}

async function timeSteps(weights: tau.Weights, folder: string): Promise<void> {
  const regions = await readRegions();
  const time = (work: () => unknown, runs = 20): Promise<number> =>
    bestMicroseconds(runs, regions.count, work);
  const candidates = { ...regions, pixels: tau.pixelsOf(regions, weights.layout) };
  const printed = runPython(readFileSync("bench/peers/tau_onnxruntime.py", "utf8"));
  const peer = printed === undefined ? undefined : 1e6 / Number(printed);
  const rows = [["Step", "µs per region", "Times faster than ONNX Runtime"]];
  rows.push(["ONNX Runtime, float", peer ? significant(peer) : "skipped: set TRIGSMITH_PYTHON", ""]);
  for (const engine of ["native", "wasm"] as const) {
    const trigger = await tau.openTau(weights, { engine, threads: 1 });
    const own = await time(() => trigger.decide(candidates));
    rows.push([`Pixels to decision, ${engine}`, significant(own), peer ? significant(peer / own) : ""]);
    trigger.close();
  }
  rows.push(["Cells to pixels", significant(await time(() => tau.pixelsOf(regions, weights.layout))), ""]);
  const wholeRun = await time(() => runTrigger("tau", data, join(folder, "out.csv"), { threads: 1 }), 3);
  rows.push([`run, Parquet to CSV, ${whole(regions.count)} regions`, significant(wholeRun), ""]);
  console.log(printTable(rows));
}

export async function run(): Promise<void> {
  if (!hasSharedData()) return;
  const weights = await tau.readWeights();
  await inScratchFolder(async (folder) => {
    await timeSteps(weights, folder);
    if (process.argv.includes("study")) {
      console.log(printTable((await study("tau", join(folder, "study"), { data, threads: 1 })).summary));
      return;
    }
    const { estimate, latencyNs } = await estimateHardware(tau.tauProgram(weights), {
      ii: 9,
      target: "xilinx",
    });
    console.log(`Firmware at ii 9 (estimated): ${whole(estimate.lut)} LUT sites, ${whole(latencyNs)} ns`);
  });
}
