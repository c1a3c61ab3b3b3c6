/** The checkpoints of trees and tables, which are plain JSON. */

import { createHash } from "node:crypto";
import { readJson, writeFileAtomically } from "../../host/files.ts";
import { exists } from "../../host/folder.ts";
import { InputError } from "../../tensor/errors.ts";
import type { Job } from "./job.ts";

const formatVersion = 1;
const saveEveryMs = 2000;

function checksumOf(state: unknown): string {
  return createHash("sha256")
    .update(JSON.stringify(state ?? null))
    .digest("hex");
}

export function readState<State>({ checkpoint, identity }: Job): State | undefined {
  if (!exists(checkpoint)) return undefined;
  const saved = Object(readJson(checkpoint));
  if (
    saved.formatVersion === formatVersion &&
    saved.identity === identity &&
    saved.checksum === checksumOf(saved.state)
  )
    return saved.state;
  const reason =
    saved.identity === identity
      ? "this checkpoint is damaged"
      : "this is not a checkpoint of this config and these events";
  throw new InputError(
    checkpoint,
    reason,
    "Delete it to start anew, or choose another folder with -o.",
    "checkpoint",
  );
}

/** Gives a function that saves the state, unless it did so a moment ago. */
export function stateSaver<State>({ checkpoint, identity }: Job): (state: State) => void {
  let dueMs = 0;
  return (state) => {
    if (performance.now() < dueMs) return;
    writeFileAtomically(
      checkpoint,
      JSON.stringify({ formatVersion, identity, checksum: checksumOf(state), state }),
    );
    dueMs = performance.now() + saveEveryMs;
  };
}
