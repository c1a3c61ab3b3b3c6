/** The options of everything between the features and the heads. See docs/flow-models.md. */

import { z } from "zod";
import {
  attentionConfig,
  gnnlshConfig,
  heptConfig,
  heptv2Config,
  layerCount,
  liteptConfig,
  refuse,
} from "./backbones/config.ts";
import type { BlockOptions } from "./blocks.ts";

export const backboneNames = ["attention", "gnnlsh", "hept", "heptv2", "litept"] as const;

export const structureFields = {
  conv_type: z
    .enum(backboneNames)
    .default("attention")
    .describe("The backbone. Only the section of this name counts"),
  input_encoding: z
    .enum(["split", "joint"])
    .default("split")
    .describe("split gives each type of element its own embedding"),
  learned_representation_mode: z
    .enum(["last", "concat"])
    .default("last")
    .describe("The heads read the last layer, or all layers side by side"),
  task_queries: z
    .boolean()
    .optional()
    .describe("Each task adds its own summary of the event. On by default if the backbone is shared"),
  backbone: z
    .strictObject({
      mode: z
        .enum(["shared", "split"])
        .default("shared")
        .describe("split has one encoder and backbone for presence and class, and one for kinematics"),
      num_convs: layerCount
        .optional()
        .describe("Layers. By default, num_convs of the backbone's own section"),
      num_tracker_layers: layerCount.optional().describe("Attention layers among tracker hits alone"),
      num_calo_layers: layerCount.optional().describe("Attention layers among calorimeter hits alone"),
      num_common_layers: layerCount.optional().describe("Attention layers among all hits, after those"),
    })
    .prefault({})
    .describe("How the layers are arranged"),
  attention: attentionConfig.prefault({}).describe("Every element sees every other"),
  gnnlsh: gnnlshConfig.prefault({}).describe("Messages within bins of a learned space"),
  hept: heptConfig.prefault({}).describe("Gaussian attention within hashed blocks"),
  heptv2: heptv2Config.prefault({}).describe("Softmax attention within blocks that are near in eta and phi"),
  litept: liteptConfig.prefault({}).describe("A U-Net of sparse convolutions and attention along curves"),
};
export type StructureConfig = z.output<z.ZodObject<typeof structureFields>>;

/** What the encoder and the heads take from the chosen backbone's section. */
export function sizesOf(
  config: StructureConfig,
): BlockOptions & Readonly<{ embedding: number; layers: number }> {
  const section = config[config.conv_type];
  const embedding = "head_dim" in section ? section.num_heads * section.head_dim : section.embedding_dim;
  return {
    embedding,
    width: "width" in section ? section.width : embedding,
    activation: section.activation,
    dropout: section.dropout_ff,
    layers: config.backbone.num_convs ?? section.num_convs,
  };
}

function checkDetectorLayers(config: StructureConfig, context: z.RefinementCtx): void {
  const { num_tracker_layers, num_calo_layers, num_common_layers } = config.backbone;
  const counts = [num_tracker_layers, num_calo_layers, num_common_layers].filter(
    (count) => count !== undefined,
  );
  if (counts.length === 0) return;
  const names = "num_tracker_layers, num_calo_layers and num_common_layers";
  const [total, { layers }] = [counts.reduce((sum, count) => sum + count), sizesOf(config)];
  if (config.conv_type !== "attention")
    refuse(
      context,
      ["backbone"],
      `${names} exclude conv_type "${config.conv_type}": remove them, or choose "attention"`,
    );
  else if (counts.length < 3) refuse(context, ["backbone"], `give all of ${names}, or none`);
  else if (total !== layers)
    refuse(context, ["backbone"], `${names} add up to ${total}, and num_convs is ${layers}: make them equal`);
}

/** Refuses options that exclude each other. */
export function checkStructure(config: StructureConfig, context: z.RefinementCtx): void {
  if (config.task_queries && config.backbone.mode === "split")
    refuse(
      context,
      ["task_queries"],
      'it excludes backbone.mode "split", where each task has a whole backbone: remove one of them',
    );
  checkDetectorLayers(config, context);
}
