/** The losses on which hits a slot collects. */

import { InputError } from "../../../index.ts";
import { quantileOfSorted } from "../../../toolkit.ts";
import { logSoftmax, type Network } from "../../../train.ts";
import { isCharged } from "../classes.ts";
import {
  asColumn,
  atLeast,
  column,
  counting,
  countPointers,
  indexIf,
  isAmong,
  not,
  oneHot,
  smoothL1,
  sumColumns,
} from "../tensors.ts";
import {
  type Circle,
  distanceFrom,
  fitCircle,
  groupedBy,
  inversePt,
  judgeTracks,
  transversePosition,
  weightedBy,
} from "./circle.ts";
import type { SetConfig } from "./config.ts";
import { affinity, type Grouping } from "./grouping.ts";
import type { Matched } from "./losses.ts";
import type { Scene } from "./scene.ts";
import { eventName, type Wanted } from "./targets.ts";

/** Tensors on hits, but for `isOfClass`, which is on targets. */
type Tracks = Readonly<{
  /** [slots + 1], the logarithm of the chance of each choice. */
  logChances: number;
  /** The chance of the right choice. */
  ownChance: number;
  /** The target that made a tracker hit, or -1. */
  owner: number;
  isOfClass(accepts: (code: number) => boolean): number;
}>;

/** Electrons radiate, so their hits lie on no one circle. */
const roundTracks = [211, 13];
const curvatureWidth = 0.2;
const leastInversePt = 0.02;
const fieldCheck = { leastTracks: 8, leastPtGeV: 1, mostRatio: 1.25 };

function addOverlapLoss(
  net: Network,
  scene: Scene,
  { slots, wanted, slotOf }: Matched,
  tracks: Tracks,
  config: SetConfig,
): void {
  const chances = net.apply("exp", net.slice(tracks.logChances, 0, 0, config.num_slots));
  const claims = net.segment(
    "sum",
    net.multiply(scene.measured.isTracker, chances),
    net.eventOf(scene.elements.rows),
  );
  const claimed = net.gatherRows(
    net.scatterRows("sum", claims, counting(net, config.num_slots), slots),
    slotOf,
  );
  const own = countPointers(net, tracks.owner, wanted.rows);
  const shared = net.scatterRows("sum", tracks.ownChance, tracks.owner, wanted.rows);
  const overlap = net.divide(net.affine(shared, 2), net.clip(net.add(own, claimed), 1, Infinity));
  net.minimize(net.affine(not(net, overlap), config.tracker_overlap_loss_weight), {
    name: "tracker_overlap",
    weights: net.multiply(tracks.isOfClass(isCharged), atLeast(net, own, 1)),
  });
}

/** An index [most] on targets: the tracker hits that their slots are likeliest to collect, and -1 when those run out. */
function bestHits(
  net: Network,
  scene: Scene,
  { wanted, slotOf }: Matched,
  logChances: number,
  isWanted: number,
  most: number,
): number {
  const choices = net.shapeOf(logChances)[0];
  const inputs = [logChances, scene.measured.isTracker, indexIf(net, isWanted, slotOf)];
  const [best] = net.hostStep(
    "best_hits",
    inputs,
    [{ shape: [most], rows: wanted.rows }],
    ([chances, isTracker, slots], [hits]) => {
      const trackerHits = [...isTracker.keys()].filter((hit) => isTracker[hit] === 1);
      hits.fill(-1);
      for (const [target, slot] of slots.entries()) {
        if (slot < 0) continue;
        const ranked = trackerHits.toSorted(
          (left, right) => chances[right * choices + slot] - chances[left * choices + slot],
        );
        hits.set(ranked.slice(0, most), target * most);
      }
    },
  );
  return best;
}

/** Passes `weights` on, unless nearly all of an event's stiff tracks say that the field is another. */
function inCheckedField(
  net: Network,
  wanted: Wanted,
  circle: Circle,
  weights: number,
  tesla: number,
): number {
  const pt = net.apply("exp", wanted.kinematics.pt);
  const inputs = [weights, pt, net.multiply(pt, inversePt(net, circle, 1)), wanted.eventId];
  const outputs = [{ shape: [], rows: wanted.rows }];
  const [checked] = net.hostStep("field_check", inputs, outputs, ([given, pts, fields, id], [passed]) => {
    passed.set(given);
    const seen = fields.filter((_, at) => given[at] > 0 && pts[at] > fieldCheck.leastPtGeV).sort();
    if (seen.length < fieldCheck.leastTracks) return;
    const [low, middle, high] = [0.1, 0.5, 0.9].map((share) => quantileOfSorted(seen, share));
    if (low > tesla * fieldCheck.mostRatio || high < tesla / fieldCheck.mostRatio)
      throw new InputError(
        eventName(id),
        `its tracks bend as in ${middle.toFixed(1)} T, and the curvature loss assumes ${tesla} T`,
        "Set set_decoder.tracker_group_magnetic_field to the detector's field.",
      );
  });
  return checked;
}

