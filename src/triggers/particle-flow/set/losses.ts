/** The losses on a slot's presence, class and kinematics, and on the event's sums. */

import { byName } from "../../../toolkit.ts";
import { crossEntropy, type Network, type Rows } from "../../../train.ts";
import {
  type Kinematics,
  kinematicNames,
  kinematicTerms,
  type LossConfig,
  minimizeTerms,
  type Terms,
  taskWeights,
} from "../kinematic-loss.ts";
import { atLeast, channelsOf, column, countPointers, joinColumns, oneHot, smoothL1 } from "../tensors.ts";
import type { SetConfig } from "./config.ts";
import type { Prediction } from "./decoder.ts";
import { etaLimit } from "./scene.ts";
import type { Wanted } from "./targets.ts";

/** `slotOf` is the matching: an index on the targets. */
export type Matched = Readonly<{ slots: Rows; wanted: Wanted; slotOf: number }>;

/** Far above any collider's reach. It keeps the sums of an untrained model finite. */
const mostLogGeV = 15;

function termsOf(
  net: Network,
  prediction: Prediction,
  { slots, wanted, slotOf }: Matched,
  config: SetConfig,
): Terms {
  const isMatched = countPointers(net, slotOf, slots);
  const label = oneHot(net, wanted.classIndex, channelsOf(net, prediction.classes));
  const predicted = byName(kinematicNames, (name) => net.gatherRows(prediction.kinematics[name], slotOf));
  const truth = { ptGeV: net.apply("exp", wanted.kinematics.pt), isPresent: atLeast(net, slotOf, 0) };
  const huberDelta = config.momentum_loss === "huber" ? config.momentum_huber_delta : undefined;
  return {
    presence: {
      value: crossEntropy(net, prediction.presence, oneHot(net, isMatched, 2)),
      weights: net.where(isMatched, net.scalar(1), net.scalar(config.no_object_weight)),
    },
    class: { value: crossEntropy(net, net.gatherRows(prediction.classes, slotOf), label) },
    ...kinematicTerms(net, predicted, wanted.kinematics, truth, { huberDelta }),
  };
}

function chanceOf(net: Network, { presence }: Prediction): number {
  return column(net, net.softmax(presence, 0), 1);
}

function cardinalityLoss(net: Network, prediction: Prediction, { slots, wanted }: Matched): number {
  const expected = net.segment("sum", chanceOf(net, prediction), net.eventOf(slots));
  return smoothL1(net, net.subtract(expected, net.countOf(wanted.rows)));
}

/** px, py, pz and E, and the size against which an error in each is judged. */
function fourMomentum(net: Network, kinematics: Kinematics): Readonly<{ vector: number; sizes: number }> {
  const [pt, energy] = [kinematics.pt, kinematics.energy].map((log) =>
    net.apply("exp", net.clip(log, -Infinity, mostLogGeV)),
  );
  const eta = net.clip(kinematics.eta, -etaLimit, etaLimit);
  const parts = [kinematics.cos_phi, kinematics.sin_phi, net.apply("sinh", eta)].map((part) =>
    net.multiply(pt, part),
  );
  const length = net.multiply(pt, net.apply("cosh", eta));
  return {
    vector: joinColumns(net, [...parts, energy]),
    sizes: joinColumns(net, [length, length, length, energy]),
  };
}

function closureLoss(net: Network, prediction: Prediction, { slots, wanted }: Matched): number {
  const weighted = net.multiply(chanceOf(net, prediction), fourMomentum(net, prediction.kinematics).vector);
  const { vector, sizes } = fourMomentum(net, wanted.kinematics);
  const [total, scale] = [vector, sizes].map((value) => net.segment("sum", value, net.eventOf(wanted.rows)));
  const gap = net.subtract(net.segment("sum", weighted, net.eventOf(slots)), total);
  return smoothL1(net, net.divide(gap, net.clip(scale, 1, Infinity)));
}

/** The earlier layers reuse the last one's matching and task weights. */
export function addParticleLosses(
  net: Network,
  predictions: readonly Prediction[],
  matched: Matched,
  config: LossConfig & Readonly<{ set_decoder: SetConfig }>,
): void {
  const options = config.set_decoder;
  const [earlier, last] = [predictions.slice(0, -1), predictions[predictions.length - 1]];
  const lastTerms = termsOf(net, last, matched, options);
  const weights = taskWeights(net, lastTerms, config, 1);
  const addLayer = (prediction: Prediction, terms: Terms, prefix: string, factor: number): void => {
    minimizeTerms(net, terms, weights, { prefix, factor });
    const weight = factor * options.cardinality_loss_weight;
    if (weight > 0)
      net.minimize(net.affine(cardinalityLoss(net, prediction, matched), weight), {
        name: `${prefix}cardinality`,
      });
  };
  addLayer(last, lastTerms, "", 1);
  if (options.auxiliary_loss_weight > 0)
    for (const [at, prediction] of earlier.entries())
      addLayer(
        prediction,
        termsOf(net, prediction, matched, options),
        `layer_${at + 1}_`,
        options.auxiliary_loss_weight / earlier.length,
      );
  if (options.event_consistency_loss_weight > 0)
    net.minimize(net.affine(closureLoss(net, last, matched), options.event_consistency_loss_weight), {
      name: "closure",
    });
}
