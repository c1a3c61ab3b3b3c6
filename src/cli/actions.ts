/** Each command: one call into the library, and what is then said. */

import { subscribe } from "node:diagnostics_channel";
import { join } from "node:path";
import type { BufferOptions } from "../api/buffers.ts";
import type { CompileOptions } from "../api/compile.ts";
import type { EmulateOptions, EmulateSummary, PredictOptions, RunSummary } from "../api/emulate.ts";
import type { EvaluateOptions } from "../api/evaluate/options.ts";
import type { ExportOptions } from "../api/export.ts";
import type { InspectOptions } from "../api/inspect.ts";
import type { SynthOptions } from "../api/synth.ts";
import type { VerifyOptions } from "../api/verify.ts";
import type { CalibrationReport } from "../quantize/calibrate/types.ts";
import type { Evaluation } from "../report/evaluation.ts";
import { counted, whole } from "../report/numbers.ts";
import { printTable } from "../tensor/table.ts";
import { note, print, printJson, showProgress, warn } from "./terminal.ts";

export type Out = Readonly<{ out: string }>;
export type Json = Readonly<{ json?: boolean }>;

/** Exiting, unlike being killed, removes an unfinished output. A handler set earlier would hold up Ctrl-C during a long computation. */
export function exitOnSignals(): void {
  if (process.listenerCount("SIGINT") > 0) return;
  process.once("SIGINT", () => process.exit(130));
  process.once("SIGTERM", () => process.exit(143));
}

/** For the commands that write an event file as they go. */
export async function exitOnSignalsOnceWriting(): Promise<void> {
  subscribe((await import("../host/temporary.ts")).eventDrafts, exitOnSignals);
}

export async function withProgress<Options>(options: Options): Promise<Options> {
  return { ...options, onProgress: await showProgress() };
}

async function noteCalibration(calibration: CalibrationReport | undefined): Promise<void> {
  if (calibration)
    note((await import("../quantize/calibrate/describe.ts")).describeCalibration(calibration).join("\n"));
}

export function noteRun({ counts, engine, warnings }: RunSummary, out: string): void {
  const { eventsRead, eventsCut, rows, objects } = counts;
  const cut = eventsCut > 0 ? `, cut ${whole(eventsCut)}` : "";
  note(
    `Read ${counted(eventsRead, "event")}${cut}, and wrote ${counted(rows, "row")} to ${out} (${engine} engine).`,
  );
  for (const [name, { read, cut }] of Object.entries(objects))
    note(`${name}: ${counted(read, "object")}, ${whole(cut)} cut.`);
  warn(warnings);
}

export async function noteEmulation(summary: EmulateSummary, out: string): Promise<void> {
  await noteCalibration(summary.calibration);
  noteRun(summary, out);
}

export async function compile(model: string, options: CompileOptions & Out & Json): Promise<void> {
  const { report, warnings } = await (await import("../api/compile.ts")).compile(
    model,
    options.out,
    await withProgress(options),
  );
  await noteCalibration(report.calibration);
  if (options.json) printJson(report);
  else print((await import("../report/build-text.ts")).describeBuild(report));
  warn(warnings);
  note(`Wrote ${report.languages.join(", ")} to ${options.out}. See ${join(options.out, "report.html")}.`);
}

export async function emulate(source: string, data: string[], options: EmulateOptions & Out): Promise<void> {
  await exitOnSignalsOnceWriting();
  const summary = await (await import("../api/emulate.ts")).emulate(
    source,
    data,
    options.out,
    await withProgress(options),
  );
  await noteEmulation(summary, options.out);
}

export async function predict(model: string, data: string[], options: PredictOptions & Out): Promise<void> {
  await exitOnSignalsOnceWriting();
  noteRun(
    await (await import("../api/emulate.ts")).predict(model, data, options.out, await withProgress(options)),
    options.out,
  );
}

export async function verify(build: string, options: VerifyOptions & Json): Promise<void> {
  const verification = await (await import("../api/verify.ts")).verify(build, await withProgress(options));
  if (options.json) printJson(verification);
  else
    for (const { language, tool, status, message } of verification.checks)
      print(`${language} (${tool}) ${status}: ${message}`);
  if (!verification.passed) process.exitCode = 1;
}

export async function synth(build: string, options: SynthOptions & Json): Promise<void> {
  const result = await (await import("../api/synth.ts")).synth(build, await withProgress(options));
  if (options.json) return printJson(result);
  const { estimate, yosys } = result;
  const totals = [
    [result.top, "Estimated", "Yosys"],
    ["LUT sites", whole(estimate.lut), whole(yosys.lutSites)],
    ["Register bits", whole(estimate.ff), whole(yosys.ff)],
    ["DSP", whole(estimate.dsp), whole(yosys.dsp)],
    ["BRAM", String(estimate.bram), String(yosys.bram)],
  ];
  const cells = [
    ["Cell", "Count"],
    ...Object.entries(yosys.cells).map(([cell, count]) => [cell, whole(count)]),
  ];
  print([printTable(totals), printTable(cells), `${yosys.version}: ${yosys.script}`].join("\n\n"));
}

export async function evaluate(
  build: string,
  data: string[],
  options: EvaluateOptions & Out & Json,
): Promise<void> {
  const request = await withProgress({ ...options, data: data.length > 0 ? data : undefined });
  const evaluation = await (await import("../api/evaluate/evaluate.ts")).evaluate(
    build,
    options.out,
    request,
  );
  await noteEvaluation(evaluation, options);
}

export async function noteEvaluation(evaluation: Evaluation, options: Out & Json): Promise<void> {
  if (options.json) printJson(evaluation);
  else print((await import("../report/evaluation-text.ts")).describeEvaluation(evaluation));
  warn(evaluation.warnings);
  note(`See ${join(options.out, "report.html")}.`);
}

export async function inspect(file: string, options: InspectOptions & Json): Promise<void> {
  const inspection = await (await import("../api/inspect.ts")).inspect(file, options);
  if (options.json) printJson(inspection);
  else print((await import("./inspection.ts")).describeInspection(inspection));
}

export async function exportModel(model: string, options: ExportOptions & Out): Promise<void> {
  await (await import("../api/export.ts")).exportModel(model, options.out, await withProgress(options));
  note(`Wrote ${options.out}.`);
}

export async function buffers(build: string, data: string[], options: BufferOptions & Out): Promise<void> {
  const { events } = await (await import("../api/buffers.ts")).writeBuffers(
    build,
    data,
    options.out,
    options,
  );
  note(`Wrote link buffers for the first ${counted(events, "event")} to ${options.out}.`);
}
