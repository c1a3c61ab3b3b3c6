/** The commands for the reference triggers. None imports their public entry, which would load them all. */

import { join } from "node:path";
import { whole } from "../report/numbers.ts";
import { printTable } from "../tensor/table.ts";
import type { Outcome, RunOptions, SimulateOptions, StudyOptions } from "../triggers.ts";
import { exitOnSignalsOnceWriting, type Json, type Out, withProgress } from "./actions.ts";
import {
  type Definition,
  engineOptions,
  eventOptions,
  json,
  keep,
  number,
  option,
  output,
} from "./options.ts";
import { note, print, printJson, warn } from "./terminal.ts";

export function noteOutcome({ counts, warnings = [] }: Outcome, out: string): void {
  note(
    `Wrote ${out}. ${Object.entries(counts)
      .map(([label, count]) => `${label}: ${whole(count)}`)
      .join("; ")}.`,
  );
  warn(warnings);
}

async function study(name: string, options: StudyOptions & Out & Json): Promise<void> {
  const { metrics, sample, summary, warnings } = await (await import("../triggers/study.ts")).study(
    name,
    options.out,
    await withProgress(options),
  );
  if (options.json) printJson(metrics);
  else print(`Sample: ${sample}\n\n${printTable(summary)}`);
  warn(warnings);
  note(`See ${join(options.out, "report.html")}.`);
}

async function run(name: string, data: string[], options: RunOptions & Out): Promise<void> {
  await exitOnSignalsOnceWriting();
  noteOutcome(
    await (await import("../batch/threads.ts")).run(name, data, options.out, await withProgress(options)),
    options.out,
  );
}

async function simulate(name: string, options: SimulateOptions & Out): Promise<void> {
  await exitOnSignalsOnceWriting();
  noteOutcome(
    await (await import("../batch/threads.ts")).simulate(name, options.out, await withProgress(options)),
    options.out,
  );
}

async function list(options: Json): Promise<void> {
  const all = (await import("../triggers/catalog.ts")).listTriggers();
  if (options.json) printJson(all);
  else print(printTable([["Trigger", "What it is"], ...all.map(({ name, summary }) => [name, summary])]));
}

async function init(
  name: string,
  { out, schema }: Readonly<{ out?: string; schema?: boolean }>,
): Promise<void> {
  const [{ configSchema, defaultConfig }, { writeNewFile }] = [
    name === "train" ? await import("../train/job/config.ts") : await import("../triggers/settings.ts"),
    await import("../host/folder.ts"),
  ];
  const config = await (schema ? configSchema(name) : defaultConfig(name));
  if (out === undefined) printJson(config);
  else writeNewFile(out, `${JSON.stringify(config, null, 2)}\n`);
}

export function triggerCommands(): Definition[] {
  const config = option("--config <file>", "a JSON config, as init writes it");
  const seed = option("--seed <number>", "for all that is random (default 1)", number);
  return [
    {
      usage: "study <trigger>",
      description: "train or tune a reference trigger, compile it, and report",
      options: [
        output("folder", "for metrics.json, report.html, the build and the weights"),
        option("--data <files...>", "the events; without them, a short demonstration"),
        config,
        seed,
        json(),
        ...eventOptions(),
        ...engineOptions(),
      ],
      action: study,
    },
    {
      usage: "run <trigger> <data...>",
      description: "apply a reference trigger to events",
      options: [
        output("file", ".npz, .csv or .parquet"),
        option("--from <folder>", "use the weights and config of a study"),
        config,
        ...eventOptions(),
        keep(),
        ...engineOptions(),
      ],
      action: run,
    },
    {
      usage: "simulate <trigger>",
      description: "write events from a trigger's fast simulation",
      options: [
        output("file", "the event file to write"),
        option("--events <count>", "how many", number).makeOptionMandatory(),
        config,
        seed,
        ...engineOptions(),
      ],
      action: simulate,
    },
    { usage: "list", description: "list the reference triggers", options: [json()], action: list },
    {
      usage: "init <name>",
      description: "print an editable config for a reference trigger, or for train",
      options: [
        option("-o, --out <file>", "write it to a new file"),
        option("--schema", "give its JSON Schema, which describes every key"),
      ],
      action: init,
    },
  ];
}
