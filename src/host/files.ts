import { channel } from "node:diagnostics_channel";
import {
  closeSync,
  constants,
  existsSync,
  fstatSync,
  mkdirSync,
  openSync,
  readSync,
  realpathSync,
  renameSync,
  type Stats,
  statSync,
  writeSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import type { ByteSink, ByteSource } from "../events/types.ts";
import { InputError } from "../tensor/errors.ts";
import { checkNesting } from "../tensor/nesting.ts";
import { claimTemporaryPath, removeLeftovers, removeTemporary } from "./temporary.ts";

export type OpenFile = ByteSource & Readonly<{ close(): void }>;

/** Nothing at the path changes until `commit`. `discard` does nothing after it, so it suits a `finally`. */
export type AtomicFile = ByteSink & Readonly<{ draftSuffix: string; commit(): void; discard(): void }>;

const maxWholeFileBytes = 2 ** 31 - 1;
const maxTextBytes = 500 * 2 ** 20;
const maxTransferBytes = 2 ** 30;

const explanations: Readonly<Record<string, readonly [reason: string, remedy: string]>> = {
  ENOENT: ["there is no such file", "Check the path."],
  ENOTDIR: ["part of the path is a file, not a folder", "Check the path."],
  EEXIST: ["part of the path is a file, not a folder", "Check the path."],
  EISDIR: ["this is a folder", "Name a file."],
  ELOOP: ["the path is a loop of links", "Check the path."],
  ENAMETOOLONG: ["the name is too long", "Choose a shorter one."],
  ERR_INVALID_ARG_VALUE: ["the name holds a character that no path can", "Check the path."],
  EACCES: ["permission is denied", "Change the permissions, or use another path."],
  EPERM: ["permission is denied", "Change the permissions, or use another path."],
  EROFS: ["the file system is read-only", "Write somewhere else."],
  ENOSPC: ["the disk is full", "Free some space, or write somewhere else."],
  EDQUOT: ["the disk quota is used up", "Free some space, or write somewhere else."],
  EIO: ["the disk or the network file system failed", "Check that it is mounted and sound, and try again."],
  ESTALE: ["the file was replaced or removed on its server", "Try again."],
  EFBIG: ["the file is larger than the system allows", "Write somewhere else, or split the job."],
};

/** Runs file system calls, and turns the failures that a user can mend into an `InputError` about `path`. */
export function explainFileErrors<Result>(path: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    const explanation = explanations[(error as NodeJS.ErrnoException).code ?? ""];
    throw explanation ? new InputError(path, ...explanation) : error;
  }
}

function requireRegularFile(path: string, stats: Stats): void {
  if (stats.isDirectory()) throw new InputError(path, "this is a folder", "Name a file.");
  if (!stats.isFile()) throw new InputError(path, "this is a pipe or device", "Name an ordinary file.");
}

function truncated(path: string): InputError {
  return new InputError(
    path,
    "the file ends before its data does, so it is truncated or damaged",
    "Copy or write it again.",
  );
}

export function readFully(path: string, descriptor: number, target: Uint8Array, position: number): void {
  for (let done = 0; done < target.length; ) {
    const wanted = Math.min(target.length - done, maxTransferBytes);
    const count = explainFileErrors(path, () => readSync(descriptor, target, done, wanted, position + done));
    if (count === 0) throw truncated(path);
    done += count;
  }
}

export function writeFully(path: string, descriptor: number, bytes: Uint8Array, position: number): void {
  explainFileErrors(path, () => {
    for (let done = 0; done < bytes.length; ) {
      const wanted = Math.min(bytes.length - done, maxTransferBytes);
      done += writeSync(descriptor, bytes, done, wanted, position + done);
    }
  });
}

/** Told the path of every file that is opened for reading. */
export const openedFiles = "trigsmith:open";
const openings = channel(openedFiles);

export function openFile(path: string): OpenFile {
  openings.publish(path);
  // Without O_NONBLOCK, opening a named pipe would wait for a writer before we could refuse it.
  const descriptor = explainFileErrors(path, () => openSync(path, constants.O_RDONLY | constants.O_NONBLOCK));
  const stats = fstatSync(descriptor);
  if (!stats.isFile()) closeSync(descriptor);
  requireRegularFile(path, stats);
  const requireRange = (position: number, length: number): void => {
    const valid = Number.isInteger(position + length) && position >= 0 && length >= 0;
    if (!valid || position + length > stats.size) throw truncated(path);
  };
  let open = true;
  return {
    name: path,
    size: stats.size,
    read(position, length) {
      requireRange(position, length);
      const bytes = new Uint8Array(Buffer.allocUnsafeSlow(length).buffer);
      readFully(path, descriptor, bytes, position);
      return bytes;
    },
    readInto(target, position) {
      requireRange(position, target.length);
      readFully(path, descriptor, target, position);
    },
    close() {
      if (open) closeSync(descriptor);
      open = false;
    },
  };
}

