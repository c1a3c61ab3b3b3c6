import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { submit } from "../../src/batch/index.ts";
import { resourcesOf } from "../../src/batch/resources.ts";
import { slurm } from "../../src/batch/slurm.ts";
import { emulate, evaluate } from "../../src/index.ts";
import { bin, workspace } from "../support/command.ts";
import { awkwardName, bytesAt, startsIn, stubEnv, withBuild, withStall } from "./support.ts";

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
    const space = await withBuild();
    const { job, path, folder } = space;
    const [out, work] = [`${awkwardName}.csv`, path(`${awkwardName}.csv.shards`)];
    const words = [
      bin,
      "submit",
      "--shards=2",
      "emulate",
      "build",
      "events.csv",
      "--columns=a,b",
      "--keep=id",
      "-o",
      out,
    ];
    const start = () => spawn(process.execPath, words, { cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
    const stalled = withStall(space, 1);

    const first = start();
    await once(first.stderr, "data");
    first.kill("SIGKILL");
    await once(first, "exit");
    const plan = () => JSON.parse(readFileSync(join(work, "plan.json"), "utf8"));
    const { tickets, owner } = plan();
    const second = start();
    const [said, ended] = [second.stderr.toArray(), once(second, "exit")];
    await until(() => existsSync(stalled) && plan().owner !== owner);
    client("scancel", "--full", "--signal=KILL", tickets[1]);

    expect(await ended).toEqual([0, null]);
    expect((await said).join("")).toMatch(/Shard 1 failed, and runs again|Queued 1 of 2/);
    await emulate(job.source, job.data, job.out, job.options);
    expect(bytesAt(path(out))).toBe(bytesAt(job.out));
    expect(readdirSync(folder).filter((name) => /shards$|^pwned/.test(name))).toEqual([]);
  });

  test("requests reach Slurm, held jobs can be cancelled, and evaluate's folder is that of a local run", async () => {
    const {
      path,
      job: { data },
    } = await withBuild();
    const options = {
      data,
      columns: ["a", "b"],
      label: "label",
      weight: "weight",
      rateKhz: 5000,
      threads: 2,
    };
    const job = { command: "evaluate", build: path("build"), out: path("out"), options };
    const requests = { shards: 2, partition: "short", time: "0.5h", memory: "1G", maxRunning: 1 };
    const schedulerOptions = ["--hold", `--comment=${awkwardName}`];
    const { work } = await submit(job, { ...requests, schedulerOptions, step: "queue" });
    const { name } = JSON.parse(readFileSync(join(work, "plan.json"), "utf8"));
    const queued = () => client("squeue", "--noheader", `--name=${name}`, "--format=%K|%P|%l|%m|%c|%k");
    expect(queued()).toBe(`0-1%1|short|30:00|1G|2|${awkwardName}\n`);
    await expect(submit(job, { step: "merge" })).rejects.toThrow("shards 0, 1 of 2 are missing");
    await submit(job, { step: "cancel" });
    await until(() => queued() === "");
    await expect(submit(job, { partition: "none" })).rejects.toThrow(/sbatch.*invalid partition/i);
    await expect(submit(job, { partition: "short", time: "2h", retries: 0 })).rejects.toThrow(
      /could not start: Partition(Config|TimeLimit).*its requests/,
    );
    expect([queued(), existsSync(job.out)]).toEqual(["", false]);

    await submit(job, { step: "queue" });
    const { result } = await submit(job, { keepShards: true });
    expect(startsIn(work, 2)).toEqual([1, 1]);
    expect(result).toEqual(await evaluate(job.build, path("whole"), options));
    expect(bytesAt(job.out)).toEqual(bytesAt(path("whole")));
  });
});

test("more shards than an array may hold go in several, and a missing sbatch is named", async () => {
  const { job, path } = await withBuild();
  const { commandLine } = await submit(job, { shards: 2500, step: "write" });
  expect(commandLine).toMatch(/ --array=0-999 job.sh --array 0 1 2 .* 999$/);
  stubEnv("PATH", path("build"));
  await expect(submit(job, { shards: 2 })).rejects.toThrow("sbatch: it is not installed here");
});

test("jobs that Slurm will never start are cancelled and count as failed, and other waiting ones do not", async () => {
  const { folder, write, read } = workspace();
  const reasons = [
    "main|launch failed requeued held",
    "main|JobHeldUser",
    "short,main|PartitionTimeLimit",
    "main|PartitionConfig",
  ];
  write("queue", reasons.map((reason, task) => `7_${task}|PENDING|${reason}\n`).join(""));
  for (const [name, script] of Object.entries({ squeue: "cat queue", scancel: 'echo "$@" >cancelled' }))
    chmodSync(write(name, `#!/bin/sh\n${script}\n`), 0o755);
  stubEnv("PATH", `${folder}:${process.env.PATH}`);
  const jobs = await slurm({ ...resourcesOf({}, 1), folder, name: "ours" }).poll();
  expect([...jobs.values()].map(({ phase }) => phase)).toEqual(["failed", "waiting", "waiting", "failed"]);
  expect(read("cancelled")).toBe("7_0 7_3\n");
});
