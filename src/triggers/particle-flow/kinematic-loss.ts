/** The loss terms that both output modes share, and their fixed or calibrated weights. */

import { z } from "zod";
import { byName, sizeOf } from "../../toolkit.ts";
import { huberLoss, type Network, squaredError } from "../../train.ts";
import { count, weight } from "../fields.ts";
import { joinColumns } from "./tensors.ts";

export const kinematicNames = ["pt", "eta", "sin_phi", "cos_phi", "energy"] as const;
export type KinematicName = (typeof kinematicNames)[number];
const taskNames = ["presence", "class", ...kinematicNames] as const;
type TaskName = (typeof taskNames)[number];

/** Tensors of one shape, [] or [slots]. `pt` and `energy` are logarithms. */
export type Kinematics = Readonly<Record<KinematicName, number>>;
/** Stands for the mean of `value`, with `weights` of the same shape. */
export type Term = Readonly<{ value: number; weights?: number | undefined }>;
export type Terms = Readonly<Record<TaskName, Term>>;
/** Tensors that no event reaches. */
export type TaskWeights = Readonly<Record<TaskName, number>>;

const [leastWeight, mostWeight] = [0.01, 1000];

const usualWeights = { pt: 1, eta: 0.01, sin_phi: 0.01, cos_phi: 0.01, energy: 1 } as const;

export const lossFields = {
  loss_weighting: z
    .enum(["fixed", "calibrated"])
    .default("fixed")
    .describe("Calibrated weights make each term as large as the presence term was in the first steps."),
  calibration_steps: count(100, 1, 1_000_000, "The steps after which calibrated weights are frozen."),
  regression_loss_weights: z
    .strictObject({
      pt: weight(usualWeights.pt, "Of log pT."),
      eta: weight(usualWeights.eta, "Of eta."),
      sin_phi: weight(usualWeights.sin_phi, "Of sin phi."),
      cos_phi: weight(usualWeights.cos_phi, "Of cos phi."),
      energy: weight(usualWeights.energy, "Of log E."),
    })
    .prefault({})
    .describe("The fixed weights of the kinematic terms."),
};
export type LossConfig = Readonly<z.output<z.ZodObject<typeof lossFields>>>;

/** As the columns of one tensor, in the order of `kinematicNames`. */
export function joinKinematics(net: Network, kinematics: Kinematics): number {
  return joinColumns(
    net,
    kinematicNames.map((name) => kinematics[name]),
  );
}

export function hasOwnWeights({ regression_loss_weights: given }: LossConfig): boolean {
  return kinematicNames.some((name) => given[name] !== usualWeights[name]);
}

/**
 * Each is sqrt(target pT) times the error's square, averaged over where `isPresent` is 1. With `huberDelta`, twice a
 * Huber loss takes the square's place for pT and E.
 */
export function kinematicTerms(
  net: Network,
  predicted: Kinematics,
  wanted: Kinematics,
  { ptGeV, isPresent }: Readonly<{ ptGeV: number; isPresent: number }>,
  { huberDelta }: Readonly<{ huberDelta?: number | undefined }> = {},
): Record<KinematicName, Term> {
  const emphasis = net.apply("sqrt", ptGeV);
  return byName(kinematicNames, (name) => {
    const error =
      huberDelta !== undefined && (name === "pt" || name === "energy")
        ? net.affine(huberLoss(net, predicted[name], wanted[name], huberDelta), 2)
        : squaredError(net, predicted[name], wanted[name]);
    return { value: net.multiply(emphasis, error), weights: isPresent };
  });
}

function batchMean(net: Network, { value, weights }: Term): number {
  const total = (part: number): number => net.sumAll(net.acrossBatch("sum", net.stopGradient(part)));
  if (weights === undefined)
    return net.affine(
      net.sumAll(net.acrossBatch("mean", net.stopGradient(value))),
      1 / sizeOf(net.shapeOf(value)),
    );
  return net.divide(total(net.multiply(value, weights)), net.clip(total(weights), 1e-12, Infinity));
}

/** The sums are states, so a checkpoint keeps them. They stop growing when the calibration ends. */
function calibratedWeights(net: Network, terms: Terms, steps: number, presenceFactor: number): TaskWeights {
  const taken = net.state("steps", [], 0);
  const isCalibrating = net.arithmetic("less", taken, net.scalar(steps));
  net.update(taken, net.add(taken, isCalibrating));
  const sums = byName(taskNames, (name) => {
    const sum = net.state(name, [], 0);
    net.update(sum, net.add(sum, net.multiply(isCalibrating, batchMean(net, terms[name]))));
    return sum;
  });
  const reference = net.affine(sums.presence, presenceFactor);
  return byName(taskNames, (name) => {
    if (name === "presence") return net.scalar(presenceFactor);
    const ratio = net.divide(reference, net.clip(sums[name], 1e-12, Infinity));
    return net.where(isCalibrating, net.scalar(1), net.clip(ratio, leastWeight, mostWeight));
  });
}

/** Call it once for a network, with the terms of its last layer. */
export function taskWeights(
  net: Network,
  terms: Terms,
  config: LossConfig,
  presenceFactor: number,
): TaskWeights {
  if (config.loss_weighting === "calibrated")
    return net.inLayer({}, "calibration", "calibration", () =>
      calibratedWeights(net, terms, config.calibration_steps, presenceFactor),
    );
  const fixed = { presence: presenceFactor, class: 1, ...config.regression_loss_weights };
  return byName(taskNames, (name) => net.scalar(fixed[name]));
}

/** Adds the weighted terms to the loss, times `factor`, and reports each under `prefix` and its name. */
export function minimizeTerms(
  net: Network,
  terms: Terms,
  weights: TaskWeights,
  { prefix = "", factor = 1 }: Readonly<{ prefix?: string; factor?: number }> = {},
): void {
  for (const name of taskNames)
    net.minimize(net.multiply(terms[name].value, net.affine(weights[name], factor)), {
      weights: terms[name].weights,
      name: prefix + name,
    });
}
