/** Time and memory of every command on a tiny input, a usual one and ten times that. A further argument picks jobs. */

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { type Job, jobs } from "./scaling/jobs.ts";
import { bestSeconds, cli, inScratchFolder, printTable, timeNode } from "./support.ts";

function inSeconds(seconds: number): string {
  return String(Number(seconds.toPrecision(2)));
}

async function measure({ name, unit, sizes, prepare }: Job, folder: string): Promise<string[]> {
  const [commands, memories, calls]: string[][] = [[], [], []];
  for (const [place, size] of sizes.entries()) {
    mkdirSync(join(folder, `${place}`), { recursive: true });
    process.chdir(join(folder, `${place}`));
    const { words, call } = await prepare(size, place);
    if (words) {
      const { seconds, megabytes } = timeNode([cli, ...words]);
      commands.push(inSeconds(seconds));
      memories.push(megabytes.toFixed(0));
    }
    calls.push(inSeconds(await bestSeconds(1, call)));
  }
  const row = [
    name,
    `${sizes.join(" / ")} ${unit}`,
    ...[commands, memories, calls].map((cells) => cells.join(" / ")),
  ];
  console.error(row.join("   "));
  return row;
}

export async function run(): Promise<void> {
  const [chosen = ""] = process.argv.slice(3);
  const home = process.cwd();
  const rows = [["job", "tiny / usual / tenfold", "command s", "its MB", "library s"]];
  await inScratchFolder(async (folder) => {
    try {
      for (const job of jobs) if (job.name.match(chosen)) rows.push(await measure(job, folder));
    } finally {
      process.chdir(home);
    }
  });
  console.log(printTable(rows));
}
