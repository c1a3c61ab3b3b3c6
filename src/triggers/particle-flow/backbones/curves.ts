/** Space-filling curves through a cube of voxels, as tensor arithmetic so that they export to ONNX. */

import { upTo } from "../../../toolkit.ts";
import type { Network } from "../../../train.ts";
import { asColumn, counting } from "../tensors.ts";
import type { curveNames } from "./config.ts";

export type Curve = (typeof curveNames)[number];

/** Whole numbers of this many bits are exact in float32. */
const bitsInKey = 24;

function table(
  net: Network,
  rows: number,
  columns: number,
  entry: (row: number, column: number) => number,
): number {
  const entries = Array.from({ length: rows * columns }, (_, at) =>
    entry(Math.floor(at / columns), at % columns),
  );
  return net.constant(entries, [rows, columns]);
}

function parity(net: Network, whole: number): number {
  return net.subtract(whole, net.affine(net.apply("floor", net.affine(whole, 0.5)), 2));
}

/**
 * How Hilbert's curve is turned and mirrored within an octant (Skilling, AIP Conf. Proc. 707, 381): a matrix that
 * acts on the three axes' finer bits, written as -1 and 1.
 */
function octantTurn(octant: number): number[] {
  const rows = [0, 1, 2].map((row) => [0, 1, 2].map((column) => Number(row === column)));
  for (const axis of [0, 1, 2]) {
    if (octant & (4 >> axis)) rows[0] = rows[0].map((entry) => -entry);
    else [rows[0], rows[axis]] = [rows[axis], rows[0]];
  }
  return rows.flat();
}

/** From Z-order's bits to Hilbert's. Both are [levels, 3], coarsest first. */
function hilbertBits(net: Network, bits: number): number {
  const [levels] = net.shapeOf(bits);
  const turns = net.constant(upTo(8).flatMap(octantTurn), [8, 9]);
  const settled: number[] = [];
  let finer = net.affine(bits, 2, -1);
  for (let left = levels; left > 0; left--) {
    const level = net.affine(net.slice(finer, 0, 0, 1), 0.5, 0.5);
    settled.push(level);
    if (left === 1) break;
    const octant = net.arithmetic("equal", net.matMul(level, net.constant([4, 2, 1])), counting(net, 8));
    const turn = net.reshape(net.matMul(octant, turns), [3, 3]);
    finer = net.matMul(net.slice(finer, 0, 1, left), net.moveAxis(turn, 0, 1));
  }
  // These are a Gray code, which running parities undo.
  const grayCode = net.reshape(net.concat(settled, 0), [3 * levels]);
  const prefixSums = table(net, 3 * levels, 3 * levels, (from, to) => Number(from <= to));
  return net.reshape(parity(net, net.matMul(grayCode, prefixSums)), [levels, 3]);
}

/** Each row's place along a curve through a cube with an edge of 2^levels. Voxels beyond it count as on its face. */
export function curveRanks(net: Network, voxel: number, curve: Curve, levels: number): number {
  const inside = net.clip(
    net.gather(voxel, 0, curve.endsWith("trans") ? [1, 0, 2] : [0, 1, 2]),
    0,
    2 ** levels - 1,
  );
  const halvings = net.constant(Array.from({ length: levels }, (_, level) => 2 ** (level + 1 - levels)));
  const zBits = parity(net, net.apply("floor", net.multiply(asColumn(net, halvings), inside)));
  const bits = net.reshape(curve.startsWith("z") ? zBits : hilbertBits(net, zBits), [3 * levels]);
  const placeValues = table(net, 3 * levels, Math.ceil((3 * levels) / bitsInKey), (bit, key) =>
    Math.floor(bit / bitsInKey) === key ? 2 ** (bitsInKey - 1 - (bit % bitsInKey)) : 0,
  );
  return net.rankOf(net.matMul(bits, placeValues));
}
