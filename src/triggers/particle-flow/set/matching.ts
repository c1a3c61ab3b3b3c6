/** Gives each target its own slot, at the least total cost. */

import { munkres } from "munkres";
import { InputError } from "../../../index.ts";
import { logSoftmax, type Network } from "../../../train.ts";
import { joinKinematics, kinematicNames } from "../kinematic-loss.ts";
import type { SetConfig } from "./config.ts";
import type { Prediction } from "./decoder.ts";
import { eventName, type Wanted } from "./targets.ts";

/** One event's rows, flat. Kinematics are log pT, eta, sin phi, cos phi and log E. */
export type Candidates = Readonly<{
  /** log P(absent) and log P(present) of each slot. */
  logPresence: ArrayLike<number>;
  logClasses: ArrayLike<number>;
  slotKinematics: ArrayLike<number>;
  targetClasses: ArrayLike<number>;
  targetKinematics: ArrayLike<number>;
}>;

type Momentum = Readonly<{ logPt: number; eta: number; phi: number; logEnergy: number }>;

function momentaOf(rows: ArrayLike<number>): Momentum[] {
  return Array.from({ length: rows.length / kinematicNames.length }, (_, row) => {
    const at = row * kinematicNames.length;
    return {
      logPt: rows[at],
      eta: rows[at + 1],
      phi: Math.atan2(rows[at + 2], rows[at + 3]),
      logEnergy: rows[at + 4],
    };
  });
}

/** One row for each target, with a cost for each slot. */
function costMatrix(candidates: Candidates, weights: SetConfig["matcher"]): Float64Array[] {
  const { logPresence, logClasses, targetClasses } = candidates;
  const slots = momentaOf(candidates.slotKinematics);
  const classes = logClasses.length / slots.length;
  const perDistance = weights.geometry / weights.dr_scale;
  const perLogPt = weights.pt / weights.log_pt_scale;
  const perLogEnergy = weights.energy / weights.log_energy_scale;
  const costs = new Float64Array(targetClasses.length * slots.length);
  return momentaOf(candidates.targetKinematics).map((wanted, target) => {
    const row = costs.subarray(target * slots.length, (target + 1) * slots.length);
    for (let slot = 0; slot < slots.length; slot++) {
      const { logPt, eta, phi, logEnergy } = slots[slot];
      const across = Math.PI - Math.abs(Math.PI - Math.abs(phi - wanted.phi));
      row[slot] =
        perDistance * Math.sqrt((eta - wanted.eta) ** 2 + across ** 2) +
        perLogPt * Math.abs(logPt - wanted.logPt) +
        perLogEnergy * Math.abs(logEnergy - wanted.logEnergy) -
        weights.presence * logPresence[2 * slot + 1] -
        weights.pid * logClasses[slot * classes + targetClasses[target]];
    }
    return row;
  });
}

function requireFinite(costs: readonly Float64Array[], place: string): void {
  for (const [target, row] of costs.entries())
    for (let slot = 0; slot < row.length; slot++)
      if (!Number.isFinite(row[slot]))
        throw new InputError(
          place,
          `the cost of matching target ${target} to slot ${slot} is ${row[slot]}`,
          "The model's outputs have overflowed: lower lr, or standardise the inputs.",
        );
}

/** The slot of each target. There must be no more targets than slots. `place` names the event. */
export function assignSlots(
  candidates: Candidates,
  weights: SetConfig["matcher"],
  place: string,
): Int32Array {
  const costs = costMatrix(candidates, weights);
  requireFinite(costs, place);
  const slots = new Int32Array(costs.length);
  for (const [target, slot] of munkres(costs)) slots[target] = slot;
  return slots;
}

/** An index on the targets. It has no gradient. */
export function matchTargets(
  net: Network,
  prediction: Prediction,
  wanted: Wanted,
  config: SetConfig,
): number {
  const inputs = [
    logSoftmax(net, prediction.presence),
    logSoftmax(net, prediction.classes),
    joinKinematics(net, prediction.kinematics),
    wanted.classIndex,
    joinKinematics(net, wanted.kinematics),
    wanted.eventId,
  ];
  const [slot] = net.hostStep("matching", inputs, [{ shape: [], rows: wanted.rows }], (given, [slots]) => {
    const [logPresence, logClasses, slotKinematics, targetClasses, targetKinematics, id] = given;
    const candidates = { logPresence, logClasses, slotKinematics, targetClasses, targetKinematics };
    slots.set(assignSlots(candidates, config.matcher, eventName(id)));
  });
  return slot;
}
