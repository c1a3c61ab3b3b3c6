import { createHash } from "node:crypto";
import { z } from "zod";
import { readJson, writeFileAtomically } from "../host/files.ts";
import { InputError } from "../tensor/errors.ts";
import { parseJson } from "../tensor/schema.ts";
import type { Checkpoint, Trainee } from "./fit.ts";
import type { Batches, FitOptions, Schedule, Weights } from "./types.ts";

const formatVersion = 1;
const startAgain = "Delete it to start again, or name another checkpoint.";

/** Little-endian float32, in base 64. */
const floats = z
  .base64()
  .transform((text) => Uint8Array.from(Buffer.from(text, "base64")))
  .refine((bytes) => bytes.length % 4 === 0, "these are no float32 numbers")
  .transform(({ buffer }) => new Float32Array(buffer));
const weights = z.record(z.string(), floats);
/** JSON writes what is not finite as null. */
const number = z
  .number()
  .nullable()
  .transform((value) => value ?? Number.NaN);
const metrics = z.object({ loss: number }).catchall(number);
const count = z.int().min(0);

const schema = z.object({
  run: z.record(z.string(), z.string()),
  state: z.object({ values: weights, first: weights, second: weights, steps: count }),
  progress: z.object({
    history: z.array(
      z.object({ epoch: count, step: count, training: metrics, validation: metrics.exactOptional() }),
    ),
    batch: count,
    sums: z.array(number),
    best: z.object({ epoch: count, score: number, weights }).optional(),
  }),
  companion: z.unknown().optional(),
});

export function writeCheckpoint(path: string, checkpoint: Checkpoint): void {
  const encode = (_: string, value: unknown): unknown =>
    value instanceof Float32Array
      ? Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64")
      : value;
  const body = JSON.stringify(checkpoint, encode);
  writeFileAtomically(
    path,
    `{"formatVersion":${formatVersion},"checksum":"${digest(body)}",${body.slice(1)}\n`,
  );
}

export function readCheckpoint(path: string): Checkpoint {
  const json = readJson(path);
  const stored = parseJson(
    z.object({ formatVersion: z.int() }),
    json,
    path,
    `This is no checkpoint. ${startAgain}`,
  ).formatVersion;
  if (stored !== formatVersion)
    throw new InputError(
      path,
      `it has format version ${stored}, and this release reads ${formatVersion}`,
      "Upgrade Trigsmith.",
    );
  const { formatVersion: _, checksum, ...body } = json as Record<string, unknown>;
  if (checksum !== digest(JSON.stringify(body)))
    throw new InputError(path, "the checkpoint is damaged or was edited", startAgain, "checkpoint");
  return parseJson(schema, body, path, startAgain);
}

/** Schedules are known by a few of their values, to a precision that every machine shares. */
function digest(value: unknown): string {
  const hash = createHash("sha256");
  const shortened = (_: string, part: unknown): unknown => {
    if (typeof part === "function")
      return [0, 0.013, 0.29, 0.61, 0.97].map((share) => (part as Schedule)(share).toPrecision(6));
    if (!ArrayBuffer.isView(part)) return part;
    hash.update(new Uint8Array(part.buffer, part.byteOffset, part.byteLength));
    return part.byteLength;
  };
  const text = JSON.stringify([value], shortened);
  return hash.update(text).digest("hex").slice(0, 16);
}

/** A digest of each thing that decides the result. */
export function describeRun(
  { net, optimizer }: Trainee,
  batches: Batches,
  options: FitOptions,
): Checkpoint["run"] {
  const { epochs, monitor, patience, identity, validation } = options;
  const variables = net.variables.map(({ name, shape, rateFactor, decays, schedule }) => [
    name,
    shape,
    rateFactor,
    decays,
    schedule,
  ]);
  const parts = {
    seed: net.seed,
    network: variables,
    optimiser: optimizer,
    "number of epochs": epochs,
    "number of batches": batches.length,
    "rule for stopping": [monitor, patience],
    "data or settings": [identity, batches.content, validation?.content],
    "layers or loss": [net.nodes, [...net.specials], net.losses, net.penalties, net.metrics],
  };
  return Object.fromEntries(Object.entries(parts).map(([name, part]) => [name, digest(part)]));
}

export function requireSameRun(path: string, stored: Checkpoint["run"], run: Checkpoint["run"]): void {
  const changed = Object.keys(run).find((key) => stored[key] !== run[key]);
  if (changed)
    throw new InputError(path, `it belongs to another run: the ${changed} changed`, startAgain, "checkpoint");
}

/** The best weights in a checkpoint, or its last if nothing was validated. */
export function weightsIn(path: string): Weights {
  const { progress, state } = readCheckpoint(path);
  return progress.best?.weights ?? state.values;
}
