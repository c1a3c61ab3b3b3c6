/**
 * What the tables learn from: a teacher, asked about many more rows than there are labels. On the labels
 * themselves, tables of 64 free entries would mostly learn noise.
 */

import type { Random } from "../../tensor/random.ts";
import { sigmoid } from "../../tensor/reals.ts";
import type { Teacher } from "./teacher.ts";

/** `rows` are in random order. With `isLogit`, the teacher is a classifier. */
export type Course = Readonly<{
  teacher: Teacher;
  rows: Readonly<Record<"x" | "weights", Float32Array>>;
  isLogit: boolean;
}>;

/** `columns` has one array for each feature. Its length is a multiple of four. No table's step is below 2^`finestExponent`. */
export type Lesson = Readonly<{
  columns: readonly Float32Array[];
  targets: Float32Array;
  isLogit: boolean;
  finestExponent: number;
}>;

const mostRows = 3 * 2 ** 16;
const mostValues = 2 ** 24;
/** How far a row moves, as a share of the gap between two others: noise with the data's own correlations. */
const jitter = 0.18;
/** A more certain teacher has nothing more to say. */
const mostLogit = 8;

/** Takes each row in proportion to its weight, at even steps through their running sum. */
function drawRows(weights: Float32Array, count: number, random: Random): Int32Array {
  const drawn = new Int32Array(count);
  const gap = weights.reduce((sum, weight) => sum + weight, 0) / count;
  for (let [at, row, passed] = [0, 0, weights[0]]; at < count; at++) {
    while (passed < (at + 0.5) * gap && row + 1 < weights.length) passed += weights[++row];
    drawn[at] = row;
  }
  return random.shuffle(drawn);
}

/** Features with so few values are flags or counts, which no row has between its values. */
function takesFewValues(x: Float32Array, features: number, feature: number): boolean {
  const seen = new Set<number>();
  for (let at = feature; at < x.length && seen.size <= 16; at += features) seen.add(x[at]);
  return seen.size <= 16;
}

/** `effort`, up to 1, scales the number of rows. */
export function drawLesson({ teacher, rows, isLogit }: Course, effort: number, random: Random): Lesson {
  const features = rows.x.length / rows.weights.length;
  const count = 1024 * Math.ceil(Math.min(effort * mostRows, mostValues / features) / 1024);
  const [own, from, to] = [0, 1, 2].map(() => drawRows(rows.weights, count, random));
  const x = new Float32Array(count * features);
  const columns = Array.from({ length: features }, (_, feature) => {
    const valueIn = (row: number): number => rows.x[row * features + feature];
    const share = takesFewValues(rows.x, features, feature) ? 0 : jitter;
    const column = new Float32Array(count);
    for (let at = 0; at < count; at++) {
      column[at] = valueIn(own[at]) + share * (valueIn(to[at]) - valueIn(from[at]));
      x[at * features + feature] = column[at];
    }
    return column;
  });
  const limit = isLogit ? mostLogit : Infinity;
  const targets = new Float32Array(teacher(x)).map((score) => Math.max(-limit, Math.min(limit, score)));
  const mean = targets.reduce((sum, score) => sum + score) / count;
  const variance = targets.reduce((sum, score) => sum + (score - mean) ** 2, 0) / count;
  return { columns, targets, isLogit, finestExponent: Math.floor(Math.log2(variance || 1) / 2) - 7 };
}

/** A random stretch of `count` rows. */
export function partOf(lesson: Lesson, count: number, random: Random): Lesson {
  const { columns, targets } = lesson;
  const first = random.integer(0, Math.max(0, targets.length - count));
  const part = (values: Float32Array): Float32Array => values.subarray(first, first + count);
  return { ...lesson, columns: columns.map(part), targets: part(targets) };
}

/** Weights of about 1, with which the squared error has the gradient of the cross-entropy against the teacher. */
export function errorWeights({ targets, isLogit }: Lesson, residual: Float32Array): Float32Array {
  return targets.map((target, row) => {
    if (!isLogit) return 1;
    const gap = Math.abs(residual[row]) < 1e-3 ? 1e-3 : residual[row];
    return (8 * (sigmoid(target) - sigmoid(target - gap))) / gap;
  });
}
