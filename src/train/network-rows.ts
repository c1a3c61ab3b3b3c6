import { describeShape, type Shape, sameShape, sizeOf } from "../tensor/shape.ts";
import { callHost, type HostArrays, type HostRoutine } from "./graph/routine.ts";
import { gatherRows, type Pointing, scatterRows } from "./graph/rows.ts";
import * as host from "./host/routines.ts";
import { matMulByEvent, outerSum } from "./kernels/event-products.ts";
import { ranksOf } from "./kernels/ranks.ts";
import { type Custom, events, type Link, type Meaning, NetworkGraph, type Rows } from "./network-graph.ts";

type Reduction = "sum" | "mean" | "maximum";
/** Arrays hold one event's rows. `event` counts within the batch. */
type HostWork = (inputs: HostArrays, outputs: HostArrays, event: number) => void;
type Lowerable = Parameters<NetworkGraph["custom"]>[0];

function hosted(custom: Custom, routine: HostRoutine): Lowerable {
  const shapes = custom.results.map(({ shape, rows }) => [rows, ...shape]);
  return { ...custom, lower: (operands) => callHost(routine, operands, shapes) };
}

/**
 * What a network can do with rows. An index is a tensor of row numbers within the event, with -1 for none.
 * Indices, ranks and counts have no gradient.
 */
export class RowNetwork extends NetworkGraph {
  readonly #twins = new Map<number, number>();
  /** From the text of an expression to the first node that computes it. */
  readonly #expressions = new Map<string, number>();

  /** Declares things of which each event has any number, such as "nodes", or else exactly `count`. */
  rows(name: string, { count }: Readonly<{ count?: number }> = {}): Rows {
    this.claim(name);
    const rows = count === undefined ? { name } : { name, count: this.#checkedSize(count) };
    this.links.push({ name, from: rows, to: events });
    return rows;
  }

  /** Declares an array of indices, such as the node that each edge starts from. */
  link(name: string, from: Rows, to: Rows): Link {
    this.claim(name);
    if (to === events)
      this.refuse(`link "${name}" points to events`, "Use eventOf(rows), which needs no data.");
    for (const rows of [from, to]) this.requireGiven(name, rows);
    this.links.push({ name, from, to });
    return this.links[this.links.length - 1];
  }

  /** The link from each row to its event. */
  eventOf(rows: Rows | undefined): Link {
    const link = this.links.find(({ from, to }) => from === rows && to === events);
    return link ?? this.refuse("this value has no rows within an event", "Declare them with rows(name).");
  }

  /** For each row of `link.from`, the value of the row that it points to. */
  take(value: number, link: Link): number {
    this.#requireRows(value, link.to, link);
    if (link.index === undefined) return this.special({ kind: "take", link }, value, link.from);
    return this.#gather(value, link.index, { ...link, origin: this.origin, isComplete: true });
  }

  /** For each row of `link.to`, the values of the rows that point to it, combined. With none, the result is 0. */
  segment(reduction: Reduction, value: number, link: Link): number {
    if (this.rowsOf(value)) this.#requireRows(value, link.from, link);
    if (reduction === "mean") return this.#mean(value, [], (terms) => this.segment("sum", terms, link));
    if (link.index === undefined) return this.special({ kind: "segment", reduction, link }, value, link.to);
    return this.#scatter(reduction, value, link.index, { ...link, origin: this.origin, isComplete: true });
  }

  /** The rows of `value` that `index` names, with the index's axes first. Zeros stand for none. */
  gatherRows(value: number, index: number): number {
    return this.#gather(value, index, this.#pointing(index, this.#withinEvent(value)));
  }

  /** The mirror of `gatherRows`: `value` begins with the index's axes. Where nothing points, the result is 0. */
  scatterRows(reduction: Reduction, value: number, index: number, to: Rows): number {
    const [shape, places] = [this.shapeOf(value), this.shapeOf(index)];
    if (!sameShape(shape.slice(0, places.length), places))
      this.refuse(
        `shape ${describeShape(shape)} does not begin with the index's, ${describeShape(places)}`,
        "Give one value for each entry of the index.",
      );
    const pointing = { ...this.#pointing(index, to), from: this.commonRows([value, index]) ?? events };
    if (reduction !== "mean") return this.#scatter(reduction, value, index, pointing);
    return this.#mean(value, places, (terms) => this.#scatter("sum", terms, index, pointing));
  }

  /** Each row's number in its event. */
  positionOf(rows: Rows): number {
    return this.#onHost({ kind: "position" }, host.positions, [], [], this.eventOf(rows).from);
  }

  /** How many of `rows` each event has. */
  countOf(rows: Rows): number {
    return this.#onHost({ kind: "count", from: rows }, host.counts(this.eventOf(rows).from), [], [], events);
  }

  /** Each row's place in a stable sort of its event. The last axis holds the key, and each other entry is a sort. */
  rankOf(keys: number): number {
    const results = [{ shape: this.#splitKeys(keys)[0], rows: this.#withinEvent(keys) }];
    return this.#once({
      meaning: { kind: "rank" },
      operands: [keys],
      results,
      lower: ([given]) => [ranksOf(given)],
    });
  }

  /** For each key along the last axis of `wanted`, the first row of `keys` that equals it, or -1. */
  findRows(wanted: number, keys: number): number {
    const [shape, width] = this.#splitKeys(wanted);
    this.#requireShape(keys, [width]);
    this.#withinEvent(keys);
    return this.#onHost(
      { kind: "find" },
      host.matches(width),
      [wanted, keys],
      shape,
      this.rowsOf(wanted) ?? events,
    );
  }

  /** New rows, one for each distinct key of an event, in sorted order. The link leads each old row to its own. */
  groupRows(name: string, keys: number): Readonly<{ rows: Rows; link: Link }> {
    const [[, width], from] = [this.#splitKeys(keys), this.#withinEvent(keys)];
    this.#requireShape(keys, [width]);
    const rows = { name, derived: { from, each: 1 } };
    const index = this.#once({
      meaning: { kind: "group", rows },
      operands: [keys],
      results: [{ shape: [], rows: from }],
      lower: ([given]) => callHost(host.groups(rows, width), [given, ranksOf(given)], [[from]]),
    });
    this.#addDerived(rows, index);
    return { rows, link: { name, from, to: rows, index } };
  }

