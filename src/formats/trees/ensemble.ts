import type { ModelBuilder } from "../../model/builder.ts";
import { InputError } from "../../tensor/errors.ts";
import { sizeOf } from "../../tensor/shape.ts";

const splitRules = ["less", "lessOrEqual", "equal"] as const;
export type SplitRule = (typeof splitRules)[number];

/** Tests `feature rule threshold`. `whenMissing` is the outcome for the ensemble's `missing` value. */
export type Test = Readonly<{ feature: number; threshold: number; rule: SplitRule; whenMissing?: boolean }>;
/** `whenTrue` and `whenFalse` are indices into the tree's nodes. */
export type Split = Test & Readonly<{ whenTrue: number; whenFalse: number }>;
export type Leaf = Readonly<{ scores: readonly Readonly<{ output: number; value: number }>[] }>;
export type TreeNode = Split | Leaf;
export type Tree = Readonly<{ nodes: readonly TreeNode[]; root?: number }>;

/** `baseScores` has one entry for each output. `missing` is a number that stands for an absent feature. */
export type Ensemble = Readonly<{
  trees: readonly Tree[];
  baseScores: readonly number[];
  missing?: number | undefined;
}>;

/** A tree that adds to one output: a leaf's value, or a choice between two such trees. */
type Choice = Readonly<{ test: Test; whenTrue: Subtree; whenFalse: Subtree }>;
type Subtree = Choice | number;

const mostLevels = 1000;

const isChoice = (subtree: Subtree): subtree is Choice => typeof subtree !== "number";

/** The indices of the nodes that the root reaches, parents first. */
function checkedOrder({ nodes, root = 0 }: Tree, place: string, features: number, outputs: number): number[] {
  const refuse = (reason: string): never => {
    throw new InputError(place, reason, "The file is damaged: save the model again.");
  };
  const order = new Set([root]);
  for (const index of order) {
    const node = nodes[index] ?? refuse(`node ${index} does not exist`);
    if ("scores" in node) {
      for (const { output, value } of node.scores) {
        if (!isIndex(output, outputs)) refuse(`leaf ${index} adds to output ${output}, of ${outputs}`);
        if (!Number.isFinite(value)) refuse(`leaf ${index} has the value ${value}`);
      }
      continue;
    }
    if (!isIndex(node.feature, features))
      refuse(`node ${index} tests feature ${node.feature}, of ${features}`);
    if (typeof node.threshold !== "number" || Number.isNaN(node.threshold))
      refuse(`node ${index} has no threshold`);
    for (const child of [node.whenTrue, node.whenFalse]) {
      if (order.has(child)) refuse(`node ${child} is reached twice`);
      order.add(child);
    }
  }
  return [...order];
}

function isIndex(value: number, length: number): boolean {
  return Number.isInteger(value) && value >= 0 && value < length;
}

/** Drops tests that cannot change this output, such as those that pad a tree to full depth. */
function subtreeFor(output: number, { nodes }: Tree, order: readonly number[]): Subtree {
  const built: Subtree[] = new Array(nodes.length);
  for (const index of order.toReversed()) {
    const node = nodes[index];
    if ("scores" in node) {
      built[index] = node.scores.reduce((sum, score) => sum + (score.output === output ? score.value : 0), 0);
      continue;
    }
    const [whenTrue, whenFalse] = [built[node.whenTrue], built[node.whenFalse]];
    if (whenTrue === whenFalse) built[index] = whenTrue;
    else if (Number.isFinite(node.threshold)) built[index] = { test: node, whenTrue, whenFalse };
    else built[index] = passes(0, node) ? whenTrue : whenFalse;
  }
  return built[order[0]];
}

function passes(value: number, { rule, threshold }: Test): boolean {
  return value === threshold ? rule !== "less" : rule !== "equal" && value < threshold;
}

function subtreesByOutput({ trees, baseScores }: Ensemble, features: number): Subtree[][] {
  const byOutput = baseScores.map((): Subtree[] => []);
  trees.forEach((tree, position) => {
    const order = checkedOrder(tree, `tree ${position}`, features, baseScores.length);
    const scores = order
      .map((index) => tree.nodes[index])
      .flatMap((node) => ("scores" in node ? node.scores : []));
    for (const output of new Set(scores.map((score) => score.output))) {
      byOutput[output].push(subtreeFor(output, tree, order));
    }
  });
  return byOutput;
}

