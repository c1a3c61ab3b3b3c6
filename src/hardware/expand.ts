import { boundsAt } from "../program/ranges.ts";
import type { NodeOf, Program, ProgramNode } from "../program/types.ts";
import { sizeOf } from "../tensor/shape.ts";
import type { ScalarGraph } from "./scalar/graph.ts";
import { type Jobs, jobCount, jobsOf, type WorkNode } from "./scalar/jobs.ts";
import { isConstant, type Scalar, unite } from "./scalar/types.ts";
import { type Counters, nextCounts } from "./share/counters.ts";
import { planDenseFold } from "./share/dense.ts";
import { roughLuts } from "./share/rough-cost.ts";
import { type Element, scalarOf, streamOf, sumElements } from "./share/streams.ts";
import { isWorthSharing, type Plan, planTurns, type Unit } from "./share/turns.ts";
import { planWindows, rowsFromLanes } from "./share/windows.ts";

type Tensor = readonly Element[];

/** The nodes that the roots depend on. */
export function ancestors(nodes: readonly ProgramNode[], roots: readonly number[]): Uint8Array {
  const isNeeded = new Uint8Array(nodes.length);
  for (const root of roots) isNeeded[root] = 1;
  for (let index = nodes.length - 1; index >= 0; index--) {
    if (isNeeded[index]) for (const operand of nodes[index].operands) isNeeded[operand] = 1;
  }
  return isNeeded;
}

export function rootsOf({ outputs, state }: Program): number[] {
  return [...outputs.map(({ node }) => node), ...state.map(({ next }) => next)];
}

/** The nodes on a path from state to state. Sharing them would lengthen a loop that has only `ii` cycles. */
function feedbackNodes({ nodes, state }: Program): Uint8Array {
  const inLoop = ancestors(
    nodes,
    state.map(({ next }) => next),
  );
  nodes.forEach((node, index) => {
    if (node.op !== "state" && !node.operands.some((operand) => inLoop[operand])) inLoop[index] = 0;
  });
  return inLoop;
}

function sliceOf<Item>(items: readonly Item[], job: number, count: number): Item[] {
  const length = items.length / count;
  return items.slice(job * length, (job + 1) * length);
}

const rowOperations = new Set(["matrix", "reduce", "take", "scatter", "topK", "map"]);

/** Turns a Program's tensors into scalars, letting alike jobs take turns on the same logic where that pays. */
export class Expansion {
  private readonly graph: ScalarGraph;
  private readonly spend: (luts: number) => void;
  private readonly costs = new Map<ProgramNode, number>();

  /** `spend` hears roughly what each node will cost, before it is built. */
  constructor(graph: ScalarGraph, spend: (luts: number) => void) {
    this.graph = graph;
    this.spend = spend;
  }

  /** The scalars of each output, and then of each next state. */
  expand(
    program: Program,
    inputs: readonly Scalar[][],
    state: readonly Scalar[][],
    ways: number,
    counters: readonly (Counters | undefined)[],
  ): Scalar[][] {
    const { graph } = this;
    const outputs = program.outputs.map(({ node }) => node);
    const forState = program.state.map(({ next }, slot) => {
      const plan = counters[slot];
      return plan ? [plan.indices, plan.updates] : [next];
    });
    const inLoop = feedbackNodes(program);
    const waysAt = (index: number): number => (inLoop[index] ? 1 : ways);
    const counts = new Set(state.filter((_, slot) => counters[slot]).flat());
    const values = state.map((scalars) =>
      scalars.map((scalar) => (counts.has(scalar) ? scalarOf(graph, { scalar, phase: 0 }) : scalar)),
    );
    const tensors = this.expandNodes(program.nodes, [...outputs, ...forState.flat()], inputs, values, waysAt);
    // Counters last for a second cycle, so a port can read them beside what logic has made of them.
    const atPort = (scalar: Scalar): Scalar =>
      scalar.op === "tap" && counts.has(scalar.operands[0])
        ? scalarOf(graph, { scalar: scalar.operands[0], phase: 1 })
        : scalar;
    const scalarsOf = (tensor: Tensor): Scalar[] => tensor.map((element) => scalarOf(graph, element));
    return [
      ...tensors.splice(0, outputs.length).map((tensor) => scalarsOf(tensor).map(atPort)),
      ...counters.map((plan, slot) => {
        const needed = tensors.splice(0, forState[slot].length);
        return plan ? nextCounts(graph, plan, state[slot], needed) : scalarsOf(needed[0]);
      }),
    ];
  }

  private expandNodes(
    nodes: readonly ProgramNode[],
    roots: readonly number[],
    inputs: readonly (readonly Scalar[])[],
    state: readonly (readonly Scalar[])[],
    waysAt: (index: number) => number,
  ): Tensor[] {
    const { graph } = this;
    const isNeeded = ancestors(nodes, roots);
    const tensors: Tensor[] = [];
    const expandNode = (node: ProgramNode, index: number): Tensor => {
      const operands = node.operands.map((operand) => tensors[operand]);
      switch (node.op) {
        case "input":
          return inputs[node.port].map((scalar) => ({ scalar }));
        case "state":
          return state[node.slot].map((scalar) => ({ scalar }));
        case "constant":
          return node.values.map((value) => ({ scalar: graph.constant(value) }));
        case "rearrange": {
          const joined = operands.length === 1 ? operands[0] : operands.flat();
          return Array.from(node.indices, (source) => joined[source]);
        }
        default: {
          const luts = this.costs.get(node) ?? roughLuts(node, nodes);
          this.costs.set(node, luts);
          graph.origin = node.origin;
          return sizeOf(node.shape) === 0 ? [] : this.work(node, operands, luts, waysAt(index));
        }
      }
    };
    nodes.forEach((node, index) => {
      tensors.push(isNeeded[index] ? expandNode(node, index) : []);
    });
    return roots.map((root) => tensors[root]);
  }

