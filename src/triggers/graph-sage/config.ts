import { z } from "zod";
import { count, deviceFields, languageList, real } from "../fields.ts";

export const integerVariants = ["fixed-point", "int8", "int8-qat", "int8-po2", "learned"] as const;
export type IntegerVariant = (typeof integerVariants)[number];

const training = z.strictObject({
  epochs: count(
    200,
    1,
    100_000,
    "Steps on the whole graph. The one with the best validation accuracy is kept.",
  ),
  learningRate: z
    .number()
    .positive()
    .max(1)
    .default(0.01)
    .describe("Adam's, also when training with quantisers."),
  weightDecay: real(
    2e-3,
    0,
    1,
    "Added to the gradient. With few labels, the projection overfits without it.",
  ),
  wordDropout: real(0.7, 0, 0.99, "The share of a node's words hidden in each step."),
  hiddenDropout: real(0.5, 0, 0.99, "The share of the first layer's outputs zeroed in each step."),
  selfTraining: real(
    1,
    0,
    100,
    "The weight of the network's own confident classes as labels. 0 uses the labels alone.",
  ),
  confidence: real(0.7, 0, 1, "The probability above which a class counts as confident."),
  quantizedEpochs: count(
    600,
    1,
    100_000,
    "Steps in which a trained variant learns to follow the float network.",
  ),
});

const widths = z.strictObject({
  fixedBits: count(16, 4, 24, "Total bits of every value in the fixed-point variant."),
  fixedIntegerBits: count(6, 1, 16, "Of those, the integer bits with the sign."),
  narrowedBits: count(
    6,
    1,
    7,
    "Bits of a node's features in int8-po2. They are never negative, so INT8 has 7.",
  ),
  edgeBits: count(
    3,
    1,
    12,
    "Significant bits of 1 / degree in int8-po2 and learned. The published design keeps all 12.",
  ),
  learnedLuts: count(30_000, 100, 10_000_000, "The area that the learned widths aim for, in LUT sites."),
});

const hardware = z.strictObject({
  clockMHz: z.number().positive().default(360).describe("Nine ticks per 25 ns bunch crossing."),
  ...deviceFields,
  dsp: count(0, 0, 1_000_000, "How many DSP blocks the products with 1 / degree may use."),
  languages: languageList.min(1).default(["verilog"]).describe("Those written to build/."),
});

export const configSchema = z.strictObject({
  projected: count(16, 1, 64, "Features of a node after the projection, which runs outside the FPGA."),
  hidden: count(24, 1, 128, "Features of a node between the two layers."),
  selfTerm: z
    .boolean()
    .default(false)
    .describe("Lets each layer read a node's own features. It doubles the weights."),
  subgraph: z
    .enum(["nearest", "lowest-ids"])
    .default("nearest")
    .describe("Which 8 nodes within two hops are kept. lowest-ids, the published rule, can drop the centre."),
  design: z
    .enum(integerVariants)
    .default("learned")
    .describe("The variant that becomes build/ and weights/."),
  compare: z
    .array(z.enum(integerVariants))
    .default([...integerVariants])
    .describe("The variants measured beside float and the design. Fewer make the study quicker."),
  training: training.prefault({}).describe("Of the float network, and then of the trained variants."),
  widths: widths.prefault({}).describe("Of the integer variants."),
  hardware: hardware.prefault({}).describe("As the options of compile."),
});

export type Config = z.output<typeof configSchema>;
