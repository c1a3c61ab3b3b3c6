/** The features of Delphes's tracks and towers. All come from measured columns. */

import { type Calorimeter, ecal, hcal, resolutionGeV, towerAt } from "./towers.ts";

export const delphesTypes = { track: 1, ecal: 2, hcal: 3 } as const;

export type Measurement = Readonly<{
  type: number;
  pt: number;
  eta: number;
  phi: number;
  energy: number;
  charge: number;
  etaCalo: number;
  phiCalo: number;
}>;

const ownNames = [
  "type",
  "pt",
  "eta",
  "sin_phi",
  "cos_phi",
  "energy",
  "charge",
  "abs_eta",
  "abs_eta_calo",
  "bend",
];
const cellNames = [
  "has_tower",
  "tower",
  "tracks",
  "expected",
  "excess",
  "share",
  "pull",
  "pull_of_rest",
  "width",
];
const coneRadii = [0.05, 0.15, 0.4];
const coneNames = ["tracks", "charged", "ecal_excess", "hcal_excess"];

/** Only eta, sin_phi, cos_phi and charge change when the event is mirrored or turned. */
export const delphesFeatureNames: readonly string[] = [
  ...ownNames,
  ...["ecal", "hcal"].flatMap((calorimeter) => cellNames.map((name) => `${calorimeter}_${name}`)),
  "hcal_electrons",
  ...coneRadii.flatMap((radius) => coneNames.map((name) => `${name}_within_${radius}`)),
];

const pionMassGeV = 0.1396;
/** Files round their angles, which can move a track over its tower's edge. */
const edgeTolerance = 1e-4;
const nudges = [0, 0, 1, 1, 1, -1, -1, 1, -1, -1].map((sign) => sign * edgeTolerance);
const mostPull = 8;

/** One tower's place: what was measured in it, and what the tracks that point at it should have left. */
type Cell = {
  towerGeV: number;
  tracks: number;
  expectedGeV: number;
  leadingGeV: number;
  electronsGeV: number;
};

function expectedGeV({ energy }: Measurement): number {
  return Math.sqrt(energy * energy + pionMassGeV * pionMassGeV);
}

/** The cell of each element in one calorimeter, with the towers filled in. */
function cellsOf(elements: readonly Measurement[], calorimeter: Calorimeter, towerType: number): Cell[] {
  const cells = new Map<number, Cell>();
  const cellAt = ({ etaCalo, phiCalo }: Measurement): Cell => {
    const key = towerAt(calorimeter, etaCalo, phiCalo);
    const cell = cells.get(key) ?? { towerGeV: 0, tracks: 0, expectedGeV: 0, leadingGeV: 0, electronsGeV: 0 };
    cells.set(key, cell);
    return cell;
  };
  for (const element of elements) if (element.type === towerType) cellAt(element).towerGeV += element.energy;
  return elements.map((element) => {
    for (let at = 0; element.type === delphesTypes.track && at < nudges.length; at += 2) {
      const cell = cells.get(
        towerAt(calorimeter, element.etaCalo + nudges[at], element.phiCalo + nudges[at + 1]),
      );
      if (cell && cell.towerGeV > 0) return cell;
    }
    return cellAt(element);
  });
}

function addTrack(cell: Cell, energy: number): void {
  cell.tracks++;
  cell.expectedGeV += energy;
  cell.leadingGeV = Math.max(cell.leadingGeV, energy);
}

/** The width of log E in a tower where `energy` was left. The response is log-normal. */
function logWidth(calorimeter: Calorimeter, eta: number, energy: number): number {
  return Math.sqrt(Math.log1p((resolutionGeV(calorimeter, eta, energy) / energy) ** 2));
}

/** By how many standard deviations a tower exceeds what was expected in it. */
function pullOf(calorimeter: Calorimeter, eta: number, towerGeV: number, expected: number): number {
  if (towerGeV <= 0) return 0;
  if (expected < 1e-3) return mostPull;
  const width = logWidth(calorimeter, eta, expected);
  return Math.max(-mostPull, Math.min(mostPull, Math.log(towerGeV / expected) / width + width / 2));
}

function excessGeV({ towerGeV, expectedGeV }: Cell): number {
  return Math.max(0, towerGeV - expectedGeV);
}

