/** Each backbone's section of the config, under MLPF's names. */

import { z } from "zod";
import { count, real } from "../../fields.ts";
import { type ActivationName, activationNames } from "../blocks.ts";

const share = (usual: number, meaning: string) => z.number().min(0).lt(1).default(usual).describe(meaning);
const perStage = <Item extends z.ZodType>(item: Item, usual: z.output<Item>[], meaning: string) =>
  z.array(item).max(8).default(usual).describe(meaning);

const mostChannels = 4096;
export const layerCount = z.int().min(0).max(64);

function layerFields(layers: number, dropout: number, activation: ActivationName = "elu") {
  return {
    num_convs: layerCount.default(layers).describe("Layers, unless backbone.num_convs is given"),
    activation: z
      .enum(activationNames)
      .default(activation)
      .describe("Also that of the encoder and the heads"),
    dropout_ff: share(dropout, "Dropout in feed-forward layers"),
  };
}

function sizeFields(embedding: number, width: number) {
  return {
    embedding_dim: count(embedding, 1, mostChannels, "Channels of each element"),
    width: count(width, 1, mostChannels, "Hidden size of feed-forward layers, the encoder and the heads"),
  };
}

/** Refuses the field at `path`. */
export function refuse(context: z.RefinementCtx, path: (string | number)[], message: string): void {
  context.addIssue({ code: "custom", path, message });
}

export function requireHeads(
  context: z.RefinementCtx,
  field: string,
  heads: number,
  whole: string,
  size: number,
): void {
  if (size % heads !== 0)
    refuse(
      context,
      field.split("."),
      `${heads} heads cannot share ${whole} ${size} evenly: choose a divisor`,
    );
}

export const attentionConfig = z.strictObject({
  ...layerFields(3, 0),
  num_heads: count(16, 1, 64, "The embedding and the width are num_heads times head_dim"),
  head_dim: count(16, 1, 256, "Channels of each head"),
  attention_type: z
    .enum(["flash", "math", "simple"])
    .default("flash")
    .describe("All name one function, which is always computed without a score matrix"),
  use_pre_layernorm: z.boolean().default(true).describe("A layer norm for each task, before the heads"),
});

export const gnnlshConfig = z
  .strictObject({
    ...layerFields(2, 0),
    ...sizeFields(128, 128),
    layernorm: z.boolean().default(true).describe("An RMS norm at the start of each layer"),
    bin_size: count(100, 1, 1024, "Elements in a bin. Time and memory for each element grow with it"),
    max_num_bins: count(200, 2, 4096, "The most codes that a hash can give"),
    distance_dim: count(128, 1, mostChannels, "Size of the space in which elements are hashed and compared"),
    ffn_dist_hidden_dim: count(128, 1, mostChannels, "Hidden size of the map into that space"),
    num_node_messages: count(2, 1, 16, "Rounds of messages in a layer"),
    num_or_hashes: count(1, 1, 16, "Independent partitions into bins, whose results add up"),
    num_and_hashes: count(1, 1, 8, "Codes that together order a partition"),
    kernel_type: z.enum(["gaussian", "attention"]).default("gaussian").describe("Weights within a bin"),
    num_attention_heads: count(4, 1, 64, "Heads of the attention kernel"),
    use_interbin_attention: z.boolean().default(false).describe("Lets the bins' means attend to each other"),
    num_interbin_heads: count(4, 1, 64, "Heads of the attention between bins"),
  })
  .superRefine((section, context) => {
    if (section.kernel_type === "attention")
      for (const whole of ["distance_dim", "embedding_dim"] as const)
        requireHeads(context, "num_attention_heads", section.num_attention_heads, whole, section[whole]);
    if (section.use_interbin_attention)
      requireHeads(
        context,
        "num_interbin_heads",
        section.num_interbin_heads,
        "embedding_dim",
        section.embedding_dim,
      );
  });

const hashedFields = {
  ...layerFields(6, 0.1),
  ...sizeFields(128, 512),
  num_heads: count(8, 1, 64, "Each head has its own hashes"),
  block_size: count(100, 1, 4096, "Elements that see each other in a table"),
  n_hashes: count(3, 1, 16, "Tables: independent orders of the elements"),
  num_regions: count(140, 4, 10_000, "Regions in eta and phi that a table keeps together"),
};

