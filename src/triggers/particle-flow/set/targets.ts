/** The truth that the set losses read: its tensors, and their values for a batch. */

import { InputError } from "../../../index.ts";
import { byName } from "../../../toolkit.ts";
import type { Examples, Network, Rows } from "../../../train.ts";
import { classOf, isCharged } from "../classes.ts";
import { trackType } from "../columns.ts";
import { type Kinematics, kinematicNames } from "../kinematic-loss.ts";
import { column } from "../tensors.ts";
import { elementColumns, type FlowEvent, type Target, type Truth } from "../types.ts";
import type { SetConfig } from "./config.ts";

export type Wanted = Readonly<{
  rows: Rows;
  classIndex: number;
  kinematics: Kinematics;
  /** On events, for `eventName`. */
  eventId: number;
}>;

/** An event's 64-bit number travels as four digits, each of which float32 holds exactly. */
const idShifts = [48n, 32n, 16n, 0n];

function idDigits(id: FlowEvent["id"]): number[] {
  const whole = typeof id === "bigint" ? id : BigInt(Math.trunc(id));
  return idShifts.map((shift) => Number(BigInt.asUintN(16, whole >> shift)));
}

export function eventName(digits: ArrayLike<number>): string {
  return `event ${BigInt.asIntN(
    64,
    idShifts.reduce((id, shift, at) => id + (BigInt(digits[at]) << shift), 0n),
  )}`;
}

export function declareTargets(net: Network): Wanted {
  const rows = net.rows("targets");
  const kinematics = net.target("target_kinematics", [kinematicNames.length], rows);
  return {
    rows,
    classIndex: net.target("target_class", [], rows),
    kinematics: byName(kinematicNames, (name) => column(net, kinematics, kinematicNames.indexOf(name))),
    eventId: net.target("event_id", [idShifts.length]),
  };
}

type Lesson = Readonly<{ targets: readonly Target[]; owners: Int32Array }>;

/** The places of the targets that are to be learned. */
function keptTargets({ targets, owners }: Truth, config: SetConfig): number[] {
  const owning = new Set(owners);
  return [...targets.keys()].filter(
    (at) => config.targets === "all" || targets[at].element >= 0 || owning.has(at),
  );
}

/** Names the fullest event, so that the remedy is enough for all. */
export function requireSlots(events: readonly FlowEvent[], config: SetConfig): void {
  const counts = events.map(({ truth }) => (truth ? keptTargets(truth, config).length : 0));
  const most = counts.reduce((largest, count) => Math.max(largest, count), 0);
  if (most > config.num_slots)
    throw new InputError(
      `event ${events[counts.indexOf(most)].id}`,
      `it has ${most} targets, and the set decoder only ${config.num_slots} slots`,
      `Raise set_decoder.num_slots to ${most} or more, or use the element-wise output.`,
    );
}

/** The targets to be learned, with the elements' owners numbered among them. */
function lessonOf({ id, truth }: FlowEvent, config: SetConfig): Lesson {
  if (!truth)
    throw new InputError(`event ${id}`, "it has no truth to learn from", "Train on a simulated file.");
  const kept = keptTargets(truth, config);
  const places = new Map(kept.map((at, place) => [at, place]));
  return {
    targets: kept.map((at) => truth.targets[at]),
    owners: truth.owners.map((at) => places.get(at) ?? -1),
  };
}

function kinematicsOf({ pt, eta, phi, energy }: Target, id: FlowEvent["id"]): number[] {
  const row = [Math.log(pt), eta, Math.sin(phi), Math.cos(phi), Math.log(energy)];
  if (row.every(Number.isFinite)) return row;
  throw new InputError(
    `event ${id}`,
    `a target with pT ${pt}, eta ${eta}, phi ${phi} and energy ${energy} has no finite matching cost`,
    "Give every target a positive pT and energy and a finite direction, or remove it.",
  );
}

/** Rescales the weights so that each group has the same total and their sum stays. Group -1 is left alone. */
function balance(weights: Float32Array, groups: Int32Array): void {
  const totals = new Map<number, number>();
  for (const [hit, group] of groups.entries())
    if (group >= 0) totals.set(group, (totals.get(group) ?? 0) + weights[hit]);
  const even = [...totals.values()].reduce((sum, total) => sum + total, 0) / totals.size;
  for (const [hit, group] of groups.entries())
    if (group >= 0) weights[hit] *= even / (totals.get(group) ?? even);
}

function hitWeights(
  event: FlowEvent,
  { targets, owners }: Lesson,
  codes: readonly number[],
  config: SetConfig,
): Float32Array {
  const weights = Float32Array.from(owners, (owner) =>
    owner < 0 ? config.hit_grouping_background_weight : 1,
  );
  const types = owners.map((_, hit) => event.elements[hit * event.width + elementColumns.type]);
  if (config.hit_grouping_tracker_particle_balanced) {
    const hasCharge = targets.map((target) => isCharged(codes[classOf(target, codes)]));
    balance(
      weights,
      owners.map((owner, hit) => (types[hit] === trackType && hasCharge[owner] ? owner : -1)),
    );
  }
  if (config.hit_grouping_detector_balanced) balance(weights, types);
  return weights;
}

export function targetExamples(
  events: readonly FlowEvent[],
  codes: readonly number[],
  config: SetConfig,
): Pick<Examples, "values" | "counts"> {
  requireSlots(events, config);
  const lessons = events.map((event) => lessonOf(event, config));
  const hits = config.hit_grouping && {
    hit_owner: lessons.flatMap(({ owners }) => Array.from(owners)),
    hit_weight: lessons.flatMap((lesson, at) => Array.from(hitWeights(events[at], lesson, codes, config))),
  };
  return {
    counts: { targets: lessons.map(({ targets }) => targets.length) },
    values: {
      target_kinematics: lessons.flatMap(({ targets }, at) =>
        targets.flatMap((target) => kinematicsOf(target, events[at].id)),
      ),
      target_class: lessons.flatMap(({ targets }) => targets.map((target) => classOf(target, codes))),
      event_id: events.flatMap(({ id }) => idDigits(id)),
      ...hits,
    },
  };
}
