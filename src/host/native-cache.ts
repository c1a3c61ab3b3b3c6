import {
  accessSync,
  constants,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  utimesSync,
} from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { createScratchFolder } from "./files.ts";

/** Each takes a few tens of kilobytes. */
const mostKernels = 500;
/** No compiler takes this long, so an older draft is that of a killed run. */
const draftLifeMs = 24 * 3600 * 1000;

/** A library ends in what `cksum` printed for the rest of it, padded to this length. */
export const sealBytes = 24;

let temporaryFolder: string | undefined;

/** Code is loaded from the cache, so nobody else may be able to write to it. */
function isPrivate(folder: string): boolean {
  const { uid, mode } = statSync(folder);
  return uid === process.getuid?.() && (mode & 0o022) === 0;
}

function userFolder(): string | undefined {
  const named = process.env.XDG_CACHE_HOME;
  try {
    const parent = join(named && isAbsolute(named) ? named : join(homedir(), ".cache"), "trigsmith");
    const folder = join(parent, "kernels");
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    accessSync(folder, constants.W_OK);
    return isPrivate(parent) && isPrivate(folder) ? folder : undefined;
  } catch {
    // Batch nodes often have no home, or a read-only one.
    return undefined;
  }
}

/** The user's own cache or, where that is missing, read-only or open to others, a folder that lasts as long as this process. */
export function kernelCacheFolder(): string {
  const folder = userFolder();
  if (folder) return folder;
  temporaryFolder ??= createScratchFolder();
  return temporaryFolder;
}

/** POSIX's CRC, which unlike zlib's takes the highest bit first, and ends with the length. */
function cksum(bytes: Uint8Array): number {
  const table = Int32Array.from({ length: 256 }, (_, byte) => {
    let rest = byte << 24;
    for (let bit = 0; bit < 8; bit++) rest = (rest << 1) ^ (rest < 0 ? 0x04c11db7 : 0);
    return rest;
  });
  let crc = 0;
  for (let at = 0; at < bytes.length; at++) crc = (crc << 8) ^ table[(crc >>> 24) ^ bytes[at]];
  for (let length = bytes.length; length > 0; length >>>= 8)
    crc = (crc << 8) ^ table[(crc >>> 24) ^ (length & 255)];
  return ~crc >>> 0;
}

/** Whether a library is there and undamaged. A damaged one would crash the process, or give wrong numbers. */
export function isSealed(library: string): boolean {
  try {
    const bytes = readFileSync(library);
    const code = bytes.subarray(0, -sealBytes);
    // One that is in use must not be the next that another run prunes.
    utimesSync(library, new Date(), new Date());
    return bytes.subarray(-sealBytes).toString().trim() === `${cksum(code)} ${code.length}`;
  } catch {
    return false;
  }
}

/** Drops abandoned drafts and, once the cache is full, the half that was used longest ago. */
export function pruneKernelCache(folder: string): void {
  const names = readdirSync(folder);
  const isFull = names.length >= mostKernels;
  const files = names
    .filter((name) => isFull || name.includes("draft-"))
    .map((name) => join(folder, name))
    .map((path) => ({ path, usedMs: statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
    .sort((left, right) => right.usedMs - left.usedMs);
  const dropped = isFull
    ? files.slice(mostKernels / 2)
    : files.filter(({ usedMs }) => Date.now() - usedMs > draftLifeMs);
  for (const { path } of dropped) rmSync(path, { force: true });
}
