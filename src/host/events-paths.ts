import { existsSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { InputError } from "../tensor/errors.ts";
import { identityOf, readText } from "./files.ts";

function refuseAddress(path: string): void {
  if (/^[a-z]{2,}:\/\//i.test(path))
    throw new InputError(path, "only local files can be read", "Copy it first, or use a mounted path.");
}

/** What other tools take as several files, or as a file and its tree. */
const otherSpellings = [
  [/[*?]/, "A pattern must match some file, and stand outside quotes for the shell to expand it."],
  [/\.root:/i, "Name the tree with --tree."],
  [/\.\w+,/, "Separate files with spaces, or name them in an @LIST."],
] as const;

function refuseOtherSpelling(path: string): void {
  const [, remedy] = otherSpellings.find(([pattern]) => pattern.test(path)) ?? [];
  if (remedy && !existsSync(path)) throw new InputError(path, "there is no such file", remedy);
}

/** Lists are written both beside their files and from where the job is run, so both places are tried. */
function resolveListed(list: string, line: number, path: string): string {
  refuseAddress(path);
  const place = `${list}, line ${line}`;
  const found = (isAbsolute(path) ? [path] : [join(dirname(list), path), path]).filter(existsSync);
  if (found.length === 0)
    throw new InputError(
      place,
      `there is no file ${JSON.stringify(path)}`,
      "Give one path on each line, absolute or relative to the list.",
    );
  if (new Set(found.map(identityOf)).size > 1)
    throw new InputError(
      place,
      `${JSON.stringify(path)} is both beside the list and in the current folder`,
      "Give its absolute path.",
    );
  return found[0];
}

function readList(list: string): string[] {
  const paths = readText(list)
    .split(/\r\n?|\n/)
    .map((line) => line.trim().replace(/^"(.*)"$/, "$1"))
    .flatMap((line, index) =>
      line === "" || line.startsWith("#") ? [] : [resolveListed(list, index + 1, line)],
    );
  if (paths.length === 0)
    throw new InputError(list, "the list names no files", "Give one path on each line.");
  return paths;
}

/** Spells out each "@list", and sets aside later mentions of a file. */
export function listSampleFiles(
  paths: string | readonly string[],
): Readonly<{ files: string[]; repeated: string[] }> {
  const listed = [paths].flat().flatMap((path) => (path.startsWith("@") ? readList(path.slice(1)) : [path]));
  if (listed.length === 0) throw new InputError("events", "no file is given", "Name at least one.");
  const [files, repeated] = [new Map<string, string>(), [] as string[]];
  for (const path of listed) {
    refuseAddress(path);
    refuseOtherSpelling(path);
    const identity = identityOf(path);
    if (files.has(identity)) repeated.push(path);
    else files.set(identity, path);
  }
  return { files: [...files.values()], repeated };
}