  /** New rows, one for each run of `size` ranks. `members` is the index of each one's rows, in order. */
  binRows(name: string, ranks: number, size: number): Readonly<{ rows: Rows; members: number }> {
    this.#requireShape(ranks, []);
    const from = this.#withinEvent(ranks);
    const rows = { name, derived: { from, each: this.#checkedSize(size) } };
    this.#addDerived(
      rows,
      this.#onHost({ kind: "bin", rows }, host.bins(rows, from, size), [ranks], [], events),
    );
    return {
      rows,
      members: this.#onHost({ kind: "members", rows }, host.rowsInOrder(this.origin), [ranks], [size], rows),
    };
  }

  /** Each row of `value`, [K], times the matrix [K, S] of its event. Unlike `take`, it copies no matrix. */
  matMulByEvent(value: number, matrix: number): number {
    const link = this.eventOf(this.rowsOf(value));
    const [terms = 1, columns = 1] = this.shapeOf(matrix);
    this.#requireRows(matrix, events, link);
    this.#requireShape(matrix, [terms, columns]);
    this.#requireShape(value, [terms]);
    if (terms === 1 || columns === 1) return this.matMul(value, this.take(matrix, link));
    return this.custom({
      meaning: { kind: "matMulByEvent" },
      operands: [value, matrix],
      results: [{ shape: [columns], rows: link.from }],
      lower: ([left, right]) => [matMulByEvent(left, right)],
    })[0];
  }

  /** For each event, the sum over its rows of the outer product of `left`, [K], and `right`, [S]. */
  outerSum(left: number, right: number): number {
    const link = this.eventOf(this.rowsOf(left));
    const [height, width] = [left, right].map((value) => sizeOf(this.shapeOf(value)));
    this.#requireRows(right, link.from, link);
    this.#requireShape(left, [height]);
    this.#requireShape(right, [width]);
    if (height === 1 || width === 1)
      return this.segment("sum", this.multiply(this.reshape(left, [height, 1]), right), link);
    return this.custom({
      meaning: { kind: "outerSum" },
      operands: [left, right],
      results: [{ shape: [height, width], rows: events }],
      lower: ([down, across]) => [outerSum(down, across)],
    })[0];
  }

  /** Runs TypeScript on each event between kernels. `compute` fills the outputs, which start as zeros. */
  hostStep(
    name: string,
    inputs: readonly number[],
    outputs: readonly Readonly<{ shape: Shape; rows?: Rows | undefined }>[],
    compute: HostWork,
  ): number[] {
    if (outputs.length === 0) this.refuse(`host step "${name}" has no output`, "Give it at least one.");
    const routine: HostRoutine = { compute: (given, filled, event) => compute(given, filled, event.number) };
    const results = outputs.map(({ shape, rows = events }) => ({ shape, rows }));
    return this.custom(hosted({ meaning: { kind: "host", name }, operands: inputs, results }, routine));
  }

  protected claim(name: string): void {
    if ([events, ...this.feeds, ...this.links].some((other) => other.name === name))
      this.refuse(
        `the name "${name}" is taken`,
        "Give each input, target, link and kind of rows its own name.",
      );
  }

  protected requireGiven(name: string, rows: Rows): void {
    if (rows.derived)
      this.refuse(
        `batches cannot give "${name}" for ${rows.name}, which the network makes`,
        `Give it for ${rows.derived.from.name}, and collect it from there.`,
      );
  }

  #addDerived(rows: Rows, maker: number): void {
    this.claim(rows.name);
    this.makers.set(rows, maker);
    this.links.push({ name: rows.name, from: rows, to: events, index: this.scalar(0) });
  }

