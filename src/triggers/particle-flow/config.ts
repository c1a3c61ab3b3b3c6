/** The one config of the trigger. Its defaults are the recipe of the model that ships. */

import { z } from "zod";
import { count, real } from "../fields.ts";
import { overlaid } from "../overlay.ts";
import { attentionConfig, refuse, requireHeads } from "./backbones/config.ts";
import { datasets, readsHits } from "./classes.ts";
import { elementwiseFields, usualThreshold } from "./elementwise-config.ts";
import { firmwareConfig } from "./firmware-config.ts";
import { hitFeaturesConfig, hitSimulationConfig } from "./hits/config.ts";
import { hasOwnWeights, lossFields } from "./kinematic-loss.ts";
import { presetNames, presets } from "./presets.ts";
import { hitOnlyOptions, setConfig } from "./set/config.ts";
import { splitFields } from "./split-config.ts";
import { checkStructure, sizesOf, structureFields } from "./structure-config.ts";

function withDefault<Field extends z.ZodType>(
  field: z.ZodDefault<Field>,
  usual: z.util.NoUndefined<z.output<Field>>,
): z.ZodDefault<Field> {
  return field
    .unwrap()
    .default(usual)
    .describe(field.description ?? "");
}

const smallAttention = attentionConfig.safeExtend({
  num_convs: withDefault(attentionConfig.shape.num_convs, 1),
  num_heads: withDefault(attentionConfig.shape.num_heads, 4),
});

const dataFields = {
  preset: z
    .enum(presetNames)
    .nullable()
    .default(null)
    .describe("A published recipe, which fills in the keys that this config leaves out."),
  dataset: z
    .enum(datasets)
    .default("clic")
    .describe("Sets the classes, the jets, and whether hits are read. Delphes files are clic."),
  merge_radius: real(
    0.2,
    0,
    1,
    "In Delphes files, a particle without an element joins the nearest neutral target within this.",
  ),
  standardize_inputs: z
    .boolean()
    .default(true)
    .describe("Scales each feature by its spread in the training events."),
  hit_feature_engineering: hitFeaturesConfig,
  output_mode: z
    .enum(["elementwise", "set"])
    .default("elementwise")
    .describe("A particle or none for each element, or a set of particles from a decoder."),
};

const trainingFields = {
  num_epochs: count(20, 1, 100_000, "Passes over the training events, unless another limit is given."),
  num_steps: z
    .int()
    .min(1)
    .max(1e9)
    .nullable()
    .default(null)
    .describe("Steps of training, in place of num_epochs."),
  max_cpu_seconds: z
    .number()
    .positive()
    .nullable()
    .default(null)
    .describe(
      "CPU time for training, in place of num_epochs. It compares models at equal cost, and is not repeatable.",
    ),
  batch_size: count(16, 1, 100_000, "Events in a step."),
  optimizer: z
    .enum(["adamw", "lamb"])
    .default("adamw")
    .describe("Gradients are clipped to length 1 with either."),
  lr: z.number().positive().max(1).default(0.003).describe("The highest learning rate."),
  lr_schedule: z
    .enum(["cosinedecay", "constant"])
    .default("cosinedecay")
    .describe("Both start with a short warm-up."),
  weight_decay: real(0.2, 0, 1, "Of matrices, in proportion to the learning rate."),
  augment: z.boolean().default(true).describe("Mirrors and turns each Delphes event at random."),
  load: z
    .string()
    .min(1)
    .nullable()
    .default(null)
    .describe('Weights to fine-tune: a checkpoint, the folder of a study, or "shipped".'),
  relaxed_load: z.boolean().default(false).describe("Lets load skip the weights that do not fit this model."),
  checkpoint: z
    .string()
    .min(1)
    .nullable()
    .default(null)
    .describe("A file that training saves to, and resumes from."),
};

const fields = z.strictObject({
  ...dataFields,
  ...structureFields,
  attention: smallAttention.prefault({}).describe("Every element sees every other."),
  ...elementwiseFields,
  set_decoder: setConfig.prefault({}).describe("The set output."),
  ...lossFields,
  ...trainingFields,
  ...splitFields,
  simulation: hitSimulationConfig,
  firmware: firmwareConfig,
});
export type Config = z.output<typeof fields>;

function checkHitOptions(config: Config, context: z.RefinementCtx): void {
  if (readsHits(config.dataset)) return;
  const reason = `it needs hits, which dataset "${config.dataset}" does not read: remove it, or choose "clic_hits" or "cld_hits"`;
  if (config.backbone.num_tracker_layers !== undefined)
    refuse(context, ["backbone", "num_tracker_layers"], reason);
  for (const option of hitOnlyOptions)
    if (config.output_mode === "set" && config.set_decoder[option])
      refuse(context, ["set_decoder", option], reason);
}

function checkOutput(config: Config, context: z.RefinementCtx): void {
  const { output_mode, set_decoder, presence_threshold } = config;
  if (output_mode === "elementwise") {
    if (set_decoder.presence_threshold !== usualThreshold)
      refuse(
        context,
        ["set_decoder", "presence_threshold"],
        'output_mode "elementwise" does not read it: use the presence_threshold outside this section',
      );
    return;
  }
  if (presence_threshold !== usualThreshold)
    refuse(
      context,
      ["presence_threshold"],
      'output_mode "set" does not read it: use set_decoder.presence_threshold',
    );
  const { embedding, layers } = sizesOf(config);
  const width = config.learned_representation_mode === "concat" ? embedding * Math.max(1, layers) : embedding;
  requireHeads(context, "set_decoder.num_heads", set_decoder.num_heads, "an embedding of", width);
}

function checkTraining(config: Config, context: z.RefinementCtx): void {
  for (const option of ["num_steps", "checkpoint"] as const)
    if (config.max_cpu_seconds !== null && config[option] !== null)
      refuse(context, [option], "it and max_cpu_seconds exclude each other: set one to null");
  if (config.loss_weighting === "calibrated" && hasOwnWeights(config))
    refuse(
      context,
      ["regression_loss_weights"],
      'loss_weighting "calibrated" replaces them: remove one of the two',
    );
  if (config.relaxed_load && config.load === null)
    refuse(context, ["relaxed_load"], "it needs weights: set load");
}

/** A preset is spelled out and its name dropped, so that a study's config stands on its own. */
function spellOutPreset(given: unknown, context: z.RefinementCtx): unknown {
  const { preset, ...others } = Object(given);
  const name = presetNames.find((each) => each === preset);
  if (name === undefined) return given;
  if (Object.keys(presets[name]).every((key) => key in others))
    refuse(
      context,
      ["preset"],
      "the config also gives every key that it would set: remove those that it should decide",
    );
  return overlaid(presets[name], others);
}

export const configSchema: z.ZodType<Config> = z.preprocess(
  spellOutPreset,
  fields
    .superRefine(checkStructure)
    .superRefine(checkHitOptions)
    .superRefine(checkOutput)
    .superRefine(checkTraining),
);
