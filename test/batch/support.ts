import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { mergeShards, planShards, runShard } from "../../src/batch/index.ts";
import { compile, ProgramBuilder, Random } from "../../src/index.ts";
import { csv, workspace } from "../support/command.ts";

/** A hash of a file, or of each file in a folder. */
export function bytesAt(path: string) {
  if (statSync(path).isFile()) return createHash("sha256").update(readFileSync(path)).digest("hex");
  return Object.fromEntries(readdirSync(path).map((name) => [name, bytesAt(join(path, name))]));
}

/** Runs the shards in this process, the last one first. */
export async function inShards(job, count: number) {
  const [plan, folder] = [JSON.parse(JSON.stringify(await planShards(job, count))), workspace().folder];
  for (let index = count - 1; index >= 0; index--) await runShard(plan, index, folder);
  return mergeShards(plan, folder);
}

/** Weights of both signs that span twelve decades, so that any change in the order of a rounded sum shows. */
export function weightedEvents(count: number, seed = 1) {
  const random = new Random(seed);
  const label = Array.from({ length: count }, () => random.integer(0, 1));
  const column = (make) => label.map(make);
  return csv({
    id: column((_, row) => seed * 1e6 + row),
    a: column((each) => (random.normal() + each).toFixed(3)),
    b: column(() => (2 * random.normal()).toFixed(3)),
    label,
    weight: column(() => (random.uniform() - 0.1) * 10 ** random.integer(-6, 6)),
  });
}

/** A folder with `events.csv` and `build`, a design with no state. */
export async function withBuild(events = 600) {
  const space = workspace();
  const builder = new ProgramBuilder("sum");
  builder.output("y", builder.input("x", { shape: [2], bits: 3, signed: true }).sum());
  await compile(builder.build(), space.path("build"));
  const data = space.write("events.csv", weightedEvents(events));
  const options = { columns: ["a", "b"], keep: ["id"] };
  const job = { command: "emulate", source: space.path("build"), data, out: space.path("out.csv"), options };
  return { ...space, job };
}

export function stubEnv(name: string, value: string) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** Makes a shard's process die as it starts, as often as `space.write("kill-N", "x".repeat(times))` says. */
export function withKiller(space) {
  const hook = `
    const fs = require("node:fs");
    const marker = ${JSON.stringify(space.path("kill-"))} + process.argv[2];
    const left = fs.existsSync(marker) ? fs.statSync(marker).size : 0;
    if (left > 0) {
      fs.truncateSync(marker, left - 1);
      process.kill(process.pid, "SIGKILL");
    }`;
  stubEnv("NODE_OPTIONS", `--require ${space.write("killer.cjs", hook)}`);
}

/** Makes a shard's first attempt stop at its first write, until its parent ends. Gives a file that appears then, and later holds its exit status. */
export function withStall(space, shard: number) {
  const hook = `
    const fs = require("node:fs");
    const [marker, write] = [${JSON.stringify(space.path("stalled"))}, fs.writeSync];
    if (process.argv[2] === "${shard}" && !fs.existsSync(marker)) {
      const parent = process.ppid;
      process.on("exit", (status) => fs.writeFileSync(marker, String(status)));
      fs.writeSync = (file, ...rest) => {
        const written = write(file, ...rest);
        if (file <= 2 || fs.existsSync(marker)) return written;
        fs.closeSync(fs.openSync(marker, "w"));
        for (let turn = 0; turn < 3000 && process.ppid === parent; turn++)
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
        return written;
      };
      require("node:module").syncBuiltinESMExports();
    }`;
  stubEnv("NODE_OPTIONS", `--require ${space.write("stall.cjs", hook)}`);
  return space.path("stalled");
}

/** How often each shard has got as far as its log. */
export function startsIn(work: string, count: number) {
  return Array.from({ length: count }, (_, index) => {
    return readFileSync(join(work, "logs", `${index}.log`), "utf8").match(/runs as process/g)?.length ?? 0;
  });
}

export const awkwardName = `it's "$(touch pwned)" \`id\` 100%a ;& é`;
