/** The `heptv2` backbone: softmax attention within blocks of elements that are near in eta and phi. */

import { activation, attend, dense, dropout, layerNorm, type Network, rmsNorm } from "../../../train.ts";
import { inHeads, joinHeads, scoped, swiGlu } from "../blocks.ts";
import { asColumn } from "../tensors.ts";
import type { Elements } from "../types.ts";
import type { Heptv2Config } from "./config.ts";
import { type Directions, directionsOf, hashDirections, regionsOf, tableRanks } from "./regions.ts";
import type { Step } from "./step.ts";

function encodePosition(net: Network, coordinates: number, channels: number): number {
  return scoped(net, "position", () =>
    net.chain(
      coordinates,
      dense(4 * channels, { name: "hidden" }),
      layerNorm({ name: "norm" }),
      activation("silu"),
      dense(channels, { name: "output" }),
    ),
  );
}

function attendInTables(net: Network, normed: number, directions: Directions, config: Heptv2Config): number {
  const project = (name: string): number =>
    inHeads(net, dense(config.embedding_dim, { name, bias: false })(net, normed), config.num_heads);
  const [queries, keys] = ["query", "key"].map((name) =>
    rmsNorm({ name: `${name}_norm` })(net, project(name)),
  );
  const regions = regionsOf(net, directions, config);
  const ranks = tableRanks(net, regions, hashDirections(net, config, 2), directions.coordinates);
  const blocks = { size: config.block_size, queryRanks: ranks, keyRanks: ranks };
  const { output, logSumExp } = attend(net, queries, keys, project("value"), { blocks });
  const weighted = net.multiply(output, asColumn(net, net.softmax(logSumExp, 0)));
  return net.dropAxes(joinHeads(net, net.reduce("sum", weighted, [0])), [0]);
}

export function heptv2Step(net: Network, elements: Elements, config: Heptv2Config): Step {
  const { embedding_dim: channels, dropout_ff } = config;
  const directions = directionsOf(net, elements, config.block_size);
  return (input) => {
    const placed =
      config.pe_type === "none"
        ? input
        : net.add(input, encodePosition(net, directions.coordinates, channels));
    const seen = attendInTables(net, rmsNorm({ name: "norm" })(net, placed), directions, config);
    const value = net.add(input, net.chain(seen, dense(channels, { name: "output" }), dropout(dropout_ff)));
    const normed = rmsNorm({ name: "feed_norm" })(net, value);
    const change = swiGlu(net, normed, Math.ceil(config.mlp_ratio * channels), channels);
    return net.add(value, dropout(dropout_ff)(net, change));
  };
}
