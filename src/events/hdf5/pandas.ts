import type { Dataset, Group } from "h5wasm";
import { sizeOf } from "../../tensor/shape.ts";
import { columnsOf, type Found } from "./members.ts";
import { type Hdf5File, whyUnreadable } from "./open.ts";
import { readSlices } from "./slices.ts";

// pandas keeps the columns of each type together in one block, and their names beside it.

function splitBlock(block: Found, names: readonly string[], spansRow: boolean): Found[] {
  if ("what" in block || block.member.indirect || sizeOf(block.spec.shape) !== names.length)
    return names.map((name) => ({
      name,
      what: "what" in block ? block.what : "a column of pickled Python objects",
    }));
  const { field } = block.member;
  return names.map((name, element) => ({
    ...block,
    name,
    member: { field: { ...field, shape: [], offset: field.offset + element * field.width }, spansRow },
    spec: { ...block.spec, name, shape: [] },
  }));
}

function fixedColumns(opened: Hdf5File, group: Group): Found[] {
  const blocks = group.keys().filter((key) => /^block\d+_items$/.test(key));
  return blocks.flatMap((key) => {
    const [items, values] = [key, key.replace("items", "values")].map((name) => group.get(name) as Dataset);
    const what = whyUnreadable(items);
    if (what) return { name: key, what };
    // h5wasm would read these names as Latin-1, since pandas does not mark them as UTF-8.
    const names = columnsOf(items, "", true).flatMap((column) =>
      "what" in column
        ? []
        : [...readSlices(key, opened, items, [column.member], 0)].flatMap(([{ values }]) =>
            Array.from<unknown, string>(values, String),
          ),
    );
    return splitBlock(columnsOf(values, "", true)[0], names, true);
  });
}

/** The names are a list in pickle's text protocol, where a line that starts with V is a text and with I a number. */
function tableColumns(table: Dataset): Found[] {
  const { attrs } = table;
  return columnsOf(table, "", true).flatMap((block) => {
    if (!/^values_block_\d+$/.test(block.name)) return block;
    const lines = String(attrs[`${block.name}_kind`]?.value).matchAll(/^a?[VI](.*)$/gm);
    const names = Array.from(lines, ([, name]) =>
      name.replace(/\\u([\da-f]{4})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 16))),
    );
    return names.length > 0 ? splitBlock(block, names, false) : block;
  });
}

/** The columns of a group that `DataFrame.to_hdf` wrote, in either of its formats. */
export function pandasColumns(opened: Hdf5File, group: Group): Found[] | undefined {
  const kind = group.attrs.pandas_type?.value;
  if (kind === "frame") return fixedColumns(opened, group);
  return kind === "frame_table" ? tableColumns(group.get("table") as Dataset) : undefined;
}