function addCircleLosses(
  net: Network,
  scene: Scene,
  matched: Matched,
  grouping: Grouping,
  tracks: Tracks,
  config: SetConfig,
): void {
  const { wanted, slotOf } = matched;
  const { isFittable } = judgeTracks(net, scene.elements, tracks.owner, wanted.rows);
  const weights = net.multiply(
    isFittable,
    tracks.isOfClass((code) => roundTracks.includes(code)),
  );
  const best = bestHits(net, scene, matched, tracks.logChances, weights, config.tracker_loss_max_hits);
  // A logit less its log-chance is the same for all of a hit's choices.
  const logTotal = net.subtract(column(net, grouping.logits, 0), column(net, tracks.logChances, 0));
  const logits = affinity(
    net,
    net.gatherRows(grouping.hitKeys, best),
    net.gatherRows(grouping.slotKeys, slotOf),
  );
  const chances = net.multiply(
    atLeast(net, best, 0),
    net.apply("exp", net.subtract(logits, net.gatherRows(logTotal, best))),
  );
  const positions = transversePosition(net, scene.elements);
  const [points, likely] = [net.gatherRows(positions, best), weightedBy(net, chances)];
  const circle = fitCircle(net, positions, groupedBy(net, tracks.owner, wanted.rows));
  if (config.tracker_geometry_loss_weight > 0) {
    const millimetres = net.affine(distanceFrom(net, circle, points, likely), 1000);
    const loss = likely.mean(asColumn(net, smoothL1(net, millimetres)));
    net.minimize(net.affine(loss, config.tracker_geometry_loss_weight), {
      name: "tracker_geometry",
      weights,
    });
  }
  if (config.tracker_curvature_loss_weight > 0) {
    const fitted = inversePt(net, fitCircle(net, points, likely), config.tracker_group_magnetic_field);
    const truth = net.apply("exp", net.affine(wanted.kinematics.pt, -1));
    const error = net.divide(net.subtract(fitted, truth), net.clip(truth, leastInversePt, Infinity));
    net.minimize(net.affine(smoothL1(net, error, curvatureWidth), config.tracker_curvature_loss_weight), {
      name: "tracker_curvature",
      weights: inCheckedField(net, wanted, circle, weights, config.tracker_group_magnetic_field),
    });
  }
}

/** `codes` holds the PDG code of each class. */
export function addHitLosses(
  net: Network,
  scene: Scene,
  matched: Matched,
  grouping: Grouping,
  codes: readonly number[],
  config: SetConfig,
): void {
  const { wanted, slotOf } = matched;
  const owner = net.target("hit_owner", [], scene.elements.rows);
  const weights = net.target("hit_weight", [], scene.elements.rows);
  const isOwned = atLeast(net, owner, 0);
  const slot = net.gatherRows(slotOf, owner);
  const label = oneHot(net, net.where(isOwned, slot, net.scalar(config.num_slots)), config.num_slots + 1);
  const logChances = logSoftmax(net, grouping.logits);
  const ownLogChance = sumColumns(net, net.multiply(label, logChances));
  net.minimize(net.affine(ownLogChance, -config.hit_grouping_loss_weight), { name: "hit_grouping", weights });
  net.metric("hit_accuracy", net.arithmetic("equal", grouping.choice, slot), isOwned);
  const tracks: Tracks = {
    logChances,
    ownChance: net.apply("exp", ownLogChance),
    owner: indexIf(net, scene.measured.isTracker, owner),
    isOfClass: (accepts) => isAmong(net, wanted.classIndex, codes.map(accepts)),
  };
  if (config.tracker_overlap_loss_weight > 0) addOverlapLoss(net, scene, matched, tracks, config);
  if (config.tracker_geometry_loss_weight > 0 || config.tracker_curvature_loss_weight > 0)
    addCircleLosses(net, scene, matched, grouping, tracks, config);
}
