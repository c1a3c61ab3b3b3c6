/** Operations on whole tensors, each with its gradient. */

import { combined } from "../../execute/model/nodes.ts";
import type { Comparison } from "../../kernel/types.ts";
import { alongAxes, compose, identityMap, keepsOrder, resolve } from "./index-map.ts";
import {
  type Combination,
  createTensor,
  type Emit,
  type Extent,
  type IndexMap,
  type Length,
  literal,
  longAxes,
  type Rule,
  sameExtent,
  type Tensor,
} from "./tensor.ts";

export type Operand = Tensor | number;
/** The gradient of one operand, given that of the result. */
type Slope = ((outer: Tensor, result: Tensor) => Tensor) | undefined;

export function view(source: Tensor, shape: Extent, given: IndexMap): Tensor {
  if (source.op === "literal") return literal(source.value, shape);
  const map = compose(identityMap(shape), given);
  if (source.op === "view" && !source.hasOwnRule)
    return view(source.operands[0], shape, compose(map, source.map));
  if (sameExtent(shape, source.shape) && keepsOrder(map, shape, source.shape)) return source;
  const rule: Rule = { input: source, gradient: (outer) => gradientOfView(outer, map, source.shape) };
  return createTensor({ op: "view", map }, shape, [source], [rule]);
}

function gradientOfView(outer: Tensor, { moves, offsets }: IndexMap, source: Extent): Tensor {
  const moving = moves
    .flatMap((move, own) => (move ? [{ ...move, own }] : []))
    .sort((left, right) => left.axis - right.axis);
  const summed = reduce(
    "add",
    outer,
    moving.map(({ own }) => own),
  );
  const map = { moves: moving, offsets };
  return keepsOrder(map, summed.shape, source)
    ? reshape(summed, source)
    : fold("add", source, [summed], [map]);
}

/** The value of `tensor`, with other rules for its gradient. */
export function withRules(tensor: Tensor, rules: readonly Rule[]): Tensor {
  return createTensor(
    { op: "view", map: identityMap(tensor.shape), hasOwnRule: true },
    tensor.shape,
    [tensor],
    rules,
  );
}

export function transpose(source: Tensor, order: readonly number[]): Tensor {
  return view(
    source,
    order.map((axis) => source.shape[axis]),
    alongAxes(order, source.shape.length),
  );
}

/** Repeats `source` to fill `shape`, where its axes become `places`. By default they are the last. */
export function expand(source: Tensor, shape: Extent, places?: readonly number[]): Tensor {
  const rank = source.shape.length;
  const axes = shape.map((_, axis) => (places ? places.indexOf(axis) : axis - shape.length + rank));
  return view(
    source,
    shape,
    alongAxes(
      axes.map((axis) => (source.shape[axis] === 1 ? undefined : axis)),
      rank,
    ),
  );
}

export function reshape(source: Tensor, shape: Extent): Tensor {
  const [from, to] = [source.shape, shape].map(longAxes);
  if (
    sameExtent(
      from.map((axis) => source.shape[axis]),
      to.map((axis) => shape[axis]),
    )
  )
    return view(
      source,
      shape,
      alongAxes(
        shape.map((_, axis) => from[to.indexOf(axis)]),
        source.shape.length,
      ),
    );
  return createTensor(
    { op: "reshape" },
    shape,
    [source],
    [{ input: source, gradient: (outer) => reshape(outer, source.shape) }],
  );
}

/** Operands broadcast as in NumPy. */
export function elementwise(
  emit: Emit,
  given: readonly Operand[],
  slopes: readonly Slope[] = [],
  { cost = 1, isProduct = false } = {},
): Tensor {
  const tensors = given.map((operand) => (typeof operand === "number" ? literal(operand) : operand));
  const rank = Math.max(...tensors.map(({ shape }) => shape.length));
  const shape = Array.from({ length: rank }, (_, axis): Length => {
    return tensors.map((tensor) => tensor.shape.at(axis - rank) ?? 1).find((length) => length !== 1) ?? 1;
  });
  const operands = tensors.map((tensor) => expand(tensor, shape));
  const rules = slopes.flatMap((slope, at): Rule[] =>
    slope ? [{ input: operands[at], gradient: (outer) => slope(outer, result) }] : [],
  );
  const result = createTensor({ op: "map", emit, cost, isProduct }, shape, operands, rules);
  return result;
}

