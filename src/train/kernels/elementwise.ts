/** Element-wise steps and reductions. */

import type { Value } from "../../kernel/builder.ts";
import { type Combination, identities } from "../graph/tensor.ts";
import { acrossLanes, type Nest } from "./nest.ts";
import { costOf, isScattered, type Loop, readsOf } from "./steps.ts";

/** Choices must not depend on the batch, or neither would results. So rows count as this many. */
const usualRows = 256;

export const usualLength = ({ count, rows }: Loop): number => (rows ? count * usualRows : count);

/** Vectors to work on in one pass: long code takes long to compile, and gains nothing. */
function unrolling({ step }: Nest, loop: number, most: number): number {
  return costOf(step.value) > 12 || readsOf(step).some((access) => isScattered(access, loop)) ? 1 : most;
}

export function emitElementwise(nest: Nest): void {
  const { loops, destination, value } = nest.step;
  const [all, last] = [[...loops.keys()], loops.length - 1];
  if (isScattered(destination, last) || destination.strides[last] === 0) {
    nest.each(nest.start, all, (position) =>
      nest.store(position, undefined, nest.evaluate(value, position, undefined)),
    );
    return;
  }
  nest.each(nest.start, all.slice(0, -1), (row) => {
    nest.eachGroup(row, last, unrolling(nest, last, 4), (vectors) => {
      for (const [position, lanes] of vectors)
        nest.store(position, lanes, nest.evaluate(value, position, lanes));
    });
  });
}

/** The work for each element if this loop ran across the lanes. */
function laneCost(nest: Nest, loop: number): number {
  const { lanes } = nest.builder.target;
  const length = usualLength(nest.step.loops[loop]);
  const loads = readsOf(nest.step).reduce(
    (total, access) => total + (isScattered(access, loop) ? lanes : 1),
    1,
  );
  return (loads * Math.ceil(length / lanes)) / length;
}

export function emitReduction(nest: Nest, combination: Combination): void {
  const { builder, vector } = nest;
  const { loops, destination, value } = nest.step;
  const [kept, reduced] = [true, false].map((moves) =>
    [...loops.keys()].filter((loop) => (destination.strides[loop] !== 0) === moves),
  );
  const across = [...kept.slice(-1), ...reduced].reduce((best, loop) =>
    laneCost(nest, loop) < laneCost(nest, best) ? loop : best,
  );
  const others = (list: readonly number[]): number[] => list.filter((loop) => loop !== across);
  const start = (): Value => builder.variable(builder.constant(vector, identities[combination]));
  const include = (total: Value, term: Value): void =>
    builder.assign(total, builder.arithmetic(combination, term, total));
  if (kept.includes(across)) {
    nest.each(nest.start, others(kept), (row) => {
      nest.eachGroup(row, across, unrolling(nest, across, 4), (vectors) => {
        const totals = vectors.map(start);
        nest.each(vectors[0][0], reduced, (position) => {
          vectors.forEach(([, lanes], at) => {
            const moved = nest.advance(position, across, {
              base: undefined,
              offset: at * builder.target.lanes,
            });
            include(totals[at], nest.evaluate(value, moved, lanes));
          });
        });
        for (const [at, [position, lanes]] of vectors.entries()) nest.store(position, lanes, totals[at]);
      });
    });
    return;
  }
  // Unless it accumulates, each result is stored as a whole vector. The next one writes over all but its first lane.
  nest.each(nest.start, kept, (result) => {
    const total = start();
    nest.each(result, others(reduced), (row) => {
      nest.eachGroup(row, across, unrolling(nest, across, 4), (vectors) => {
        const terms = vectors.map(([position, lanes]) =>
          nest.masked(lanes, nest.evaluate(value, position, lanes), identities[combination]),
        );
        include(
          total,
          terms.reduce((left, right) => builder.arithmetic(combination, left, right)),
        );
      });
    });
    nest.store(result, { loop: across, used: 1 }, acrossLanes(builder, combination, total));
  });
}
