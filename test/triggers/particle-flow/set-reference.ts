/** The set decoder for one event, in plain loops over plain numbers. It shares nothing with the product. */

import { unaryFunctions } from "../../../src/model/functions.ts";

export const range = (length) => [...Array(length).keys()];
export const total = (values) => values.reduce((sum, value) => sum + value, 0);
export const dot = (left, right) => total(left.map((value, at) => value * right[at]));
export const argMax = (values) => values.indexOf(Math.max(...values));
export const softmax = (logits) =>
  logits.map((own) => 1 / total(logits.map((other) => Math.exp(other - own))));
export const chargedClasses = [1, 4, 5];
const plus = (...vectors) => vectors[0].map((_, at) => total(vectors.map((vector) => vector[at])));
const unit = (vector) => vector.map((value) => value / Math.hypot(...vector));
const gelu = (vector) => vector.map((value) => unaryFunctions.gelu(value, 0));

export function weightedMean(vectors, weights, width) {
  return range(width).map((at) =>
    total(weights)
      ? dot(
          weights,
          vectors.map((row) => row[at]),
        ) / total(weights)
      : 0,
  );
}

export function hitsOf({ count, width, elements }) {
  return range(count).map((at) => {
    const row = [...elements.subarray(at * width, (at + 1) * width)];
    const [type, pt, eta, sine, cosine, energy] = row;
    const [x, y, z] = row.slice(6, 9).map((millimetres) => millimetres / 1000);
    const [phi, rho, surface] = [
      Math.atan2(sine, cosine),
      Math.hypot(x, y),
      row[12] ? `${row.slice(12, 15)}` : at,
    ];
    return { at, row, type, pt, eta, phi, energy, x, y, z, rho, surface };
  });
}

/** Finds the direction of the normal by search, and gives the centre and the radius. */
export function circleThrough(hits, weights = hits.map(() => 1)) {
  const mean = (value) => dot(weights, hits.map(value)) / total(weights);
  const [x0, y0] = [mean(({ x }) => x), mean(({ y }) => y)];
  const square = ({ x, y }) => (x - x0) ** 2 + (y - y0) ** 2;
  const meanSquare = mean(square);
  const attempt = (angle) => {
    const across = ({ x, y }) => (x - x0) * Math.cos(angle) + (y - y0) * Math.sin(angle);
    const excess = (hit) => square(hit) - meanSquare;
    const bend = -mean((hit) => across(hit) * excess(hit)) / mean((hit) => excess(hit) ** 2);
    return { angle, bend, miss: mean((hit) => (across(hit) + bend * excess(hit)) ** 2) };
  };
  let best = attempt(0);
  for (let step = 1; step > 1e-9; step /= 2)
    best = [-2, -1, 0, 1, 2]
      .map((count) => attempt(best.angle + count * step))
      .sort((a, b) => a.miss - b.miss)[0];
  const [x, y] = [x0 - Math.cos(best.angle) / (2 * best.bend), y0 - Math.sin(best.angle) / (2 * best.bend)];
  const radius = Math.sqrt(meanSquare + 1 / (4 * best.bend ** 2));
  return { radius, distance: (hit) => Math.hypot(hit.x - x, hit.y - y) - radius };
}

const spanOf = (hits) => Math.max(...hits.map(({ rho }) => rho)) - Math.min(...hits.map(({ rho }) => rho));
export const isFittable = (hits) =>
  hits.length >= 4 && new Set(hits.map(({ surface }) => surface)).size >= 3 && spanOf(hits) >= 0.1;

function cellMates(hits, hit, size) {
  const key = ({ type, eta, phi }) =>
    `${[type, Math.floor((eta + 10) / size), Math.floor((phi + Math.PI) / size)]}`;
  return hits.filter((other) => key(other) === key(hit));
}

function chooseSeeds(hits, config) {
  const best = (list, merit) => list.toSorted((left, right) => merit(right) - merit(left));
  const hardness = ({ pt, energy }) => Math.log1p(pt) + Math.log1p(energy);
  const mates = (hit) => cellMates(hits, hit, config.proposal_grid_size);
  const appeal = (hit) => (hit.type === 1 ? -Math.hypot(hit.rho, hit.z) : hit.energy);
  const offers =
    config.proposal_mode === "topk"
      ? best(hits, hardness)
      : best(
          hits.filter((hit) => best(mates(hit), appeal)[0] === hit),
          (hit) => total(mates(hit).map(({ type, energy }) => (type === 1 ? 1 : energy))),
        );
  const tracker = offers
    .filter(({ type }) => type === 1)
    .slice(0, Math.round(config.num_slots * config.tracker_query_fraction));
  const line = [...tracker, ...offers.filter(({ type }) => type === 2), ...offers, ...best(hits, hardness)];
  return [...new Set(line)].slice(0, config.num_slots);
}

