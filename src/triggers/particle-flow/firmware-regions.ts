/** Deals an event's tracks and towers into the small regions that the firmware takes. */

import type { Batch } from "../../index.ts";
import { wrapPhi } from "../../toolkit.ts";
import type { Dataset } from "./classes.ts";
import { delphesTypes } from "./delphes-features.ts";
import { angleStep, mostWidthCode } from "./firmware-program.ts";
import { calorimeterFace, Helix } from "./hits/detector.ts";
import { clusterNames, trackNames } from "./mlpf-columns.ts";
import { ecal, hcal } from "./towers.ts";
import { elementColumns, type FlowEvent } from "./types.ts";

/** An element as the calorimeter sees it. `kind` is one of `delphesTypes`, and `width` that of its tower. */
type Spot = Readonly<{
  element: number;
  kind: number;
  energy: number;
  eta: number;
  phi: number;
  width: number;
}>;

/** `size` slots for each region. `events` and `elements` say whose each slot is, and the latter is -1 where empty. */
export type Regions = Readonly<{ ports: Batch; events: Int32Array; elements: Int32Array }>;

const grid = { eta: 0.96, phi: (2 * Math.PI) / 7 };
const clicBarrelMm = 1500;
const leastClusterWidth = 0.02;
const [omega, clusterX, ecalEnergy, hcalEnergy, sigmaX] = [
  trackNames.indexOf("omega"),
  ...["x", "energy_ecal", "energy_hcal", "sigma_x"].map((name) => clusterNames.indexOf(name)),
];

function towerWidth(kind: number, eta: number): number {
  if (kind === delphesTypes.track) return 0;
  const { rings } = kind === delphesTypes.ecal ? ecal : hcal;
  const { etaStep, phiTowers } = rings.find((ring) => Math.abs(eta) <= ring.eta) ?? rings[0];
  return Math.max(etaStep, (2 * Math.PI) / phiTowers);
}

/** MLPF's files do not say where a track meets the calorimeter, so it is followed there. */
function mlpfSpot(row: Float32Array, dataset: Dataset): Pick<Spot, "kind" | "eta" | "phi" | "width"> {
  const [pt, eta] = [row[elementColumns.pt], row[elementColumns.eta]];
  const phi = Math.atan2(row[elementColumns.sinPhi], row[elementColumns.cosPhi]);
  if (row[elementColumns.type] !== delphesTypes.track) {
    const [distance, spread] = [clusterX, sigmaX].map((first) =>
      Math.hypot(...row.subarray(first, first + 3)),
    );
    const kind = row[hcalEnergy] > row[ecalEnergy] ? delphesTypes.hcal : delphesTypes.ecal;
    return { kind, eta, phi, width: Math.max(leastClusterWidth, spread / distance || 0) };
  }
  const helix = new Helix(
    { charge: Math.sign(row[omega]), pt, eta, phi },
    (pt * Math.abs(row[omega])) / 3e-4,
  );
  const { x, y, z } = helix.pointAt(
    helix.arcToCalorimeter(dataset === "clic" ? clicBarrelMm : calorimeterFace.rho),
  );
  const end = { eta: Math.asinh(z / Math.hypot(x, y)), phi: Math.atan2(y, x) };
  return { kind: delphesTypes.track, width: 0, ...(Number.isFinite(end.eta) ? end : { eta, phi }) };
}

function spotsOf({ elements, width, count, atCalorimeter }: FlowEvent, dataset: Dataset): Spot[] {
  return Array.from({ length: count }, (_, element) => {
    const row = elements.subarray(element * width, (element + 1) * width);
    const [kind, energy] = [row[elementColumns.type], row[elementColumns.energy]];
    if (!atCalorimeter) return { element, energy, ...mlpfSpot(row, dataset) };
    const [eta, phi] = atCalorimeter.subarray(2 * element, 2 * element + 2);
    return { element, kind, energy, eta, phi, width: towerWidth(kind, eta) };
  });
}

/** The spots of each cell of the grid, with their angles counted from its centre. */
function inGrid(spots: readonly Spot[]): Spot[][] {
  const cells = new Map<string, Spot[]>();
  for (const spot of spots) {
    const phi = wrapPhi(spot.phi);
    const [ring, sector] = [Math.round(spot.eta / grid.eta), Math.round(phi / grid.phi)];
    const cell = cells.get(`${ring} ${sector}`) ?? [];
    cell.push({ ...spot, eta: spot.eta - ring * grid.eta, phi: phi - sector * grid.phi });
    cells.set(`${ring} ${sector}`, cell);
  }
  return [...cells.values()];
}

/** Cuts at the widest gap, which seldom parts a track from its tower. A cut leaves a quarter or more on each side. */
function cutToSize(spots: readonly Spot[], size: number): (readonly Spot[])[] {
  if (spots.length <= size) return [spots];
  const least = Math.ceil(spots.length / 4);
  let best = { gap: -1, sorted: spots, at: least };
  for (const axis of ["eta", "phi"] as const) {
    const sorted = spots.toSorted((left, right) => left[axis] - right[axis]);
    for (let at = least; at <= spots.length - least; at++) {
      const gap = sorted[at][axis] - sorted[at - 1][axis];
      if (gap > best.gap) best = { gap, sorted, at };
    }
  }
  return [best.sorted.slice(0, best.at), best.sorted.slice(best.at)].flatMap((part) => cutToSize(part, size));
}

/** Every element gets a slot. */
export function regionsOf(events: readonly FlowEvent[], size: number, dataset: Dataset): Regions {
  const regions = events.flatMap((each, event) =>
    inGrid(spotsOf(each, dataset))
      .flatMap((cell) => cutToSize(cell, size))
      .map((spots) => ({ event, spots })),
  );
  const slots = regions.length * size;
  const [eventOf, elements] = [new Int32Array(slots), new Int32Array(slots).fill(-1)];
  const tensors = Array.from({ length: 5 }, () => new Float32Array(slots));
  for (const [region, { event, spots }] of regions.entries())
    for (const [place, { element, kind, energy, eta, phi, width }] of spots.entries()) {
      const slot = region * size + place;
      [eventOf[slot], elements[slot]] = [event, element];
      const values = [kind, energy, eta, phi, Math.min(width, mostWidthCode * angleStep)];
      for (const [port, value] of values.entries()) tensors[port][slot] = value;
    }
  return { ports: { events: regions.length, tensors }, events: eventOf, elements };
}
