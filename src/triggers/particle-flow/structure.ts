/** From the elements' features to what the heads read. See docs/flow-models.md. */

import { dense, layerNorm, type Network, type Rows, segmentSoftmax } from "../../train.ts";
import { attentionLayers } from "./backbones/attention.ts";
import { gnnlshStep } from "./backbones/gnnlsh.ts";
import { heptStep } from "./backbones/hept.ts";
import { heptv2Step } from "./backbones/heptv2.ts";
import { liteptStep } from "./backbones/litept.ts";
import type { Step } from "./backbones/step.ts";
import { addFeedForward, inHeads, joinHeads, scoped, uniformStart } from "./blocks.ts";
import { encode } from "./encoder.ts";
import { type StructureConfig, sizesOf } from "./structure-config.ts";
import { channelsOf } from "./tensors.ts";
import type { Elements, Embeddings } from "./types.ts";

/** Gives the output of each layer. */
type Backbone = (encoded: number) => number[];

/** What depends only on the elements' places is built here, once for all layers and both tasks. */
function createBackbone(net: Network, elements: Elements, config: StructureConfig): Backbone {
  const repeated =
    (step: Step): Backbone =>
    (encoded) => {
      let value = encoded;
      return Array.from({ length: sizesOf(config).layers }, (_, index) => {
        value = scoped(net, `layer_${index + 1}`, () => step(value));
        return value;
      });
    };
  switch (config.conv_type) {
    case "attention":
      return (encoded) => attentionLayers(net, encoded, elements, config);
    case "gnnlsh":
      return repeated(gnnlshStep(net, elements.rows, config.gnnlsh));
    case "hept":
      return repeated(heptStep(net, elements, config.hept));
    case "heptv2":
      return repeated(heptv2Step(net, elements, config.heptv2));
    case "litept":
      return repeated(liteptStep(net, elements, config.litept));
  }
}

/** The backbone's own number of heads if it has one, or else the most up to 8 that fit. */
function readoutHeads(config: StructureConfig, channels: number): number {
  const section = config[config.conv_type];
  if ("num_heads" in section) return section.num_heads;
  return [8, 4, 2].find((heads) => channels % heads === 0) ?? 1;
}

/**
 * Attention of one learned query to the event. With a single query, the keys' and values' matrices can act on it
 * and on the pooled result, rather than on every element.
 */
function summarize(net: Network, value: number, rows: Rows, heads: number): number {
  const channels = channelsOf(net, value);
  const matrix = (name: string): number =>
    inHeads(net, net.parameter(name, [channels, channels], uniformStart(channels), { decays: true }), heads);
  const learned = net.parameter("task_query", [channels], (random) => 0.02 * random.normal());
  const query = inHeads(
    net,
    net.chain(learned, layerNorm({ name: "query_norm" }), dense(channels, { name: "query" })),
    heads,
  );
  const probes = net.reduce(
    "sum",
    net.multiply(matrix("key.weights"), net.affine(query, Math.sqrt(heads / channels))),
    [-1],
  );
  const normed = layerNorm({ name: "key_norm" })(net, value);
  const shares = segmentSoftmax(net.eventOf(rows))(net, net.matMul(normed, net.dropAxes(probes, [-1])));
  const pooled = net.reshape(net.outerSum(shares, normed), [heads, 1, channels]);
  const seen = joinHeads(
    net,
    net.moveAxis(net.matMul(pooled, net.moveAxis(matrix("value.weights"), 1, 0)), 1, 0),
  );
  const biased = net.add(net.reshape(seen, [channels]), net.parameter("value.bias", [channels], 0));
  return dense(channels, { name: "output" })(net, biased);
}

function addTaskQuery(net: Network, value: number, rows: Rows, config: StructureConfig): number {
  const summary = summarize(net, value, rows, readoutHeads(config, channelsOf(net, value)));
  return addFeedForward(net, net.add(value, net.take(summary, net.eventOf(rows))), sizesOf(config));
}

/** The set decoder has queries and norms of its own, so with it the tasks share one tensor unless the config says otherwise. */
export function embed(
  net: Network,
  elements: Elements,
  config: StructureConfig & Readonly<{ output_mode?: string }>,
): Embeddings {
  const backbone = createBackbone(net, elements, config);
  const represent = (): number => {
    const encoded = encode(net, elements, config);
    const outputs = backbone(encoded);
    if (outputs.length === 0) return encoded;
    return net.concat(config.learned_representation_mode === "concat" ? outputs : outputs.slice(-1), -1);
  };
  const shared = config.backbone.mode === "shared" ? scoped(net, "backbone", represent) : undefined;
  const isElementwise = config.output_mode !== "set";
  const hasQueries = config.task_queries ?? (isElementwise && shared !== undefined);
  const hasNorm = isElementwise && config.conv_type === "attention" && config.attention.use_pre_layernorm;
  const [identity, kinematics] = ["identity", "kinematics"].map((task) =>
    scoped(net, task, () => {
      const represented = shared ?? represent();
      const read = hasQueries ? addTaskQuery(net, represented, elements.rows, config) : represented;
      return hasNorm ? layerNorm({ name: "final_norm" })(net, read) : read;
    }),
  );
  return { identity, kinematics };
}