function cellFeatures(calorimeter: Calorimeter, eta: number, cell: Cell): number[] {
  const { towerGeV, tracks, expectedGeV, leadingGeV } = cell;
  return [
    Number(towerGeV > 0),
    Math.log1p(towerGeV),
    Math.log1p(tracks),
    Math.log1p(expectedGeV),
    Math.log1p(excessGeV(cell)),
    towerGeV > 0 ? Math.log(0.02 + excessGeV(cell) / towerGeV) : 0,
    pullOf(calorimeter, eta, towerGeV, expectedGeV),
    // The hardest track may be a muon, which leaves nothing.
    pullOf(calorimeter, eta, towerGeV, expectedGeV - leadingGeV),
    logWidth(calorimeter, eta, Math.max(towerGeV, expectedGeV, 0.1)),
  ];
}

/** Tracks that match an ECAL tower are taken for electrons, and are not expected in the HCAL. */
function pointTracks(
  elements: readonly Measurement[],
  ecalCells: readonly Cell[],
  hcalCells: readonly Cell[],
): void {
  for (const [at, element] of elements.entries()) {
    if (element.type !== delphesTypes.track) continue;
    const { towerGeV } = ecalCells[at];
    addTrack(ecalCells[at], element.energy);
    const isElectron = towerGeV > 0 && pullOf(ecal, element.etaCalo, towerGeV, element.energy) > -3.5;
    if (isElectron) hcalCells[at].electronsGeV += element.energy;
    else addTrack(hcalCells[at], expectedGeV(element));
  }
}

/** For each element and radius, the sums of `coneNames` over the other elements. `amounts` is the energy of each. */
function coneSums(elements: readonly Measurement[], amounts: readonly number[]): Float64Array {
  const size = coneRadii.length * coneNames.length;
  const sums = new Float64Array(elements.length * size);
  const across = elements.map(({ eta }) => 1 / Math.cosh(eta));
  const x = elements.map(({ phi }, at) => Math.cos(phi) * across[at]);
  const y = elements.map(({ phi }, at) => Math.sin(phi) * across[at]);
  const z = elements.map(({ eta }) => Math.tanh(eta));
  const leastCosines = coneRadii.map(Math.cos);
  const add = (to: number, from: number, cone: number): void => {
    const start = to * size + cone * coneNames.length;
    sums[start] += Number(elements[from].type === delphesTypes.track);
    sums[start + elements[from].type] += amounts[from];
  };
  for (let first = 0; first < elements.length; first++)
    for (let second = 0; second < first; second++) {
      const cosine = x[first] * x[second] + y[first] * y[second] + z[first] * z[second];
      for (let cone = coneRadii.length - 1; cone >= 0 && cosine > leastCosines[cone]; cone--) {
        add(first, second, cone);
        add(second, first, cone);
      }
    }
  return sums;
}

/** Row-major, with the columns of `delphesFeatureNames`. */
export function delphesFeatures(elements: readonly Measurement[]): Float32Array {
  const ecalCells = cellsOf(elements, ecal, delphesTypes.ecal);
  const hcalCells = cellsOf(elements, hcal, delphesTypes.hcal);
  pointTracks(elements, ecalCells, hcalCells);
  const amounts = elements.map(({ type, energy }, at) =>
    type === delphesTypes.track
      ? energy
      : excessGeV((type === delphesTypes.ecal ? ecalCells : hcalCells)[at]),
  );
  const cones = coneSums(elements, amounts);
  const coneSize = coneRadii.length * coneNames.length;
  const rows = new Float32Array(elements.length * delphesFeatureNames.length);
  let filled = 0;
  const append = (values: readonly number[]): void => {
    for (const value of values) rows[filled++] = value;
  };
  for (const [at, { type, pt, eta, phi, energy, charge, etaCalo, phiCalo }] of elements.entries()) {
    append([type, pt, eta, Math.sin(phi), Math.cos(phi), energy, charge]);
    append([Math.abs(eta), Math.abs(etaCalo), Math.abs(Math.sin((phiCalo - phi) / 2))]);
    append(cellFeatures(ecal, etaCalo, ecalCells[at]));
    append(cellFeatures(hcal, etaCalo, hcalCells[at]));
    rows[filled++] = Math.log1p(hcalCells[at].electronsGeV);
    for (let sum = 0; sum < coneSize; sum++) rows[filled++] = Math.log1p(cones[at * coneSize + sum]);
  }
  return rows;
}
