/** The Ringer's time from cells to decision, its firmware, and NumPy's time for the same ring sums. */

import { join } from "node:path";
import { estimateHardware } from "../src/index.ts";
import { calorimeter, ringer, run as runTrigger } from "../src/triggers.ts";
import { hasSharedData, inScratchFolder, printTable, runPython, sharedData } from "./support.ts";

const file = sharedData("simulated/calo_rois.parquet");

/** Whole-array operations only, with the file already in memory. It prints CPU microseconds a region and a checksum. */
const numpyRings = `
import sys, time, numpy as np, pyarrow.parquet as pq
table = pq.read_table(sys.argv[1]).combine_chunks()
layer, eta, phi, et = (table["cell_" + name].chunk(0).flatten().to_numpy() for name in ("layer", "eta", "phi", "et"))
row, count = table["cell_et"].chunk(0).value_parent_indices().to_numpy(), len(table)
own = table["roi_eta"].to_numpy(), table["roi_phi"].to_numpy()
step_eta = np.float32([.025, .003125, .025, .05, .1, .1, .1])
step_phi = np.float32(np.pi / np.array([32, 32, 128, 128, 32, 32, 32]))
sizes = np.array([8, 64, 8, 8, 4, 4, 4])

def gaps(centre, group):
    turn = np.abs(phi - centre[1][group])
    return np.abs(eta - centre[0][group]), np.minimum(turn, 2 * np.pi - turn)

def peaks(energy, near, group, start):
    cells, most = np.flatnonzero(near), np.full(len(start[0]), -np.inf, np.float32)
    np.maximum.at(most, group[cells], energy[cells])
    cells = cells[energy[cells] == most[group[cells]]][::-1]
    found = start[0].copy(), start[1].copy()
    found[0][group[cells]], found[1][group[cells]] = eta[cells], phi[cells]
    return found

def rings():
    energy, group = et * np.cosh(eta), row * 7 + layer
    centre = peaks(energy, (layer == 2) & (np.maximum(*gaps(own, row)) < .150002), row, own)
    peak = peaks(energy, np.maximum(*gaps(centre, row)) < .049998, group, [np.repeat(axis, 7) for axis in centre])
    along_eta, along_phi = gaps(peak, group)
    ring = (np.maximum((along_eta - 2e-6) / step_eta[layer], (along_phi - 2e-6) / step_phi[layer]) + .5).astype(int)
    index = row * 100 + (np.cumsum(sizes) - sizes)[layer] + ring
    kept = ring < sizes[layer]
    return np.bincount(index[kept], (energy / np.cosh(peak[0])[group])[kept], count * 100)

times = []
for _ in range(3):
    start = time.process_time()
    sums = rings()
    times.append(time.process_time() - start)
print(1e6 * min(times) / count, (sums.reshape(-1, 100) * np.arange(100)).sum())
`;

async function cpuMicroseconds(runs: number, work: () => unknown): Promise<number> {
  let best = Infinity;
  for (let repeat = 0; repeat < runs; repeat++) {
    const start = process.cpuUsage();
    await work();
    const { user, system } = process.cpuUsage(start);
    best = Math.min(best, user + system);
  }
  return best;
}

async function readBatches(): Promise<calorimeter.Regions[]> {
  const batches: calorimeter.Regions[] = [];
  for await (const { regions } of (await calorimeter.openRegions(file, calorimeter.regionConfig())).batches())
    batches.push(calorimeter.joinRegions([regions]));
  return batches;
}

export async function run(): Promise<void> {
  if (!hasSharedData()) return;
  const [design, batches] = [ringer.designOf(ringer.readWeights()), await readBatches()];
  const all = calorimeter.joinRegions(batches);
  const spare = ringer.sumRings(all, design.layout);
  const checksum = spare.reduce((sum, ring, at) => sum + ring * (at % design.layout.count), 0);
  const ringsOf = (regions: calorimeter.Regions): Float64Array =>
    ringer.sumRings(regions, design.layout, undefined, spare);
  const perRegion = async (runs: number, work: () => unknown): Promise<number> =>
    (await cpuMicroseconds(runs, work)) / all.count;

  const own = await perRegion(15, () => batches.map(ringsOf));
  const rows = [["Cells to ring sums", own.toFixed(2)]];
  const peer = runPython(numpyRings, file)?.split(" ").map(Number);
  if (peer && Math.abs(peer[1] / checksum - 1) > 1e-4)
    throw new Error(`NumPy's rings sum to ${peer[1]}, not ${checksum}`);
  rows.push([
    "The same in NumPy",
    peer ? `${peer[0].toFixed(2)} (${(peer[0] / own).toFixed(1)}x)` : "skipped",
  ]);
  const pileup = new Float64Array(all.count).fill(40);
  for (const engine of ["auto", "wasm"] as const) {
    const { decide, close } = await ringer.openRinger(design, { engine, threads: 1 });
    const time = await perRegion(15, () =>
      batches.map((regions) => decide({ ...regions, rings: ringsOf(regions), pileup })),
    );
    rows.push([`Cells to decision, engine ${engine}`, time.toFixed(2)]);
    close();
  }
  const whole = await inScratchFolder((folder) =>
    perRegion(3, () => runTrigger("ringer", file, join(folder, "out.csv"), { threads: 1 })),
  );
  console.log(printTable([["Job", "CPU µs a region"], ...rows, ["Parquet to CSV", whole.toFixed(2)]]));

  const { estimate, latencyNs } = await estimateHardware(ringer.ringerProgram(design), { target: "xilinx" });
  console.log(`${all.count} regions of ${Math.round(all.cells.layer.length / all.count)} cells.`);
  console.log(
    `Firmware, estimated: ${estimate.lut} LUT sites, ${estimate.ff} registers, ${latencyNs.toFixed(1)} ns.`,
  );
}