  #onHost(meaning: Meaning, routine: HostRoutine, operands: number[], shape: Shape, rows: Rows): number {
    return this.#once(hosted({ meaning, operands, results: [{ shape, rows }] }, routine));
  }

  /** Layers often rebuild the same keys, which are then worked on once. */
  #once(custom: Lowerable): number {
    const { meaning, operands, results } = custom;
    const key = JSON.stringify([meaning, results, operands.map((operand) => this.#twinOf(operand))]);
    const result = this.#expressions.get(key) ?? this.custom(custom)[0];
    this.#expressions.set(key, result);
    return result;
  }

  /** The first node that computes the same as `node` by the same steps. */
  #twinOf(node: number): number {
    const variables = new Set(this.variables.map((variable) => variable.node));
    for (let next = this.#twins.size; next <= node; next++) {
      const { origin: _, operands, ...operation } = this.nodes[next];
      const special = this.specials.get(next);
      const isHosted = special?.kind === "custom" && special.custom.meaning.kind === "host";
      const isUnique = variables.has(next) || isHosted || special?.kind === "noise";
      // As text, infinities stay apart. JSON would make each null.
      const key = isUnique
        ? String(next)
        : JSON.stringify(
            [operation, special, this.rowsOf(next), operands.map((operand) => this.#twins.get(operand))],
            (_name, part) => (typeof part === "number" || ArrayBuffer.isView(part) ? String(part) : part),
          );
      const twin = this.#expressions.get(key) ?? next;
      this.#expressions.set(key, twin);
      this.#twins.set(next, twin);
    }
    return this.#twins.get(node) as number;
  }

  #gather(value: number, index: number, pointing: Pointing): number {
    return this.custom({
      meaning: { kind: "gather" },
      operands: [value, index],
      results: [{ shape: [...this.shapeOf(index), ...this.shapeOf(value)], rows: pointing.from }],
      lower: ([source, places]) => [gatherRows(source, places, pointing)],
    })[0];
  }

  #scatter(reduction: "sum" | "maximum", value: number, index: number, pointing: Pointing): number {
    return this.custom({
      meaning: { kind: "scatter", reduction, from: pointing.from },
      operands: [value, index],
      results: [{ shape: this.shapeOf(value).slice(this.shapeOf(index).length), rows: pointing.to }],
      lower: ([source, places]) => [scatterRows(reduction, source, places, pointing)],
    })[0];
  }

  #pointing(index: number, to: Rows): Pointing {
    return { origin: this.origin, from: this.rowsOf(index) ?? events, to, isComplete: false };
  }

  /** `sum` collects a tensor that begins with the axes `places`. */
  #mean(value: number, places: Shape, sum: (terms: number) => number): number {
    const count = this.clip(sum(this.broadcast(this.scalar(1), places)), 1, Infinity);
    return this.divide(sum(value), count);
  }

  #withinEvent(value: number): Rows {
    return this.eventOf(this.rowsOf(value)).from;
  }

  #splitKeys(keys: number): [Shape, number] {
    const shape = this.shapeOf(keys);
    if (shape.length === 0 || sizeOf(shape) === 0)
      this.refuse(
        `keys have shape ${describeShape(shape)}`,
        "Put each key along a last axis, of length 1 or more.",
      );
    return [shape.slice(0, -1), shape[shape.length - 1]];
  }

  #checkedSize(size: number): number {
    if (!Number.isInteger(size) || size < 1)
      this.refuse(`${size} is no number of rows`, "Give a whole number from 1 up.");
    return size;
  }

  #requireShape(value: number, shape: Shape): void {
    if (!sameShape(this.shapeOf(value), shape))
      this.refuse(
        `a tensor has shape ${describeShape(this.shapeOf(value))}, and ${describeShape(shape)} is needed`,
        "Reshape it.",
      );
  }

  #requireRows(value: number, rows: Rows, link: Link): void {
    if (this.rowsOf(value) === rows) return;
    const reason = `link "${link.name}" goes from ${link.from.name} to ${link.to.name}, and needs a value for each of the ${rows.name} here`;
    this.refuse(reason, "Use take to follow a link, and segment to collect along it.");
  }
}
