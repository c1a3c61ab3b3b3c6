/** From cells to ring sums: peak finding, then rectangular rings around each layer's peak. */

import { clamped, wrapPhi } from "../../toolkit.ts";
import type { Cells, Regions } from "../calorimeter/regions.ts";
import type { RingLayer, RingLayout } from "./layout.ts";

/**
 * Cell centres are stored as float32, and many lie exactly on the edge of a window or midway between two rings.
 * This margin, in eta or radians, settles those cases as exact arithmetic would.
 */
export const tie = 2e-6;

/** Half the size of the window whose barycentre is a cluster's position, in cells. */
const clusterReach = { eta: 1.5, phi: 3.5 };

/** A value for each region, or for each layer of each region. */
export type Positions = Readonly<{ eta: Float64Array; phi: Float64Array }>;

/** Run r has the cells from starts[r] up to starts[r + 1], all of one layer. Region i has those from run firstOf[i] on. */
type Runs = Readonly<{ firstOf: Int32Array; starts: readonly number[] }>;

export type Peaks = Positions & Readonly<{ runs: Runs }>;

function moveToBarycentre({ cells }: Regions, { main }: RingLayout, row: number, centres: Positions): void {
  let [energy, etaMoment, phiMoment] = [0, 0, 0];
  for (let cell = cells.offsets[row]; cell < cells.offsets[row + 1]; cell++) {
    if (cells.layer[cell] !== main.source) continue;
    const [eta, phi] = [cells.eta[cell] - centres.eta[row], wrapPhi(cells.phi[cell] - centres.phi[row])];
    if (Math.abs(eta) > clusterReach.eta * main.cellEta || Math.abs(phi) > clusterReach.phi * main.cellPhi)
      continue;
    const weight = cells.etGeV[cell] * Math.cosh(cells.eta[cell]);
    energy += weight;
    etaMoment += weight * eta;
    phiMoment += weight * phi;
  }
  if (!(energy > 0)) return;
  // Negative cells can throw a barycentre anywhere.
  const within = (shift: number, reach: number): number => clamped(shift, -reach, reach);
  centres.eta[row] += within(etaMoment / energy, clusterReach.eta * main.cellEta);
  centres.phi[row] = wrapPhi(centres.phi[row] + within(phiMoment / energy, clusterReach.phi * main.cellPhi));
}

/** cosh(eta + step) / cosh(eta), given tanh(eta). Within 0.2, the series is good to 3e-6. */
function coshRatio(step: number, tanh: number): number {
  return 1 + step * (tanh + step * (1 / 2 + step * (tanh * (1 / 6) + step * (1 / 24))));
}

/** Lambert's continued fraction, which is good to 1e-6 below 3, and needs no call into the maths library. */
function tanhOf(eta: number): number {
  const square = eta * eta;
  if (square > 9) return Math.tanh(eta);
  return (
    (eta * (135135 + square * (17325 + square * (378 + square)))) /
    (135135 + square * (62370 + square * (3150 + square * 28)))
  );
}

function phiGap(left: number, right: number): number {
  const gap = Math.abs(left - right);
  return gap > Math.PI ? Math.abs(gap - 2 * Math.PI * Math.floor(gap / (2 * Math.PI) + 0.5)) : gap;
}

/** Files usually hold a region's cells layer by layer, so short loops over runs need not look at each cell's layer. */
function layerRuns({ count, cells: { offsets, layer } }: Regions): Runs {
  const firstOf = new Int32Array(count + 1);
  const starts: number[] = [];
  for (let row = 0; row < count; row++) {
    for (let cell = offsets[row], end = offsets[row + 1]; cell < end; cell = runEnd(layer, cell, end))
      starts.push(cell);
    firstOf[row + 1] = starts.length;
  }
  starts.push(offsets[count]);
  return { firstOf, starts };
}

function runEnd(layer: Uint8Array, start: number, end: number): number {
  const source = layer[start];
  let cell = start + 1;
  while (cell < end && layer[cell] === source) cell++;
  return cell;
}

/** A square around a point, which is moved from region to region. Fields start as fractions, so V8 stores them as doubles. */
class Window {
  eta = 0.5;
  phi = 0.5;
  tanh = 0.5;
  readonly reach: number;

  constructor(reach: number) {
    this.reach = reach;
  }

  moveTo(eta: number, phi: number): void {
    this.eta = eta;
    this.phi = phi;
    this.tanh = tanhOf(eta);
  }

  /** The most energetic cell inside, among those of a run and the `best` of earlier runs. With none, it is -1. */
  hottest({ eta, phi, etGeV }: Cells, start: number, end: number, best: number): number {
    const { eta: centreEta, phi: centrePhi, tanh, reach } = this;
    let hottest = best;
    let most = best < 0 ? -Number.MAX_VALUE : etGeV[best] * coshRatio(eta[best] - centreEta, tanh);
    for (let cell = start; cell < end; cell++) {
      const step = eta[cell] - centreEta;
      if (Math.abs(step) > reach || phiGap(phi[cell], centrePhi) > reach) continue;
      const energy = etGeV[cell] * coshRatio(step, tanh);
      if (energy <= most) continue;
      hottest = cell;
      most = energy;
    }
    return hottest;
  }
}

