/** Hit grouping: each hit joins a slot, or the background, and each slot learns what joined it. */

import { dense, type Network } from "../../../train.ts";
import {
  asColumn,
  below,
  counting,
  indexIf,
  joinColumns,
  log1p,
  oneHot,
  sumColumns,
  unitLength,
} from "../tensors.ts";
import type { SetConfig } from "./config.ts";
import type { Scene } from "./scene.ts";

/** For each hit, [K] slots (or -1) and its share in each. Without sparse grouping, K is 1 and the share is whole. */
export type Membership = Readonly<{ slots: number; shares: number }>;

/** For each slot, the summed shares of some hits, and their mean embedding. */
type Pool = Readonly<{ count: number; embedding: number }>;

export type Grouping = Readonly<{
  /** [slots + 1] for each hit, with the background last. */
  logits: number;
  /** For each hit, its best slot, or -1 for the background. */
  choice: number;
  /** Unit vectors, whose products give the logits. */
  hitKeys: number;
  slotKeys: number;
  trackerHits: Membership;
  tracker: Pool;
  /** To be added to the slots. */
  update: number;
}>;

const sharpness = 10;
/** Below any product of unit vectors. */
const ruledOut = -1e4;

/** Keys broadcast against each other. */
export function affinity(net: Network, hitKeys: number, slotKeys: number): number {
  return net.affine(sumColumns(net, net.multiply(hitKeys, slotKeys)), sharpness);
}

/** For each slot, the sum of `value` over its hits, by their shares. */
export function sumOverMembers(net: Network, { slots }: Scene, members: Membership, value: number): number {
  const shares = net.reshape(members.shares, [
    ...net.shapeOf(members.shares),
    ...net.shapeOf(value).map(() => 1),
  ]);
  return net.scatterRows("sum", net.multiply(shares, value), members.slots, slots);
}

export function meanOf(net: Network, total: number, count: number): number {
  return net.divide(total, net.clip(count, 1e-6, Infinity));
}

function pool(net: Network, scene: Scene, members: Membership): Pool {
  const count = net.scatterRows("sum", members.shares, members.slots, scene.slots);
  return { count, embedding: meanOf(net, sumOverMembers(net, scene, members, scene.memory), count) };
}

/** The places of the `count` largest scores, best first. */
function bestPlaces(net: Network, scores: number, count: number): number {
  const places = [net.argMax(scores, 0)];
  for (let left = scores; places.length < count; places.push(net.argMax(left, 0))) {
    const isTaken = oneHot(net, net.reshape(places[places.length - 1], []), net.shapeOf(scores)[0]);
    left = net.where(isTaken, net.scalar(ruledOut), left);
  }
  return net.concat(places, 0);
}

export function groupHits(net: Network, scene: Scene, state: number, config: SetConfig): Grouping {
  const { memory, measured } = scene;
  const keysOf = (name: string, value: number): number =>
    unitLength(net, dense(config.hit_grouping_dim, { name })(net, value));
  const [hitKeys, slotKeys] = [keysOf("hit_keys", memory), keysOf("slot_keys", state)];
  const table = net.transpose(net.gatherRows(slotKeys, counting(net, config.num_slots)), [1, 0]);
  const scores = net.matMulByEvent(net.affine(hitKeys, sharpness), table);
  const background = dense(1, { name: "background" })(net, memory);
  const logits = net.concat([scores, background], 0);
  const best = net.reshape(net.argMax(logits, 0), []);
  const choice = indexIf(net, below(net, best, config.num_slots), best);

  const share = (): Membership => {
    const slots = bestPlaces(net, net.stopGradient(scores), config.hit_grouping_topk);
    const kept = net.concat([affinity(net, hitKeys, net.gatherRows(slotKeys, slots)), background], 0);
    const shares = net.softmax(net.affine(kept, 1 / config.hit_grouping_temperature), 0);
    return { slots, shares: net.slice(shares, 0, 0, config.hit_grouping_topk) };
  };
  const members = config.hit_grouping_sparse
    ? share()
    : { slots: asColumn(net, choice), shares: net.constant([1]) };
  const only = (isKept: number): Membership => ({ ...members, slots: indexIf(net, isKept, members.slots) });
  const [trackerHits, calorimeterHits] = [only(measured.isTracker), only(measured.isCalorimeter)];
  const [tracker, calorimeter] = [pool(net, scene, trackerHits), pool(net, scene, calorimeterHits)];
  const energy = sumOverMembers(net, scene, calorimeterHits, measured.energy);
  const sizes = log1p(net, joinColumns(net, [tracker.count, calorimeter.count, energy]));
  const summary = net.concat([tracker.embedding, calorimeter.embedding, sizes], 0);
  const update = dense(net.shapeOf(state)[0], { name: "update", initial: 0 })(net, summary);
  return { logits, choice, hitKeys, slotKeys, trackerHits, tracker, update };
}