function layersOf(weights) {
  const linear = (name, x) =>
    [...weights[`set.${name}.bias`]].map((bias, out, { length }) =>
      x.reduce((sum, value, at) => sum + value * weights[`set.${name}.weights`][at * length + out], bias),
    );
  const norm = (name, x) => {
    const centred = x.map((value) => value - total(x) / x.length);
    const deviation = Math.sqrt(dot(centred, centred) / x.length + 1e-5);
    return centred.map(
      (value, at) => (value / deviation) * weights[`set.${name}.gamma`][at] + weights[`set.${name}.beta`][at],
    );
  };
  const mlp = (name, x) => linear(`${name}.output`, gelu(linear(`${name}.hidden`, x)));
  const attention = (name, x, others, heads) => {
    const [query, size] = [linear(`${name}.query`, x), x.length / heads];
    const [keys, values] = ["key", "value"].map((part) =>
      others.map((other) => linear(`${name}.${part}`, other)),
    );
    const mixed = range(heads).flatMap((head) => {
      const part = (vector) => vector.slice(head * size, (head + 1) * size);
      return weightedMean(
        values.map(part),
        softmax(keys.map((key) => dot(part(query), part(key)) / Math.sqrt(size))),
        size,
      );
    });
    return linear(`${name}.output`, mixed);
  };
  return { linear, norm, mlp, attention };
}

function startSlot({ linear, mlp }, learned, seed, hits, config) {
  if (!seed) return { state: learned, eta: 0, phi: 0, anchors: [0, 0] };
  let { eta, phi } = seed;
  let anchors = config.use_seed_anchors ? [Math.log(seed.pt), Math.log(seed.energy)] : [0, 0];
  const parts = [learned, linear("seed", seed.embedding)];
  if (config.use_aggregate_anchors) {
    const mates = cellMates(hits, seed, config.aggregate_grid_size);
    const directions = mates.map((hit) => [hit.eta, Math.sin(hit.phi), Math.cos(hit.phi)]);
    const [middle, sine, cosine] = weightedMean(
      directions,
      mates.map((hit) => (hit.type === 2 ? hit.energy : 1)),
      3,
    );
    const [pt, energy] = ["pt", "energy"].map((name) => total(mates.map((hit) => hit[name])));
    const sizes = [mates.length, pt, energy].map(Math.log1p);
    parts.push(mlp("aggregate", [...sizes, middle, ...unit([sine, cosine]), 2 - seed.type, seed.type - 1]));
    if (seed.type === 2) {
      [eta, phi] = [middle, Math.atan2(sine, cosine)];
      anchors = [Math.log(energy / Math.cosh(eta)), Math.log1p(energy)];
    }
  }
  return { state: plus(...parts, mlp("reference", [eta, Math.sin(phi), Math.cos(phi)])), eta, phi, anchors };
}

function sharesOf(logits, config) {
  const places = range(config.num_slots);
  if (!config.hit_grouping_sparse) return places.map((slot) => Number(slot === argMax(logits)));
  const kept = places
    .toSorted((left, right) => logits[right] - logits[left])
    .slice(0, config.hit_grouping_topk);
  const shares = softmax(
    [...kept, config.num_slots].map((at) => logits[at] / config.hit_grouping_temperature),
  );
  return places.map((slot) => shares[kept.indexOf(slot)] ?? 0);
}

function learnedCorrection({ norm, mlp }, hits, shares, embedding) {
  const bins = [0, 0.1, 0.3, 0.7].flatMap((low, bin, edges) => {
    const inside = hits.map(({ rho }, at) => (rho >= low && rho < (edges[bin + 1] ?? 99) ? shares[at] : 0));
    const moments = hits.map(({ x, y, z, rho }) => [
      x,
      y,
      z,
      rho,
      (0.1 * x) / rho ** 2,
      (0.1 * y) / rho ** 2,
      x * x,
      y * y,
      x * y,
      z * rho,
    ]);
    return [...weightedMean(moments, inside, 10), Math.log1p(total(inside))];
  });
  const [opinion] = mlp("readout", [...norm("readout.norm", embedding), ...bins]);
  return Math.log(1.5) * Math.tanh(opinion) * Math.min(1, total(shares));
}

function circleAnchor(hits, tesla) {
  if (!isFittable(hits)) return undefined;
  const { radius, distance } = circleThrough(hits);
  const scatter = Math.hypot(...hits.map(distance)) / Math.sqrt(hits.length);
  return scatter < 0.02 * spanOf(hits)
    ? Math.log(Math.min(1000, Math.max(0.05, 0.299792458 * tesla * radius)))
    : undefined;
}