/** The centre of each region. With no cell of the main layer nearby, it stays where the earlier level put it. */
export function findCentres(
  regions: Regions,
  layout: RingLayout,
  { firstOf, starts } = layerRuns(regions),
): Positions {
  const centres = { eta: regions.eta.slice(), phi: regions.phi.slice() };
  if (layout.centre === "given") return centres;
  const { cells } = regions;
  const window = new Window(layout.seedWindow + tie);
  for (let row = 0; row < regions.count; row++) {
    window.moveTo(regions.eta[row], regions.phi[row]);
    let seed = -1;
    for (let run = firstOf[row]; run < firstOf[row + 1]; run++)
      if (cells.layer[starts[run]] === layout.main.source)
        seed = window.hottest(cells, starts[run], starts[run + 1], seed);
    if (seed < 0) continue;
    centres.eta[row] = cells.eta[seed];
    centres.phi[row] = cells.phi[seed];
    if (layout.centre === "cluster") moveToBarycentre(regions, layout, row, centres);
  }
  return centres;
}

/** For each value of a cell's `layer`, its place among the layout's layers, or -1. */
function slotsOf({ layers }: RingLayout): Int8Array {
  const slots = new Int8Array(256).fill(-1);
  for (const [slot, { source }] of layers.entries()) slots[source] = slot;
  return slots;
}

/** The hottest cell of the seed's window is also that of a window inside it, so the main layer needs no second search. */
function isOwnPeak(
  regions: Regions,
  { centre, seedWindow }: RingLayout,
  { eta, phi, reach }: Window,
  row: number,
): boolean {
  const distance = Math.max(Math.abs(eta - regions.eta[row]), phiGap(phi, regions.phi[row]));
  return centre === "hottestCell" && distance + reach < seedWindow;
}

/** Each layer's most energetic cell near the centre, or the centre if it has none there. The first wins a tie. */
export function findPeaks(regions: Regions, layout: RingLayout): Peaks {
  const { cells, count } = regions;
  const runs = layerRuns(regions);
  const centres = findCentres(regions, layout, runs);
  const slots = slotsOf(layout);
  const layers = layout.layers.length;
  const peaks = { eta: new Float64Array(count * layers), phi: new Float64Array(count * layers), runs };
  const window = new Window(layout.peakWindow - tie);
  const hottest = new Int32Array(layers).fill(-1);
  for (let row = 0; row < count; row++) {
    window.moveTo(centres.eta[row], centres.phi[row]);
    const settled = isOwnPeak(regions, layout, window, row) ? slots[layout.main.source] : -1;
    for (let run = runs.firstOf[row]; run < runs.firstOf[row + 1] && !layout.globalCentre; run++) {
      const slot = slots[cells.layer[runs.starts[run]]];
      if (slot >= 0 && slot !== settled)
        hottest[slot] = window.hottest(cells, runs.starts[run], runs.starts[run + 1], hottest[slot]);
    }
    for (let slot = 0; slot < layers; slot++) {
      const cell = hottest[slot];
      peaks.eta[row * layers + slot] = cell < 0 ? window.eta : cells.eta[cell];
      peaks.phi[row * layers + slot] = cell < 0 ? window.phi : cells.phi[cell];
      hottest[slot] = -1;
    }
  }
  return peaks;
}

function addRun(
  { eta, phi, etGeV }: Cells,
  start: number,
  end: number,
  peak: Window,
  layer: RingLayer,
  least: number,
  rings: Float64Array,
  first: number,
): void {
  const { eta: peakEta, phi: peakPhi, tanh } = peak;
  const { count } = layer;
  const perEta = 1 / layer.stepEta;
  const perPhi = 1 / layer.stepPhi;
  const etaRounding = 0.5 - tie * perEta;
  const phiRounding = 0.5 - tie * perPhi;
  for (let cell = start; cell < end; cell++) {
    const step = eta[cell] - peakEta;
    const alongEta = (Math.abs(step) * perEta + etaRounding) | 0;
    const alongPhi = (phiGap(phi[cell], peakPhi) * perPhi + phiRounding) | 0;
    // The larger of the two, without a branch that a processor could not foresee.
    const gap = (alongEta - alongPhi) | 0;
    const ring = (alongEta - (gap & (gap >> 31))) | 0;
    const energy = etGeV[cell] * coshRatio(step, tanh);
    if (ring < count && energy > least) rings[(first + ring) | 0] += energy;
  }
}

/**
 * `layout.count` sums for each region, in GeV: the cells' energies over the cosh of their layer's peak.
 * They go over a `spare` array if it is long enough, which is quicker.
 */
export function sumRings(
  regions: Regions,
  layout: RingLayout,
  peaks = findPeaks(regions, layout),
  spare?: Float64Array,
): Float64Array {
  const { cells, count } = regions;
  const { layers, noiseCut } = layout;
  const { firstOf, starts } = peaks.runs;
  const size = count * layout.count;
  const rings = spare && spare.length >= size ? spare.subarray(0, size).fill(0) : new Float64Array(size);
  const slots = slotsOf(layout);
  const peak = new Window(0.5);
  for (let row = 0; row < count; row++) {
    for (let run = firstOf[row]; run < firstOf[row + 1]; run++) {
      const slot = slots[cells.layer[starts[run]]];
      if (slot < 0) continue;
      const layer = layers[slot];
      peak.moveTo(peaks.eta[row * layers.length + slot], peaks.phi[row * layers.length + slot]);
      const least =
        noiseCut === undefined ? -Number.MAX_VALUE : (noiseCut * layer.noiseGeV) / Math.cosh(peak.eta);
      addRun(
        cells,
        starts[run],
        starts[run + 1],
        peak,
        layer,
        least,
        rings,
        row * layout.count + layer.first,
      );
    }
  }
  return rings;
}

/** The ready sums of regions that have them, and otherwise the sums of their cells. */
export function ringsOfRegions(regions: Regions, layout: RingLayout, spare?: Float64Array): Float64Array {
  return regions.sumsGeV.length > 0 ? regions.sumsGeV : sumRings(regions, layout, undefined, spare);
}
