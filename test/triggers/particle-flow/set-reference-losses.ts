/** The set losses and the matching, in plain loops. Each loss is a list of [value, weight], to be averaged. */

import { chargedClasses, circleThrough, dot, isFittable, range, softmax, total } from "./set-reference.ts";

const smooth = (error, beta = 1) =>
  Math.abs(error) < beta ? error ** 2 / (2 * beta) : Math.abs(error) - beta / 2;
const classOf = ({ pid }) => [0, 211, 130, 22, 11, 13].indexOf(Math.abs(pid));
const chance = ({ presence }) => softmax(presence)[1];
export const wantedOf = ({ pt, eta, phi, energy }) => [
  Math.log(pt),
  eta,
  Math.sin(phi),
  Math.cos(phi),
  Math.log(energy),
];

function costOf(slot, target, weights) {
  const [pt, eta, sine, cosine, energy] = slot.kinematics;
  const turn = Math.atan2(sine, cosine) - target.phi;
  return (
    -weights.presence * Math.log(chance(slot)) -
    weights.pid * Math.log(softmax(slot.classes)[classOf(target)]) +
    (weights.geometry * Math.hypot(eta - target.eta, Math.atan2(Math.sin(turn), Math.cos(turn)))) /
      weights.dr_scale +
    (weights.pt * Math.abs(pt - Math.log(target.pt))) / weights.log_pt_scale +
    (weights.energy * Math.abs(energy - Math.log(target.energy))) / weights.log_energy_scale
  );
}

/** Tries every way to give the targets their own slots. */
export function matchByBruteForce(slots, targets, weights) {
  const costs = targets.map((target) => slots.map((slot) => costOf(slot, target, weights)));
  const ways = targets.reduce(
    (starts) =>
      starts.flatMap((start) =>
        range(slots.length)
          .filter((slot) => !start.includes(slot))
          .map((slot) => [...start, slot]),
      ),
    [[]],
  );
  const price = (way) => total(way.map((slot, target) => costs[target][slot]));
  return ways.reduce((best, way) => (price(way) < price(best) ? way : best));
}

function layerLosses(slots, targets, way, config) {
  const kinematic = (at, weight) =>
    targets.map((target, place) => {
      const error = slots[way[place]].kinematics[at] - wantedOf(target)[at];
      const isHuber = config.momentum_loss === "huber" && (at === 0 || at === 4);
      const loss = isHuber && Math.abs(error) > 0.2 ? 0.4 * (Math.abs(error) - 0.1) : error ** 2;
      return [weight * Math.sqrt(target.pt) * loss, 1];
    });
  const excess = total(slots.map(chance)) - targets.length;
  return {
    presence: slots.map((slot, at) =>
      way.includes(at)
        ? [-Math.log(chance(slot)), 1]
        : [-Math.log(1 - chance(slot)), config.no_object_weight],
    ),
    class: targets.map((target, at) => [-Math.log(softmax(slots[way[at]].classes)[classOf(target)]), 1]),
    pt: kinematic(0, 1),
    eta: kinematic(1, 0.01),
    sin_phi: kinematic(2, 0.01),
    cos_phi: kinematic(3, 0.01),
    energy: kinematic(4, 1),
    ...(config.cardinality_loss_weight && {
      cardinality: [[config.cardinality_loss_weight * smooth(excess), 1]],
    }),
  };
}

function closure(slots, targets, weight) {
  const vector = ([pt, eta, sine, cosine, energy]) => [
    ...[cosine, sine, Math.sinh(eta)].map((part) => part * Math.exp(pt)),
    Math.exp(energy),
  ];
  return range(4).map((axis) => {
    const found = total(slots.map((slot) => chance(slot) * vector(slot.kinematics)[axis]));
    const size = total(targets.map(({ pt, eta, energy }) => (axis === 3 ? energy : pt * Math.cosh(eta))));
    return [
      weight *
        smooth((found - total(targets.map((target) => vector(wantedOf(target))[axis]))) / Math.max(1, size)),
      1,
    ];
  });
}

function groupingWeights(hits, tracks, config) {
  const weights = hits.map(({ owner }) => (owner < 0 ? config.hit_grouping_background_weight : 1));
  if (config.hit_grouping_tracker_particle_balanced)
    for (const { own } of tracks)
      for (const { at } of own)
        weights[at] = total(tracks.map((track) => track.own.length)) / tracks.length / own.length;
  if (!config.hit_grouping_detector_balanced) return weights;
  const systems = new Set(hits.map(({ type }) => type)).size;
  return hits.map(
    ({ at, type }) =>
      (weights[at] * total(weights)) /
      systems /
      total(weights.filter((_, other) => hits[other].type === type)),
  );
}

function hitLosses(hits, logits, targets, way, config) {
  const chances = logits.map(softmax);
  const trackerHits = hits.filter(({ type }) => type === 1);
  const tracks = targets
    .map((target, at) => ({
      target,
      own: trackerHits.filter(({ owner }) => owner === at),
      odds: (hit) => chances[hit.at][way[at]],
    }))
    .filter(({ target, own }) => chargedClasses.includes(classOf(target)) && own.length > 0);
  const weights = groupingWeights(hits, tracks, config);
  const circles = tracks
    .filter(({ target, own }) => classOf(target) !== 4 && isFittable(own))
    .map((track) => ({
      ...track,
      best: trackerHits
        .toSorted((a, b) => track.odds(b) - track.odds(a))
        .slice(0, config.tracker_loss_max_hits),
    }));
  const losses = {
    hit_grouping: hits.map(({ at, owner }) => [
      -Math.log(chances[at][way[owner] ?? config.num_slots]),
      weights[at],
    ]),
    tracker_overlap: tracks.map(({ own, odds }) => [
      1 - (2 * total(own.map(odds))) / (own.length + total(trackerHits.map(odds))),
      1,
    ]),
    tracker_geometry: circles.map(({ own, odds, best }) => {
      const { distance } = circleThrough(own);
      return [
        dot(
          best.map(odds),
          best.map((hit) => smooth(1000 * distance(hit))),
        ) / total(best.map(odds)),
        1,
      ];
    }),
    tracker_curvature: circles.map(({ target, odds, best }) => {
      const pt =
        0.299792458 * config.tracker_group_magnetic_field * circleThrough(best, best.map(odds)).radius;
      return [smooth((1 / pt - 1 / target.pt) / Math.max(1 / target.pt, 0.02), 0.2), 1];
    }),
  };
  return Object.entries(losses).flatMap(([name, terms]) =>
    scaled({ [name]: terms }, config[`${name}_loss_weight`]),
  );
}

function scaled(losses, factor, prefix = "") {
  if (factor === 0) return [];
  return Object.entries(losses).map(([name, terms]) => [
    prefix + name,
    terms.map(([value, weight]) => [factor * value, weight]),
  ]);
}

/** `hits` carry their owners among `targets`. */
export function eventLosses(hits, { predictions, logits }, targets, config) {
  const last = predictions.at(-1);
  const way = matchByBruteForce(last, targets, config.matcher);
  const earlier = predictions
    .slice(0, -1)
    .flatMap((slots, at, { length }) =>
      scaled(
        layerLosses(slots, targets, way, config),
        config.auxiliary_loss_weight / length,
        `layer_${at + 1}_`,
      ),
    );
  return Object.fromEntries([
    ...scaled(layerLosses(last, targets, way, config), 1),
    ...earlier,
    ...scaled({ closure: closure(last, targets, 1) }, config.event_consistency_loss_weight),
    ...(config.hit_grouping ? hitLosses(hits, logits, targets, way, config) : []),
  ]);
}