/** Updates the slots, and gives each hit's logits. */
function group(layers, slots, hits, config) {
  const keys = slots.map(({ state }) => unit(layers.linear("grouping.slot_keys", state)));
  const logits = hits.map(({ embedding }) => [
    ...keys.map((key) => 10 * dot(key, unit(layers.linear("grouping.hit_keys", embedding)))),
    ...layers.linear("grouping.background", embedding),
  ]);
  for (const [place, slot] of slots.entries()) {
    const [tracker, calorimeter] = [1, 2].map((type) =>
      hits.map((hit) => (hit.type === type ? sharesOf(logits[hit.at], config)[place] : 0)),
    );
    const means = [tracker, calorimeter].map((shares) =>
      weightedMean(
        hits.map((hit) => hit.embedding),
        shares,
        slot.state.length,
      ),
    );
    const sizes = [
      total(tracker),
      total(calorimeter),
      dot(
        calorimeter,
        hits.map((hit) => hit.energy),
      ),
    ];
    slot.state = plus(
      slot.state,
      layers.linear("grouping.update", [...means.flat(), ...sizes.map(Math.log1p)]),
    );
    if (config.tracker_momentum_readout) slot.correction = learnedCorrection(layers, hits, tracker, means[0]);
    if (config.tracker_group_readout)
      slot.fitted = circleAnchor(
        hits.filter(({ at }) => tracker[at]),
        config.tracker_group_magnetic_field,
      );
  }
  return logits;
}

function applyLayer({ norm, attention, mlp }, name, slots, hits, config) {
  const { num_sectors: sectors, num_heads: heads } = config;
  const sectorOf = ({ phi }) =>
    Math.floor(((Math.atan2(Math.sin(phi), Math.cos(phi)) + Math.PI) / (2 * Math.PI)) * sectors);
  const near = (slot, others, reach) =>
    others.filter((other) => {
      const gap = Math.abs(sectorOf(slot) - sectorOf(other));
      return config.attention_mode !== "sectorized" || Math.min(gap, sectors - gap) <= reach;
    });
  const add = (change) => {
    for (const [at, delta] of slots.map(change).entries()) slots[at].state = plus(slots[at].state, delta);
  };
  const seen = (slot) =>
    near(slot, hits, config.sector_neighbors).map((hit) => norm(`${name}.memory_norm`, hit.embedding));
  add((slot) => attention(`${name}.cross`, norm(`${name}.cross_norm`, slot.state), seen(slot), heads));
  const own = ({ state }) => norm(`${name}.self_norm`, state);
  add((slot) => attention(`${name}.self`, own(slot), near(slot, slots, 0).map(own), heads));
  add(({ state }) => mlp(name, norm(`${name}.feed_norm`, state)));
}

function predictSlot({ norm, linear }, slot, layer, config) {
  const state = norm("norm", slot.state);
  const [presence, classes] = [linear("presence", state), linear("class", state)];
  if (config.query_init === "learned") {
    const [pt, eta, sine, cosine, energy] = linear("momentum", state);
    return { presence, classes, kinematics: [pt, eta, ...unit([sine, cosine]), energy] };
  }
  const [alongEta, alongPhi] = linear(`reference_${layer}.move`, state).map(Math.tanh);
  slot.eta += (config.local_attention_radius ?? 1) * alongEta;
  slot.phi += (config.local_attention_radius ?? 1) * alongPhi;
  let [pt, energy] = plus(linear("scales", state), slot.anchors);
  const isCharged = chargedClasses.includes(1 + argMax(classes.slice(1)));
  const isFitted = isCharged && slot.fitted !== undefined;
  if (isCharged) pt += slot.correction ?? 0;
  if (isFitted) pt = slot.fitted + linear("circle_offset", state)[0];
  return {
    presence,
    classes,
    isFitted,
    kinematics: [pt, slot.eta, Math.sin(slot.phi), Math.cos(slot.phi), energy],
  };
}

/** `hits` carry their embeddings. */
export function decodeEvent(hits, weights, config) {
  const layers = layersOf(weights);
  const seeds = config.query_init === "learned" ? [] : chooseSeeds(hits, config);
  const width = weights["set.queries"].length / config.num_slots;
  const slots = range(config.num_slots).map((at) =>
    startSlot(
      layers,
      [...weights["set.queries"].subarray(at * width, (at + 1) * width)],
      seeds[at],
      hits,
      config,
    ),
  );
  const logits = config.hit_grouping ? group(layers, slots, hits, config) : [];
  const predictions = range(config.num_layers).map((at) => {
    applyLayer(layers, `layer_${at + 1}`, slots, hits, config);
    return slots.map((slot) => predictSlot(layers, slot, at + 1, config));
  });
  return { predictions, logits, seeds: slots.map((_, at) => seeds[at]?.at ?? -1) };
}
