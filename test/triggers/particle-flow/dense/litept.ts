/** LitePT by comparing every pair of points. It takes a whole batch, since batch norm does in training. */

import type { Padded } from "./hashed.ts";
import {
  add,
  gelu,
  layerNorm,
  linear,
  type Matrix,
  map,
  mha,
  places,
  range,
  type Store,
  sum,
} from "./matrices.ts";

type Point = { event: number; voxel: number[] };

const samePoint = (a: Point, b: Point) =>
  a.event === b.event && a.voxel.every((value, axis) => value === b.voxel[axis]);

function interleave(axes: number[], bits: number) {
  return range(bits).reduce(
    (code, at) => axes.reduce((part, value) => 2 * part + ((value >> (bits - 1 - at)) & 1), code),
    0,
  );
}

/** Skilling's integer algorithm (AIP Conf. Proc. 707, 381). */
function hilbertCode(voxel: number[], bits: number) {
  const x = [...voxel];
  for (let bit = 1 << (bits - 1); bit > 1; bit >>= 1)
    for (const axis of range(3)) {
      const flips = x[axis] & bit ? bit - 1 : (x[0] ^ x[axis]) & (bit - 1);
      if (axis > 0 && !(x[axis] & bit)) x[axis] ^= flips;
      x[0] ^= flips;
    }
  x[1] ^= x[0];
  x[2] ^= x[1];
  let carry = 0;
  for (let bit = 1 << (bits - 1); bit > 1; bit >>= 1) if (x[2] & bit) carry ^= bit - 1;
  return interleave(
    x.map((value) => value ^ carry),
    bits,
  );
}

export function curveCode([x, y, z]: number[], curve: string, bits: number) {
  const axes = curve.endsWith("-trans") ? [y, x, z] : [x, y, z];
  return curve.startsWith("hilbert") ? hilbertCode(axes, bits) : interleave(axes, bits);
}

function normAndGelu(w: Store, x: Matrix, isTraining: boolean): Matrix {
  const average = (rows: Matrix) =>
    range(w.get("gamma").length).map((j) => sum(rows.map((row) => row[j])) / rows.length);
  const mean = isTraining ? average(x) : w.get("mean");
  const variance = isTraining ? average(map(x, (value, _, j) => (value - mean[j]) ** 2)) : w.get("variance");
  return map(x, (value, _, j) =>
    gelu((w.get("gamma")[j] * (value - mean[j])) / Math.sqrt(variance[j] + 1e-3) + w.get("beta")[j]),
  );
}

/** The centre reads the point itself. Any other voxel counts as the mean of its points. */
function convolve(w: Store, x: Matrix, points: Point[], edge: number, hasBias: boolean): Matrix {
  const result = linear(w.in("centre"), x, hasBias);
  const [around, reach, centre] = [w.get("around.weights"), (edge - 1) / 2, (edge ** 3 - 1) / 2];
  points.forEach((point, i) => {
    points.forEach((other, j) => {
      const steps = other.voxel.map((value, axis) => value - point.voxel[axis]);
      if (
        other.event !== point.event ||
        steps.some((step) => Math.abs(step) > reach) ||
        samePoint(point, other)
      )
        return;
      const cell = steps.reduce((index, step) => index * edge + step + reach, 0);
      const first = (cell > centre ? cell - 1 : cell) * x[j].length;
      const sharing = points.filter((third) => samePoint(third, other)).length;
      result[i] = result[i].map(
        (total, f, row) =>
          total + sum(x[j].map((value, c) => value * around[(first + c) * row.length + f])) / sharing,
      );
    });
  });
  return result;
}

function rotary(x: Matrix, points: Point[], base: number): Matrix {
  return map(x, (value, i, channel) => {
    const half = x[i].length / 6;
    const angle = points[i].voxel[Math.floor(channel / (2 * half))] / base ** ((channel % half) / half);
    const partner = channel % (2 * half) < half ? -x[i][channel + half] : x[i][channel - half];
    return value * Math.cos(angle) + partner * Math.sin(angle);
  });
}

