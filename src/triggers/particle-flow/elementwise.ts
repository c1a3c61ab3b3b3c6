/** The element-wise output: each element gives one particle or none. */

import { InputError } from "../../index.ts";
import { byName } from "../../toolkit.ts";
import { crossEntropy, focalLoss, type Network } from "../../train.ts";
import { type BlockOptions, ffn } from "./blocks.ts";
import { classCodes, classOf, isCharged, signedCode } from "./classes.ts";
import { chargeOf, trackType } from "./columns.ts";
import type { Config } from "./config.ts";
import type { HeadMode } from "./elementwise-config.ts";
import { addJetLoss, jetExamples } from "./jet-loss.ts";
import {
  joinKinematics,
  type KinematicName,
  type Kinematics,
  kinematicNames,
  kinematicTerms,
  minimizeTerms,
  taskWeights,
} from "./kinematic-loss.ts";
import { sizesOf } from "./structure-config.ts";
import { channelsOf, column, equals, not } from "./tensors.ts";
import { type Elements, elementColumns, type FlowEvent, type HeadBuilder, type Particle } from "./types.ts";

const presenceFactor = 10;
/** The columns of the targets: those of `kinematicNames`, and then pT in GeV. */
const targetWidth = kinematicNames.length + 1;
const mostLogRatio = 30;
const mostEta = 20;

/** What a head reads. `own` is the element's value of the quantity. */
type HeadInputs = Readonly<{
  embedding: number;
  type: number;
  own: number;
  options: BlockOptions;
  initial?: number;
}>;

/** With outputs of 0, every mode but the direct ones gives the element's own value, and so starts near the answer. */
function regress(net: Network, name: string, mode: HeadMode, inputs: HeadInputs): number {
  const { embedding, type, own, options, initial } = inputs;
  const types = channelsOf(net, type);
  const outputs = (part: string, count: number): number =>
    ffn(name + part, count, options, initial)(net, embedding);
  const single = (): number => column(net, outputs("", 1), 0);
  const ofOwnType = (values: number): number => net.sumAll(net.multiply(values, type));
  const line = (slope: number, offset: number): number =>
    net.add(net.multiply(net.affine(slope, 1, 1), own), offset);
  switch (mode) {
    case "none":
      return own;
    case "direct":
      return single();
    case "additive":
      return net.add(own, single());
    case "multiplicative":
      return net.multiply(own, net.affine(single(), 1, 1));
    case "linear": {
      const both = outputs("", 2);
      return line(column(net, both, 0), column(net, both, 1));
    }
    case "direct-elemtype":
      return ofOwnType(outputs("", types));
    case "direct-elemtype-split":
      return ofOwnType(
        net.concat(
          Array.from({ length: types }, (_, at) => outputs(`_${at}`, 1)),
          -1,
        ),
      );
    case "linear-elemtype":
      return line(ofOwnType(outputs("_slope", types)), ofOwnType(outputs("_offset", types)));
  }
}

/** pT and E are logarithms of their ratio to the element's. */
function predictKinematics(
  net: Network,
  { raw, type }: Elements,
  embedding: number,
  config: Config,
): Kinematics {
  const head = (name: KinematicName, own: number): number =>
    regress(net, name, config[`${name}_mode`], {
      embedding,
      type,
      own,
      options: sizesOf(config),
      // The energy's head goes through a ReLU, which learns nothing at 0.
      ...(name !== "energy" && { initial: 0 }),
    });
  const logarithm = (at: number): number => net.apply("log", net.clip(column(net, raw, at), 1e-12, Infinity));
  const [ownPt, ownEnergy] = [logarithm(elementColumns.pt), logarithm(elementColumns.energy)];
  const logRatio = (name: "pt" | "energy", own: number): number =>
    config[`${name}_mode`].startsWith("direct") ? head(name, own) : net.subtract(head(name, own), own);
  const pt = net.clip(logRatio("pt", ownPt), -mostLogRatio, mostLogRatio);
  const eta = net.clip(head("eta", column(net, raw, elementColumns.eta)), -mostEta, mostEta);
  const massless = net.add(
    net.add(pt, net.subtract(ownPt, ownEnergy)),
    net.apply("log", net.apply("cosh", eta)),
  );
  return {
    pt,
    eta,
    sin_phi: head("sin_phi", column(net, raw, elementColumns.sinPhi)),
    cos_phi: head("cos_phi", column(net, raw, elementColumns.cosPhi)),
    energy: net.add(net.stopGradient(massless), net.clip(logRatio("energy", ownEnergy), 0, mostLogRatio)),
  };
}

type Predictions = Readonly<{ presence: number; classes: number; kinematics: Kinematics }>;

function leastLogOdds({ presence_threshold }: Config): number {
  return Math.log(presence_threshold / (1 - presence_threshold));
}

