/** One case: a valid file, damaged as its number decides, and read as a user would have it read. */

import { writeFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { InputError } from "../../src/tensor/errors.ts";
import { Random } from "../../src/tensor/random.ts";
import { type Mutation, overwrite, splice } from "./mutate.ts";

export type Specimen = Readonly<{
  path: string;
  bytes: Uint8Array;
  /** Gives all that was understood of the file. */
  read(path: string): unknown;
  /** These keep the file's checksums right, so it may then mean something else. */
  edits: readonly Mutation[];
  /** Whether checksums cover the file, so that any other damage must be refused or make no difference. */
  isSealed?: boolean;
  /** Whether the format can tell that its end is missing. */
  knowsItsEnd?: boolean;
}>;

/** Makes its specimens in an empty folder. */
export type Target = (folder: string) => Promise<readonly Specimen[]>;

export type Verdict = Readonly<{
  outcome: "refused" | "same" | "different" | "crash" | "misread" | "slow" | "memory";
  detail?: string;
}>;

const longestMessage = 8000;
const meanings = new WeakMap<Specimen, unknown>();

export function isFault({ outcome }: Verdict): boolean {
  return !["refused", "same", "different"].includes(outcome);
}

export async function meaningOf(specimen: Specimen): Promise<unknown> {
  if (!meanings.has(specimen)) {
    writeFileSync(specimen.path, specimen.bytes);
    meanings.set(specimen, await specimen.read(specimen.path));
  }
  return meanings.get(specimen);
}

function judgeError(error: unknown): Verdict {
  if (!(error instanceof InputError))
    return {
      outcome: "crash",
      detail: String((error as Error)?.stack ?? error)
        .split("\n", 5)
        .map((line) => line.slice(0, 200))
        .join("\n"),
    };
  if (error.message.length <= longestMessage) return { outcome: "refused", detail: error.message };
  return {
    outcome: "crash",
    detail: `A message of ${error.message.length} characters: ${JSON.stringify(error.message.slice(0, 200))}`,
  };
}

/** The damaged file stays at its path only if `keeps` is set, since other specimens may need the sound one. */
export async function runCase(
  specimens: readonly Specimen[],
  number: number,
  keeps = false,
): Promise<Verdict & Readonly<{ path: string }>> {
  const [specimen, random] = [specimens[number % specimens.length], new Random(number)];
  const { path, bytes, edits, isSealed, knowsItsEnd } = specimen;
  const meaning = await meaningOf(specimen);
  const isEdited = edits.length > 0 && random.uniform() < 0.65;
  const damaged = await random.choice<Mutation>(isEdited ? edits : [overwrite, overwrite, splice])(
    bytes,
    random,
  );
  const isCut =
    damaged.length < bytes.length && Buffer.compare(damaged, bytes.subarray(0, damaged.length)) === 0;
  writeFileSync(path, damaged);
  try {
    if (isDeepStrictEqual(await specimen.read(path), meaning)) return { path, outcome: "same" };
    return { path, outcome: !isEdited && (isSealed || (isCut && knowsItsEnd)) ? "misread" : "different" };
  } catch (error) {
    return { path, ...judgeError(error) };
  } finally {
    if (!keeps) writeFileSync(path, bytes);
  }
}
