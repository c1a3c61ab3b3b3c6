import { existsSync, lstatSync, readdirSync, realpathSync, rmdirSync, rmSync, statSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { InputError } from "../tensor/errors.ts";
import {
  type AtomicFile,
  createAtomicFile,
  explainFileErrors,
  identityOf,
  readBytes,
  readJson,
  writeFileAtomically,
} from "./files.ts";
import { settleFolder, withJournal } from "./journal.ts";

/** Contents by path within a folder. */
export type Files = ReadonlyMap<string, string | Uint8Array>;

export function exists(path: string): boolean {
  return explainFileErrors(path, () => lstatSync(path, { throwIfNoEntry: false })) !== undefined;
}

export function isFolder(path: string): boolean {
  return explainFileErrors(path, () => statSync(path, { throwIfNoEntry: false }))?.isDirectory() ?? false;
}

/** The files that an earlier run listed under `files` in its JSON record. Without a sound record, there are none. */
export function earlierFiles(directory: string, record: string): string[] {
  if (exists(directory) && !isFolder(directory)) {
    throw new InputError(directory, "this is a file, and a folder is needed", "Choose another path with -o.");
  }
  settleFolder(directory);
  try {
    const { files } = Object(readJson(join(directory, record)));
    return Array.isArray(files) ? files.filter((file) => typeof file === "string") : [];
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

/** Refuses to replace files that are not among those that an earlier run wrote. */
export function protectOthersFiles(
  directory: string,
  paths: Iterable<string>,
  earlier: readonly string[],
): void {
  for (const path of paths) {
    if (earlier.includes(path) || !exists(join(directory, path))) continue;
    const reason = "this file is in the way, and is not from an earlier run of this command";
    throw new InputError(join(directory, path), reason, "Move it, or choose another folder with -o.");
  }
}

function removeStale(directory: string, path: string): void {
  const full = resolve(directory, path);
  // The list comes from a file on disk, which must not be able to point outside its folder.
  if (relative(directory, full).startsWith("..") || !exists(full) || !lstatSync(full).isFile()) return;
  if (realpathSync(dirname(full)) !== resolve(realpathSync(directory), dirname(path))) return;
  rmSync(full);
  for (
    let folder = dirname(full);
    folder !== resolve(directory) && readdirSync(folder).length === 0;
    folder = dirname(folder)
  ) {
    rmdirSync(folder);
  }
}

/**
 * Writes all files before any replaces its predecessor, and removes those of `earlier` that are left over.
 * Other files in the folder stay as they are.
 */
export function writeFolder(directory: string, files: Files, earlier: readonly string[]): void {
  protectOthersFiles(directory, files.keys(), earlier);
  const written = new Map<string, AtomicFile>();
  try {
    for (const [path, content] of files) {
      const file = createAtomicFile(join(directory, path));
      written.set(path, file);
      file.write(typeof content === "string" ? new TextEncoder().encode(content) : content);
    }
    const drafts = [...written].map(([path, { draftSuffix }]) => [path, draftSuffix] as const);
    withJournal(directory, drafts, () => {
      // Another run may have finished since the first look.
      protectOthersFiles(directory, files.keys(), earlier);
      // First, since the new record no longer lists them.
      for (const path of earlier) if (!files.has(path)) removeStale(directory, path);
      for (const file of written.values()) file.commit();
    });
  } finally {
    for (const file of written.values()) file.discard();
  }
}

export function isSameFile(left: string, right: string): boolean {
  return existsSync(left) && existsSync(right) && identityOf(left) === identityOf(right);
}

/** The names in a folder, in order. */
export function listFolder(directory: string): string[] {
  return explainFileErrors(directory, () => readdirSync(directory)).sort();
}

/** Every file under a folder, in name order. */
export function readFolder(directory: string): Map<string, Uint8Array> {
  const paths = readdirSync(directory, { recursive: true, encoding: "utf8" }).sort();
  const files = paths.filter((path) => !isFolder(join(directory, path)));
  return new Map(files.map((path) => [path.replaceAll(sep, "/"), readBytes(join(directory, path))]));
}

/** For a file that the user will go on to edit. */
export function writeNewFile(path: string, content: string): void {
  if (exists(path))
    throw new InputError(path, "this file exists already", "Move it, or choose another name.");
  writeFileAtomically(path, content);
}
