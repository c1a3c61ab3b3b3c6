/** Graphs, and the 8-node subgraphs that the firmware sees. */

import { upTo } from "../../toolkit.ts";
import type { Config } from "./config.ts";
import { subgraphNodes } from "./firmware.ts";

/** For each node, the nodes that it reads. */
export type Adjacency = readonly (readonly number[])[];

/** The non-zero features of one node. */
export type SparseRow = Readonly<{ positions: readonly number[]; values: readonly number[] }>;

/** Nodes are counted in the order of their file, and each one's neighbours are in the order of their `ids`. */
export type Graph = Readonly<{
  ids: readonly number[];
  neighbours: Adjacency;
  features: readonly SparseRow[];
  /** The columns that the features came from. Without them, they are words. */
  columns?: readonly string[] | undefined;
  width: number;
}>;

export const splitNames = ["train", "validation", "test"] as const;
export type SplitName = (typeof splitNames)[number];

export type LabelledGraph = Graph &
  Readonly<{
    labels: readonly number[];
    classes: number;
    splits: Readonly<Record<SplitName, readonly number[]>>;
  }>;

/** Flat arrays with 8 slots for each subgraph. `centres` gives the slot of each centre, or -1 if it was dropped. */
export type Subgraphs = Readonly<{ features: Float32Array; masks: Uint8Array; centres: readonly number[] }>;

/** Each word counts once, and a row adds up to 1. */
export function bagOfWords(words: readonly number[]): SparseRow {
  const positions = [...new Set(words)];
  return { positions, values: positions.map(() => 1 / positions.length) };
}

/** Joins both ends of each edge, once. Self-loops are left out. */
export function undirected(ids: readonly number[], edges: readonly (readonly [number, number])[]): Adjacency {
  const sets = ids.map(() => new Set<number>());
  for (const [from, to] of edges.filter(([from, to]) => from !== to)) {
    sets[from].add(to);
    sets[to].add(from);
  }
  return sets.map((set) => [...set].sort((left, right) => ids[left] - ids[right]));
}

/** Up to 8 nodes within two hops of `centre`, in the order of their ids. */
export function subgraphAround(
  { ids, neighbours }: Graph,
  centre: number,
  rule: Config["subgraph"],
): number[] {
  const byId = (left: number, right: number): number => ids[left] - ids[right];
  const near = [centre, ...neighbours[centre]];
  // Lists are sorted, so a hub's later neighbours can never be among the first 8.
  const far = neighbours[centre].flatMap((node) => neighbours[node].slice(0, subgraphNodes));
  const ranked = rule === "nearest" ? [...near, ...far.sort(byId)] : [...near, ...far].sort(byId);
  return [...new Set(ranked)].slice(0, subgraphNodes).sort(byId);
}

/** Tells whether two nodes are joined, without walking along a hub's list. */
function edgeFinder(neighbours: Adjacency): (from: number, to: number) => boolean {
  const sets = new Map<number, Set<number>>();
  return (from, to) => {
    const set = sets.get(from) ?? new Set(neighbours[from]);
    sets.set(from, set);
    return set.has(to);
  };
}

/** `projected` has a row for each node of the graph. Spare slots hold zeros and have no edges. */
export function subgraphsOf(
  graph: Graph,
  projected: Float32Array,
  centres: readonly number[],
  rule: Config["subgraph"],
): Subgraphs {
  const width = projected.length / graph.ids.length;
  const masks = new Uint8Array(centres.length * subgraphNodes);
  const features = new Float32Array(masks.length * width);
  const isEdge = edgeFinder(graph.neighbours);
  const slots = centres.map((centre, event) => {
    const members = subgraphAround(graph, centre, rule);
    for (const [slot, node] of members.entries()) {
      const row = event * subgraphNodes + slot;
      features.set(projected.subarray(node * width, (node + 1) * width), row * width);
      masks[row] = members.reduce((mask, other, bit) => mask | (Number(isEdge(node, other)) << bit), 0);
    }
    return members.indexOf(centre);
  });
  return { features, masks, centres: slots };
}

/** All slots of all subgraphs, as the nodes of one graph. */
export function adjacencyOf({ masks }: Subgraphs): Adjacency {
  const bits = upTo(subgraphNodes);
  return Array.from(masks, (mask, row) =>
    bits.filter((bit) => (mask >> bit) & 1).map((bit) => row - (row % subgraphNodes) + bit),
  );
}

/** The first of the largest scores in a row. */
export function classOf(scores: Float32Array | Float64Array, row: number, classes: number): number {
  const own = scores.subarray(row * classes, (row + 1) * classes);
  return own.indexOf(Math.max(...own));
}

/** The class of each subgraph's centre, or -1 where it was dropped. */
export function centreClasses(
  { centres }: Subgraphs,
  scores: Float32Array | Float64Array,
  classes: number,
): number[] {
  return centres.map((slot, event) =>
    slot < 0 ? -1 : classOf(scores, event * subgraphNodes + slot, classes),
  );
}
