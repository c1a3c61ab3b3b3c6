/** The two ways in which a slot's tracker hits sharpen its pT. */

import { dense, layerNorm, type Network } from "../../../train.ts";
import { hitColumns } from "../hits/columns.ts";
import {
  asColumn,
  columns,
  indexIf,
  joinColumns,
  log1p,
  oneHot,
  product,
  squaredLength,
  sumColumns,
} from "../tensors.ts";
import { distanceFrom, fitCircle, groupedBy, inversePt, judgeTracks, transversePosition } from "./circle.ts";
import type { SetConfig } from "./config.ts";
import { type Grouping, meanOf, sumOverMembers } from "./grouping.ts";
import type { Scene } from "./scene.ts";

/** Gives a charged slot's log pT from the head's own, and the slot's normalised state. */
export type Readout = (logPt: number, state: number) => number;

const binEdgesMetres = [0.1, 0.3, 0.7];
/** A fit counts if its hits scatter by less than this share of their radial span. */
const mostScatter = 0.02;
const fittedPtGeV = { least: 0.05, most: 1000 };

/** [4 bins * 11] for each slot: ten mean moments of its tracker hits in each radial bin, and log1p of their count. */
function binnedMoments(net: Network, scene: Scene, { trackerHits }: Grouping): number {
  const [x, y, z] = columns(
    net,
    net.affine(net.slice(scene.elements.raw, 0, hitColumns.x, hitColumns.z + 1), 1e-3),
  );
  const square = net.clip(squaredLength(net, joinColumns(net, [x, y])), 1e-12, Infinity);
  const rho = net.apply("sqrt", square);
  const conformal = [x, y].map((value) => net.affine(net.divide(value, square), 0.1));
  const products = [
    [x, x],
    [y, y],
    [x, y],
    [z, rho],
  ].map((pair) => product(net, ...pair));
  const moments = joinColumns(net, [x, y, z, rho, ...conformal, ...products]);
  const bin = sumColumns(net, net.arithmetic("lessOrEqual", net.constant(binEdgesMetres), rho));
  const isInBin = asColumn(net, oneHot(net, bin, binEdgesMetres.length + 1));
  const counts = sumOverMembers(net, scene, trackerHits, isInBin);
  const means = meanOf(net, sumOverMembers(net, scene, trackerHits, net.multiply(isInBin, moments)), counts);
  const table = net.concat([means, log1p(net, counts)], 1);
  const [bins, features] = net.shapeOf(table);
  return net.reshape(table, [bins * features]);
}

function learnedReadout(net: Network, scene: Scene, grouping: Grouping, config: SetConfig): Readout {
  const { embedding, count } = grouping.tracker;
  const inputs = [layerNorm({ name: "norm" })(net, embedding), binnedMoments(net, scene, grouping)];
  const opinion = net.chain(
    net.concat(inputs, 0),
    dense(net.shapeOf(embedding)[0], { name: "hidden", activation: "gelu" }),
    dense(1, { name: "output", initial: 0, activation: "tanh" }),
  );
  const reach = net.affine(net.clip(count, -Infinity, 1), config.tracker_momentum_max_log_correction);
  const correction = net.multiply(net.reshape(opinion, []), reach);
  return (logPt) => net.add(logPt, correction);
}

function circleReadout(net: Network, scene: Scene, { choice }: Grouping, config: SetConfig): Readout {
  const slot = indexIf(net, scene.measured.isTracker, choice);
  const [points, groups] = [transversePosition(net, scene.elements), groupedBy(net, slot, scene.slots)];
  const circle = fitCircle(net, points, groups);
  const scatter = net.apply(
    "sqrt",
    groups.mean(net.apply("power", distanceFrom(net, circle, points, groups), 2)),
  );
  const { span, isFittable } = judgeTracks(net, scene.elements, slot, scene.slots);
  const isFitted = net.multiply(isFittable, net.arithmetic("less", scatter, net.affine(span, mostScatter)));
  const inverse = inversePt(net, circle, config.tracker_group_magnetic_field);
  const anchor = net.affine(
    net.apply("log", net.clip(inverse, 1 / fittedPtGeV.most, 1 / fittedPtGeV.least)),
    -1,
  );
  // The usual head cannot know whether there was a fit, so offsets from one have a head of their own.
  const offset = dense(1, { name: "circle_offset", initial: 0 });
  return (logPt, state) => net.where(isFitted, net.add(anchor, net.reshape(offset(net, state), [])), logPt);
}

export function chooseReadout(
  net: Network,
  scene: Scene,
  grouping: Grouping,
  config: SetConfig,
): Readout | undefined {
  if (config.tracker_momentum_readout) return learnedReadout(net, scene, grouping, config);
  return config.tracker_group_readout ? circleReadout(net, scene, grouping, config) : undefined;
}
