/** The trigger as a Program: from ring sums, ET, |eta| and pile-up to the score and the decision. */

import { z } from "zod";
import { type Program, ProgramBuilder, type Signal } from "../../index.ts";
import { findBin } from "../calorimeter/bins.ts";
import { type Classifier, logEt } from "./classifier.ts";
import { divide, divisorsOf, type Precision, rescaled, saturated } from "./divide.ts";
import type { RingLayout } from "./layout.ts";
import { type Normalization, type RingGroup, ringGroups } from "./normalize.ts";
import type { Threshold, ThresholdsConfig } from "./thresholds.ts";

export const arithmeticSchema = z.strictObject({
  ringBits: z.int().min(8).max(20).default(14).describe("Of each signed ring sum on the input port"),
  ringFractionBits: z.int().min(0).max(10).default(5).describe("5 gives steps of 1/32 GeV"),
  weightError: z
    .number()
    .min(1e-4)
    .max(1)
    .default(0.04)
    .describe("The most that rounding one weight typically moves a unit's sum"),
  leastSumGeV: z
    .number()
    .positive()
    .max(100)
    .default(1)
    .describe("A region with a lower sum of rings is empty, and is rejected"),
});

export type Design = Readonly<{
  layout: RingLayout;
  normalization: Normalization;
  arithmetic: z.infer<typeof arithmeticSchema>;
  binning: ThresholdsConfig;
  classifier: Classifier;
  thresholds: readonly Threshold[];
}>;

/** The score of an empty region, and lower than any other. */
export const emptyScore = -32;

/** Bits after the binary point. */
const fraction = { et: 6, eta: 12, sum: 5, tanhInput: 4, score: 4, slope: 8, ratio: 10 };
/** tanh is flat beyond this. */
const tanhReach = 3;
/** Several parts may be large and cancel. */
const partialSum: Precision = { fractionBits: fraction.sum, integerBits: 7, mantissaBits: 8 };
const ratio: Precision = { fractionBits: fraction.ratio, integerBits: 6, mantissaBits: 8 };
/** ET goes through a table whose step is at most this share of the lowest ET, unless that takes too many entries. */
const etTable = { step: 1 / 8, mostBits: 10 };

type Context = Design & Readonly<{ builder: ProgramBuilder; rings: Signal; unit: number; total: Signal }>;

/** The coarsest power of two that is no larger than `step`, as its bits after the point. */
function bitsFor(step: number): number {
  return Math.ceil(-Math.log2(step));
}

/** Each band's weights, one for each unit, on the coarsest grid that its spread allows. */
function roundedWeights({ classifier, arithmetic }: Design): Readonly<{ rows: number[][]; bits: number }> {
  const { bands, perceptron, deviations } = classifier;
  const bits = bands.map((_, band) => bitsFor(arithmetic.weightError / Math.max(deviations[band], 1e-9)));
  const rows = bits.map((count, band) =>
    perceptron.weights.map((row) => Math.round(row[band] * 2 ** count) / 2 ** count),
  );
  return { rows, bits: Math.max(...bits, fraction.sum) };
}

/** What each unit's sum is at the mean input, less what the rounded weights give there. */
function correctedBiases(
  { bands, perceptron, means }: Classifier,
  rounded: readonly (readonly number[])[],
): number[] {
  return perceptron.weights.map((row, unit) =>
    row.reduce(
      (bias, weight, input) =>
        bias + (weight - (input < bands.length ? rounded[input][unit] : 0)) * means[input],
      perceptron.biases[unit],
    ),
  );
}

function codes(rows: readonly (readonly number[])[], bits: number): number[][] {
  return rows.map((row) => row.map((value) => Math.round(value * 2 ** bits)));
}

/**
 * A group's share of each unit's sum. Rings with one divisor are weighted first and divided afterwards, which takes
 * a division for each unit and not for each ring. `biases` ride along as weights of the divisor.
 */
function groupSums(
  context: Context,
  group: RingGroup,
  biases: readonly number[],
  precision: Precision,
): Signal {
  const { builder, rings, unit, total, classifier, normalization, arithmetic } = context;
  const { rows, bits } = roundedWeights(context);
  const used = [...rows.keys()].filter((band) => group.rings.includes(classifier.bands[band][0]));
  const bandSums = (values: Signal, first: number): Signal[] =>
    used.map((band) => values.gather(classifier.bands[band].map((ring) => ring - first)).sum());
  const weights = codes([...used.map((band) => rows[band]), biases], bits);
  const divisor = builder.layer("normalisation", () =>
    group.mode === "total" ? total : divisorsOf(builder, rings, group, unit, normalization.stopEnergyGeV),
  );
  if (group.mode === "sequential") {
    const ratios = builder.layer("normalisation", () => divide(rings.gather(group.rings), 0, divisor, ratio));
    const sums = builder.stack([...bandSums(ratios, group.rings[0]), 2 ** fraction.ratio]).matrix(weights);
    return rescaled(sums, fraction.sum - fraction.ratio - bits);
  }
  const bands = builder.layer("bands", () =>
    bandSums(rings, 0).map((sum) => saturated(sum, arithmetic.ringBits - 1)),
  );
  const sums = builder.stack([...bands, divisor]).matrix(weights);
  return builder.layer("normalisation", () => divide(sums, bits, divisor, precision));
}

