import { ModelBuilder } from "../model/builder.ts";
import type { ModelOperation } from "../model/types.ts";
import { InputError } from "../tensor/errors.ts";
import type { Overflow, Rounding } from "../tensor/rounding.ts";
import type { Shape } from "../tensor/shape.ts";
import type { Tensor } from "./graph/tensor.ts";
import type { Schedule } from "./types.ts";

/** What a tensor has one value for: events, or things of which an event has any number, such as nodes. */
export type Rows = Readonly<{
  name: string;
  /** Every event has this many, and so batches give no counts. */
  count?: number;
  /** The network makes them: an event has at most one for every `each` of `from`, rounded up. */
  derived?: Readonly<{ from: Rows; each: number }>;
}>;
export const events: Rows = { name: "events" };

/** Each row of `from` points to one row of `to` in the same event. Batches say which, or else the node `index` does. */
export type Link = Readonly<{ name: string; from: Rows; to: Rows; index?: number }>;

/** An array that batches supply. Targets are left out of the trained Model. */
export type Feed = Readonly<{ name: string; node: number; shape: Shape; rows: Rows; isTarget: boolean }> &
  Readonly<{ classes?: number }>;

/** A parameter is moved by the optimiser. A state is moved by its update or its schedule, or by the caller. */
export type Variable = Readonly<{
  name: string;
  node: number;
  shape: Shape;
  initial: Float32Array;
  isParameter: boolean;
  decays: boolean;
  rateFactor: number;
  schedule?: Schedule;
}>;

export type Extreme = "minimum" | "maximum";

/** What an operation on rows computes, for those who spell it in another form. */
export type Meaning = Readonly<
  | { kind: "position" | "rank" | "find" | "gather" | "gatherProduct" | "matMulByEvent" | "outerSum" }
  | { kind: "group" | "bin" | "members"; rows: Rows }
  | { kind: "count"; from: Rows }
  | { kind: "scatter"; reduction: "sum" | "maximum"; from: Rows }
  | { kind: "host"; name: string }
  | { kind: "attend"; scale: number; blockSize: number | undefined; hasGroups: boolean }
>;

/** An operation that brings its own lowering, and may have several results. */
export type Custom = Readonly<{
  operands: readonly number[];
  results: readonly Readonly<{ shape: Shape; rows: Rows }>[];
  meaning: Meaning;
}>;
/** Each tensor's first axis is its rows, of length 1 if it has none. */
export type CustomLowering = (operands: Tensor[]) => Tensor[];

/** Operations that a Model lacks. Each stands in the node list as a copy of its first operand. */
export type Special = Readonly<
  | { kind: "ifTraining"; training: number }
  | { kind: "gradientOf"; surrogate: number | undefined }
  | { kind: "acrossBatch"; reduction: "sum" | "mean" | Extreme }
  | { kind: "noise" }
  | { kind: "powerOfTwo" }
  | { kind: "grid"; scale: number; min: number; max: number; rounding: Rounding; overflow: Overflow }
  | { kind: "range"; extreme: Extreme; seen: number; momentum: number }
  | { kind: "take"; link: Link }
  | { kind: "segment"; reduction: "sum" | "maximum"; link: Link }
  | { kind: "custom"; custom: Custom; place: number }
>;

/** The nodes that a special operation reads besides its first operand. */
export function extraOperands(special: Special | undefined): number[] {
  if (special?.kind === "ifTraining") return [special.training];
  if (special?.kind === "gradientOf") return special.surrogate === undefined ? [] : [special.surrogate];
  if (special?.kind === "custom") return [...special.custom.operands];
  if (special?.kind === "grid") return [special.scale, special.min, special.max];
  return special?.kind === "range" ? [special.seen] : [];
}

/** Those of them that count outside training. */
export function operandsInModel(special: Special | undefined): number[] {
  return special?.kind === "grid" || special?.kind === "custom" ? extraOperands(special) : [];
}

/** The record beneath `Network`: a Model's nodes, with what training must know of them. */
export class NetworkGraph extends ModelBuilder {
  readonly feeds: Feed[] = [];
  readonly links: Link[] = [];
  readonly variables: Variable[] = [];
  readonly outputs: Readonly<{ name: string; node: number; shape: Shape }>[] = [];
  readonly specials = new Map<number, Special>();
  readonly lowerings = new Map<Custom, CustomLowering>();
  /** For each kind of derived rows, the node whose work finds how many there are. */
  readonly makers = new Map<Rows, number>();
  /** From a state to its value after a training step. */
  readonly updates = new Map<number, number>();
  /** Single numbers for the batch. Losses and penalties add up to what is minimised. */
  readonly losses: number[] = [];
  readonly penalties: number[] = [];
  /** Each is the ratio of two sums, so that batches combine exactly. */
  readonly metrics: Readonly<{ name: string; total: number; weight: number; isLoss: boolean }>[] = [];
  readonly #rows = new Map<number, Rows | undefined>();

  /** Undefined for a value that no event reaches, such as a weight. */
  rowsOf(value: number): Rows | undefined {
    return this.#rows.get(value);
  }

  override append(operation: ModelOperation, operands: readonly number[], shape?: Shape): number {
    const node = super.append(operation, operands, shape);
    this.#rows.set(node, this.commonRows(operands));
    return node;
  }

  /** Adds an operation with its own lowering, and gives its results. */
  custom({ lower, ...custom }: Custom & Readonly<{ lower: CustomLowering }>): number[] {
    this.lowerings.set(custom, lower);
    return custom.results.map(({ shape, rows }, place) =>
      this.special({ kind: "custom", custom, place }, this.broadcast(this.scalar(0), shape), rows),
    );
  }

  /** The rows whose numbers the work of a node depends on, besides those of its operands. */
  rowsAt(node: number): Rows[] {
    const special = this.specials.get(node);
    const meaning = special?.kind === "custom" ? special.custom.meaning : undefined;
    const collected = special?.kind === "segment" ? special.link : meaning;
    return [this.rowsOf(node) ?? [], collected && "from" in collected ? collected.from : []].flat();
  }

  /** `roots` and all that they need, oldest first. `extras` gives what counts of a special's operands. */
  neededBy(roots: readonly number[], extras = extraOperands): number[] {
    const needed = new Set(roots);
    for (const node of needed) {
      const makers = this.rowsAt(node).flatMap((rows) => this.makers.get(rows) ?? []);
      for (const other of [...this.nodes[node].operands, ...extras(this.specials.get(node)), ...makers])
        needed.add(other);
    }
    return [...needed].sort((left, right) => left - right);
  }

  protected setRows(node: number, rows: Rows): void {
    this.#rows.set(node, rows);
  }

  protected special(special: Special, operand: number, rows: Rows | undefined): number {
    const node = this.append({ op: "broadcast" }, [operand], this.shapeOf(operand));
    this.specials.set(node, special);
    this.#rows.set(node, rows);
    return node;
  }

  protected commonRows(values: readonly number[]): Rows | undefined {
    const [rows, other] = new Set(values.flatMap((value) => this.rowsOf(value) ?? []));
    if (!other) return rows;
    this.refuse(
      `it combines values for each of the ${rows.name} with values for each of the ${other.name}`,
      "Bring them to the same rows with take or segment first.",
    );
  }

  /** Blames the layer being built. */
  refuse(reason: string, remedy: string): never {
    throw new InputError(this.origin, reason, remedy);
  }
}
