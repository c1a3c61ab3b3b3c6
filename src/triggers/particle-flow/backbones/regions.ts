/** How `hept` and `heptv2` order elements: by a region in eta and phi, and within it by a hash. */

import { Random } from "../../../index.ts";
import type { Network } from "../../../train.ts";
import { angleOf, asColumn } from "../tensors.ts";
import { type Elements, elementColumns } from "../types.ts";
import { blocksInEvent, quotient } from "./step.ts";

/** `coordinates` and `ranks` are [eta, phi]. `paddedCount` is the size of the element's event, in whole blocks. */
export type Directions = Readonly<{ coordinates: number; ranks: number; paddedCount: number }>;
type TableConfig = Readonly<{ n_hashes: number; num_heads: number; num_regions: number }>;

export function directionsOf(net: Network, { raw, rows }: Elements, blockSize: number): Directions {
  const { eta, sinPhi, cosPhi } = elementColumns;
  const column = (index: number): number => net.gather(raw, 0, [index]);
  const coordinates = net.concat([column(eta), angleOf(net, column(sinPhi), column(cosPhi))], 0);
  return {
    coordinates,
    ranks: net.rankOf(asColumn(net, coordinates)),
    paddedCount: net.affine(blocksInEvent(net, rows, blockSize), blockSize),
  };
}

/** Three times the numbers of regions in eta and phi, which makes them whole. */
function drawThirds(random: Random, regions: number): number[] {
  const drawn = [0, 1].map(() => 2 + (2 * Math.sqrt(regions) - 4) * random.uniform());
  return drawn.map((count) => Math.round(3 * count * Math.sqrt(regions / (drawn[0] * drawn[1]))));
}

/** A number for the element's region in each table and head, [tables, heads, 1], in which phi leads. */
export function regionsOf(net: Network, { ranks, paddedCount }: Directions, config: TableConfig): number {
  const { n_hashes: tables, num_heads: heads } = config;
  const random = new Random(net.seed + net.variables.length);
  const drawn = Array.from({ length: tables * heads }, () => drawThirds(random, config.num_regions));
  const thirds = net.state("region_thirds", [tables, heads, 2], drawn.flat());
  const sizes = quotient(net, net.add(net.affine(paddedCount, 3, -1), thirds), thirds);
  const regions = quotient(net, ranks, sizes);
  const inEta = net.gather(thirds, -1, [0]);
  return net.add(net.gather(regions, -1, [0]), net.multiply(net.gather(regions, -1, [1]), inEta));
}

/** Fixed random directions, [tables, heads, length]. */
export function hashDirections(net: Network, config: TableConfig, length: number): number {
  return net.state("directions", [config.n_hashes, config.num_heads, length], (random) => random.normal());
}

/** The place of `vector` in each table and head. Two keys lose none of the hash's digits, as their sum would. */
export function tableRanks(net: Network, regions: number, directions: number, vector: number): number {
  const hashes = net.reduce("sum", net.multiply(directions, net.stopGradient(vector)), [-1]);
  return net.rankOf(net.concat([regions, hashes], -1));
}