function addLosses(net: Network, { rows, raw }: Elements, predicted: Predictions, config: Config): void {
  const label = net.label("target_class", channelsOf(net, predicted.classes), rows);
  const isAbsent = net.slice(label, -1, 0, 1);
  const presence = net.concat([isAbsent, not(net, isAbsent)], -1);
  const isPresent = column(net, presence, 1);
  const targets = net.target("target_kinematics", [targetWidth], rows);
  const wanted = byName(kinematicNames, (name) => column(net, targets, kinematicNames.indexOf(name)));
  const presenceLoss =
    config.presence_gamma > 0
      ? focalLoss(net, predicted.presence, presence, config.presence_gamma)
      : crossEntropy(net, predicted.presence, presence);
  const terms = {
    presence: { value: presenceLoss },
    class: { value: net.multiply(focalLoss(net, predicted.classes, label), isPresent) },
    ...kinematicTerms(net, predicted.kinematics, wanted, {
      ptGeV: column(net, targets, targetWidth - 1),
      isPresent,
    }),
  };
  minimizeTerms(net, terms, taskWeights(net, terms, config, presenceFactor));
  if (config.jet_loss_weight === 0) return;
  const logOdds = net.subtract(column(net, predicted.presence, 1), column(net, predicted.presence, 0));
  const isFound = net.arithmetic("less", net.scalar(leastLogOdds(config)), logOdds);
  const gain = net.multiply(isFound, net.apply("exp", predicted.kinematics.pt));
  // Otherwise tracks would make up for lost photons, by many times their own resolution.
  const isTrack = equals(net, column(net, raw, elementColumns.type), trackType);
  addJetLoss(net, rows, net.where(isTrack, net.stopGradient(gain), gain), config.jet_loss_weight);
}

function finiteOrZero(value: number): number {
  return Number.isFinite(value) ? value : 0;
}

function targetsOf(events: readonly FlowEvent[], codes: readonly number[]): Record<string, Float32Array> {
  const classes = new Float32Array(events.reduce((rows, { count }) => rows + count, 0));
  const kinematics = new Float32Array(classes.length * targetWidth);
  let first = 0;
  for (const { id, truth, elements, count, width } of events) {
    if (!truth)
      throw new InputError(`event ${id}`, "it has no true particles to learn", "Use simulated events.");
    for (const target of truth.targets) {
      const { element, pt, eta, phi, energy } = target;
      if (element < 0) continue;
      const logRatio = (value: number, at: number): number =>
        finiteOrZero(Math.log(value / elements[element * width + at]));
      classes[first + element] = classOf(target, codes);
      kinematics.set(
        [
          logRatio(pt, elementColumns.pt),
          eta,
          Math.sin(phi),
          Math.cos(phi),
          logRatio(energy, elementColumns.energy),
          pt,
        ],
        (first + element) * targetWidth,
      );
    }
    first += count;
  }
  return { target_class: classes, target_kinematics: kinematics };
}

function bestClass(logits: ArrayLike<number>, row: number, classes: number): number {
  let best = 0;
  for (let at = 1; at < classes; at++)
    if (logits[row * classes + at] > logits[row * classes + best]) best = at;
  return best;
}

/** Turns the outputs `presence`, `class` and `kinematics` into each event's particles. */
function elementwiseParticles(
  { presence, class: logits, kinematics }: Readonly<Record<string, ArrayLike<number>>>,
  events: readonly FlowEvent[],
  config: Config,
): Particle[][] {
  const [codes, threshold] = [classCodes[config.dataset], leastLogOdds(config)];
  let row = 0;
  return events.map((event) => {
    const particles: Particle[] = [];
    for (let element = 0; element < event.count; element++, row++) {
      const code = codes[bestClass(logits, row, codes.length)];
      if (!(presence[2 * row + 1] - presence[2 * row] > threshold) || code === 0) continue;
      const [logPt, eta, sinPhi, cosPhi, logEnergy] = kinematicNames.map((_, at) =>
        finiteOrZero(kinematics[row * kinematicNames.length + at]),
      );
      const pt = Math.exp(logPt) * event.elements[element * event.width + elementColumns.pt];
      const energy = Math.exp(logEnergy) * event.elements[element * event.width + elementColumns.energy];
      const charge = isCharged(code) ? chargeOf(event, element) : 0;
      if (pt > 0 && energy > 0)
        particles.push({
          pid: signedCode(code, charge),
          charge,
          pt,
          eta,
          phi: Math.atan2(sinPhi, cosPhi),
          energy,
        });
    }
    return particles;
  });
}

export const elementwiseHead: HeadBuilder<Config> = (net, elements, embeddings, config) => {
  const codes = classCodes[config.dataset];
  const predicted = {
    presence: ffn("presence", 2, sizesOf(config))(net, embeddings.identity),
    classes: ffn("class", codes.length, sizesOf(config))(net, embeddings.identity),
    kinematics: predictKinematics(net, elements, embeddings.kinematics, config),
  };
  net.output("presence", predicted.presence);
  net.output("class", predicted.classes);
  net.output("kinematics", joinKinematics(net, predicted.kinematics));
  addLosses(net, elements, predicted, config);
  return {
    examples(events, withTruth) {
      const hasJets = config.jet_loss_weight > 0;
      if (!withTruth) return { values: {}, counts: hasJets ? { jets: new Int32Array(events.length) } : {} };
      const jets = hasJets ? jetExamples(events) : { values: {} };
      return { ...jets, values: { ...jets.values, ...targetsOf(events, codes) } };
    },
    particles: (outputs, events) => elementwiseParticles(outputs, events, config),
  };
};
