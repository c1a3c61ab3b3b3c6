import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createScratchFolder, explainFileErrors, readText } from "../files.ts";
import { removeTemporary } from "../temporary.ts";

/** File names and their text. */
export type Sources = ReadonlyMap<string, string>;

/** A file's name becomes a word of a command or a script. */
function plainName(name: string, index: number): string {
  return /^\w[\w.-]*$/.test(name) ? name : `${index}_${name.replace(/[^\w.-]/g, "_")}`;
}

/** The files of a folder that end in `extension`, in name order. A missing folder has none. */
export function readSources(folder: string, extension: string): Sources {
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(extension)) : [];
  return new Map(names.sort().map((name, index) => [plainName(name, index), readText(join(folder, name))]));
}

export function writeSources(folder: string, sources: Sources): void {
  for (const [name, text] of sources) {
    const path = join(folder, name);
    explainFileErrors(path, () => {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text);
    });
  }
}

/** Tools run on copies under relative names, because make and Yosys scripts cannot take every path. */
export async function withScratchFolder<Result>(
  sources: Sources,
  work: (folder: string) => Promise<Result>,
): Promise<Result> {
  const folder = createScratchFolder();
  try {
    writeSources(folder, sources);
    return await work(folder);
  } finally {
    removeTemporary(folder);
  }
}