  private work(node: WorkNode, operands: readonly Tensor[], luts: number, ways: number): Tensor {
    const jobs = node.op === "map" ? this.mapJobs(node, ways) : jobsOf(this.graph, node);
    const slices = Array.from({ length: jobs.count }, (_, job) =>
      operands.map((tensor) => sliceOf(tensor, job, jobs.count)),
    );
    const inputs = slices.map((slice) => (slice.length === 1 ? slice[0] : slice.flat()));
    const lutsPerJob = Math.max(0.1, luts / jobs.count);
    const needsSameConstants = !rowOperations.has(node.op);
    const plan = planTurns({ inputs, kind: jobs.kind, lutsPerJob, needsSameConstants }, ways);
    if (node.op !== "matrix" || ways === 1) return this.run(node, jobs, plan, slices);
    const windows = planWindows(inputs, lutsPerJob, ways);
    const isWindowed = windows !== undefined && isWorthSharing(windows.luts, plan.luts);
    const folded = this.foldRows(node, inputs, isWindowed ? windows.luts : plan.luts, ways);
    if (folded || !isWindowed) return folded ?? this.run(node, jobs, plan, slices);
    return this.run(
      node,
      jobs,
      windows,
      rowsFromLanes(this.graph, windows).map((row) => [row]),
    );
  }

  private run(node: WorkNode, jobs: Jobs, plan: Plan, slices: readonly (readonly Tensor[])[]): Tensor {
    if (node.op !== "map") this.spend(plan.luts);
    const isSummed = node.op === "reduce" && node.kind === "add";
    const results: Tensor[] = new Array(jobs.count);
    for (const unit of plan.units) {
      const [job] = unit.jobs;
      const scalars =
        isSummed && unit.jobs.length === 1
          ? this.bounded(node, unit, () => [sumElements(this.graph, slices[job][0])])
          : this.runUnit(node, jobs, unit, slices);
      unit.jobs.forEach((member, turn) => {
        const phase = unit.jobs.length > 1 ? unit.phases[turn] : undefined;
        results[member] = scalars.map((scalar) => (isConstant(scalar) ? { scalar } : { scalar, phase }));
      });
    }
    return results.flat();
  }

  private runUnit(node: WorkNode, jobs: Jobs, unit: Unit, slices: readonly (readonly Tensor[])[]): Scalar[] {
    const { graph } = this;
    const [first] = unit.jobs;
    const isShared = unit.jobs.length > 1;
    graph.origin = node.origin;
    const operands = slices[first].map((slice, operand) =>
      slice.map((element, place) => {
        if (!isShared) return scalarOf(graph, element);
        return streamOf(
          graph,
          unit.jobs.map((job) => slices[job][operand][place]),
          unit.phases,
        );
      }),
    );
    const wasStreaming = graph.isStreaming;
    graph.isStreaming ||= isShared;
    const results = this.bounded(node, unit, () => jobs.run(first, operands));
    graph.isStreaming = wasStreaming;
    return results;
  }

  /** Gives what `build` makes the ranges that the Program has proven for the unit's jobs. */
  private bounded(node: WorkNode, { jobs }: Pick<Unit, "jobs">, build: () => readonly Scalar[]): Scalar[] {
    const firstId = this.graph.scalars.length;
    return build().map((scalar, place, { length }) => {
      const range = unite(jobs.map((job) => boundsAt(node.ranges, job * length + place)));
      return this.graph.tighten(scalar, range, firstId);
    });
  }

  private foldRows(
    node: NodeOf<"matrix">,
    rows: readonly Tensor[],
    otherLuts: number,
    ways: number,
  ): Tensor | undefined {
    const fold = planDenseFold(this.graph, node, rows[0], ways);
    if (!isWorthSharing(fold.lutsPerRow * rows.length, otherLuts)) return undefined;
    this.spend(fold.lutsPerRow * rows.length);
    const columns = sizeOf(node.shape) / rows.length;
    return rows.flatMap((row, job) => {
      const ranges = Array.from({ length: columns }, (_, column) =>
        boundsAt(node.ranges, job * columns + column),
      );
      const scalars = row.map((element) => scalarOf(this.graph, element));
      return this.bounded(node, { jobs: [job] }, () => fold.build(scalars, ranges)).map((scalar) => ({
        scalar,
      }));
    });
  }

  /** A body that is itself shared has no free cycles left to share inside. */
  private mapJobs(node: NodeOf<"map">, ways: number): Jobs {
    const { graph } = this;
    const run: Jobs["run"] = (_, operands) => {
      const waysInside = graph.isStreaming ? 1 : ways;
      const [result] = this.expandNodes(node.body, [node.body.length - 1], operands, [], () => waysInside);
      return result.map((element) => scalarOf(graph, element));
    };
    return { count: jobCount(node), kind: () => 0, run };
  }
}