/** Makes each distinct test once. Gives a function that lays out the outcomes of any of those tests. */
function buildTests(
  builder: ModelBuilder,
  features: number,
  tests: readonly Test[],
  missing: number | undefined,
): (wanted: readonly Test[]) => number {
  const isOverruled = (test: Test): boolean =>
    missing !== undefined && test.whenMissing === !passes(missing, test);
  const keyOf = (test: Test): string => `${test.feature} ${test.rule} ${test.threshold} ${isOverruled(test)}`;
  const distinct = [...new Map(tests.map((test) => [keyOf(test), test])).values()];
  const groups = splitRules
    .flatMap((rule) =>
      [false, true].map((overruled) =>
        distinct.filter((test) => test.rule === rule && isOverruled(test) === overruled),
      ),
    )
    .filter((group) => group.length > 0);
  const outcomes = groups.map((group) => {
    const tested = builder.gather(
      features,
      0,
      group.map(({ feature }) => feature),
    );
    const outcome = builder.arithmetic(
      group[0].rule,
      tested,
      builder.constant(group.map(({ threshold }) => threshold)),
    );
    if (missing === undefined || !isOverruled(group[0])) return outcome;
    const isMissing = builder.arithmetic("equal", tested, builder.scalar(missing));
    return builder.where(
      isMissing,
      builder.constant(group.map(({ whenMissing }) => Number(whenMissing))),
      outcome,
    );
  });
  const joined = builder.concat(outcomes, 0);
  const positions = new Map(groups.flat().map((test, position) => [keyOf(test), position]));
  return (wanted) =>
    builder.gather(
      joined,
      0,
      wanted.map((test) => positions.get(keyOf(test)) as number),
    );
}

/** Lays out the values of `wanted`. `chosen` holds those of `choices`, which include all that are not leaves. */
function layOut(
  builder: ModelBuilder,
  wanted: readonly Subtree[],
  choices: readonly Choice[],
  chosen: number,
): number {
  const leaves = wanted.filter((subtree) => typeof subtree === "number");
  if (leaves.length === wanted.length) return builder.constant(leaves);
  const positions = new Map(choices.map((choice, position) => [choice, position]));
  let nextLeaf = choices.length;
  const indices = wanted.map((subtree) =>
    isChoice(subtree) ? (positions.get(subtree) as number) : nextLeaf++,
  );
  return builder.gather(
    leaves.length > 0 ? builder.concat([chosen, builder.constant(leaves)], 0) : chosen,
    0,
    indices,
  );
}

/** The value of each tree. One `where` serves a whole level of all trees, with one element for each node. */
function buildTrees(
  builder: ModelBuilder,
  features: number,
  roots: readonly Subtree[],
  missing?: number,
): number {
  const levels: Choice[][] = [];
  for (let level = roots.filter(isChoice); level.length > 0; ) {
    if (levels.push(level) > mostLevels)
      throw new InputError(
        "trees",
        `one is more than ${mostLevels} levels deep`,
        "Train with a limit on the depth.",
      );
    level = level.flatMap(({ whenTrue, whenFalse }) => [whenTrue, whenFalse]).filter(isChoice);
  }
  if (levels.length === 0) return builder.constant(roots as number[]);
  const outcomesOf = buildTests(
    builder,
    features,
    levels.flat().map(({ test }) => test),
    missing,
  );
  let [below, chosen]: [readonly Choice[], number] = [[], -1];
  for (const level of levels.toReversed()) {
    const side = (name: "whenTrue" | "whenFalse"): number =>
      layOut(
        builder,
        level.map((choice) => choice[name]),
        below,
        chosen,
      );
    chosen = builder.where(outcomesOf(level.map(({ test }) => test)), side("whenTrue"), side("whenFalse"));
    below = level;
  }
  return layOut(builder, roots, below, chosen);
}

/** Each output's base score plus the leaves that `features`, of any shape, reach. The result is a vector. */
export function ensembleScores(builder: ModelBuilder, features: number, ensemble: Ensemble): number {
  const featureCount = sizeOf(builder.shapeOf(features));
  const byOutput = subtreesByOutput(ensemble, featureCount);
  const width = byOutput.reduce((most, subtrees) => Math.max(most, subtrees.length), 1);
  builder.checkSize([byOutput.length, width]);
  const roots = byOutput.flatMap((subtrees) =>
    Array.from({ length: width }, (_, index) => subtrees[index] ?? 0),
  );
  const leaves = buildTrees(builder, builder.reshape(features, [featureCount]), roots, ensemble.missing);
  const sums = builder.dropAxes(
    builder.reduce("sum", builder.reshape(leaves, [byOutput.length, width]), [1]),
    [1],
  );
  const { baseScores } = ensemble;
  return baseScores.some((score) => score !== 0) ? builder.add(sums, builder.constant(baseScores)) : sums;
}
