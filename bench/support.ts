/** What benchmarks share. They are compiled elsewhere, so paths start from the package, where npm runs them. */

import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

export { printTable } from "../src/tensor/table.ts";

export function sharedData(relativePath: string): string {
  return resolve("..", "shared", "data", relativePath);
}

/** Says so if the public models and event files are not beside the checkout. */
export function hasSharedData(): boolean {
  if (!existsSync(sharedData(""))) console.log("Skipped: there is no shared/data beside the checkout.");
  return existsSync(sharedData(""));
}

/** A Python that has the peers installed. */
export const python: string | undefined = process.env.TRIGSMITH_PYTHON;

/** Runs a peer's script on one thread, and gives what it prints. Undefined if there is no such Python. */
export function runPython(script: string, ...parameters: readonly string[]): string | undefined {
  const env = { ...process.env, OMP_NUM_THREADS: "1", OPENBLAS_NUM_THREADS: "1" };
  return (
    python &&
    execFileSync(python, ["-c", script, ...parameters], { encoding: "utf8", env, maxBuffer: 2 ** 28 })
  );
}

/** The shortest of several runs, in seconds: other work on the machine only ever adds time. */
export async function bestSeconds(runs: number, work: () => unknown): Promise<number> {
  let best = Number.POSITIVE_INFINITY;
  for (let run = 0; run < runs; run++) {
    const start = performance.now();
    await work();
    best = Math.min(best, (performance.now() - start) / 1000);
  }
  return best;
}

export async function inScratchFolder<Result>(work: (folder: string) => Promise<Result>): Promise<Result> {
  const folder = mkdtempSync(join(tmpdir(), "trigsmith-bench-"));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export function rounded(value: number): string {
  return String(Number(value.toPrecision(3)));
}

export const cli = resolve("dist/cli/main.js");

export type Cost = Readonly<{ seconds: number; cpuSeconds: number; megabytes: number }>;

/** The peak that `resourceUsage` gives is never below that of the parent, so Linux's own record is read. */
const reportUsage = `data:text/javascript,${encodeURIComponent(`
  import { readFileSync } from "node:fs";
  import { isMainThread } from "node:worker_threads";
  if (isMainThread) process.on("exit", () => {
    const maxRSS = Number(readFileSync("/proc/self/status", "utf8").match(/VmHWM:\\s*(\\d+)/)[1]);
    console.log("\\n" + JSON.stringify({ ...process.resourceUsage(), maxRSS }));
  });`)}`;

/** Runs Node with these arguments. Its child processes count only in `seconds`. */
export function timeNode(command: readonly string[], cwd?: string): Cost {
  const startMs = performance.now();
  const printed = execFileSync(process.execPath, ["--import", reportUsage, ...command], {
    cwd,
    encoding: "utf8",
    stdio: "pipe",
  });
  const seconds = (performance.now() - startMs) / 1000;
  const usage: NodeJS.ResourceUsage = JSON.parse(printed.trim().split("\n").at(-1) ?? "");
  return {
    seconds,
    cpuSeconds: (usage.userCPUTime + usage.systemCPUTime) / 1e6,
    megabytes: usage.maxRSS / 1024,
  };
}
