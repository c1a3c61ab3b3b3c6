/** Turns a network into the tensors that one call of a kernel computes. */

import type { Network } from "../network.ts";
import {
  type Custom,
  type CustomLowering,
  extraOperands,
  type Link,
  type Special,
  type Variable,
} from "../network-graph.ts";
import { powerOfTwo, quantize } from "./functions.ts";
import { lowerOperation, reduceAlong, withRank } from "./model-nodes.ts";
import { add, expand, extreme, fold, multiply, reduce, subtract, take, withRules } from "./operations.ts";
import { collect } from "./rows.ts";
import { attribute, createTensor, literal, reachable, type Tensor } from "./tensor.ts";

/** `ranges` is evaluation during which tracked ranges widen to hold what passes. */
export type Mode = "training" | "evaluation" | "ranges";

export type Job = Readonly<{
  results: readonly Tensor[];
  /** The gradient of each parameter and the next value of each state, for those that have one. */
  changes: ReadonlyMap<Variable, Tensor>;
  /** NaN if a value in the batch is not finite. The kernel looks far faster than its caller could. */
  alarm: Tensor;
  /** The calls that count derived rows. They must run even if nothing reads their results. */
  makers: readonly Tensor[];
}>;

function withAlarm(results: readonly Tensor[], changes: Job["changes"], makers: readonly Tensor[]): Job {
  const feeds = reachable([...results, ...changes.values(), ...makers], ({ operands }) => operands).filter(
    ({ op }) => op === "feed",
  );
  const alarm = feeds.reduce((sum, feed) => add(sum, reduce("add", subtract(feed, feed), [])), literal(0));
  return { results, changes, alarm, makers };
}

/** The gradients of several slices go into one tensor, rather than each into its own. */
function sumOf(left: Tensor, right: Tensor): Tensor {
  if (left.op === "bundle" && right.op === "bundle")
    return createTensor(
      { op: "bundle", places: [...left.places, ...right.places] },
      [],
      [...left.operands, ...right.operands],
    );
  if (left.op !== "fold" || right.op !== "fold") return add(left, right);
  return fold("add", left.shape, [...left.operands, ...right.operands], [...left.maps, ...right.maps]);
}

/** Reverse-mode differentiation of a single number. */
function gradientsOf(objective: Tensor): Map<Variable, Tensor> {
  const gradients = new Map([[objective, literal(1, objective.shape)]]);
  const ofVariables = new Map<Variable, Tensor>();
  for (const tensor of reachable([objective], ({ rules }) => rules.map(({ input }) => input)).reverse()) {
    const outer = gradients.get(tensor);
    if (!outer) continue;
    if (tensor.op === "variable") ofVariables.set(tensor.variable, outer);
    for (const { input, gradient } of tensor.rules) {
      const [earlier, share] = [gradients.get(input), gradient(outer)];
      if (share) gradients.set(input, attribute(earlier ? sumOf(earlier, share) : share, tensor.origin));
    }
  }
  return ofVariables;
}

class Lowering {
  readonly changes = new Map<Variable, Tensor>();
  readonly #net: Network;
  readonly #mode: Mode;
  readonly #tensors = new Map<number, Tensor>();
  readonly #customs = new Map<Custom, Tensor[]>();
  readonly #variables: Map<number, Variable>;

  constructor(net: Network, mode: Mode) {
    this.#net = net;
    this.#mode = mode;
    this.#variables = new Map(net.variables.map((variable) => [variable.node, variable]));
  }

