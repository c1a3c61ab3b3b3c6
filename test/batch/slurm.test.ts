import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { submit } from "../../src/batch/index.ts";
import { evaluate } from "../../src/index.ts";
import { simulate } from "../../src/triggers/run.ts";
import { bin, example, inPackage, workspace } from "../support/command.ts";
import { awkwardName, bytesAt, startsIn, stubEnv, withBuild } from "./support.ts";

/** `.ci/slurm start` makes this cluster. A site's own is never used. */
const config = process.env.TRIGSMITH_SLURM_CONF;
const client = (program, ...words) => execFileSync(program, words, { encoding: "utf8" });
const until = (holds) => vi.waitUntil(holds, { timeout: 120_000, interval: 10 });

describe.skipIf(!config)("on a real Slurm", () => {
  beforeEach(() => stubEnv("SLURM_CONF", config));

  test("the daemons listen on 127.0.0.1 alone", () => {
    for (const daemon of ["slurmctld", "slurmd"]) {
      const pid = readFileSync(join(dirname(config), `${daemon}.pid`), "utf8").trim();
      const sockets = client("ss", "-Hltnp")
        .split("\n")
        .filter((line) => line.includes(`pid=${pid},`));
      expect(sockets.map((line) => line.split(/\s+/)[3].replace(/:\d+$/, ""))).toEqual(["127.0.0.1"]);
    }
  });

  test("a job and its submitter are killed midway, and the output is still that of a local run", async () => {
    const { path, folder } = workspace();
    const [out, work] = [`${awkwardName}.csv`, path(`${awkwardName}.csv.shards`)];
    const words = [bin, "submit", "--shards", "2", "simulate", "dt-showers", "--events", "6000", "-o", out];
    const start = () => spawn(process.execPath, words, { cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
    const tickets = () => JSON.parse(readFileSync(join(work, "plan.json"), "utf8")).tickets;

    const first = start();
    await once(first.stderr, "data");
    first.kill("SIGKILL");
    await once(first, "exit");
    const killed = tickets()[1];
    const second = start();
    const [said, ended] = [second.stderr.toArray(), once(second, "exit")];
    const shards = readdirSync.bind(null, work, { recursive: true });
    await until(() => shards().some((name) => /^shards-\w+\/1\/\.rows/.test(name)));
    client("scancel", "--full", "--signal=KILL", killed);

    expect(await ended).toEqual([0, null]);
    expect((await said).join("")).toMatch(/Shard 1 failed, and runs again|Queued 1 of 2/);
    await simulate("dt-showers", path("whole.csv"), { events: 6000 });
    expect(bytesAt(path(out))).toBe(bytesAt(path("whole.csv")));
    expect(readdirSync(folder).sort()).toEqual([out, "whole.csv"]);
  });

  test("requests reach Slurm, held jobs can be cancelled, and evaluate's folder is that of a local run", async () => {
    const {
      path,
      job: { data },
    } = await withBuild(3000);
    const options = {
      data,
      columns: ["a", "b"],
      label: "label",
      weight: "weight",
      rateKhz: 5000,
      threads: 2,
    };
    const job = { command: "evaluate", build: path("build"), out: path("out"), options };
    const requests = { shards: 3, partition: "short", time: "0.5h", memory: "1G", maxRunning: 2 };
    const schedulerOptions = ["--hold", `--comment=${awkwardName}`];
    const { work } = await submit(job, { ...requests, schedulerOptions, step: "queue" });
    const { name } = JSON.parse(readFileSync(join(work, "plan.json"), "utf8"));
    const queued = () => client("squeue", "--noheader", `--name=${name}`, "--format=%K|%P|%l|%m|%c|%k");
    expect(queued()).toBe(`0-2%2|short|30:00|1G|2|${awkwardName}\n`);
    await expect(submit(job, { shards: 3, step: "merge" })).rejects.toThrow(
      "shards 0, 1, 2 of 3 are missing",
    );
    await submit(job, { step: "cancel" });
    await until(() => queued() === "");
    await expect(submit(job, { shards: 3, partition: "none" })).rejects.toThrow(/sbatch.*invalid partition/i);
    expect(existsSync(job.out)).toBe(false);

    await submit(job, { shards: 3, step: "queue" });
    const { result } = await submit(job, { keepShards: true });
    expect(startsIn(work, 3)).toEqual([1, 1, 1]);
    expect(result).toEqual(await evaluate(job.build, path("whole"), options));
    expect(bytesAt(job.out)).toEqual(bytesAt(path("whole")));
  });

  test("the manual's examples run, and give what the commands give alone", () => {
    const { folder, path, write, run } = workspace();
    cpSync(example("."), folder, { recursive: true });
    const page = readFileSync(inPackage("docs/batch.md"), "utf8");
    const [[, shell], [, script]] = page.matchAll(/^```\w+\n(.*?)^```/gms);
    const inFolder = { cwd: folder, encoding: "utf8", stdio: "pipe" };
    execFileSync(
      "bash",
      ["-ec", `trigsmith() { "$0" "${bin}" "$@"; }\n${shell}`, process.execPath],
      inFolder,
    );
    run(
      ..."evaluate build --signal signal.root --background background.root --rate-khz 10 -o whole".split(" "),
    );
    expect(bytesAt(path("physics"))).toEqual(bytesAt(path("whole")));
    mkdirSync(path("node_modules"));
    symlinkSync(inPackage("."), path("node_modules/trigsmith"));
    write("job.mjs", script.replace(" as const", ""));
    expect(execFileSync(process.execPath, ["job.mjs"], inFolder)).toBe("4330 4330\n");
  });
});

test("more shards than an array may hold go in several, and a missing sbatch is named", async () => {
  const { job, path } = await withBuild();
  const { commandLine } = await submit(job, { shards: 2500, step: "write" });
  expect(commandLine).toMatch(/ --array=0-999 job.sh --array 0 1 2 .* 999$/);
  stubEnv("PATH", path("build"));
  await expect(submit(job, { shards: 2 })).rejects.toThrow("sbatch: it is not installed here");
});
