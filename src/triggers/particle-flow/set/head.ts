/** The set output: a fixed number of slots, each of which may become a particle. See docs/flow-sets.md. */

import { InputError } from "../../../index.ts";
import { sigmoid, upTo } from "../../../toolkit.ts";
import type { Network } from "../../../train.ts";
import { scoped } from "../blocks.ts";
import { classCodes, type Dataset, isCharged, readsHits, signedCode } from "../classes.ts";
import { chargeOf } from "../columns.ts";
import { joinKinematics, kinematicNames, type LossConfig } from "../kinematic-loss.ts";
import type { Elements, Embeddings, FlowEvent, Head, Particle } from "../types.ts";
import type { SetConfig } from "./config.ts";
import { decode } from "./decoder.ts";
import { addHitLosses } from "./hit-losses.ts";
import { addParticleLosses } from "./losses.ts";
import { matchTargets } from "./matching.ts";
import { measure, type Scene } from "./scene.ts";
import { declareTargets, targetExamples } from "./targets.ts";

export type SetHeadConfig = LossConfig & Readonly<{ dataset: Dataset; set_decoder: SetConfig }>;
type Outputs = Parameters<Head["particles"]>[0];

/** `slot` counts through the batch. No head predicts a charge, so only a slot that a track seeded knows its own. */
function particleIn(outputs: Outputs, event: FlowEvent, slot: number, config: SetHeadConfig): Particle[] {
  const row = (name: string, width: number): number[] =>
    Array.from({ length: width }, (_, at) => outputs[name][slot * width + at]);
  const [absent, present] = row("slot_presence", 2);
  if (sigmoid(present - absent) < config.set_decoder.presence_threshold) return [];
  const codes = classCodes[config.dataset];
  const logits = row("slot_class", codes.length).slice(1);
  const code = codes[1 + logits.indexOf(Math.max(...logits))];
  const seed = outputs.slot_seed?.[slot] ?? -1;
  const charge = isCharged(code) && seed >= 0 ? chargeOf(event, seed) : 0;
  const [logPt, eta, sine, cosine, logEnergy] = row("slot_kinematics", kinematicNames.length);
  const [pt, phi] = [Math.exp(logPt), Math.atan2(sine, cosine)];
  // E has a head of its own, and below the momentum it would give an imaginary mass.
  const energy = Math.max(Math.exp(logEnergy), pt * Math.cosh(eta));
  if (Number.isFinite(present - absent + code + pt + eta + phi + energy))
    return [{ pid: signedCode(code, charge), charge, pt, eta, phi, energy }];
  throw new InputError(
    `event ${event.id}`,
    "the model's outputs are not finite",
    "Check that its features are in the units that the model was trained on.",
  );
}

function createScene(
  net: Network,
  elements: Elements,
  { identity, kinematics }: Embeddings,
  config: SetHeadConfig,
): Scene {
  return {
    elements,
    areHits: readsHits(config.dataset),
    measured: measure(net, elements),
    memory: identity === kinematics ? identity : net.affine(net.add(identity, kinematics), 0.5),
    slots: net.rows("slots", { count: config.set_decoder.num_slots }),
  };
}

export function setHead(
  net: Network,
  elements: Elements,
  embeddings: Embeddings,
  config: SetHeadConfig,
): Head {
  const [options, codes] = [config.set_decoder, classCodes[config.dataset]];
  const scene = createScene(net, elements, embeddings, config);
  const { predictions, seeds, grouping } = scoped(net, "set", () => decode(net, scene, codes, options));
  const last = predictions[predictions.length - 1];
  net.output("slot_presence", last.presence);
  net.output("slot_class", last.classes);
  net.output("slot_kinematics", joinKinematics(net, last.kinematics));
  if (seeds) net.output("slot_seed", seeds.element);
  if (grouping) net.output("hit_slot", grouping.choice);

  const wanted = declareTargets(net);
  const matched = { slots: scene.slots, wanted, slotOf: matchTargets(net, last, wanted, options) };
  addParticleLosses(net, predictions, matched, config);
  if (grouping) addHitLosses(net, scene, matched, grouping, codes, options);
  const slots = upTo(options.num_slots);
  return {
    examples: (events, withTruth) =>
      withTruth
        ? targetExamples(events, codes, options)
        : { values: {}, counts: { targets: events.map(() => 0) } },
    particles: (outputs, events) =>
      events.map((event, at) =>
        event.count === 0
          ? []
          : slots.flatMap((slot) => particleIn(outputs, event, at * slots.length + slot, config)),
      ),
  };
}
