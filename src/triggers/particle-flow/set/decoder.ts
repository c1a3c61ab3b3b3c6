/** The set decoder: queries, layers and heads. */

import { dense, type Layer, layerNorm, type Network } from "../../../train.ts";
import { scoped } from "../blocks.ts";
import { isCharged } from "../classes.ts";
import type { Kinematics } from "../kinematic-loss.ts";
import { atLeast, channelsOf, columns, counting, isAmong, joinColumns, sum, unitLength } from "../tensors.ts";
import type { SetConfig } from "./config.ts";
import { type Grouping, groupHits } from "./grouping.ts";
import { decoderLayer } from "./layer.ts";
import { chooseReadout, type Readout } from "./readout.ts";
import type { Direction, Scene } from "./scene.ts";
import { type Seeds, seedSlots } from "./seeds.ts";

/** Tensors on slots. `presence` [2] and `classes` are logits. */
export type Prediction = Readonly<{ presence: number; classes: number; kinematics: Kinematics }>;

/** `predictions` has one for each layer. */
export type Decoded = Readonly<{
  predictions: readonly Prediction[];
  seeds: Seeds | undefined;
  grouping: Grouping | undefined;
}>;

function learnedQueries(net: Network, { memory, slots }: Scene, count: number): number {
  const table = net.parameter(
    "queries",
    [count, channelsOf(net, memory)],
    (random) => 0.02 * random.normal(),
  );
  return net.scatterRows("sum", table, counting(net, count), slots);
}

/** What a slot's seed adds to its learned vector. */
function describeSeeds(net: Network, { element, embedding, reference, aggregate }: Seeds): number {
  const width = channelsOf(net, embedding);
  const mlp = (name: string, value: number): number =>
    scoped(net, name, () =>
      net.chain(
        value,
        dense(width, { name: "hidden", activation: "gelu" }),
        dense(width, { name: "output" }),
      ),
    );
  const direction = [reference.eta, net.apply("sin", reference.phi), net.apply("cos", reference.phi)];
  const parts = [
    dense(width, { name: "seed" })(net, embedding),
    mlp("reference", joinColumns(net, direction)),
  ];
  if (aggregate !== undefined) parts.push(mlp("aggregate", aggregate));
  return net.multiply(atLeast(net, element, 0), sum(net, ...parts));
}

function refine(net: Network, { eta, phi }: Direction, state: number, step: number): Direction {
  // From zero, so that training starts at the seeds' directions, which are already good.
  const move = dense(2, { name: "move", initial: 0, activation: "tanh" })(net, state);
  const [alongEta, alongPhi] = columns(net, net.affine(move, step));
  return { eta: net.add(eta, alongEta), phi: net.add(phi, alongPhi) };
}

function freeKinematics(net: Network, outputs: number): Kinematics {
  const [pt, eta, , , energy] = columns(net, outputs);
  const [sine, cosine] = columns(net, unitLength(net, net.slice(outputs, 0, 2, 4)));
  return { pt, eta, sin_phi: sine, cos_phi: cosine, energy };
}

function seededKinematics(
  net: Network,
  outputs: number,
  { anchors }: Seeds,
  { eta, phi }: Direction,
): Kinematics {
  const [pt, energy] = columns(net, anchors === undefined ? outputs : net.add(outputs, anchors));
  return { pt, eta, sin_phi: net.apply("sin", phi), cos_phi: net.apply("cos", phi), energy };
}

/** Class 0, no particle, is the presence head's to decide, so it is passed over. */
function seemsCharged(net: Network, classes: number, codes: readonly number[]): number {
  const best = net.reshape(net.argMax(net.slice(classes, 0, 1, codes.length), 0), []);
  return isAmong(net, best, codes.slice(1).map(isCharged));
}

/** The heads, whose weights all layers share. */
function createHeads(
  net: Network,
  codes: readonly number[],
  seeds: Seeds | undefined,
  readout: Readout | undefined,
): (state: number, reference: Direction | undefined) => Prediction {
  const [presence, classify]: Layer[] = [
    dense(2, { name: "presence" }),
    dense(codes.length, { name: "class" }),
  ];
  const regress = seeds ? dense(2, { name: "scales", initial: 0 }) : dense(5, { name: "momentum" });
  return (state, reference) => {
    const [classes, outputs] = [classify(net, state), regress(net, state)];
    const plain =
      seeds && reference ? seededKinematics(net, outputs, seeds, reference) : freeKinematics(net, outputs);
    const pt = readout
      ? net.where(seemsCharged(net, classes, codes), readout(plain.pt, state), plain.pt)
      : plain.pt;
    return { presence: presence(net, state), classes, kinematics: { ...plain, pt } };
  };
}

/** `codes` holds the PDG code of each class. */
export function decode(net: Network, scene: Scene, codes: readonly number[], config: SetConfig): Decoded {
  const seeds = config.query_init === "input-conditioned" ? seedSlots(net, scene, config) : undefined;
  const learned = learnedQueries(net, scene, config.num_slots);
  const queries = seeds ? net.add(learned, describeSeeds(net, seeds)) : learned;
  const grouping = config.hit_grouping
    ? scoped(net, "grouping", () => groupHits(net, scene, queries, config))
    : undefined;
  const readout = grouping && scoped(net, "readout", () => chooseReadout(net, scene, grouping, config));
  const predict = createHeads(net, codes, seeds, readout);
  const normalize = layerNorm({ name: "norm" });
  const predictions: Prediction[] = [];
  let state = grouping ? net.add(queries, grouping.update) : queries;
  let reference = seeds?.reference;
  for (let layer = 1; layer <= config.num_layers; layer++) {
    state = scoped(net, `layer_${layer}`, () => decoderLayer(net, scene, state, reference?.phi, config));
    const normal = normalize(net, state);
    reference = scoped(
      net,
      `reference_${layer}`,
      () => reference && refine(net, reference, normal, config.local_attention_radius ?? 1),
    );
    predictions.push(predict(normal, reference));
  }
  return { predictions, seeds, grouping };
}
