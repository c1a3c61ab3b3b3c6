/**
 * Damages valid files of every kind that Trigsmith reads, and lists each crash, hang, excess of memory and misreading.
 * `npm run bench -- fuzz [TARGET,...|all] [CPU SECONDS EACH] [FIRST CASE]`. With 0 seconds, it runs that one case and keeps its file.
 */

import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import { isFault, type Verdict } from "./fuzz/case.ts";
import { targets } from "./fuzz/targets.ts";
import { printTable } from "./support.ts";

type Result = Verdict & Readonly<{ path: string; spent: number }>;

const worker = fileURLToPath(new URL("fuzz/worker.js", import.meta.url));
const hangSeconds = 8;
/** The kernel's own caps, in kilobytes, stop a case that the worker could not. */
const capped = 'ulimit -d 3000000; exec "$@"';

/** Gives results until the time is used, or until a case ends the process. */
async function* runWorker(
  name: string,
  folder: string,
  first: number,
  seconds: number,
): AsyncGenerator<Result> {
  const command = [
    process.execPath,
    "--max-old-space-size=1024",
    worker,
    name,
    folder,
    `${first}`,
    `${seconds}`,
  ];
  const child = spawn("/bin/sh", ["-c", capped, "sh", ...command], {
    stdio: ["ignore", "ignore", "pipe", "pipe"],
  });
  const closed = new Promise((resolve) => child.on("close", resolve));
  let [messages, isReady] = ["", false];
  child.stderr?.on("data", (text) => {
    messages = (messages + text).slice(-20_000);
  });
  // The clock runs on while other programs have the cores, so it gets several times the limit.
  const watchdog = setTimeout(() => child.kill("SIGKILL"), 4000 * hangSeconds);
  for await (const line of createInterface(child.stdio[3] as Readable)) {
    watchdog.refresh();
    if (isReady) yield JSON.parse(line);
    isReady = true;
  }
  const status = await closed;
  clearTimeout(watchdog);
  if (!isReady) throw new Error(`The files of "${name}" could not be made:\n${messages}`);
  if (status === 0) return;
  const detail = child.killed
    ? "It hung."
    : (/^.*(error|fault).*$/im.exec(messages)?.[0] ?? "It died.").slice(0, 300);
  yield { outcome: child.killed ? "slow" : "crash", detail, path: "", spent: hangSeconds / 2 };
}

async function fuzz(name: string, first: number, seconds: number): Promise<Result[]> {
  const results: Result[] = [];
  const shown = new Set<string>();
  let left = seconds;
  do {
    const folder = mkdtempSync(join(tmpdir(), "trigsmith-fuzz-"));
    for await (const result of runWorker(name, folder, first + results.length, left)) {
      const { outcome, detail = "", path } = result;
      const place = detail.split("\n")[1] ?? `${outcome} ${basename(path)} ${detail.slice(0, 20)}`;
      if (seconds === 0 || (isFault(result) && !shown.has(place)))
        console.log(`${name}, case ${first + results.length}, ${basename(path)}: ${outcome}. ${detail}`);
      if (isFault(result)) shown.add(place);
      results.push(result);
      left -= result.spent;
    }
    if (seconds === 0) console.log(`The files are in ${folder}.`);
    else rmSync(folder, { recursive: true });
  } while (left > seconds / 10 && seconds > 0);
  return results;
}

export async function run(): Promise<void> {
  const [chosen = "all", seconds = "6", first = "0"] = process.argv.slice(3);
  const rows = [["Files", "Cases", "Refused", "Read the same", "Read as changed", "Faults"]];
  for (const name of chosen === "all" ? Object.keys(targets) : chosen.split(",")) {
    const results = await fuzz(name, Number(first), Number(seconds));
    const count = (wanted: Verdict["outcome"]): number =>
      results.filter(({ outcome }) => outcome === wanted).length;
    const faults = results.filter(isFault).length;
    rows.push([
      name,
      ...[results.length, count("refused"), count("same"), count("different"), faults].map(String),
    ]);
    if (faults > 0) process.exitCode = 1;
  }
  console.log(printTable(rows));
}
