import { extname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { InputError } from "../tensor/errors.ts";
import { openFile } from "./files.ts";

export type ModuleExports = Readonly<Record<string, unknown>>;

export function isModuleFile(path: string): boolean {
  return /\.[cm]?[jt]s$/i.test(path);
}

/** The user's own line that failed, which says more than the library's line that noticed. */
function placeOfFailure(path: string, error: unknown): string {
  const stack = error instanceof Error ? (error.stack ?? "") : "";
  const [, line] = /^:(\d+)/.exec(stack.split(resolve(path))[1] ?? "") ?? [];
  return line ? `${path}, line ${line}` : path;
}

/** The package's other entry points, which load only if a module asks for them. */
function entryPoints(): Record<string, string> {
  const pathOf = (file: string): string =>
    fileURLToPath(new URL(`../${file}${extname(import.meta.url)}`, import.meta.url));
  return {
    "trigsmith/train": pathOf("train"),
    "trigsmith/toolkit": pathOf("toolkit"),
    "trigsmith/triggers": pathOf("triggers"),
    "trigsmith/batch": pathOf("batch/index"),
  };
}

/** Runs a TypeScript or JavaScript file. Its imports of "trigsmith" get `library`, wherever the file lies. */
export async function runModule(path: string, library: object): Promise<ModuleExports> {
  openFile(path).close();
  const { createJiti } = await import("jiti");
  const jiti = createJiti(import.meta.url, {
    virtualModules: { trigsmith: library },
    alias: entryPoints(),
    fsCache: false,
    moduleCache: false,
    interopDefault: false,
  });
  try {
    return await jiti.import<ModuleExports>(resolve(path));
  } catch (error) {
    const place = placeOfFailure(path, error);
    if (error instanceof InputError)
      throw new InputError(`${place}: ${error.place}`, error.reason, error.remedy);
    const [message] = (error instanceof Error ? error.message : String(error)).split("\n");
    throw new InputError(place, `running it failed (${message.trim()})`, "Correct the module.");
  }
}
