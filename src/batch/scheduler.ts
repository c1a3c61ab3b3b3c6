/** What `submit` needs of a batch system, and what the clients of Slurm and HTCondor share. */

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { InputError } from "../tensor/errors.ts";
import type { Resources } from "./resources.ts";

/** `name` marks the jobs of one work folder in the queue. `sh job.sh N`, in that folder, runs shard N. */
export type Site = Resources & Readonly<{ folder: string; name: string }>;

/** `state` is for people. A job that has `failed` is known to have ended badly. */
export type JobState = Readonly<{ phase: "waiting" | "running" | "ended" | "failed"; state: string }>;

export type Scheduler = Readonly<{
  /** The most shards for one call of `queue`. */
  batchSize: number;
  /** Further shards are held back until earlier ones end. */
  mostQueued?: number;
  /** Writes what `queue` would hand in, and gives its command line. */
  prepare(shards: readonly number[]): readonly string[];
  /** Gives a ticket for each shard. */
  queue(shards: readonly number[]): Promise<string[]>;
  /** By ticket. A job that is not listed has ended. */
  poll(): Promise<ReadonlyMap<string, JobState>>;
  cancel(): Promise<void>;
  /** Ends what cannot outlive this process. */
  close?(): void;
}>;

export const jobScript = "job.sh";

/** One word of a POSIX shell, whatever it holds. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Runs a scheduler's client, with no shell between, and gives what it prints. */
export async function callClient(
  [program, ...words]: readonly string[],
  folder: string,
  env: Readonly<Record<string, string | undefined>> = process.env,
): Promise<string> {
  try {
    return (await promisify(execFile)(program, words, { cwd: folder, env, maxBuffer: 2 ** 28 })).stdout;
  } catch (error) {
    const { code, stderr, message } = error as NodeJS.ErrnoException & { stderr?: string };
    if (code === "ENOENT")
      throw new InputError(
        program,
        "it is not installed here",
        "Submit from a login node, or choose another --scheduler.",
      );
    const said = (stderr?.trim() || message).replace(/\s+/g, " ");
    throw new InputError(
      program,
      `it failed (${said})`,
      "Mend that and repeat the command. Finished shards are kept.",
    );
  }
}

export function unexpectedAnswer(program: string, answer: string): InputError {
  return new InputError(
    program,
    `its answer ${JSON.stringify(answer.trim().slice(0, 200))} names no jobs`,
    "Check that no --scheduler-option changes what it queues or prints.",
  );
}
