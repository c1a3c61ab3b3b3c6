/** Reads a graph from a table of nodes and a table of edges, in any event format. */

import { basename, join } from "node:path";
import { type Column, InputError, type Paths, readColumns } from "../../index.ts";
import { counted, isFolder, listFolder, recipeOf, sizeOf, suggestNames } from "../../toolkit.ts";
import type { SharedOptions } from "../types.ts";
import {
  bagOfWords,
  type Graph,
  type LabelledGraph,
  type SparseRow,
  type SplitName,
  splitNames,
  undirected,
} from "./graph.ts";

export type GraphFiles = Readonly<{ nodes: string; edges: string }>;
type ReadGraph<Kind extends Graph> = Readonly<{ graph: Kind; warnings: readonly string[] }>;

const mostWords = 2 ** 20;
const mostClasses = 256;
const splitSpellings: ReadonlyMap<string, SplitName | undefined> = new Map([
  ["train", "train"],
  ["training", "train"],
  ["val", "validation"],
  ["valid", "validation"],
  ["validation", "validation"],
  ["test", "test"],
  ["none", undefined],
  ["", undefined],
]);

/** A folder, or two files with "nodes" and "edges" in their names, is a graph. Anything else is not. */
export function findGraphFiles(data: Paths): GraphFiles | undefined {
  const given = [data].flat();
  const isOneFolder = given.length === 1 && isFolder(given[0]);
  const paths = isOneFolder ? listFolder(given[0]).map((name) => join(given[0], name)) : given;
  const [nodes, edges] = ["nodes", "edges"].map((word) =>
    paths.filter((path) => basename(path).toLowerCase().includes(word) && !basename(path).startsWith(".")),
  );
  if (
    nodes.length === 1 &&
    edges.length === 1 &&
    nodes[0] !== edges[0] &&
    (isOneFolder || given.length === 2)
  )
    return { nodes: nodes[0], edges: edges[0] };
  const isPartOfGraph = given.some((path) => /^(nodes|edges)\./i.test(basename(path)));
  if (isOneFolder || isPartOfGraph)
    throw notAGraph(data, `${counted(nodes.length, "table")} of nodes and ${edges.length} of edges`);
  return undefined;
}

export function notAGraph(data: Paths, found: string): InputError {
  const remedy =
    "Give a folder that holds nodes.csv and edges.csv, or just those two files, in any event format.";
  return new InputError(
    [data].flat().join(", "),
    `a graph needs one table of nodes and one of edges, and this has ${found}`,
    remedy,
  );
}

/** The values of each row: one for a plain column, and any number for an array or a list. */
function cellsOf({ values, shape, offsets }: Column): unknown[][] {
  const all = Array.from<unknown>(values);
  const size = sizeOf(shape);
  const start = (row: number): number => (offsets ? offsets[row] : row) * size;
  const rows = offsets ? offsets.length - 1 : all.length / size;
  return Array.from({ length: rows }, (_, row) => all.slice(start(row), start(row + 1)));
}

/** A column of numbers holds an empty cell as NaN. */
function textOf(cell: readonly unknown[]): string {
  return cell
    .filter((value) => !Number.isNaN(value))
    .join(" ")
    .trim();
}

function wholeNumber(text: string, place: string, what: string, limit: number): number {
  const value = text === "" ? Number.NaN : Number(text);
  if (Number.isInteger(value) && value >= 0 && value < limit) return value;
  throw new InputError(
    place,
    `${JSON.stringify(text)} is no ${what}`,
    `Give a whole number from 0 to ${limit - 1}.`,
  );
}

async function readCells(
  path: string,
  names: readonly string[],
  options: SharedOptions,
): Promise<unknown[][][]> {
  const { features } = await recipeOf(options);
  const { specs, columns } = await readColumns(path, names, { tree: options.tree, features });
  return specs.map(({ name }) => cellsOf(columns[name]));
}

function idsOf(cells: readonly unknown[][], path: string): number[] {
  return cells.map((cell, row) =>
    wholeNumber(textOf(cell), `${path}, data row ${row + 1}`, "node id", 2 ** 53),
  );
}

