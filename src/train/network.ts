import type { Model, NamedTensor, Quantizer } from "../model/types.ts";
import { upTo } from "../tensor/lists.ts";
import { Random } from "../tensor/random.ts";
import type { Overflow, Rounding } from "../tensor/rounding.ts";
import { describeShape, type Shape, sameShape, sizeOf } from "../tensor/shape.ts";
import { type Extreme, events, type Rows, type Variable } from "./network-graph.ts";
import { RowNetwork } from "./network-rows.ts";
import type { Numbers, Schedule } from "./types.ts";

export type Layer = (net: Network, value: number) => number;
/** One number for all elements, all of them, or a function that draws each. */
export type Initial = number | Numbers | ((random: Random) => number);
/** `decays` asks for the optimiser's weight decay. `rateFactor` multiplies its learning rate, and 0 freezes. */
type ParameterOptions = Readonly<{ decays?: boolean; rateFactor?: number }>;
/** Tensors that broadcast against the data and that no event reaches. `min` and `max` hold whole codes. */
export type Grid = Readonly<{
  scale: number;
  min: number;
  max: number;
  rounding?: Rounding;
  overflow?: Overflow;
}>;

/**
 * A ModelBuilder that can be trained. As there, a tensor is the index of a node, and its shape is that of
 * one event, or of one row if it has other rows.
 */
export class Network extends RowNetwork {
  readonly seed: number;
  readonly #random: Random;
  readonly #layerNames = new Map<object, string>();
  readonly #declared = new Map<number, Quantizer>();
  readonly #named = new Map<number, string[]>();
  #path = "";

  constructor(name: string, { seed = 0 }: Readonly<{ seed?: number }> = {}) {
    super(name);
    if (!Number.isSafeInteger(seed)) this.refuse(`${seed} is no seed`, "Give a whole number.");
    this.seed = seed;
    this.#random = new Random(seed);
  }

  override input(name: string, shape: Shape, declared?: Quantizer): number {
    return this.rowInput(name, shape, events, declared);
  }

  /** An input with one value of `shape` for each of `rows`. */
  rowInput(name: string, shape: Shape, rows: Rows, declared?: Quantizer): number {
    const node = this.#feed(name, shape, rows, { isTarget: false });
    if (declared) this.#declared.set(node, declared);
    return node;
  }

  /** Data that only the loss reads: a label, a regression target, a weight. */
  target(name: string, shape: Shape = [], rows: Rows = events): number {
    return this.#feed(name, shape, rows, { isTarget: true });
  }

