import type { Dataset, Group } from "h5wasm";
import { InputError, suggestNames } from "../../tensor/errors.ts";
import { alignPieces } from "../columns.ts";
import { commonRows, quote } from "../errors.ts";
import type { ByteSource, Chunk, Column, OpenReader } from "../types.ts";
import { columnsOf, type Found, type StoredColumn } from "./members.ts";
import { type Hdf5File, hdf5Damage, openHdf5 } from "./open.ts";
import { pandasColumns } from "./pandas.ts";
import { readSlices } from "./slices.ts";

function kindAt({ file }: Hdf5File, path: string): string {
  const entity = file.get(path);
  return entity && "type" in entity ? entity.type : "";
}

/** A file that keeps everything in one group is read from there. */
function chooseGroup(
  name: string,
  opened: Hdf5File,
  groups: readonly string[],
  tree: string | undefined,
): string {
  if (tree === undefined) {
    const [only, ...others] = opened.file.keys();
    return others.length === 0 && groups.includes(only) ? only : "";
  }
  const path = tree.replace(/^\/+|\/+$/g, "");
  if (path === "" || groups.includes(path)) return path;
  throw new InputError(name, `there is no group ${quote(tree)}`, suggestNames(tree, groups));
}

function findColumns(opened: Hdf5File, paths: readonly string[], group: string): Found[] {
  const holder = opened.file.get(`/${group}`) as Group;
  const frame = pandasColumns(opened, holder);
  if (frame) return frame;
  const prefix = group && `${group}/`;
  const inside = paths.filter((path) => path.startsWith(prefix) && kindAt(opened, path) !== "Group");
  return inside.flatMap((path) => {
    const name = path.slice(prefix.length);
    if (kindAt(opened, path) === "Dataset")
      return columnsOf(opened.file.get(path) as Dataset, name, inside.length === 1);
    return kindAt(opened, path) === "Datatype"
      ? []
      : [{ name, what: "a link to something outside this file" }];
  });
}

/** Each dataset is read once, however many of its members are wanted. */
function sharedStreams(slices: Iterator<Column[]>, count: number): Iterable<Column>[] {
  const queues = Array.from({ length: count }, (): Column[] => []);
  return queues.map(function* (queue) {
    for (;;) {
      const next = queue.length > 0 ? undefined : slices.next();
      if (next?.done) return;
      for (const [index, column] of next?.value.entries() ?? []) queues[index].push(column);
      yield queue.shift() as Column;
    }
  });
}

async function* readChunks(
  source: ByteSource,
  wanted: readonly StoredColumn[],
  from = 0,
): AsyncGenerator<Chunk> {
  const opened = await openHdf5(source);
  try {
    const streams = new Map<StoredColumn, Iterable<Column>>();
    for (const path of new Set(wanted.map((column) => column.path))) {
      const columns = wanted.filter((column) => column.path === path);
      const members = columns.map(({ member }) => member);
      const slices = readSlices(
        `${source.name}, dataset ${quote(path)}`,
        opened,
        opened.file.get(path) as Dataset,
        members,
        from,
      );
      for (const [index, stream] of sharedStreams(slices, columns.length).entries())
        streams.set(columns[index], stream);
    }
    let firstRow = from;
    for (const chunk of alignPieces(wanted.map((column) => streams.get(column) ?? []))) {
      yield { ...chunk, firstRow };
      firstRow += chunk.rows;
    }
  } catch (error) {
    throw hdf5Damage(source.name, error);
  } finally {
    opened.close();
  }
}

export const openHdf5Events: OpenReader = async (source, { tree }) => {
  const opened = await openHdf5(source);
  try {
    const paths = opened.file.paths();
    const groups = paths.filter((path) => kindAt(opened, path) === "Group");
    const group = chooseGroup(source.name, opened, groups, tree);
    const found = findColumns(opened, paths, group);
    const stored = new Map(
      found.flatMap((column) => ("what" in column ? [] : [[column.name, column] as const])),
    );
    const select = (names: readonly string[]): StoredColumn[] =>
      names.flatMap((name) => stored.get(name) ?? []);
    return {
      format: "HDF5",
      tree: group || undefined,
      trees: groups,
      columns: [...stored.values()].map(({ spec }) => spec),
      unreadable: found.filter((column) => "what" in column),
      rows: [...stored.values()].reduce((most, { rows }) => Math.max(most, rows), 0),
      rowsOf: (names) => commonRows(source.name, select(names)),
      unordered: true,
      chunks: (names, wanted) => readChunks(source, select(names), wanted?.from),
    };
  } catch (error) {
    throw hdf5Damage(source.name, error);
  } finally {
    opened.close();
  }
};
