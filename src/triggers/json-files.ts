/** The JSON files that studies store, such as weights. */

import type { z } from "zod";
import { parseJson, readJson, writeFileAtomically } from "../toolkit.ts";

export function readChecked<Schema extends z.ZodType>(
  schema: Schema,
  path: string,
  remedy: string,
): z.output<Schema> {
  return parseJson(schema, readJson(path), path, remedy);
}

export function writeJson(path: string, content: unknown, indent = 0): void {
  writeFileAtomically(path, `${JSON.stringify(content, null, indent)}\n`);
}
