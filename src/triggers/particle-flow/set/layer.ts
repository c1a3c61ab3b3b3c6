/** One layer of the set decoder. */

import { attend, dense, dropout, layerNorm, type Network, rowAttention } from "../../../train.ts";
import { inHeads, scoped } from "../blocks.ts";
import { channelsOf, joinColumns } from "../tensors.ts";
import type { SetConfig } from "./config.ts";
import type { Scene } from "./scene.ts";

type Sectors = Readonly<{ slots: number; elements: number }>;

function wrapped(net: Network, sector: number, sectors: number): number {
  // The half keeps the quotient clear of whole numbers, where rounding could tip it.
  const turns = net.apply("floor", net.affine(net.affine(sector, 1, 0.5), 1 / sectors));
  return net.subtract(sector, net.affine(turns, sectors));
}

function sectorOf(net: Network, phi: number, sectors: number): number {
  return wrapped(net, net.apply("floor", net.affine(phi, sectors / (2 * Math.PI), sectors / 2)), sectors);
}

/** Attends to each nearby sector in turn. Weighting the results by their sums gives one softmax over all of them. */
function attendNearby(
  net: Network,
  state: number,
  memory: number,
  sectors: Sectors,
  config: SetConfig,
): number {
  const width = channelsOf(net, state);
  const project = (name: string, value: number): number =>
    inHeads(net, dense(width, { name })(net, value), config.num_heads);
  const [queries, keys, values] = [project("query", state), project("key", memory), project("value", memory)];
  const seen = Math.min(config.num_sectors, 2 * config.sector_neighbors + 1);
  const parts = Array.from({ length: seen }, (_, step) => {
    const sector = wrapped(
      net,
      net.affine(sectors.slots, 1, step - config.sector_neighbors),
      config.num_sectors,
    );
    return attend(net, queries, keys, values, { groups: { queries: sector, keys: sectors.elements } });
  });
  const shares = net.softmax(
    joinColumns(
      net,
      parts.map(({ logSumExp }) => logSumExp),
    ),
    -1,
  );
  const mixed = parts
    .map(({ output }, step) => net.multiply(output, net.slice(shares, -1, step, step + 1)))
    .reduce((total, part) => net.add(total, part));
  return dense(width, { name: "output" })(net, net.reshape(mixed, [width]));
}

/** `phi` is the slots' present direction, which places them in sectors. */
export function decoderLayer(
  net: Network,
  scene: Scene,
  start: number,
  phi: number | undefined,
  config: SetConfig,
): number {
  const width = channelsOf(net, start);
  const sectors =
    config.attention_mode === "sectorized" && phi !== undefined
      ? {
          slots: sectorOf(net, phi, config.num_sectors),
          elements: sectorOf(net, scene.measured.phi, config.num_sectors),
        }
      : undefined;
  const addBlock = (name: string, state: number, block: (normal: number) => number): number =>
    net.add(state, dropout(config.dropout)(net, block(layerNorm({ name: `${name}_norm` })(net, state))));
  const context = layerNorm({ name: "memory_norm" })(net, scene.memory);
  const informed = addBlock("cross", start, (state) =>
    sectors
      ? scoped(net, "cross", () => attendNearby(net, state, context, sectors, config))
      : rowAttention(config.num_heads, { name: "cross", context })(net, state),
  );
  const groups = sectors && { groups: { queries: sectors.slots, keys: sectors.slots } };
  const agreed = addBlock("self", informed, (state) =>
    rowAttention(config.num_heads, { name: "self", ...groups })(net, state),
  );
  const hidden = Math.max(1, Math.floor(config.ffn_multiplier * width));
  return addBlock("feed", agreed, (state) =>
    net.chain(state, dense(hidden, { name: "hidden", activation: "gelu" }), dense(width, { name: "output" })),
  );
}
