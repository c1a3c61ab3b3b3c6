/** The `hept` backbone: attention with Gaussian weights, within blocks that hashes of the queries and keys give. */

import { attend, dense, dropout, layerNorm, type Network } from "../../../train.ts";
import { addFeedForward, inHeads, joinHeads, uniformStart } from "../blocks.ts";
import { asColumn } from "../tensors.ts";
import type { Elements } from "../types.ts";
import type { HeptConfig } from "./config.ts";
import { directionsOf, hashDirections, regionsOf, tableRanks } from "./regions.ts";
import type { Step } from "./step.ts";

const largestExponent = 50;
const smallestTotal = 1e-5;

/** sqrt(2 omega) times the coordinates: [heads, 2]. */
function weighCoordinates(net: Network, coordinates: number, config: HeptConfig): number {
  const { num_heads: heads, num_w_per_dist: terms } = config;
  const shape = [heads, config.embedding_dim / heads, terms];
  const weights = net.parameter("distance_weights", shape, uniformStart(terms), { decays: true });
  const exponents = net.clip(net.reduce("sum", weights, [1]), -Infinity, largestExponent);
  const omega = net.reshape(net.reduce("sum", net.apply("exp", exponents), [2]), [heads, 1]);
  return net.multiply(net.apply("sqrt", net.affine(omega, 2)), coordinates);
}

type Blocks = Readonly<{ size: number; queryRanks: number; keyRanks: number }>;

/** exp(-|q - k|^2 / 2) is exp(q.k - |k|^2 / 2), a softmax's weight, times exp(-|q|^2 / 2), which only the total needs. */
function gaussianMean(net: Network, queries: number, keys: number, values: number, blocks: Blocks): number {
  const minusHalfSquare = (vector: number): number =>
    net.affine(net.reduce("sum", net.multiply(vector, vector), [-1]), -0.5);
  const longQueries = net.pad(queries, [0, 0], [0, 1], 1);
  const longKeys = net.concat([keys, minusHalfSquare(keys)], -1);
  const { output, logSumExp } = attend(net, longQueries, longKeys, values, { scale: 1, blocks });
  const logTotals = net.add(asColumn(net, logSumExp), minusHalfSquare(queries));
  // No weight is above 1, so the clip only keeps rounding from overflowing.
  const totals = net.apply("exp", net.clip(logTotals, -Infinity, Math.log(2 * blocks.size)));
  const shares = net.divide(totals, net.affine(net.reduce("sum", totals, [0]), 1, smallestTotal));
  return net.dropAxes(net.reduce("sum", net.multiply(output, shares), [0]), [0]);
}

export function heptStep(net: Network, elements: Elements, config: HeptConfig): Step {
  const { embedding_dim: channels, num_heads: heads, dropout_ff } = config;
  const directions = directionsOf(net, elements, config.block_size);
  return (input) => {
    const value = config.pos
      ? net.add(input, dense(channels, { name: "position" })(net, directions.coordinates))
      : input;
    const normed = layerNorm({ name: "norm" })(net, value);
    // From Glorot's wider start, queries would be too far from every key to weigh anything.
    const project = (name: string): number =>
      inHeads(
        net,
        dense(channels, { name, bias: false, initial: uniformStart(channels) })(net, normed),
        heads,
      );
    const place = weighCoordinates(net, directions.coordinates, config);
    const [queries, keys] = ["query", "key"].map((name) => net.concat([project(name), place], -1));
    const regions = regionsOf(net, directions, config);
    const hash = hashDirections(net, config, channels / heads + 2);
    const [queryRanks, keyRanks] = [queries, keys].map((vector) => tableRanks(net, regions, hash, vector));
    const seen = gaussianMean(net, queries, keys, project("value"), {
      size: config.block_size,
      queryRanks,
      keyRanks,
    });
    const change = net.chain(joinHeads(net, seen), dense(channels, { name: "output" }), dropout(dropout_ff));
    return addFeedForward(net, net.add(value, change), { ...config, dropout: dropout_ff });
  };
}
