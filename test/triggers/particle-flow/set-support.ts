import { z } from "zod";
import { Random } from "../../../src/index.ts";
import { Network, Trainer } from "../../../src/train.ts";
import { lossFields } from "../../../src/triggers/particle-flow/kinematic-loss.ts";
import { setConfig } from "../../../src/triggers/particle-flow/set/config.ts";
import { setHead } from "../../../src/triggers/particle-flow/set/head.ts";
import { normals } from "../../train/support.ts";
import { decodeEvent, hitsOf, range } from "./set-reference.ts";
import { eventLosses } from "./set-reference-losses.ts";

export const width = 8;
export const learned = { query_init: "learned" };
export const grouped = { hit_grouping: true, hit_grouping_dim: 4 };

function hitRow(type, [x, y, z], energy, layer) {
  const [rho, phi] = [Math.hypot(x, y), Math.atan2(y, x)];
  const pt = (energy * rho) / Math.hypot(rho, z);
  return [
    type,
    pt,
    Math.asinh(z / rho),
    Math.sin(phi),
    Math.cos(phi),
    energy,
    1000 * x,
    1000 * y,
    1000 * z,
    0,
    0,
    0,
    1,
    0,
    layer,
  ];
}

/** The point `length` metres along a track in 2 T. */
export function along({ pt, phi, eta }, length) {
  const radius = pt / (0.299792458 * 2);
  const turned = phi + length / radius;
  return [
    radius * (Math.sin(turned) - Math.sin(phi)),
    radius * (Math.cos(phi) - Math.cos(turned)),
    length * Math.sinh(eta),
  ];
}

/** Each particle is [pid, tracker hits, calorimeter hits, surfaces]. A last, unowned, one makes noise. */
export function toyEvent(id, particles, noise = [0, 0]) {
  const random = new Random(id);
  const hits = [];
  const targets = [...particles, [0, ...noise]].map(([pid, tracker, calorimeter, surfaces = 9], at) => {
    const [pt, eta, phi] = [
      0.8 + 2 * random.uniform(),
      0.7 * random.normal(),
      Math.PI * (2 * random.uniform() - 1),
    ];
    const element = tracker + calorimeter > 0 ? hits.length : -1;
    const target = { pid, charge: Number(tracker > 0), pt, eta, phi, energy: pt * Math.cosh(eta), element };
    const add = (type, length, blur, layer) => {
      const place = along(target, length).map((value) => value + blur * random.normal());
      hits.push({ owner: pid ? at : -1, row: hitRow(type, place, type * random.uniform(), layer) });
    };
    for (const layer of range(tracker)) add(1, 0.05 + 0.18 * layer, 1e-3, layer % surfaces);
    for (const layer of range(calorimeter)) add(2, 1.5, 0.05, layer);
    return target;
  });
  const truth = { targets: targets.slice(0, -1), owners: Int32Array.from(hits, ({ owner }) => owner) };
  return {
    id,
    count: hits.length,
    width: 15,
    elements: Float32Array.from(hits.flatMap(({ row }) => row)),
    truth,
  };
}

function withoutSurfaces(event) {
  return { ...event, elements: event.elements.map((value, at) => (at % 15 < 12 ? value : 0)) };
}

export const events = [
  toyEvent(
    1,
    [
      [211, 6, 2],
      [22, 0, 3],
      [-13, 5, 0],
      [11, 4, 1],
      [130, 0, 0],
    ],
    [2, 1],
  ),
  toyEvent(2, []),
  toyEvent(3, [], [1, 2]),
  toyEvent(4, [
    [211, 3, 1],
    [-211, 5, 1, 2],
    [211, 6, 0],
  ]),
  toyEvent(5, [[130, 0, 2]]),
  withoutSurfaces(toyEvent(6, [[13, 5, 0]])),
];

/** The hits of one particle are alike, as after some training, so that whole tracks join one slot. */
function embeddingsOf({ id, truth }) {
  return [...truth.owners].map((owner, at) =>
    [...normals(width, 100 * id + owner)].map((value, channel) =>
      Math.fround(value + 0.1 * normals(width, at + 1)[channel]),
    ),
  );
}

export function build(options) {
  const set_decoder = setConfig.parse({
    num_slots: 6,
    num_layers: 1,
    num_heads: 2,
    ffn_multiplier: 2,
    ...options,
  });
  const net = new Network("set", { seed: 2 });
  const rows = net.rows("elements");
  const raw = net.rowInput("raw", [15], rows);
  const memory = net.add(net.rowInput("memory", [width], rows), net.parameter("shift", [width], 0));
  const config = { ...z.object(lossFields).parse({}), dataset: "cld_hits", set_decoder };
  const head = setHead(
    net,
    { rows, raw, features: raw, type: raw },
    { identity: memory, kinematics: memory },
    config,
  );
  const trainer = new Trainer(net, { engine: "wasm", threads: 1 });
  // Layers that start at zero would hide their inputs.
  const weights = trainer.weights();
  for (const [at, [name, values]] of Object.entries(weights).entries())
    if (name !== "shift")
      values.set(normals(values.length, at + 1).map((nudge, place) => values[place] + 0.15 * nudge));
  trainer.load(weights);
  const batchOf = (chosen, withTruth = true) => {
    const { values, counts } = head.examples(chosen, withTruth);
    return {
      events: chosen.length,
      values: {
        ...values,
        raw: chosen.flatMap(({ elements }) => [...elements]),
        memory: chosen.flatMap(embeddingsOf).flat(),
      },
      counts: { ...counts, elements: chosen.map(({ count }) => count) },
    };
  };
  return { config: set_decoder, head, trainer, weights, batchOf };
}

export function referenceOf(event, weights, config) {
  const embeddings = embeddingsOf(event);
  const hits = hitsOf(event).map((hit) => ({
    ...hit,
    embedding: embeddings[hit.at],
    owner: event.truth.owners[hit.at],
  }));
  const decoded = decodeEvent(hits, weights, config);
  const targets = event.truth.targets.filter(({ element }) => element >= 0 || config.targets === "all");
  return {
    ...decoded,
    last: decoded.predictions.at(-1),
    losses: eventLosses(hits, decoded, targets, config),
  };
}