const unchanged: Slope = (outer) => outer;

export function copy(source: Tensor): Tensor {
  return elementwise((_, [x]) => x, [source], [unchanged], { cost: 0 });
}

export function add(left: Operand, right: Operand): Tensor {
  return elementwise((builder, [a, b]) => builder.add(a, b), [left, right], [unchanged, unchanged]);
}

export function subtract(left: Operand, right: Operand): Tensor {
  return elementwise(
    (builder, [a, b]) => builder.subtract(a, b),
    [left, right],
    [unchanged, (outer) => multiply(outer, -1)],
  );
}

export function multiply(left: Operand, right: Operand): Tensor {
  const slopes: Slope[] = [(outer) => multiply(outer, right), (outer) => multiply(outer, left)];
  return elementwise((builder, [a, b]) => builder.multiply(a, b), [left, right], slopes, { isProduct: true });
}

export function divide(left: Operand, right: Operand): Tensor {
  const slopes: Slope[] = [
    (outer) => divide(outer, right),
    (outer, result) => multiply(multiply(outer, result), divide(-1, right)),
  ];
  return elementwise((builder, [a, b]) => builder.divide(a, b), [left, right], slopes, { cost: 4 });
}

/** `chosen` where the comparison holds, and `other` elsewhere. */
export function choose(
  left: Operand,
  comparison: Comparison,
  right: Operand,
  chosen: Operand,
  other: Operand,
): Tensor {
  return elementwise(
    (builder, [a, b, ifSet, ifClear]) => builder.select(builder.compare(comparison, a, b), ifSet, ifClear),
    [left, right, chosen, other],
    [
      undefined,
      undefined,
      (outer) => choose(left, comparison, right, outer, 0),
      (outer) => choose(left, comparison, right, 0, outer),
    ],
  );
}

/** At a tie, the gradient goes to `left`. */
export function extreme(kind: "minimum" | "maximum", left: Operand, right: Operand): Tensor {
  return elementwise(
    (builder, [a, b]) => combined(builder, kind, a, b),
    [left, right],
    [
      (outer, result) => choose(left, "equal", result, outer, 0),
      (outer, result) => choose(left, "equal", result, 0, outer),
    ],
    { cost: 2 },
  );
}

/** The gradient of an extreme is shared evenly among the elements that reach it. */
function gradientOfCombination(
  combination: Combination,
  outer: Tensor,
  [source, result]: readonly Tensor[],
  spread: (tensor: Tensor) => Tensor,
  sum: (tensor: Tensor) => Tensor,
): Tensor {
  if (combination === "add") return spread(outer);
  const winners = sum(choose(source, "equal", spread(result), 1, 0));
  return choose(source, "equal", spread(result), spread(divide(outer, winners)), 0);
}

/** Combines along all axes but `kept`, which the result has in that order. */
export function reduce(combination: Combination, source: Tensor, kept: readonly number[]): Tensor {
  if (longAxes(source.shape).every((axis) => kept.includes(axis))) return transpose(source, kept);
  const isSumOfProducts = combination === "add" && source.op === "map" && source.isProduct;
  const product = isSumOfProducts ? contract(source.operands, kept) : undefined;
  if (product) return product;
  const spread = (tensor: Tensor): Tensor => expand(tensor, source.shape, kept);
  const gradient = (outer: Tensor): Tensor =>
    gradientOfCombination(combination, outer, [source, result], spread, (tensor) =>
      reduce("add", tensor, kept),
    );
  const shape = kept.map((axis) => source.shape[axis]);
  const result = createTensor(
    { op: "reduce", combination, kept },
    shape,
    [source],
    [{ input: source, gradient }],
  );
  return result;
}

