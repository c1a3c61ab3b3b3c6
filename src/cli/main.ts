#!/usr/bin/env node
import { CommanderError } from "commander";
import { InputError } from "../tensor/errors.ts";
import { createCommands } from "./commands.ts";
import { note } from "./terminal.ts";

const badInput = 2;
/** Apart from 1, so that a script never takes a crash for a failed check. */
const internalFault = 70;

function exitStatusOf(error: unknown): number {
  // Commander has printed its own message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : badInput;
  if (error instanceof InputError) {
    note(`error: ${error.message}`);
    return badInput;
  }
  note(
    `Trigsmith has a fault. Please report it, with the command and this text:\n${(error as Error).stack ?? error}`,
  );
  return internalFault;
}

// A reader such as `head` may leave early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code === "EPIPE") return;
  note(`error: standard output: the result could not be written (${error.message}). Send it somewhere else.`);
  process.exitCode = badInput;
});
// A job whose log is closed or full still has its files to write.
process.stderr.on("error", () => {});

try {
  await createCommands().parseAsync();
} catch (error) {
  process.exitCode = exitStatusOf(error);
}