function checkHashed(section: { num_heads: number; embedding_dim: number }, context: z.RefinementCtx): void {
  requireHeads(context, "num_heads", section.num_heads, "embedding_dim", section.embedding_dim);
}

export const heptConfig = z
  .strictObject({
    ...hashedFields,
    pos: z.boolean().default(false).describe("Adds a linear map of eta and phi to each layer's input"),
    num_w_per_dist: count(10, 1, 256, "Terms in each head's learned weight of distance"),
  })
  .superRefine(checkHashed);

export const heptv2Config = z
  .strictObject({
    ...hashedFields,
    pe_type: z.enum(["learned", "none"]).default("learned").describe("The encoding of eta and phi"),
    mlp_ratio: real(4, 0.25, 16, "SwiGLU's hidden size over the embedding's"),
  })
  .superRefine(checkHashed);

export const curveNames = ["z", "z-trans", "hilbert", "hilbert-trans"] as const;
const channels = z.int().min(1).max(mostChannels);

const liteptFields = z.strictObject({
  ...layerFields(1, 0, "gelu"),
  ...sizeFields(144, 144),
  grid_size: real(0.01, 0.001, 1, "Edge of a voxel in eta, sin phi and cos phi"),
  order: z
    .array(z.enum(curveNames))
    .min(1)
    .default([...curveNames])
    .describe("Curves that a stage's blocks cycle through"),
  enc_depths: perStage(
    z.int().min(0).max(16),
    [2, 2, 2, 6, 2],
    "Blocks in each stage. Its length is the number of stages",
  ),
  stride: perStage(
    z.literal([2, 4, 8]),
    [2, 2, 2, 2],
    "Voxels merged along each axis, before each later stage",
  ),
  enc_channels: perStage(channels, [144, 144, 144, 144, 144], "Channels in each stage"),
  enc_conv: perStage(z.boolean(), [true, true, true, false, false], "Whether a stage's blocks convolve"),
  enc_attn: perStage(z.boolean(), [false, false, false, true, true], "Whether a stage's blocks attend"),
  enc_num_head: perStage(z.int().min(1), [8, 8, 8, 8, 8], "Heads, each with a multiple of 6 channels"),
  enc_patch_size: perStage(
    z.int().min(1).max(65_536),
    [1024, 1024, 1024, 1024, 1024],
    "Points in a run along a curve",
  ),
  enc_rope_freq: perStage(z.number().positive(), [100, 100, 100, 100, 100], "Base of the rotary encoding"),
  dec_channels: perStage(channels, [144, 144, 144, 144], "The decoder's channels at each stage but the last"),
  mlp_ratio: count(4, 1, 16, "Hidden size after attention, over the channels"),
  drop_path: share(0.3, "Chance that a point skips a branch of the last block in training"),
});

function checkStages(section: z.output<typeof liteptFields>, context: z.RefinementCtx): void {
  const stages = section.enc_depths.length;
  if (stages === 0) {
    refuse(context, ["enc_depths"], "there is no stage: give at least one depth");
    return;
  }
  for (const [field, list] of Object.entries(section)) {
    if (!Array.isArray(list) || field === "order") continue;
    const needed = field.startsWith("enc_") ? stages : stages - 1;
    if (list.length !== needed)
      refuse(
        context,
        [field],
        `it has ${list.length} entries, and enc_depths has ${stages} stages: give ${needed}`,
      );
  }
  section.enc_channels.forEach((size, stage) => {
    const heads = section.enc_num_head[stage];
    if (section.enc_attn[stage] && size % (6 * heads) > 0)
      refuse(
        context,
        ["enc_num_head", stage],
        `rotary encoding turns pairs of channels on three axes: make enc_channels ${size} a multiple of 6 times the ${heads} heads`,
      );
  });
}

export const liteptConfig = liteptFields.superRefine(checkStages);

export type AttentionConfig = z.output<typeof attentionConfig>;
export type GnnlshConfig = z.output<typeof gnnlshConfig>;
export type HeptConfig = z.output<typeof heptConfig>;
export type Heptv2Config = z.output<typeof heptv2Config>;
export type LiteptConfig = z.output<typeof liteptConfig>;
