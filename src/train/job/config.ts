/** The config of `train`. Its descriptions are published as schemas/train.json. */

import { z } from "zod";
import { parseJson } from "../../tensor/schema.ts";
import { treeDefaults } from "../boosting/boost.ts";
import { layerSchema, learnsWeights, learnsWidths } from "./layer-config.ts";

export const mostTableLuts = 2000;

const text = z.string().trim().min(1);
const paths = z.union([text, z.array(text).min(1)], "give a file, or a list of files");
const count = (most: number) => z.int().min(1).max(most);
const positive = z.number().positive();
const ascends = (list: readonly number[]): boolean =>
  list.every((each, at) => at === 0 || each > list[at - 1]);

const reweightSchema = z.strictObject({
  column: text.describe(
    "The quantity whose spectrum is changed, such as pt. It is not an input unless listed.",
  ),
  edges: z
    .array(z.number())
    .min(2)
    .max(1001)
    .refine(ascends, "the edges must rise")
    .describe("Values outside count in the end bins."),
  to: z
    .union([z.literal("flat"), z.int().min(0)], 'give "flat" or the index of a class')
    .default("flat")
    .describe(
      '"flat" gives all bins one weight, in each class. An index gives every class the spectrum of that one.',
    ),
  mostFactor: z.number().min(1).default(100).describe("Keeps a nearly empty bin from ruling the loss."),
});

const dataSchema = z.strictObject({
  train: paths.optional().describe("Event files, relative to this config. --data replaces them."),
  validation: paths.optional().describe("Without them, a share of the training events is held out."),
  signal: paths.optional().describe("With background, in place of train and label."),
  background: paths.optional(),
  label: text.optional().describe('The class: a column or expression. By default "label".'),
  classes: z
    .union(
      [
        z.int().min(2).max(1000),
        z
          .array(z.union([z.string(), z.number()]))
          .min(2)
          .max(1000),
      ],
      "give a count from 2, or a list of labels",
    )
    .optional()
    .describe(
      'How many there are, numbered from 0 (by default 2), or their labels in order, such as ["h", "g"].',
    ),
  target: text.optional().describe("A quantity to regress, in place of label."),
  weight: text.optional().describe("The weight of each row."),
  columns: z
    .array(text)
    .min(1)
    .optional()
    .describe("The inputs, in order. By default, all numbers that serve nothing else."),
  features: z
    .union([text, z.record(z.string(), z.unknown())])
    .optional()
    .describe("A features file, or its content."),
  tree: text.optional().describe("Which tree of a ROOT file."),
  shape: z
    .array(count(2 ** 20))
    .min(1)
    .max(4)
    .optional()
    .describe("Of the input, such as [12, 12, 1]. By default, that of the columns."),
  validationShare: z.number().gt(0).lt(1).default(0.2).describe("Held out if there are no validation files."),
  splitBy: text.optional().describe("An event number: rows that share it stay on one side of the split."),
  scaling: z
    .enum(["standard", "range", "none"])
    .default("standard")
    .describe(
      "For a network: brings each channel of the last axis to mean 0 and deviation 1, or into 0 to 1.",
    ),
  balance: z.boolean().default(false).describe("Gives every class the same total weight."),
  reweight: reweightSchema.optional(),
});

const networkSchema = z.strictObject({
  kind: z.literal("network"),
  layers: z
    .array(layerSchema)
    .min(1)
    .max(1000)
    .describe("The last gives one score, or one for each of three or more classes."),
  loss: z
    .enum(["crossEntropy", "focal", "squaredError", "huber"])
    .optional()
    .describe("By default crossEntropy, or squaredError for a target."),
  focalGamma: z.number().min(0).default(2),
  huberDelta: positive.default(1).describe("In deviations of the target."),
  epochs: count(1e6).default(30),
  batchSize: count(2 ** 16).default(256),
  optimizer: z.enum(["adam", "adamW", "lamb"]).default("adam"),
  learningRate: positive.default(0.005),
  schedule: z.enum(["cosine", "linear", "constant"]).default("cosine"),
  weightDecay: z.number().min(0).optional().describe("For adamW and lamb; by default 0.01."),
  patience: count(1e6).optional().describe("Stops after this many epochs without a lower validation loss."),
  luts: z
    .strictObject({ from: positive, to: positive })
    .optional()
    .describe("With learned widths, the area is steered from the one to the other: by default 2000 to 50."),
});

const treesSchema = z.strictObject({
  kind: z.literal("trees"),
  rounds: count(1e5)
    .default(treeDefaults.rounds)
    .describe("Each adds a tree, or one for each of three or more classes."),
  depth: count(16).default(treeDefaults.depth),
  learningRate: positive.max(1).default(treeDefaults.learningRate),
  subsample: positive
    .max(1)
    .default(treeDefaults.subsample)
    .describe("The share of rows that each tree is fitted on."),
  l2: z
    .number()
    .min(0)
    .default(treeDefaults.l2)
    .describe("Draws leaves towards zero, as so many rows would."),
  leastWeight: positive.default(treeDefaults.leastWeight).describe("The least summed curvature in a leaf."),
  bins: z.int().min(2).max(treeDefaults.bins).default(treeDefaults.bins),
  huberDelta: positive.optional().describe("Errors beyond this, in the target's units, count linearly."),
  patience: count(1e5).default(30).describe("Stops after this many rounds without a lower validation loss."),
});

