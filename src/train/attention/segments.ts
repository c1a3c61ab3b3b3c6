/** Whole events, groups and blocks all come down to segments: some queries that see some keys, in one head. */

import { type Index, type KernelBuilder, scalarInt, type Value } from "../../kernel/builder.ts";
import { bytesOf } from "../../kernel/types.ts";
import type { RoutineFrame, Stored } from "../graph/routine.ts";
import { events, type Rows } from "../network-graph.ts";
import type { Problem } from "./types.ts";

/** `count` rows, which need not be neighbours. */
export type Run = Readonly<{ count: Value; rowAt(position: Value): Value }>;
type Pair = Readonly<{ queries: Run; keys: Run }>;
/** `next` is the block that follows a block. */
export type Segment = Pair & Readonly<{ table: Value; head: Value; next?: Pair }>;

/** The address of an element, given its position on the first axes. */
export function addressIn(
  { builder, element }: RoutineFrame,
  { address, strides }: Stored,
  position: readonly Value[],
): Index {
  return position.reduce(
    (from, base, axis) => builder.scaled({ base, offset: 0 }, strides[axis] * bytesOf(element), from),
    address,
  );
}

/** The positions from `start` up to `end`, or up to the run's own end. */
export function partOf(builder: KernelBuilder, run: Run, start: Value, end: Value): Run {
  const count = builder.subtract(builder.arithmetic("minimum", end, run.count), start);
  return {
    count: builder.arithmetic("maximum", count, 0),
    rowAt: (position) => run.rowAt(builder.add(position, start)),
  };
}

function rowsOfEvent({ builder, startOf }: RoutineFrame, rows: Rows, event: Value): Run {
  const start = startOf(rows, event);
  return {
    count: builder.subtract(startOf(rows, builder.add(event, 1)), start),
    rowAt: (position) => builder.add(position, start),
  };
}

/** Lists the rows by rank in `order`. Ranks that are no permutation still name only rows of the event. */
function sorted(frame: RoutineFrame, run: Run, rankOf: (row: Value) => Index, order: Index): Run {
  const { builder, element } = frame;
  const entry = (base: Value): Index => builder.scaled({ base, offset: 0 }, 4, order);
  const last = builder.convert(builder.subtract(run.count, 1), "f32");
  builder.loop(0, run.count, 1, (position) => builder.store(entry(position), run.rowAt(position)));
  builder.loop(0, run.count, 1, (position) => {
    const row = run.rowAt(position);
    const rank = builder.convert(builder.load({ element, vector: false }, rankOf(row)), "f32");
    builder.store(entry(builder.convert(builder.clamp(rank, 0, last), "i32")), row);
  });
  return { count: run.count, rowAt: (position) => builder.load(scalarInt, entry(position)) };
}

/** The first position from `start` on at which `stops` is set, or else the run's end. */
function firstWhere(builder: KernelBuilder, run: Run, start: Value, stops: (row: Value) => Value): Value {
  const end = builder.variable(run.count);
  builder.loop(start, end, 1, (position) =>
    builder.assign(end, builder.select(stops(run.rowAt(position)), position, end)),
  );
  return end;
}

/** Walks along both runs, which are sorted by group. */
function eachGroup(
  frame: RoutineFrame,
  [queries, keys]: readonly Run[],
  [queryGroups, keyGroups]: readonly Stored[],
  emit: (queries: Run, keys: Run) => void,
): void {
  const { builder, element } = frame;
  const groupOf = (groups: Stored, row: Value): Value =>
    builder.load({ element, vector: false }, addressIn(frame, groups, [row]));
  const keysEnd = builder.variable(builder.constant(scalarInt, 0));
  builder.loop(0, queries.count, 0, (start) => {
    const group = groupOf(queryGroups, queries.rowAt(start));
    const isLater = (groups: Stored) => (row: Value) => builder.less(group, groupOf(groups, row));
    const end = firstWhere(builder, queries, builder.add(start, 1), isLater(queryGroups));
    const keysStart = firstWhere(builder, keys, keysEnd, (row) =>
      builder.compare("lessOrEqual", group, groupOf(keyGroups, row)),
    );
    builder.assign(keysEnd, firstWhere(builder, keys, keysStart, isLater(keyGroups)));
    emit(partOf(builder, queries, start, end), partOf(builder, keys, keysStart, keysEnd));
    builder.assign(start, end);
  });
}

/** Elements of scratch memory for the order of the queries and of the keys. */
export function roomForOrders(problem: Problem, room: (rows: Rows) => number): number[] {
  const isSorted = problem.hasGroups || problem.blockSize !== undefined;
  return [problem.queryRows, problem.keyRows].map((rows) => (isSorted ? room(rows) : 1));
}

/** `selectors` are the two ranks for blocks, and for groups the two groups and then their ranks. */
export function eachSegment(
  frame: RoutineFrame,
  { queryRows, keyRows, tables, heads, blockSize, hasGroups, hasOneOrder }: Problem,
  selectors: readonly Stored[],
  orders: readonly Index[],
  emit: (segment: Segment) => void,
): void {
  const { builder } = frame;
  const ranks = selectors.slice(-2);
  builder.loop(0, frame.countOf(events), 1, (event) => {
    const whole = [queryRows, keyRows].map((rows) => rowsOfEvent(frame, rows, event));
    const sortedIn = (...position: readonly Value[]): Run[] => {
      const sortedSide = (side: number): Run =>
        sorted(frame, whole[side], (row) => addressIn(frame, ranks[side], [row, ...position]), orders[side]);
      const queries = sortedSide(0);
      return [queries, hasOneOrder ? queries : sortedSide(1)];
    };
    const eachHead = (emitHead: (table: Value, head: Value) => void): void =>
      builder.loop(0, heads, 1, (head) => builder.loop(0, tables, 1, (table) => emitHead(table, head)));
    const inEachHead = (queries: Run, keys: Run): void =>
      eachHead((table, head) => emit({ table, head, queries, keys }));
    if (hasGroups) eachGroup(frame, sortedIn(), selectors, inEachHead);
    else if (blockSize === undefined) inEachHead(whole[0], whole[1]);
    else
      eachHead((table, head) => {
        const runs = sortedIn(table, head);
        const blockAt = (start: Value): Pair => {
          const [queries, keys] = runs.map((run) =>
            partOf(builder, run, start, builder.add(start, blockSize)),
          );
          return { queries, keys };
        };
        builder.loop(0, runs[0].count, blockSize, (start) =>
          emit({ table, head, ...blockAt(start), next: blockAt(builder.add(start, blockSize)) }),
        );
      });
  });
}
