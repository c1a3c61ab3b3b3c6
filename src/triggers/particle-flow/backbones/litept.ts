/** The `litept` backbone: a U-Net over voxels, which convolves on fine grids and attends on coarse ones. */

import {
  activation,
  attend,
  batchNorm,
  dense,
  type Layer,
  type Link,
  layerNorm,
  type Network,
  sequence,
} from "../../../train.ts";
import { inHeads, scoped } from "../blocks.ts";
import { channelsOf } from "../tensors.ts";
import type { Elements } from "../types.ts";
import type { LiteptConfig } from "./config.ts";
import type { Step } from "./step.ts";
import { type Grid, gridsOf, sparseConvolution } from "./voxels.ts";

/** `index` counts within the stage. */
type Block = Readonly<{ grid: Grid; stage: number; index: number; dropRate: number }>;

function normAndGelu(): Layer {
  return sequence(batchNorm({ name: "norm" }), activation("gelu"));
}

/** In training, zeroes whole rows at this rate, and scales up the rest. */
function dropPath(net: Network, change: number, rate: number): number {
  if (rate === 0) return change;
  const isKept = net.arithmetic("lessOrEqual", net.scalar(rate), net.noise(net.slice(change, 0, 0, 1)));
  return net.ifTraining(net.multiply(change, net.affine(isKept, 1 / (1 - rate))), change);
}

/** `value` is [heads, size]. A head has a part for each axis, whose two halves turn into each other. */
function rotate(net: Network, value: number, voxel: number, base: number): number {
  const [heads, size] = net.shapeOf(value);
  const pairs = size / 6;
  const rates = net.constant(Array.from({ length: pairs }, (_, pair) => base ** (-pair / pairs)));
  const angles = net.multiply(net.reshape(voxel, [3, 1, 1]), rates);
  const halves = net.reshape(value, [heads, 3, 2, pairs]);
  const signedSines = net.multiply(net.apply("sin", angles), net.constant([-1, 1], [2, 1]));
  const turned = net.add(
    net.multiply(halves, net.apply("cos", angles)),
    net.multiply(net.gather(halves, 2, [1, 0]), signedSines),
  );
  return net.reshape(turned, [heads, size]);
}

function attendAlongCurve(
  net: Network,
  value: number,
  { grid, stage, index }: Block,
  config: LiteptConfig,
): number {
  const channels = channelsOf(net, value);
  const normed = layerNorm({ name: "norm" })(net, value);
  const project = (name: string): number =>
    inHeads(net, dense(channels, { name })(net, normed), config.enc_num_head[stage]);
  const [queries, keys] = ["query", "key"].map((name) =>
    rotate(net, project(name), grid.voxel, config.enc_rope_freq[stage]),
  );
  const ranks = net.reshape(grid.ranks(config.order[index % config.order.length]), [1, 1]);
  const blocks = { size: config.enc_patch_size[stage], queryRanks: ranks, keyRanks: ranks };
  const { output } = attend(net, queries, keys, project("value"), { blocks });
  return dense(channels, { name: "output" })(net, net.reshape(output, [channels]));
}

function feedForward(net: Network, value: number, ratio: number): number {
  const channels = channelsOf(net, value);
  return net.chain(
    value,
    layerNorm({ name: "norm" }),
    dense(ratio * channels, { name: "hidden", activation: "gelu" }),
    dense(channels, { name: "output" }),
  );
}

function addConvolution(net: Network, value: number, grid: Grid): number {
  const outputs = channelsOf(net, value);
  const convolved = sparseConvolution(net, value, grid, { edge: 3, outputs, bias: true });
  return net.add(
    value,
    net.chain(convolved, dense(outputs, { name: "linear" }), layerNorm({ name: "norm" })),
  );
}

function runBlock(net: Network, input: number, block: Block, config: LiteptConfig): number {
  const value = config.enc_conv[block.stage]
    ? addConvolution(net, input, block.grid)
    : layerNorm({ name: "norm" })(net, input);
  if (!config.enc_attn[block.stage]) return value;
  const seen = scoped(net, "attention", () => attendAlongCurve(net, value, block, config));
  const attended = net.add(value, dropPath(net, seen, block.dropRate));
  const change = scoped(net, "feed", () => feedForward(net, attended, config.mlp_ratio));
  return net.add(attended, dropPath(net, change, block.dropRate));
}

/** The stem in the first stage, and pooling in the others. */
function enterStage(net: Network, value: number, grid: Grid, outputs: number): number {
  const entered = grid.fromFiner
    ? net.segment("maximum", dense(outputs, { name: "pool" })(net, value), grid.fromFiner)
    : sparseConvolution(net, value, grid, { edge: 5, outputs, bias: false });
  return normAndGelu()(net, entered);
}

function encodeStages(net: Network, input: number, grids: readonly Grid[], config: LiteptConfig): number[] {
  const lastBlock = Math.max(1, config.enc_depths.reduce((sum, depth) => sum + depth) - 1);
  let [value, blocksDone] = [input, 0];
  return grids.map((grid, stage) =>
    scoped(net, `stage_${stage + 1}`, () => {
      value = enterStage(net, value, grid, config.enc_channels[stage]);
      for (let index = 0; index < config.enc_depths[stage]; index++) {
        const block = { grid, stage, index, dropRate: (config.drop_path * blocksDone++) / lastBlock };
        value = scoped(net, `block_${index + 1}`, () => runBlock(net, value, block, config));
      }
      return value;
    }),
  );
}

export function liteptStep(net: Network, elements: Elements, config: LiteptConfig): Step {
  const grids = gridsOf(net, elements, config);
  return (input) => {
    const decoded = encodeStages(net, input, grids, config).reduceRight((coarse, fine, stage) => {
      const project = (name: string, value: number): number =>
        scoped(net, `up_${stage + 1}_${name}`, () =>
          net.chain(value, dense(config.dec_channels[stage], { name: "linear" }), normAndGelu()),
        );
      return net.add(
        project("fine", fine),
        net.take(project("coarse", coarse), grids[stage + 1].fromFiner as Link),
      );
    });
    const { embedding_dim } = config;
    return channelsOf(net, decoded) === embedding_dim
      ? decoded
      : dense(embedding_dim, { name: "output" })(net, decoded);
  };
}