export function readBytes(path: string, maxBytes: number = maxWholeFileBytes): Uint8Array {
  const file = openFile(path);
  try {
    if (file.size > maxBytes) {
      const reason = `the file has ${file.size} bytes, and the limit is ${maxBytes}`;
      throw new InputError(path, reason, "Check that it is the right file.");
    }
    return file.read(0, file.size);
  } finally {
    file.close();
  }
}

/** Reads UTF-8, with or without a byte order mark. */
export function readText(path: string): string {
  return new TextDecoder().decode(readBytes(path, maxTextBytes));
}

export function readJson(path: string): unknown {
  return checkNesting(parseJsonText(readText(path), path), path);
}

function parseJsonText(text: string, path: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const { message } = error as SyntaxError;
    const position = /at position (\d+)/.exec(message);
    const line = position ? `, line ${text.slice(0, Number(position[1])).split("\n").length}` : "";
    throw new InputError(
      path + line,
      `this is not valid JSON (${message.replace(/\s+/g, " ")})`,
      "JSON needs UTF-8 and double quotes, and allows neither comments nor a comma after the last item.",
    );
  }
}

/** The same for all paths to one file, through links of either kind. */
export function identityOf(path: string): string {
  return explainFileErrors(path, () => {
    const { dev, ino, size, mtimeNs } = statSync(path, { bigint: true });
    // Some network file systems give no inode numbers, or repeat them.
    return ino === 0n ? realpathSync(path) : `${dev}:${ino}:${size}:${mtimeNs}`;
  });
}

/** Drafts are hidden files in the folder of `target`, since a rename cannot cross file systems. */
export function draftPrefixOf(target: string): string {
  return join(dirname(target), `.${basename(target).slice(0, 40)}.part-`);
}

function createTemporary(
  path: string,
  target: string,
  mode?: number,
): Readonly<{ descriptor: number; path: string }> {
  const temporary = claimTemporaryPath(draftPrefixOf(target));
  return { descriptor: explainFileErrors(path, () => openSync(temporary, "wx+", mode)), path: temporary };
}

function appender(path: string, descriptor: number): (bytes: Uint8Array) => void {
  let length = 0;
  return (bytes) => {
    writeFully(path, descriptor, bytes, length);
    length += bytes.length;
  };
}

/** Node's recursive form reports a read-only file system as a missing file. */
function makeFolder(path: string): void {
  if (existsSync(path)) return;
  if (dirname(path) !== path) makeFolder(dirname(path));
  try {
    mkdirSync(path);
  } catch (error) {
    // Another run may have been quicker.
    if (!existsSync(path)) throw error;
  }
}

/** Makes missing folders, writes through a symbolic link, and keeps the permissions of a file that it replaces. */
export function createAtomicFile(path: string): AtomicFile {
  const existing = explainFileErrors(path, () => statSync(path, { throwIfNoEntry: false }));
  if (existing) requireRegularFile(path, existing);
  else explainFileErrors(path, () => makeFolder(dirname(path)));
  const target = existing ? realpathSync(path) : path;
  removeLeftovers(draftPrefixOf(target));
  const main = createTemporary(path, target, existing?.mode);
  const temporaries = [main];
  const release = (beforeRemoving?: () => void): void => {
    const released = temporaries.splice(0);
    try {
      for (const { descriptor } of released) closeSync(descriptor);
      beforeRemoving?.();
    } finally {
      for (const temporary of released) removeTemporary(temporary.path);
    }
  };
  return {
    name: path,
    draftSuffix: main.path.slice(draftPrefixOf(target).length),
    write: appender(path, main.descriptor),
    overwrite: (bytes, position) => writeFully(path, main.descriptor, bytes, position),
    openScratch() {
      const scratch = createTemporary(path, target, 0o600);
      temporaries.push(scratch);
      return {
        write: appender(path, scratch.descriptor),
        readInto: (bytes, position) => readFully(path, scratch.descriptor, bytes, position),
      };
    },
    commit: () => explainFileErrors(path, () => release(() => renameSync(main.path, target))),
    discard: () => release(),
  };
}

/** A private folder in the system's temporary one, for `removeTemporary` to end. */
export function createScratchFolder(): string {
  const prefix = join(tmpdir(), "trigsmith-");
  removeLeftovers(prefix);
  const folder = claimTemporaryPath(prefix);
  explainFileErrors(tmpdir(), () => mkdirSync(folder, { mode: 0o700 }));
  return folder;
}

export function writeFileAtomically(path: string, content: string | Uint8Array): void {
  const file = createAtomicFile(path);
  try {
    file.write(typeof content === "string" ? new TextEncoder().encode(content) : content);
    file.commit();
  } finally {
    file.discard();
  }
}
