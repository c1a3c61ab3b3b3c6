/**
 * Several files replace their predecessors as one. A journal in the folder lists the drafts while they are renamed:
 * it keeps other runs out, and lets the next run finish the job of one that was killed.
 */

import {
  existsSync,
  lstatSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { draftPrefixOf, explainFileErrors } from "./files.ts";
import { hasEnded, newOwnerName } from "./temporary.ts";

/** Each file's path in the folder, and the end of its draft's name. */
export type Drafts = readonly (readonly [path: string, suffix: string])[];

type Journal = Readonly<{ owner: string; drafts: Drafts }>;

const journalFile = ".trigsmith-writing";
/** Renaming takes milliseconds, so a journal that lasts this long has lost its owner, on whatever machine. */
const patienceMs = 10_000;
const pollMs = 5;

/** One that was cut short has no renames behind it. */
function readJournal(path: string): Journal | undefined {
  try {
    const { owner, drafts } = JSON.parse(readFileSync(path, "utf8"));
    const pairs = drafts.map(([file, suffix]: unknown[]) => [String(file), String(suffix)]);
    return { owner: String(owner), drafts: pairs };
  } catch {
    return undefined;
  }
}

function finishRenames(directory: string, drafts: Drafts): void {
  for (const [file, suffix] of drafts) {
    // The journal is a file on disk, which must not be able to move anything but a draft.
    if (!/^[\w-]+$/.test(suffix) || file.split(/[\\/]/).includes("..")) continue;
    const path = join(directory, file);
    const target = existsSync(path) ? realpathSync(path) : path;
    if (existsSync(draftPrefixOf(target) + suffix)) renameSync(draftPrefixOf(target) + suffix, target);
  }
}

/** Waits for a run that is replacing the folder's files, or finishes for one that has died. */
export function settleFolder(directory: string): void {
  const path = join(directory, journalFile);
  const startedMs = Date.now();
  for (;;) {
    const writtenMs = explainFileErrors(directory, () => lstatSync(path, { throwIfNoEntry: false }))?.mtimeMs;
    if (writtenMs === undefined) return;
    const journal = readJournal(path);
    if ((journal && hasEnded(journal.owner)) || Date.now() - Math.min(writtenMs, startedMs) > patienceMs) {
      explainFileErrors(directory, () => {
        finishRenames(directory, journal?.drafts ?? []);
        rmSync(path, { force: true });
      });
    } else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, pollMs);
  }
}

function tryToOpenJournal(path: string, journal: Journal): boolean {
  try {
    writeFileSync(path, JSON.stringify(journal), { flag: "wx" });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    rmSync(path, { force: true });
    throw error;
  }
}

/** Runs `rename`, which puts the drafts in place, while no other run does so in the folder. */
export function withJournal(directory: string, drafts: Drafts, rename: () => void): void {
  const [path, journal] = [join(directory, journalFile), { owner: newOwnerName(), drafts }];
  while (!explainFileErrors(directory, () => tryToOpenJournal(path, journal))) settleFolder(directory);
  try {
    rename();
  } finally {
    rmSync(path, { force: true });
  }
}
