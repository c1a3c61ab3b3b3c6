/**
 * A histogram in state, `counts.update(counts.value.scatter(at, by, "add").wrap(bits))`, can take its updates
 * a few in each cycle, in its own registers. It stays as it is in an event's phases 0 and 1, and then changes.
 */

import type { Program } from "../../program/types.ts";
import { boundsOf } from "../../tensor/integers.ts";
import { upTo } from "../../tensor/lists.ts";
import { wrap } from "../scalar/arithmetic.ts";
import type { ScalarGraph } from "../scalar/graph.ts";
import { scatter } from "../scalar/indexing.ts";
import { bitsOf, type Scalar } from "../scalar/types.ts";
import { type Element, retime, streamOf } from "./streams.ts";
import { isWorthSharing } from "./turns.ts";

/** `indices` and `updates` are nodes, with `count` elements for each row of `length` counters. */
export type Counters = Readonly<{
  indices: number;
  updates: number;
  count: number;
  length: number;
  /** The cycles that the updates take. */
  turns: number;
  origin: string;
}>;

/** A counter must finish its sum in one cycle. */
const widestCounter = 32;
const multiplexerLutsPerUpdate = 4;

/** Whether any of the roots depends on a slot, in this event or through the state of later ones. */
function dependsOn({ nodes, state }: Program, roots: readonly number[], slot: number): boolean {
  const reached = new Set(roots);
  for (const index of reached) {
    const node = nodes[index];
    if (node.op === "state" && node.slot === slot) return true;
    for (const operand of node.op === "state" ? [state[node.slot].next] : node.operands) reached.add(operand);
  }
  return false;
}

function readersOf({ nodes, outputs, state }: Program, index: number): number {
  const reads = [
    ...nodes.flatMap(({ operands }) => operands),
    ...outputs.map(({ node }) => node),
    ...state.map(({ next }) => next),
  ];
  return reads.filter((read) => read === index).length;
}

/** How a slot is updated in turns, if it can be and that pays. */
export function planCounters(program: Program, slot: number, ways: number): Counters | undefined {
  const { next, ranges } = program.state[slot];
  const wrapped = program.nodes[next];
  const sum = program.nodes[wrapped.operands[0]];
  if (ways < 3 || wrapped.op !== "wrap" || sum.op !== "scatter" || sum.kind !== "add") return undefined;
  const [base, indices, updates] = sum.operands;
  const source = program.nodes[base];
  const [length, count] = [sum, program.nodes[indices]].map(({ shape }) => shape[shape.length - 1]);
  const lanes = Math.ceil(count / (ways - 1));
  const fillsItsBits = (bits: number, at: number): boolean => {
    const { min, max } = boundsOf({ bits, signed: wrapped.signed[at] });
    return bits <= widestCounter && min === ranges.min[at] && max === ranges.max[at];
  };
  const suits =
    source.op === "state" &&
    source.slot === slot &&
    isWorthSharing(length * lanes + count * multiplexerLutsPerUpdate, length * count) &&
    wrapped.bits.every(fillsItsBits) &&
    [next, wrapped.operands[0]].every((node) => readersOf(program, node) === 1) &&
    !dependsOn(program, [indices, updates], slot);
  return suits
    ? { indices, updates, count, length, turns: Math.ceil(count / lanes), origin: sum.origin }
    : undefined;
}

/** Deals a row's elements to streams, which carry them in phases 1 to `turns`, and then zeros if they run out. */
function inLanes(graph: ScalarGraph, row: readonly Element[], turns: number): Scalar[] {
  const phases = upTo(turns);
  return Array.from({ length: Math.ceil(row.length / turns) }, (_, lane) => {
    const elements = phases.map((phase) => row[lane * turns + phase] ?? { scalar: graph.constant(0n) });
    return retime(graph, streamOf(graph, elements, phases), { op: "advance", phases: -1 });
  });
}

/** What the counters' registers load in each of their turns. */
export function nextCounts(
  graph: ScalarGraph,
  { count, length, turns, origin }: Counters,
  registers: readonly Scalar[],
  [indices, updates]: readonly (readonly Element[])[],
): Scalar[] {
  graph.origin = origin;
  return Array.from({ length: registers.length / length }, (_, row) => {
    const [at, by] = [indices, updates].map((all) =>
      inLanes(graph, all.slice(row * count, (row + 1) * count), turns),
    );
    const counts = registers.slice(row * length, (row + 1) * length);
    return scatter(graph, "add", counts, at, by).map((total, place) =>
      wrap(graph, total, bitsOf(counts[place]), counts[place].min < 0n),
    );
  }).flat();
}
