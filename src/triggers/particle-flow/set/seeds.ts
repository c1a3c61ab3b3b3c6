/** Which element starts each slot, and what the slot knows from it. All of it has an ONNX spelling. */

import type { Link, Network } from "../../../train.ts";
import { hitColumns } from "../hits/columns.ts";
import { angleOf, below, columns, indexIf, joinColumns, log1p, not, squaredLength } from "../tensors.ts";
import type { SetConfig } from "./config.ts";
import { type Direction, etaLimit, type Measured, type Scene } from "./scene.ts";

/** Tensors on slots. All but `element` are 0 where a slot has no seed. */
export type Seeds = Readonly<{
  /** The seed's place in its event, or -1. */
  element: number;
  embedding: number;
  reference: Direction;
  /** [8], of the seed's cell. */
  aggregate: number | undefined;
  /** [2], from which the slot's log pT and log E are offsets. */
  anchors: number | undefined;
}>;

/** Keeps the logarithm of an empty deposit finite. */
const leastGeV = 1e-6;

/** Links each element to the cell that it shares with others of its type. */
function cellsOf(net: Network, name: string, { type, eta, phi }: Measured, size: number): Link {
  const bin = (value: number, half: number): number =>
    net.clip(
      net.apply("floor", net.affine(net.affine(value, 1, half), 1 / size)),
      0,
      Math.ceil((2 * half) / size) - 1,
    );
  return net.groupRows(name, joinColumns(net, [type, bin(eta, etaLimit), bin(phi, Math.PI)])).link;
}

function overCell(net: Network, reduction: "sum" | "maximum", value: number, cells: Link): number {
  return net.take(net.segment(reduction, value, cells), cells);
}

/** Elements that come first in line, and their merit among themselves. */
type Offers = Readonly<{ isOffered: number; merit: number }>;

/** One element from each cell: the innermost of the tracker's, and otherwise the hottest. */
function diverseOffers(net: Network, measured: Measured, distance: number | undefined, size: number): Offers {
  const { isTracker, energy } = measured;
  const cells = cellsOf(net, "proposal_cells", measured, size);
  const coldness = net.affine(energy, -1);
  const key = distance === undefined ? coldness : net.where(isTracker, distance, coldness);
  // Ranks never tie, so each cell has one winner.
  const standing = net.affine(net.rankOf(joinColumns(net, [key])), -1);
  return {
    isOffered: net.arithmetic("equal", standing, overCell(net, "maximum", standing, cells)),
    merit: overCell(net, "sum", net.where(isTracker, isTracker, energy), cells),
  };
}

/** For each element, the slot that it seeds, or -1. */
function chooseSlots(
  net: Network,
  measured: Measured,
  distance: number | undefined,
  config: SetConfig,
): number {
  const hardness = net.add(log1p(net, measured.pt), log1p(net, measured.energy));
  const { isOffered, merit } =
    config.proposal_mode === "topk"
      ? { isOffered: net.scalar(1), merit: hardness }
      : diverseOffers(net, measured, distance, config.proposal_grid_size);
  const key = net.affine(net.where(isOffered, merit, hardness), -1);
  const rankWithin = (tier: number): number => net.rankOf(joinColumns(net, [tier, key]));
  const isTrackerOffer = net.multiply(measured.isTracker, isOffered);
  const trackerSlots = Math.round(config.num_slots * config.tracker_query_fraction);
  const isFirst = net.multiply(
    isTrackerOffer,
    below(net, rankWithin(not(net, isTrackerOffer)), trackerSlots),
  );
  const laterTier = net.where(isOffered, net.affine(measured.isCalorimeter, -1, 2), net.scalar(3));
  const slot = rankWithin(net.multiply(not(net, isFirst), laterTier));
  return indexIf(net, below(net, slot, config.num_slots), slot);
}

type Cell = Direction & Readonly<{ features: number; energy: number }>;

/** For each element, the sums and the centroid of its cell. */
function summarizeCells(net: Network, measured: Measured, size: number): Cell {
  const { isCalorimeter } = measured;
  const weight = net.where(isCalorimeter, net.clip(measured.energy, leastGeV, Infinity), net.scalar(1));
  const moments = [measured.eta, net.apply("sin", measured.phi), net.apply("cos", measured.phi)];
  const weighted = moments.map((moment) => net.multiply(weight, moment));
  const terms = joinColumns(net, [net.scalar(1), measured.pt, measured.energy, weight, ...weighted]);
  const sums = overCell(net, "sum", terms, cellsOf(net, "anchor_cells", measured, size));
  const [count, pt, energy, weights, etas, sines, cosines] = columns(net, sums);
  const [eta, phi] = [net.divide(etas, weights), angleOf(net, sines, cosines)];
  const features = joinColumns(net, [
    ...[count, pt, energy].map((total) => log1p(net, total)),
    ...[eta, net.apply("sin", phi), net.apply("cos", phi)],
    ...[not(net, isCalorimeter), isCalorimeter],
  ]);
  return { eta, phi, energy, features };
}

function anchorsOf(
  net: Network,
  measured: Measured,
  cell: Cell | undefined,
  config: SetConfig,
): number | undefined {
  const log = (value: number): number => net.apply("log", net.clip(value, leastGeV, Infinity));
  const own = config.use_seed_anchors
    ? joinColumns(net, [log(measured.pt), log(measured.energy)])
    : undefined;
  if (!cell) return own;
  const logPt = log(net.divide(cell.energy, net.apply("cosh", cell.eta)));
  const summed = joinColumns(net, [logPt, log1p(net, cell.energy)]);
  return net.where(measured.isCalorimeter, summed, own ?? net.scalar(0));
}

export function seedSlots(net: Network, scene: Scene, config: SetConfig): Seeds {
  const { elements, areHits, measured, memory, slots } = scene;
  const distance = areHits
    ? squaredLength(net, net.slice(elements.raw, 0, hitColumns.x, hitColumns.z + 1))
    : undefined;
  const slot = chooseSlots(net, measured, distance, config);
  const toSlots = (value: number): number => net.scatterRows("sum", value, slot, slots);
  const cell = config.use_aggregate_anchors
    ? summarizeCells(net, measured, config.aggregate_grid_size)
    : undefined;
  const start = (axis: keyof Direction): number =>
    toSlots(cell ? net.where(measured.isCalorimeter, cell[axis], measured[axis]) : measured[axis]);
  const anchors = anchorsOf(net, measured, cell, config);
  return {
    element: net.affine(toSlots(net.affine(net.positionOf(elements.rows), 1, 1)), 1, -1),
    embedding: toSlots(memory),
    reference: { eta: start("eta"), phi: start("phi") },
    aggregate: cell && toSlots(cell.features),
    anchors: anchors === undefined ? undefined : toSlots(anchors),
  };
}