async function readEdges(
  { nodes: nodesPath, edges: path }: GraphFiles,
  ids: readonly number[],
  { features }: SharedOptions,
): Promise<[number, number][]> {
  const rows = new Map<number, number>();
  for (const [row, id] of ids.entries()) {
    if (rows.has(id))
      throw new InputError(
        `${nodesPath}, data row ${row + 1}`,
        `node ${id} is listed twice`,
        "Give each node one row.",
      );
    rows.set(id, row);
  }
  const [from, to] = (await readCells(path, ["a", "b"], { features })).map((cells) =>
    idsOf(cells, path).map((id, edge) => {
      const row = rows.get(id);
      if (row !== undefined) return row;
      throw new InputError(
        `${path}, data row ${edge + 1}`,
        `${nodesPath} has no node ${id}`,
        "Add the node, or remove the edge.",
      );
    }),
  );
  return from.map((row, edge) => [row, to[edge]]);
}

function wordsOf(cell: readonly unknown[], place: string): SparseRow {
  const words = textOf(cell).split(/\s+/).filter(Boolean);
  return bagOfWords(words.map((word) => wholeNumber(word, place, "index of a word", mostWords)));
}

function numbersOf(cells: readonly (readonly unknown[])[], place: string): SparseRow {
  const values = cells.flat().map((value) => (value === "" ? Number.NaN : Number(value)));
  const bad = values.findIndex((value) => !Number.isFinite(value));
  if (bad < 0) return { positions: [...values.keys()], values };
  throw new InputError(
    place,
    `feature ${bad + 1} is ${JSON.stringify(`${cells.flat()[bad]}`)}`,
    "Give a finite number.",
  );
}

/** The features are the column `words`, unless `options.columns` names others. */
export async function readGraph(
  { nodes, edges }: GraphFiles,
  options: SharedOptions,
): Promise<ReadGraph<Graph>> {
  const { columns } = options;
  const [idCells, ...featureCells] = await readCells(nodes, ["node", ...(columns ?? ["words"])], options);
  const ids = idsOf(idCells, nodes);
  if (ids.length === 0) throw new InputError(nodes, "there are no nodes", "Give a row for each.");
  const features = ids.map((id, row) => {
    const [cells, place] = [featureCells.map((column) => column[row]), `${nodes}, node ${id}`];
    return columns ? numbersOf(cells, place) : wordsOf(cells[0], place);
  });
  const width = features.reduce(
    (most, { positions }) => positions.reduce((top, at) => Math.max(top, at + 1), most),
    0,
  );
  const short = columns ? features.findIndex(({ values }) => values.length < width) : -1;
  if (short >= 0)
    throw new InputError(
      `${nodes}, node ${ids[short]}`,
      `it has fewer features than the ${width} of other nodes`,
      "Give lists of one length.",
    );
  const pairs = await readEdges({ nodes, edges }, ids, options);
  const loops = pairs.filter(([from, to]) => from === to).length;
  return {
    graph: { ids, neighbours: undirected(ids, pairs), features, columns, width },
    warnings:
      loops > 0
        ? [
            `${edges}: ${counted(loops, "self-loop")} left out. The config's selfTerm lets a node read itself.`,
          ]
        : [],
  };
}

function splitOf(cell: readonly unknown[], place: string): SplitName | undefined {
  const text = textOf(cell).toLowerCase();
  if (splitSpellings.has(text)) return splitSpellings.get(text);
  throw new InputError(
    place,
    `${JSON.stringify(text)} is no split`,
    suggestNames(text, ["train", "val", "test", "none"]),
  );
}

/** Labels of nodes outside the three splits are not read. */
export async function readLabelledGraph(
  files: GraphFiles,
  options: SharedOptions,
): Promise<ReadGraph<LabelledGraph>> {
  const { graph, warnings } = await readGraph(files, options);
  if (graph.width === 0)
    throw new InputError(
      files.nodes,
      "no node has any words",
      "Fill that column, or name others with --columns.",
    );
  const [labelCells, splitCells] = await readCells(files.nodes, ["label", "split"], options);
  const splits: Record<SplitName, number[]> = { train: [], validation: [], test: [] };
  const labels = graph.ids.map((id, row) => {
    const place = `${files.nodes}, node ${id}`;
    const split = splitOf(splitCells[row], place);
    if (!split) return -1;
    splits[split].push(row);
    return wholeNumber(textOf(labelCells[row]), place, "label", mostClasses);
  });
  const empty = splitNames.find((name) => splits[name].length === 0);
  if (empty)
    throw new InputError(
      files.nodes,
      `no node is in the ${empty} split`,
      'Mark some nodes each as "train", "val" and "test".',
    );
  if (new Set(splits.train.map((node) => labels[node])).size < 2)
    throw new InputError(files.nodes, "all training nodes have the same label", "Give two classes or more.");
  const classes = labels.reduce((most, label) => Math.max(most, label + 1), 0);
  return { graph: { ...graph, labels, classes, splits }, warnings };
}
