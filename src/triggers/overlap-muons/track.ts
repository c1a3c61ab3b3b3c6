/** The second part of the firmware: scored edges to a sector's best track, and that track's features. */

import type { ProgramBuilder, Signal } from "../../index.ts";
import { upTo } from "../../toolkit.ts";
import { collect, type Stubs, withNeighbours } from "./graph.ts";
import { bendLayers, type Detector, layerPairs, layers, nodeCount, slots } from "./layers.ts";

/** One stub at most for each layer. `isMember` marks them among the nodes. */
export type Track = Stubs & Readonly<{ isMember: Signal; layerCount: Signal }>;

/** A drift tube's bend counts as a layer, as in the present finder. */
export const leastLayers = 3;
export const featureFraction = 6;
export const featureCount = layerPairs.length + bendLayers + layers.length + 2;
/** Scores count towards a stub's support in these steps of their code, up to the second number. */
const support = { shift: 3, most: 7 };
/** A logit of -1, since losing a muon's only edge costs more than taking in a stray stub. */
const leastScore = -8;
const leastEta = 64;

/**
 * The seed is the stub whose accepted edges have the highest scores in sum. The track is all within two accepted edges
 * of it, and of two stubs in a layer the better supported.
 */
export function buildTrack(builder: ProgramBuilder, stubs: Stubs, isEdge: Signal, scores: Signal): Track {
  const isAccepted = isEdge.and(scores.greaterOrEqual(leastScore));
  const supports = collect(
    builder,
    "add",
    isAccepted.select(scores.shiftRight(support.shift).clamp(1, support.most), 0),
  );
  const isSeed = supports.argMax().equal(upTo(nodeCount));
  const reached = withNeighbours(builder, withNeighbours(builder, isSeed, isAccepted), isAccepted).and(
    stubs.isPresent,
  );
  const inSlot = (values: Signal, slot: number): Signal => values.reshape([-1, slots]).at(slot, 1);
  const [hasFirst, hasSecond] = [inSlot(reached, 0), inSlot(reached, 1)];
  const takesSecond = hasSecond.and(hasFirst.not().or(inSlot(supports, 1).greater(inSlot(supports, 0))));
  const chosen = (values: Signal): Signal =>
    takesSecond.slice(0, values.size / slots).select(inSlot(values, 1), inSlot(values, 0));
  const isPresent = hasFirst.or(hasSecond);
  return {
    isPresent,
    phi: chosen(stubs.phi),
    bend: chosen(stubs.bend),
    eta: chosen(stubs.eta),
    isMember: builder.stack([hasFirst.and(takesSecond.not()), takesSecond], 1),
    layerCount: builder.concat([isPresent, isPresent.slice(0, bendLayers)], 0).sum(),
  };
}

/** Delta phi along each edge, the bends, which layers are there, and eta from two detectors. What is absent is 0. */
export function trackFeatures(builder: ProgramBuilder, { isPresent, phi, bend, eta }: Track): Signal {
  const [from, to] = [layerPairs.map((pair) => pair.from), layerPairs.map((pair) => pair.to)];
  const deltaPhi = phi.gather(to).subtract(phi.gather(from)).clamp(-128, 127);
  const etas = isPresent.select(eta.subtract(leastEta).maximum(0), 0);
  const etaIn = (kind: Detector): Signal =>
    etas
      .gather(layers.flatMap(({ detector }, layer) => (detector === kind ? [layer] : [])))
      .max()
      .reshape([1]);
  return builder.concat(
    [
      isPresent.gather(from).and(isPresent.gather(to)).select(deltaPhi, 0).shiftLeft(2),
      isPresent.slice(0, bendLayers).select(bend, 0).shiftLeft(1),
      isPresent.shiftLeft(featureFraction),
      etaIn("CSC").shiftLeft(1),
      etaIn("DT").shiftLeft(1),
    ],
    0,
  );
}