function movesAlong(tensor: Tensor, axis: number): boolean {
  return resolve(tensor).map.moves[axis] !== undefined;
}

/** A sum of products as a matrix product, if each factor is the same along an axis of the result. */
function contract(factors: readonly Tensor[], kept: readonly number[]): Tensor | undefined {
  const space = factors[0].shape;
  const long = kept.filter((axis) => space[axis] !== 1);
  const last = long[long.length - 1];
  const [scalars, vectors] = movesAlong(factors[0], last) ? factors.toReversed() : factors;
  const reuses = long.some((axis) => movesAlong(scalars, axis) && !movesAlong(vectors, axis));
  if (!reuses || movesAlong(scalars, last) || !movesAlong(vectors, last) || typeof space[last] !== "number")
    return undefined;
  const rules = factors.map((factor, side): Rule => {
    const share = (outer: Tensor): Tensor => multiply(expand(outer, space, kept), factors[1 - side]);
    // Skipping the view sums each share at once. Otherwise two of them could be added over the whole space.
    if (factor.op !== "view" || factor.hasOwnRule) return { input: factor, gradient: share };
    const [input] = factor.operands;
    return { input, gradient: (outer) => gradientOfView(share(outer), factor.map, input.shape) };
  });
  const operands = [scalars, contiguous(vectors, scalars, long)];
  return createTensor(
    { op: "contract", kept },
    kept.map((axis) => space[axis]),
    operands,
    rules,
  );
}

/** If need be, copies `vectors` into the order in which a matrix product reads it. */
function contiguous(vectors: Tensor, scalars: Tensor, kept: readonly number[]): Tensor {
  const { base, map } = resolve(vectors);
  const move = map.moves[kept[kept.length - 1]];
  if (move?.step === 1 && move.axis === longAxes(base.shape).at(-1)) return vectors;
  const summed = longAxes(vectors.shape).filter((axis) => !kept.includes(axis));
  const shared = kept.filter((axis) => movesAlong(scalars, axis));
  const order = [...new Set([...shared, ...summed, ...kept])].filter((axis) => movesAlong(vectors, axis));
  return expand(copy(transpose(vectors, order)), vectors.shape, order);
}

/** Places `parts` in a tensor of `shape`. Only sums may overlap. */
export function fold(
  combination: Combination,
  shape: Extent,
  parts: readonly Tensor[],
  maps: readonly IndexMap[],
): Tensor {
  const rules = parts.map(
    (input, at): Rule => ({ input, gradient: (outer) => view(outer, input.shape, maps[at]) }),
  );
  return createTensor({ op: "fold", combination, maps }, shape, parts, rules);
}

export function take(source: Tensor, axis: number, index: Tensor): Tensor {
  const gradient = (outer: Tensor): Tensor => scatter("add", outer, axis, index, source.shape[axis]);
  return createTensor(
    { op: "take", axis },
    source.shape.toSpliced(axis, 1, ...index.shape),
    [source, index],
    [{ input: source, gradient }],
  );
}

export function scatter(
  combination: Combination,
  source: Tensor,
  axis: number,
  index: Tensor,
  length: Length,
): Tensor {
  const spread = (tensor: Tensor): Tensor => take(tensor, axis, index);
  const gradient = (outer: Tensor): Tensor =>
    gradientOfCombination(combination, outer, [source, result], spread, (tensor) =>
      scatter("add", tensor, axis, index, length),
    );
  const shape = source.shape.toSpliced(axis, index.shape.length, length);
  const result = createTensor(
    { op: "scatter", axis, combination },
    shape,
    [source, index],
    [{ input: source, gradient }],
  );
  return result;
}