function etTerms({ builder, classifier }: Context, et: Signal, range: readonly [number, number]): Signal {
  const [low, high] = range.map((end) => end * 2 ** fraction.et);
  const shift = Math.max(0, -bitsFor(low * etTable.step), Math.ceil(Math.log2(high + 1)) - etTable.mostBits);
  const level = et.shiftRight(shift).clamp(Math.floor(low / 2 ** shift), Math.floor(high / 2 ** shift));
  const input = classifier.bands.length;
  const centred = (code: number): number =>
    logEt(((code + 0.5) * 2 ** shift - 1) / 2 ** fraction.et, range) - classifier.means[input];
  return builder.stack(
    classifier.perceptron.weights.map((row) =>
      level.lookup((code) => Math.round(row[input] * centred(code) * 2 ** fraction.sum)),
    ),
  );
}

/** A lone quotient may saturate where tanh is flat whatever ET adds to it. */
function precisionOfWhole(etTerm: Signal | undefined): Precision {
  const { min, max } = etTerm?.bounds ?? { min: 0n, max: 0n };
  const integerBits = Math.ceil(
    Math.log2(tanhReach + Math.max(-Number(min), Number(max)) / 2 ** fraction.sum),
  );
  return { fractionBits: fraction.sum, integerBits, mantissaBits: integerBits + 3 };
}

function unitSums(context: Context, et: Signal): Signal {
  const { builder, layout, normalization, classifier } = context;
  const groups = ringGroups(layout, normalization);
  const biases = correctedBiases(classifier, roundedWeights(context).rows);
  const etTerm = classifier.etRangeGeV && etTerms(context, et, classifier.etRangeGeV);
  const precision =
    groups.length === 1 && !classifier.perceptron.isLinear ? precisionOfWhole(etTerm) : partialSum;
  const parts = groups.map((group, at) =>
    groupSums(context, group, at === 0 ? biases : biases.map(() => 0), precision),
  );
  return builder.stack([...parts, etTerm ?? 0]).sum(0);
}

/** Each unit's table holds tanh times its output weight, so the last layer only adds. */
function scoreOf({ builder, classifier }: Context, sums: Signal): Signal {
  const { output, offset, isLinear } = classifier.perceptron;
  const terms = output.map((weight, unit) => {
    if (isLinear) return rescaled(sums.at(unit), fraction.score - fraction.sum);
    const input = saturated(
      rescaled(sums.at(unit), fraction.tanhInput - fraction.sum),
      fraction.tanhInput + 2,
    );
    const middle = (code: number): number => (code + 0.25) / 2 ** fraction.tanhInput;
    return input.lookup((code) => Math.round(weight * Math.tanh(middle(code)) * 2 ** fraction.score));
  });
  const most = -emptyScore * 2 ** fraction.score - 1;
  return builder
    .stack(terms)
    .sum()
    .add(Math.round(offset * 2 ** fraction.score))
    .clamp(-most, most);
}

/** The highest code of the score that fails. */
function thresholdOf({ thresholds, binning }: Context, bin: Signal, pileup: Signal): Signal {
  const scale = 2 ** (fraction.score + fraction.slope);
  const offset = bin.lookup([0, ...thresholds.map(({ offset }) => Math.floor(offset * scale))]);
  const slope = bin.lookup([0, ...thresholds.map(({ slope }) => Math.round(slope * scale))]);
  return offset.add(slope.multiply(pileup.minimum(binning.maxPileup))).shiftRight(fraction.slope);
}

export function ringerProgram(design: Design): Program {
  const { ringBits, ringFractionBits, leastSumGeV } = design.arithmetic;
  const builder = new ProgramBuilder("ringer");
  const unit = 2 ** ringFractionBits;
  const port = { shape: [design.layout.count], bits: ringBits, signed: true, scale: 1 / unit };
  const rings = builder.input("rings", { ...port, rounding: "halfEven" });
  const et = builder.input("et", { bits: 12 + fraction.et, scale: 2 ** -fraction.et, rounding: "ceil" });
  const eta = builder.input("abs_eta", {
    bits: 3 + fraction.eta,
    scale: 2 ** -fraction.eta,
    rounding: "ceil",
  });
  const pileup = builder.input("pileup", { bits: 9, rounding: "halfEven" });

  const leastSum = Math.ceil(leastSumGeV * unit);
  const [isEmpty, total] = builder.layer("normalisation", () => {
    const sum = rings.sum();
    return [sum.less(leastSum), sum.clamp(leastSum, Math.max(leastSum, 2 ** (ringBits + 2) - 1))];
  });
  const context = { ...design, builder, rings, unit, total };
  const sums = builder.layer("first layer", () => unitSums(context, et));
  const score = builder.layer("tanh and output", () =>
    isEmpty.select(emptyScore * 2 ** fraction.score, scoreOf(context, sums)),
  );
  builder.layer("threshold", () => {
    const bin = findBin(
      { codes: et, scale: 2 ** -fraction.et },
      { codes: eta, scale: 2 ** -fraction.eta },
      design.binning,
    );
    builder.output("score", score, { scale: 2 ** -fraction.score });
    builder.output(
      "accept",
      score
        .greater(thresholdOf(context, bin, pileup))
        .and(bin.greater(0))
        .and(isEmpty.not()),
    );
    builder.output("bin", bin);
  });
  return builder.build();
}