const tablesSchema = z.strictObject({
  kind: z.literal("tables"),
  budgets: z
    .array(z.int().min(8).max(mostTableLuts))
    .min(1)
    .max(32)
    .default([50, 100, 200, 400])
    .describe("LUT sites. The front has a model within each."),
  effort: z
    .number()
    .min(0.01)
    .max(100)
    .default(1)
    .describe("Multiplies the number of changes that are tried, and so the time."),
});

const trainSchema = z
  .strictObject({
    $schema: z.string().optional(),
    name: text.default("model").describe("For the report and the ONNX graph."),
    seed: z
      .int()
      .min(0)
      .max(2 ** 31 - 1)
      .default(1)
      .describe("For the split, the order of rows and the first weights."),
    data: dataSchema.prefault({}),
    model: z.discriminatedUnion("kind", [networkSchema, treesSchema, tablesSchema]),
    lutBudget: z
      .int()
      .min(8)
      .optional()
      .describe("model.onnx is the best model with at most so many LUT sites."),
  })
  .superRefine((config, context) => {
    for (const [isBroken, path, message] of conflictsOf(config))
      if (isBroken) context.addIssue({ code: "custom", path: path.split("."), message });
  });

export type DataConfig = z.output<typeof dataSchema>;
export type NetworkConfig = z.output<typeof networkSchema>;
export type TreesConfig = z.output<typeof treesSchema>;
export type TablesConfig = z.output<typeof tablesSchema>;
export type TrainConfig = Readonly<{
  name: string;
  seed: number;
  data: DataConfig;
  model: NetworkConfig | TreesConfig | TablesConfig;
  lutBudget?: number | undefined;
}>;

/** Zero for regression. */
export function classCount({ target, classes = 2 }: DataConfig): number {
  if (target !== undefined) return 0;
  return typeof classes === "number" ? classes : classes.length;
}

type Conflict = readonly [isBroken: unknown, path: string, message: string];

function dataConflicts(data: DataConfig): Conflict[] {
  const { signal, background, label, classes, target, reweight } = data;
  const repeats = Array.isArray(classes) && new Set(classes.map(String)).size < classes.length;
  return [
    [!signal !== !background, "data", "signal and background go together"],
    [
      signal && (data.train || label || classes || target),
      "data.signal",
      "it takes the place of train, label, classes and target",
    ],
    [
      signal && data.validation,
      "data.validation",
      "with signal and background, validation events are held out from them",
    ],
    [
      target && (label || classes || data.balance),
      "data.target",
      "a regression has no label, classes or balance",
    ],
    [repeats, "data.classes", "a label is listed twice"],
    [
      typeof reweight?.to === "number" && reweight.to >= classCount(data),
      "data.reweight.to",
      "there is no such class",
    ],
  ];
}

function networkConflicts(model: NetworkConfig, { data, lutBudget }: TrainConfig): Conflict[] {
  const { layers, loss, luts } = model;
  const regresses = loss === "squaredError" || loss === "huber";
  const learns = layers.some(learnsWidths);
  return [
    [
      loss && regresses !== (data.target !== undefined),
      "model.loss",
      `it needs a ${regresses ? "target" : "label"} in data`,
    ],
    [
      model.weightDecay && model.optimizer === "adam",
      "model.weightDecay",
      "adam has none, so choose adamW or lamb",
    ],
    [
      learns && !layers.some(learnsWeights),
      "model.layers",
      "learned activations need learned weights, whose area drives them",
    ],
    [luts && !learns, "model.luts", "no layer has learned widths"],
    [
      model.patience && learns,
      "model.patience",
      "learned widths trade loss for area, so they run all epochs",
    ],
    [
      lutBudget && layers[0].type !== "quantize",
      "lutBudget",
      "only a network that starts with a quantize layer has an area",
    ],
  ];
}

function conflictsOf(config: TrainConfig): Conflict[] {
  const { data, model, lutBudget } = config;
  return [
    ...dataConflicts(data),
    ...(model.kind === "network" ? networkConflicts(model, config) : []),
    [
      model.kind === "tables" && classCount(data) > 2,
      "model.kind",
      "tables give one score, so use learned widths for more classes",
    ],
    [
      model.kind === "trees" && lutBudget,
      "lutBudget",
      'trees have no area until they are compiled, so use the kind "tables"',
    ],
    [
      model.kind === "trees" && model.huberDelta && !data.target,
      "model.huberDelta",
      "it needs a target in data",
    ],
  ];
}

export function parseTrainConfig(json: unknown, place: string): TrainConfig {
  return parseJson(trainSchema, json, place, '"trigsmith init train --schema" describes every key.');
}

export function configSchema(): unknown {
  return { title: "Trigsmith training config", ...trainSchema.toJSONSchema({ io: "input" }) };
}

/** What `init train` prints: a 6-bit classifier, with every default spelt out. */
export function defaultConfig(): TrainConfig {
  const hidden = [
    { type: "dense", units: 32, activation: "relu", weights: 6 },
    { type: "quantize", to: 6 },
  ];
  const layers = [
    { type: "quantize", to: 10 },
    ...hidden,
    ...hidden,
    { type: "dense", units: 1, weights: 6 },
  ];
  return parseTrainConfig({ data: { label: "label" }, model: { kind: "network", layers } }, "config");
}
