import { quote } from "../../errors.ts";
import type { Chunk, ColumnSpec, EventReader, Stretch, UnreadableColumn } from "../../types.ts";
import { readChunks } from "../chunks.ts";
import type { Key, RootFile } from "../file.ts";
import { type ClassLayouts, readClassLayouts } from "./class-layouts.ts";
import type { EntryLayout } from "./entries.ts";
import { columnsOf } from "./layouts.ts";
import { type TreeColumn, TreePass } from "./pass.ts";
import { type Branch, readTree } from "./structure.ts";

/** `path` has the names of all parent branches in it. */
type Listed = Readonly<{ name: string; path: string; branch: Branch; layout: EntryLayout | string }>;

function listColumns(branches: readonly Branch[], layouts: ClassLayouts, parent = ""): Listed[] {
  return branches.flatMap((branch) => {
    const own = branch.className === "TBranch" ? branch.fName : branch.fName.replace(/(\[\w*\])+$/, "");
    const path = parent ? `${parent}/${own}` : own;
    const columns = columnsOf(branch, layouts).map(({ suffix = "", layout }) => ({
      name: own + suffix,
      path: path + suffix,
      branch,
      layout,
    }));
    return [...columns, ...listColumns(branch.fBranches, layouts, path)];
  });
}

/** A column goes by its branch's name, or by its path where that name is shared. */
function groupByName(listed: readonly Listed[]): Map<string, Listed[]> {
  const uses = new Map<string, number>();
  for (const { name } of listed) uses.set(name, (uses.get(name) ?? 0) + 1);
  const groups = new Map<string, Listed[]>();
  for (const column of listed) {
    const name = uses.get(column.name) === 1 ? column.name : column.path;
    groups.set(name, [...(groups.get(name) ?? []), column]);
  }
  return groups;
}

function readableOrWhat(
  [{ branch, layout }, ...others]: readonly Listed[],
  rows: number,
): TreeColumn | string {
  if (others.length > 0) return `the name of ${others.length + 1} branches`;
  if (typeof layout === "string") return layout;
  if (branch.fFileName) return `a branch kept in the file ${quote(branch.fFileName)}`;
  return branch.fEntries === rows
    ? { branch, layout }
    : `a branch of ${branch.fEntries} entries in a tree of ${rows}`;
}

function specOf(name: string, { format, shape, ragged }: EntryLayout): ColumnSpec {
  return { name, type: format === "string" ? format : format.type, shape, ragged };
}

export async function openTree(file: RootFile, key: Key): Promise<EventReader> {
  const layouts = await readClassLayouts(file);
  const tree = await readTree(file, key, layouts);
  // A tree whose branches were filled one by one says that it is empty.
  const rows = tree.fEntries || tree.fBranches.reduce((most, { fEntries }) => Math.max(most, fEntries), 0);
  const columns = new Map<string, TreeColumn>();
  const unreadable: UnreadableColumn[] = [];
  for (const [name, group] of groupByName(listColumns(tree.fBranches, layouts))) {
    const column = readableOrWhat(group, rows);
    if (typeof column === "string") unreadable.push({ name, what: column });
    else columns.set(name, column);
  }
  const chunks = (names: readonly string[], wanted?: Stretch): AsyncIterable<Chunk> => {
    const from = wanted?.from ?? 0;
    const pass = new TreePass(file, [...columns.values()], from);
    return readChunks(
      file.name,
      rows,
      names.map((name) => pass.stream(name, columns.get(name) as TreeColumn)),
      from,
    );
  };
  return {
    format: "ROOT TTree",
    rows,
    columns: [...columns].map(([name, { layout }]) => specOf(name, layout)),
    unreadable,
    chunks,
  };
}