  /** Lowers what `nodes` need in the order in which it was built, which is then the order of the work. */
  lower(nodes: readonly number[]): Tensor[] {
    for (const node of this.#net.neededBy(nodes))
      if (!this.#tensors.has(node))
        this.#tensors.set(node, attribute(this.#lowerNode(node), this.#net.nodes[node].origin));
    return nodes.map((node) => this.#at(node));
  }

  get makers(): Tensor[] {
    return [...this.#net.makers.values()].flatMap((node) => this.#tensors.get(node)?.operands ?? []);
  }

  change(state: number, next: Tensor): void {
    this.changes.set(this.#variables.get(state) as Variable, next);
  }

  #at(node: number): Tensor {
    return this.#tensors.get(node) as Tensor;
  }

  #lowerNode(index: number): Tensor {
    const node = this.#net.nodes[index];
    const shape = [this.#net.rowsOf(index) ?? 1, ...node.shape];
    const [variable, special] = [this.#variables.get(index), this.#net.specials.get(index)];
    if (variable) return createTensor({ op: "variable", variable }, shape);
    if (special) return expand(this.#lowerSpecial(special, index, this.#at(node.operands[0])), shape);
    if (node.op === "input") return createTensor({ op: "feed", feed: this.#net.feeds[node.port] }, shape);
    return lowerOperation(
      node,
      node.operands.map((operand) => this.#at(operand)),
      this.#mode === "training",
    );
  }

  #lowerSpecial(special: Special, index: number, source: Tensor): Tensor {
    const indexOf = (link: Link): Tensor => createTensor({ op: "link", link }, [link.from]);
    switch (special.kind) {
      case "ifTraining":
        return this.#mode === "training" ? this.#at(special.training) : source;
      case "gradientOf": {
        if (special.surrogate === undefined) return withRules(source, []);
        const shape = source.shape.with(0, this.#net.rowsOf(index) ?? 1);
        return withRules(expand(source, shape), [
          { input: expand(this.#at(special.surrogate), shape), gradient: (outer) => outer },
        ]);
      }
      case "acrossBatch":
        return reduceAlong(special.reduction, source, [0]);
      case "noise":
        return createTensor({ op: "noise", salt: index }, source.shape);
      case "powerOfTwo":
        return powerOfTwo(source);
      case "grid": {
        const [scale, min, max] = extraOperands(special).map((node) =>
          withRank(this.#at(node), source.shape.length - 1),
        );
        return quantize({ ...special, roundsFirst: false }, [source, scale, 0, min, max]);
      }
      case "range":
        return this.#mode === "evaluation"
          ? source
          : this.#widen(special, this.#net.nodes[index].operands[0]);
      case "take":
        return take(source, 0, indexOf(special.link));
      case "segment": {
        const { link, reduction } = special;
        const onRows = expand(source, source.shape.with(0, link.from));
        return collect(reduction, onRows, indexOf(link), link.to);
      }
      case "custom": {
        const { custom, place } = special;
        const lower = this.#net.lowerings.get(custom) as CustomLowering;
        const results = this.#customs.get(custom) ?? lower(custom.operands.map((node) => this.#at(node)));
        this.#customs.set(custom, results);
        return results[place];
      }
    }
  }

  #widen({ extreme: kind, seen, momentum }: Extract<Special, { kind: "range" }>, state: number): Tensor {
    const [before, now] = [this.#at(state), extreme(kind, this.#at(seen), 0)];
    const shrunk =
      this.#mode === "training" ? add(multiply(before, momentum), multiply(now, 1 - momentum)) : before;
    const next = extreme(kind, shrunk, now);
    this.change(state, next);
    return next;
  }
}

/** The results are `nodes`. In training, they are followed by the number that is minimised. */
export function createJob(net: Network, mode: Mode, nodes: readonly number[]): Job {
  const lowering = new Lowering(net, mode);
  const { changes } = lowering;
  if (mode !== "evaluation")
    lowering.lower([...net.specials].flatMap(([node, { kind }]) => (kind === "range" ? node : [])));
  if (mode !== "training") return withAlarm(lowering.lower(nodes), changes, lowering.makers);
  const terms = [...net.losses, ...net.penalties];
  lowering.lower([...terms, ...net.updates.values(), ...nodes]);
  const objective = attribute(
    lowering.lower(terms).reduce((sum, term) => add(sum, term)),
    "the loss",
  );
  for (const [state, next] of net.updates) lowering.change(state, lowering.lower([next])[0]);
  return withAlarm(
    [...lowering.lower(nodes), objective],
    new Map([...changes, ...gradientsOf(objective)]),
    lowering.makers,
  );
}