  /** A target that batches give as a class from 0 up, and that is one-hot here. Other values are refused. */
  label(name: string, classes: number, rows: Rows = events, shape: Shape = []): number {
    const given = this.reshape(this.#feed(name, shape, rows, { isTarget: true, classes }), [...shape, 1]);
    return this.arithmetic("equal", given, this.constant(upTo(classes)));
  }

  override output(name: string, value: number, shape: Shape = this.shapeOf(value)): void {
    super.output(name, value, shape);
    this.outputs.push({ name, node: value, shape });
  }

  override name(name: string, value: number, shape?: Shape): NamedTensor {
    this.#named.set(value, [...this.namesOf(value), name]);
    return super.name(name, value, shape);
  }

  namesOf(value: number): readonly string[] {
    return this.#named.get(value) ?? [];
  }

  declaredFor(input: number): Quantizer | undefined {
    return this.#declared.get(input);
  }

  override build(): Model {
    this.refuse("a network does not hold its trained weights", "Call model() on its trainer.");
  }

  /** Applies layers in turn. */
  chain(value: number, ...layers: readonly Layer[]): number {
    return layers.reduce((result, next) => next(this, result), value);
  }

  /** Runs `work` as the layer `identity`. Running it again finds the same variables, which shares weights. */
  inLayer<Result>(identity: object, kind: string, name: string | undefined, work: () => Result): Result {
    const outer = { origin: this.origin, path: this.#path };
    this.origin = this.#layerNames.get(identity) ?? this.#nameLayer(kind, name);
    this.#layerNames.set(identity, this.origin);
    this.#path = `${this.origin}.`;
    try {
      return work();
    } finally {
      [this.origin, this.#path] = [outer.origin, outer.path];
    }
  }

  parameter(name: string, shape: Shape, initial: Initial, options: ParameterOptions = {}): number {
    const { decays = false, rateFactor = 1 } = options;
    return this.#variable(name, shape, initial, { isParameter: true, decays, rateFactor });
  }

  /** A value that is stored with the weights but has no gradient. See `update`, and the trainer's `write`. */
  state(name: string, shape: Shape, initial: Initial): number {
    return this.#variable(name, shape, initial, { isParameter: false, decays: false, rateFactor: 0 });
  }

  /** A number that follows a schedule, such as the strength of a penalty. */
  scheduled(name: string, schedule: Schedule): number {
    return this.#variable(name, [], schedule(0), {
      isParameter: false,
      decays: false,
      rateFactor: 0,
      schedule,
    });
  }

  /** Sets what a state becomes after each training step. */
  update(state: number, next: number): void {
    if (!this.variables.some(({ node, isParameter }) => node === state && !isParameter))
      this.refuse("only a state can be updated", "Make it with state(name, shape, initial).");
    this.updates.set(state, this.broadcast(this.#fixed(next, "a state's next value"), this.shapeOf(state)));
  }

  /** `training` during training steps. `evaluation` everywhere else, and in the trained Model. */
  ifTraining(training: number, evaluation: number): number {
    this.#requireAlike(training, evaluation);
    return this.special(
      { kind: "ifTraining", training },
      evaluation,
      this.commonRows([training, evaluation]),
    );
  }

  /** The value of `forward` with the gradient of `surrogate`. */
  withGradientOf(forward: number, surrogate: number): number {
    this.#requireAlike(forward, surrogate);
    return this.special({ kind: "gradientOf", surrogate }, forward, this.commonRows([forward, surrogate]));
  }

  stopGradient(value: number): number {
    return this.special({ kind: "gradientOf", surrogate: undefined }, value, this.rowsOf(value));
  }

  /** Combines all rows of a batch, element by element. The trained Model cannot hold this: see `ifTraining`. */
  acrossBatch(reduction: "sum" | "mean" | Extreme, value: number): number {
    return this.rowsOf(value) ? this.special({ kind: "acrossBatch", reduction }, value, undefined) : value;
  }

  /** Uniform from 0 up to 1, in the shape and rows of `like`, and drawn anew at each step. */
  noise(like: number): number {
    return this.special({ kind: "noise" }, like, this.rowsOf(like));
  }

  /** Exactly 2 to the nearest whole number, from -126 to 127. The gradient ignores the rounding. */
  powerOfTwo(exponent: number): number {
    return this.special({ kind: "powerOfTwo" }, this.#fixed(exponent, "an exponent"), undefined);
  }

  /**
   * A quantiser whose settings are tensors. Gradients pass to `value` where it does not saturate, to `min` and
   * `max` where it does, and to `scale` as if rounding were an error in proportion to it.
   */
  roundToGrid(value: number, { rounding = "halfEven", overflow = "saturate", ...settings }: Grid): number {
    const [scale, min, max] = [settings.scale, settings.min, settings.max].map((setting) => {
      this.broadcast(setting, this.shapeOf(value));
      return this.#fixed(setting, "a quantiser's setting");
    });
    return this.special({ kind: "grid", scale, min, max, rounding, overflow }, value, this.rowsOf(value));
  }

  /**
   * The extremes of `value` over events and `axes`, with no gradient. They widen at once, shrink by
   * `1 - momentum` of the gap at each step, and always hold 0. The trainer's `measureRanges` makes them exact.
   */
  trackRange(
    value: number,
    { axes = [], momentum = 0.99 }: Readonly<{ axes?: readonly number[]; momentum?: number }> = {},
  ): Readonly<{ low: number; high: number }> {
    const track = (name: string, extreme: Extreme): number => {
      const seen = this.stopGradient(this.reduce(extreme, this.acrossBatch(extreme, value), axes));
      if (!this.rowsOf(value)) return this.arithmetic(extreme, seen, this.scalar(0));
      const state = this.state(this.#unusedName(name), this.shapeOf(seen), 0);
      return this.special({ kind: "range", extreme, seen, momentum }, state, undefined);
    };
    return { low: track("low", "minimum"), high: track("high", "maximum") };
  }

  /** Adds to the loss the mean of `value` over its rows and elements, with `weights` that broadcast against it. */
  minimize(
    value: number,
    { weights, name }: Readonly<{ weights?: number | undefined; name?: string }> = {},
  ): void {
    const { total, weight } = this.#average(name ?? "", value, weights, true);
    // A batch whose weights are all zero teaches nothing.
    const isEmpty = this.arithmetic("equal", weight, this.scalar(0));
    this.losses.push(this.divide(total, this.add(weight, isEmpty)));
  }

  /** Adds the sum of `value` to what training minimises, but not to the loss that is reported. */
  penalize(value: number): void {
    this.penalties.push(this.sumAll(this.acrossBatch("mean", value)));
  }

  /** Reports the weighted mean of `value` beside the loss. */
  metric(name: string, value: number, weights?: number): void {
    this.#average(name, value, weights, false);
  }

  /** The sum of all elements, with shape []. */
  sumAll(value: number): number {
    return this.reshape(this.reduce("sum", value, [...this.shapeOf(value).keys()]), []);
  }

  #average(
    name: string,
    value: number,
    weights: number | undefined,
    isLoss: boolean,
  ): Network["metrics"][number] {
    if (name === "loss" || (name && this.metrics.some((metric) => metric.name === name)))
      this.refuse(`there is already a metric named "${name}"`, "Choose another name.");
    const shape = this.shapeOf(value);
    const given = weights ?? this.scalar(1);
    // One weight for each event or token stands for all of its elements, so missing axes go last.
    const leading = this.shapeOf(given).slice(
      0,
      this.shapeOf(given).findLastIndex((length) => length > 1) + 1,
    );
    const aligned = this.broadcast(
      this.reshape(given, [...leading, ...shape.slice(leading.length).fill(1)]),
      shape,
    );
    const weighted = weights === undefined ? value : this.multiply(value, aligned);
    const rows = this.rowsOf(weighted);
    const sum = (part: number): number =>
      this.sumAll(
        rows
          ? this.special({ kind: "acrossBatch", reduction: "sum" }, this.#onRows(part, rows), undefined)
          : part,
      );
    this.metrics.push({ name, total: sum(weighted), weight: sum(aligned), isLoss });
    return this.metrics[this.metrics.length - 1];
  }

  #onRows(value: number, rows: Rows): number {
    return this.rowsOf(value) ? value : this.special({ kind: "gradientOf", surrogate: value }, value, rows);
  }

  #nameLayer(kind: string, name: string | undefined): string {
    const taken = new Set(this.#layerNames.values());
    if (name !== undefined && taken.has(this.#path + name))
      this.refuse(
        `two layers are named "${name}"`,
        "Rename one, or apply one layer twice to share its weights.",
      );
    let number = 1;
    while (taken.has(`${this.#path}${kind}_${number}`)) number++;
    return this.#path + (name ?? `${kind}_${number}`);
  }

  #unusedName(name: string): string {
    const isTaken = this.variables.some((variable) => variable.name === this.#path + name);
    return isTaken ? this.#unusedName(`${name}'`) : name;
  }

  #variable(
    localName: string,
    shape: Shape,
    start: Initial,
    role: Omit<Variable, "name" | "node" | "shape" | "initial">,
  ): number {
    const name = this.#path + localName;
    const shared = this.variables.find((variable) => variable.name === name);
    if (shared && !sameShape(shared.shape, shape)) {
      const reason = `"${name}" has shape ${describeShape(shared.shape)}, and is now needed as ${describeShape(shape)}`;
      this.refuse(reason, "Make a new layer for data of another shape.");
    }
    if (shared) return shared.node;
    this.checkSize(shape);
    const initial =
      typeof start === "object"
        ? Float32Array.from(start)
        : new Float32Array(sizeOf(shape)).map(() =>
            typeof start === "number" ? start : start(this.#random),
          );
    const node = this.constant(initial, shape);
    this.variables.push({ name, node, shape, initial, ...role });
    return node;
  }

  #feed(
    name: string,
    shape: Shape,
    rows: Rows,
    role: Readonly<{ isTarget: boolean; classes?: number }>,
  ): number {
    this.claim(name);
    this.requireGiven(name, rows);
    const node = super.input(name, shape);
    this.setRows(node, rows);
    this.feeds.push({ name, node, shape, rows, ...role });
    return node;
  }

  #fixed(value: number, what: string): number {
    if (this.rowsOf(value))
      this.refuse(`${what} differs between events`, "Combine them with acrossBatch or trackRange.");
    return value;
  }

  #requireAlike(left: number, right: number): void {
    const [first, second] = [left, right].map((value) => describeShape(this.shapeOf(value)));
    if (first !== second) this.refuse(`shapes ${first} and ${second} differ`, "Broadcast one to the other.");
  }
}
