/** The shower shapes of T2Calo, the cut-based baseline. */

import { wrapPhi } from "../../toolkit.ts";
import type { Regions } from "../calorimeter/regions.ts";
import type { RingLayer, RingLayout } from "./layout.ts";
import { findCentres, tie } from "./rings.ts";

/** `distance` is the larger of those in eta and phi from the region's own centre to the hottest cell. */
export type ShowerShape = Readonly<
  Record<"etGeV" | "eta" | "rCore" | "eRatio" | "rHad" | "f1" | "widthEta" | "distance", number>
>;

/** A cell, placed relative to the hottest. */
type Deposit = Readonly<{ layer: number; eta: number; phi: number; energy: number }>;

const hadronicReach = 0.1;
/** The strips that are searched for maxima. In phi, the nearest one or two rows count. */
const stripReach = { eta: 0.0625, phi: 0.075 };
const endcapEta = 1.475;

function within(deposits: readonly Deposit[], eta: number, phi: number): Deposit[] {
  return deposits.filter(
    (deposit) => Math.abs(deposit.eta) <= eta + tie && Math.abs(deposit.phi) <= phi + tie,
  );
}

function energyOf(deposits: readonly Deposit[]): number {
  return deposits.reduce((sum, { energy }) => sum + energy, 0);
}

function ratio(part: number, whole: number): number {
  return whole === 0 ? 0 : part / whole;
}

/** From the two highest local maxima along eta. */
function eRatioOf(strips: readonly Deposit[], width: number): number {
  const profile = new Map<number, number>();
  for (const { eta, energy } of strips) {
    const strip = Math.round((eta - strips[0].eta) / width);
    profile.set(strip, (profile.get(strip) ?? 0) + energy);
  }
  const [first = 0, second = 0] = [...profile]
    .filter(
      ([strip, energy]) => energy > (profile.get(strip - 1) ?? 0) && energy >= (profile.get(strip + 1) ?? 0),
    )
    .map(([, energy]) => energy)
    .sort((left, right) => right - left);
  return first + second > 0 ? (first - second) / (first + second) : 0;
}

function widthOf(deposits: readonly Deposit[]): number {
  const moment = (power: number): number =>
    ratio(
      deposits.reduce((sum, { eta, energy }) => sum + energy * eta ** power, 0),
      energyOf(deposits),
    );
  return Math.sqrt(Math.max(0, moment(2) - moment(1) ** 2));
}

function shapeOf(
  deposits: readonly Deposit[],
  eta: number,
  { layers, main }: RingLayout,
): Omit<ShowerShape, "distance"> {
  const electromagnetic = layers.filter(({ isHadronic }) => !isHadronic);
  const strips = electromagnetic.toSorted((left, right) => left.stepEta - right.stepEta)[0];
  const of = (...wanted: readonly (Pick<RingLayer, "source"> | undefined)[]): Deposit[] =>
    deposits.filter(({ layer }) => wanted.some((each) => each?.source === layer));
  const window = (cells: readonly Deposit[], etaCells: number, phiCells: number): Deposit[] =>
    within(cells, (etaCells * main.cellEta) / 2, (phiCells * main.cellPhi) / 2);
  const cluster = (cells: readonly Deposit[]): number =>
    energyOf(Math.abs(eta) < endcapEta ? window(cells, 3, 7) : window(cells, 5, 5));
  const energy = cluster(of(...electromagnetic));
  return {
    etGeV: energy / Math.cosh(eta),
    eta,
    rCore: ratio(energyOf(window(of(main), 3, 7)), energyOf(window(of(main), 7, 7))),
    eRatio: eRatioOf(within(of(strips), stripReach.eta, stripReach.phi), strips?.stepEta),
    rHad: ratio(
      energyOf(within(of(layers.find(({ isHadronic }) => isHadronic)), hadronicReach, hadronicReach)),
      energy,
    ),
    f1: ratio(cluster(of(strips)), energy),
    widthEta: widthOf(window(of(main), 3, 5)),
  };
}

/** The strip layer is the electromagnetic one with the finest rings in eta. */
export function showerShapes(regions: Regions, layout: RingLayout): ShowerShape[] {
  const { offsets, layer, eta, phi, etGeV } = regions.cells;
  const centres = findCentres(regions, { ...layout, centre: "hottestCell" });
  return Array.from(centres.eta, (centreEta, row) => {
    const deposits: Deposit[] = [];
    for (let cell = offsets[row]; cell < offsets[row + 1]; cell++) {
      const energy = etGeV[cell] * Math.cosh(eta[cell]);
      deposits.push({
        layer: layer[cell],
        eta: eta[cell] - centreEta,
        phi: wrapPhi(phi[cell] - centres.phi[row]),
        energy,
      });
    }
    const distance = Math.max(
      Math.abs(centreEta - regions.eta[row]),
      Math.abs(wrapPhi(centres.phi[row] - regions.phi[row])),
    );
    return { ...shapeOf(deposits, centreEta, layout), distance };
  });
}
