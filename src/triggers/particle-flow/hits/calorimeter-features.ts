import { wrapPhi } from "../../../toolkit.ts";
import {
  type Coordinates,
  cellsOf,
  hitsOfType,
  lengthUnitMm,
  phiSpreadOf,
  rangeOf,
  spreadOf,
  sumOver,
  timeUnitNs,
  type Write,
} from "./cells.ts";
import { hitTypes, subdetectors } from "./columns.ts";

const sizes = { small: 0.025, medium: 0.05, large: 0.1 };
const cellNames = [
  ...["log_count", "log_energy", "log_most_energy", "log_root_square_energy", "energy_share"],
  ...["log_ecal", "log_hcal", "ecal_share", "hcal_share", "other_share"],
  ...["offset_eta", "offset_phi", "offset_depth", "sigma_eta", "sigma_phi", "sigma_depth"],
  ...["early_share", "late_share", "mean_time", "offset_time", "sigma_time", "offset_r", "is_hottest"],
];

export const calorimeterFeatureNames = [
  ...Object.keys(sizes).flatMap((size) => cellNames.map((name) => `calorimeter_${size}_${name}`)),
  ...["calorimeter_small_ratio", "calorimeter_medium_ratio"],
];

/** Gives the cell's energy. */
function writeCell(cell: readonly number[], at: Coordinates, write: Write, place: number): number {
  const { energy, radius, subdetector } = at;
  const energyIn = (part: number): number =>
    sumOver(cell, (hit) => (subdetector[hit] === part ? energy[hit] : 0));
  const ecal = energyIn(subdetectors.ecal);
  const hcal = energyIn(subdetectors.hcal);
  const other = energyIn(subdetectors.other);
  const total = sumOver(cell, (hit) => energy[hit]);
  const hottest = rangeOf(cell, energy).most;
  const { least, most } = rangeOf(cell, radius);
  const early = sumOver(cell, (hit) => (radius[hit] <= (least + most) / 2 ? energy[hit] : 0)) / total;
  const eta = spreadOf(cell, at.eta, energy);
  const phi = phiSpreadOf(cell, at, energy);
  const depth = spreadOf(cell, radius, energy);
  const time = spreadOf(cell, at.time, energy);
  const rootSquare = Math.sqrt(sumOver(cell, (hit) => energy[hit] ** 2));
  const logs = [cell.length, total, hottest, rootSquare, ecal, hcal].map(Math.log1p);
  for (const hit of cell) {
    const etaOffset = at.eta[hit] - eta.mean;
    const phiOffset = wrapPhi(at.phi[hit] - phi.mean);
    write(hit, place, [
      logs[0],
      logs[1],
      logs[2],
      logs[3],
      energy[hit] / total,
      logs[4],
      logs[5],
      ecal / (ecal + hcal),
      hcal / (ecal + hcal),
      other / total,
      etaOffset,
      phiOffset,
      (radius[hit] - depth.mean) / lengthUnitMm,
      eta.sigma,
      phi.sigma,
      depth.sigma / lengthUnitMm,
      early,
      1 - early,
      time.mean / timeUnitNs,
      (at.time[hit] - time.mean) / timeUnitNs,
      time.sigma / timeUnitNs,
      Math.sqrt(etaOffset ** 2 + phiOffset ** 2),
      +(energy[hit] === hottest),
    ]);
  }
  return total;
}

export function writeCalorimeterFeatures(at: Coordinates, write: Write): void {
  const hits = hitsOfType(at, hitTypes.calorimeter);
  const [small, medium, large] = Object.values(sizes).map((size, scale) => {
    const totals = new Float64Array(at.energy.length);
    for (const cell of cellsOf(hits, at, size)) {
      const total = writeCell(cell, at, write, scale * cellNames.length);
      for (const hit of cell) totals[hit] = total;
    }
    return totals;
  });
  for (const hit of hits)
    write(hit, 3 * cellNames.length, [small[hit] / large[hit], medium[hit] / large[hit]]);
}
