/** The grids of `litept`, and convolutions that read and write only their occupied voxels. */

import { dense, gatherProduct, type Link, type Network } from "../../../train.ts";
import { scoped, uniformStart } from "../blocks.ts";
import { channelsOf } from "../tensors.ts";
import { type Elements, elementColumns } from "../types.ts";
import type { LiteptConfig } from "./config.ts";
import { type Curve, curveRanks } from "./curves.ts";

/** The points of one stage: the elements in the first, and after that its occupied voxels. */
export type Grid = Readonly<{
  /** [3], whole numbers from 0. */
  voxel: number;
  /** From the points of the stage before. */
  fromFiner?: Link;
  /** From points to voxels, where several may share one. */
  toVoxels?: Link;
  /** For each voxel, those around it in a cube of this edge, or -1. */
  neighbours(edge: number): number;
  ranks(curve: Curve): number;
}>;

/** The curves fill a cube of at least this edge, so that an event's order does not depend on its batch. */
const widestSpan = 40;

function remembered<Key>(make: (key: Key) => number): (key: Key) => number {
  const made = new Map<Key, number>();
  return (key) => {
    const tensor = made.get(key) ?? make(key);
    made.set(key, tensor);
    return tensor;
  };
}

/** All steps within a cube but the one to its centre, the last axis changing fastest. */
function stepsAround(net: Network, edge: number): number {
  const steps = Array.from({ length: edge ** 3 }, (_, cell) =>
    [edge * edge, edge, 1].map((stride) => (Math.floor(cell / stride) % edge) - (edge - 1) / 2),
  ).filter((step) => step.some((along) => along !== 0));
  return net.constant(steps.flat(), [steps.length, 3]);
}

function createGrid(
  net: Network,
  voxel: number,
  levels: number,
  links: Pick<Grid, "fromFiner" | "toVoxels">,
): Grid {
  const occupied = links.toVoxels ? net.segment("maximum", voxel, links.toVoxels) : voxel;
  return {
    voxel,
    ...links,
    neighbours: remembered((edge) => net.findRows(net.add(occupied, stepsAround(net, edge)), occupied)),
    ranks: remembered((curve) => curveRanks(net, voxel, curve, Math.max(1, levels))),
  };
}

/** One grid for each stage, the finest first. */
export function gridsOf(net: Network, { raw, rows }: Elements, config: LiteptConfig): Grid[] {
  const { eta, sinPhi, cosPhi } = elementColumns;
  const place = net.gather(raw, 0, [eta, sinPhi, cosPhi]);
  const event = net.eventOf(rows);
  const aboveLowest = net.add(place, net.take(net.segment("maximum", net.affine(place, -1), event), event));
  let voxel = net.apply("floor", net.affine(aboveLowest, 1 / config.grid_size));
  let levels = Math.ceil(Math.log2(widestSpan / config.grid_size));
  const grids = [createGrid(net, voxel, levels, { toVoxels: net.groupRows("litept.voxels_1", voxel).link })];
  for (const stride of config.stride) {
    const parent = net.apply("floor", net.affine(voxel, 1 / stride));
    const { link } = net.groupRows(`litept.voxels_${grids.length + 1}`, parent);
    voxel = net.segment("maximum", parent, link);
    levels -= Math.log2(stride);
    grids.push(createGrid(net, voxel, levels, { fromFiner: link }));
  }
  return grids;
}

export type Convolution = Readonly<{ edge: number; outputs: number; bias: boolean }>;

/** Where points share a voxel, the centre reads the point itself, and its neighbours read their mean. */
export function sparseConvolution(
  net: Network,
  value: number,
  grid: Grid,
  { edge, outputs, bias }: Convolution,
): number {
  return scoped(net, "convolution", () => {
    const { toVoxels } = grid;
    const perVoxel = toVoxels ? net.segment("mean", value, toVoxels) : value;
    const shape = [edge ** 3 - 1, channelsOf(net, value), outputs];
    const weights = net.parameter("around.weights", shape, uniformStart(shape[0] * shape[1]), {
      decays: true,
    });
    const fromAround = gatherProduct(net, perVoxel, grid.neighbours(edge), weights);
    const fromCentre = dense(outputs, { name: "centre", bias })(net, value);
    return net.add(fromCentre, toVoxels ? net.take(fromAround, toVoxels) : fromAround);
  });
}