function block(w: Store, input: Matrix, points: Point[], stage: number, index: number, config): Matrix {
  let x = config.enc_conv[stage]
    ? add(
        input,
        layerNorm(
          w.in("norm"),
          linear(w.in("linear"), convolve(w.in("convolution"), input, points, 3, true)),
        ),
      )
    : layerNorm(w.in("norm"), input);
  if (!config.enc_attn[stage]) return x;
  const bits =
    Math.ceil(Math.log2(40 / config.grid_size)) - sum(config.stride.slice(0, stage).map(Math.log2));
  const codes = points.map(({ voxel }) => curveCode(voxel, config.order[index % config.order.length], bits));
  const ranks = range(points[points.length - 1].event + 1).map((event) =>
    places(
      codes,
      points.map((point) => point.event === event),
    ),
  );
  const runs = points.map(({ event }, i) => Math.floor(ranks[event][i] / config.enc_patch_size[stage]));
  const sees = (i, j) => points[i].event === points[j].event && runs[i] === runs[j];
  const normed = layerNorm(w.in("attention.norm"), x);
  x = add(
    x,
    mha(w.in("attention"), normed, normed, config.enc_num_head[stage], sees, (part) =>
      rotary(part, points, config.enc_rope_freq[stage]),
    ),
  );
  return add(
    x,
    linear(w.in("feed.output"), map(linear(w.in("feed.hidden"), layerNorm(w.in("feed.norm"), x)), gelu)),
  );
}

/** Runs a stage and all coarser ones, and comes back up. */
function fromStage(
  w: Store,
  entered: Matrix,
  points: Point[],
  stage: number,
  config,
  isTraining: boolean,
): Matrix {
  const here = w.in(`stage_${stage + 1}`);
  let x = normAndGelu(here.in("norm"), entered, isTraining);
  for (const index of range(config.enc_depths[stage]))
    x = block(here.in(`block_${index + 1}`), x, points, stage, index, config);
  if (stage === config.stride.length) return x;
  const halved = points.map(({ event, voxel }) => ({
    event,
    voxel: voxel.map((value) => Math.trunc(value / config.stride[stage])),
  }));
  const merged = halved.filter((point, i) => halved.findIndex((other) => samePoint(point, other)) === i);
  const parents = halved.map((point) => merged.findIndex((other) => samePoint(point, other)));
  const projected = linear(w.in(`stage_${stage + 2}.pool`), x);
  const pooled = merged.map((_, parent) =>
    projected[0].map((_, j) =>
      Math.max(...projected.filter((_, i) => parents[i] === parent).map((row) => row[j])),
    ),
  );
  const project = (name: string, value: Matrix) => {
    const part = w.in(`up_${stage + 1}_${name}`);
    return normAndGelu(part.in("norm"), linear(part.in("linear"), value), isTraining);
  };
  const coarse = project("coarse", fromStage(w, pooled, merged, stage + 1, config, isTraining));
  return add(
    project("fine", x),
    parents.map((parent) => coarse[parent]),
  );
}

export function litept(w: Store, inputs: Matrix[], events: Padded[], config, isTraining: boolean): Matrix[] {
  const points = events.flatMap(({ raw, mask }, event) => {
    const c = raw.filter((_, i) => mask[i]).map((row) => row.slice(2, 5));
    const lowest = range(3).map((axis) => Math.min(...c.map((row) => row[axis])));
    return map(c, (value, _, axis) => Math.trunc((value - lowest[axis]) / config.grid_size)).map((voxel) => ({
      event,
      voxel,
    }));
  });
  const x = inputs.flatMap((rows, event) => rows.filter((_, i) => events[event].mask[i]));
  const decoded = fromStage(
    w,
    convolve(w.in("stage_1.convolution"), x, points, 5, false),
    points,
    0,
    config,
    isTraining,
  );
  const result = decoded[0].length === config.embedding_dim ? decoded : linear(w.in("output"), decoded);
  let next = 0;
  return inputs.map((rows, event) =>
    rows.map((row, i) => (events[event].mask[i] ? result[next++] : row.map(() => 0))),
  );
}
