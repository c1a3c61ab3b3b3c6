/** Results go to standard output. Progress and warnings go to standard error. */

import type { SingleBar } from "cli-progress";
import { logProgress, type Progress } from "../api/progress.ts";
import { printable } from "../tensor/table.ts";

const barSteps = 1000;

let bar: SingleBar | undefined;

function clearProgress(): void {
  if (bar?.isActive) bar.stop();
}

export async function showProgress(): Promise<(progress: Progress) => void> {
  if (!process.stderr.isTTY) return logProgress(note);
  const { SingleBar, Format } = (await import("cli-progress")).default;
  const shown = new SingleBar({
    clearOnComplete: true,
    barsize: 30,
    // Without this the bar turns line wrapping off, and a killed run would leave it so.
    linewrap: true,
    format: (options, { progress, eta }, { task, share }: Progress) => {
      if (share === undefined) return `${task} ...`;
      const left = Number.isFinite(eta) && eta > 0 ? `, ${Format.TimeFormat(eta, options, 1)} left` : "";
      return `${task} [${Format.BarFormat(progress, options)}] ${Math.floor(100 * progress)}%${left}`;
    },
  });
  bar = shown;
  let current = "";
  return ({ task, share }) => {
    if (task === current) return shown.update(barSteps * (share ?? 0), { task, share });
    current = task;
    clearProgress();
    shown.start(barSteps, barSteps * (share ?? 0), { task, share });
  };
}

export function print(text: string): void {
  clearProgress();
  process.stdout.write(`${printable(text)}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, 2));
}

export function note(text: string): void {
  clearProgress();
  process.stderr.write(`${printable(text)}\n`);
}

export function warn(warnings: readonly string[]): void {
  for (const warning of warnings) note(`Warning: ${warning}`);
}
