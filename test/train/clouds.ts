import { Network } from "../../src/train.ts";
import { normals } from "./support.ts";

/** Points with three features and a cell on a small grid. */
export function cloud(counts, seed = 1) {
  const total = counts.reduce((sum, count) => sum + count, 0);
  const values = { x: normals(3 * total, seed), cell: normals(2 * total, seed + 1).map(Math.round) };
  return { events: counts.length, values, counts: { points: counts } };
}

export function cloudNetwork() {
  const net = new Network("cloud", { seed: 2 });
  const points = net.rows("points");
  return { net, points, x: net.rowInput("x", [3], points), cell: net.rowInput("cell", [2], points) };
}

export const shifts = [
  [0, 0],
  [1, 0],
  [0, -1],
];
export const around = (net, cell) => net.add(cell, net.constant(shifts.flat(), [3, 2]));
