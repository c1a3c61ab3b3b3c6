import { spawn } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { submit } from "../../src/batch/index.ts";
import { resourcesOf } from "../../src/batch/resources.ts";
import { emulate, evaluate } from "../../src/index.ts";
import { bin } from "../support/command.ts";
import { bytesAt, startsIn, weightedEvents, withBuild, withKiller, withStall } from "./support.ts";

const local = { scheduler: "local", shards: 2 };

async function expectAsUnsplit({ source, data, out, options }) {
  await emulate(source, data, `${out}.whole.csv`, options);
  expect(bytesAt(out)).toBe(bytesAt(`${out}.whole.csv`));
}

test("a killed shard is retried, and finished ones are kept until the rest are done", async () => {
  const space = await withBuild();
  const { job, write, read } = space;
  withKiller(space);
  write("out.csv", "earlier");
  write("kill-1", "xxx");
  await expect(submit(job, { ...local, retries: 1 })).rejects.toThrow(
    /^shard 1: its job ended with no result \(SIGKILL\).* 1 of 2 shards are finished/,
  );
  await expect(submit(job, { ...local, step: "merge" })).rejects.toThrow("shard 1 of 2 is missing");
  const other = { ...job, options: { ...job.options, keep: [] } };
  await expect(submit(other, local)).rejects.toThrow(/a command with other options.*--restart/);
  await expect(submit(job, { ...local, step: "write", restart: true })).rejects.toThrow(
    "would have to be dropped",
  );
  expect(read("out.csv")).toBe("earlier");

  const { work, ...submission } = await submit(job, { ...local, keepShards: true });
  expect(submission).toMatchObject({ kept: 1, retried: 1, result: { counts: { rows: 600 } } });
  expect(startsIn(work, 2)).toEqual([1, 1]);
  await expectAsUnsplit(job);
  await submit(job, { ...local, step: "merge" });
  expect(existsSync(work)).toBe(false);
});

test("shards run again if they are damaged, or if what they read has changed", async () => {
  const { job: plain, write, read } = await withBuild();
  const features = write("features.json", '{"inputs": ["a", "b"]}');
  const data = [write("one.csv", weightedEvents(200)), write("two.csv", weightedEvents(100, 2))];
  const job = { ...plain, data, options: { features } };
  const again = async () => {
    const { kept, work } = await submit(job, { ...local, keepShards: true });
    await expectAsUnsplit(job);
    return { kept, work };
  };
  const { work } = await again();
  const shards = readdirSync(work).find((name) => name.startsWith("shards-"));
  const part = join(work, shards, "0/rows.trigsmith-part.csv");
  writeFileSync(part, readFileSync(part).fill(55, 200, 203));
  expect(await again()).toMatchObject({ kept: 1 });

  // The size stays, and so does the split. Only the second shard reads this file.
  utimesSync(write("two.csv", read("two.csv").replace("id,a,b", "id,b,a").replace(/,-/g, ",0")), 1, 1);
  expect(await again()).toMatchObject({ kept: 1 });
  write("features.json", '{"inputs": ["a", "-b"]}');
  expect(await again()).toMatchObject({ kept: 0 });
});

test("bad input names its line, and is not retried for ever", async () => {
  const { job, write, read, path } = await withBuild();
  write("events.csv", `${read("events.csv")}7,oops,1,1,1\n`);
  await expect(submit(job, { ...local, retries: 50 })).rejects.toThrow(
    /line 602, column "a": "oops" is not a number/,
  );
  expect(startsIn(path("out.csv.shards"), 2)).toEqual([1, 2]);
  expect(existsSync(job.out)).toBe(false);
});

test("a folder of the user's, and one in use, are not taken as the work folder", async () => {
  const { job, folder, path } = await withBuild();
  await expect(submit(job, { ...local, work: path("build") })).rejects.toThrow(
    "files that submit did not write",
  );
  await expect(submit(job, { ...local, work: folder })).rejects.toThrow("the output would lie in it");
  // What a job writes after its folder was removed is no user's.
  mkdirSync(path("out.csv.shards/shards-0123456789abcdef/1"), { recursive: true });
  const stop = new AbortController();
  const rival = new Promise((resolve, reject) => {
    const onNote = () => resolve(submit(job, local).finally(() => stop.abort()));
    submit(job, { ...local, signal: stop.signal, onNote }).catch(reject);
  });
  await expect(rival).rejects.toThrow("another submit is at work here");
});

test("local shards end with a submit that is killed outright", async () => {
  const space = await withBuild();
  const stalled = withStall(space, 0);
  const words = "submit --scheduler local --shards 1 emulate build events.csv --columns a,b -o out.csv";
  const submitter = spawn(process.execPath, [bin, ...words.split(" ")], { cwd: space.folder });
  const patience = { timeout: 60_000, interval: 10 };
  await vi.waitUntil(() => existsSync(stalled), patience);
  submitter.kill("SIGKILL");
  expect(await vi.waitUntil(() => readFileSync(stalled, "utf8"), patience)).toBe("1");
});

test("the command line takes its options before or after the command's", async () => {
  const { run, path, job, json } = await withBuild();
  const words = ["evaluate", job.source, job.data, "--label", "label", "--columns", "a,b", "--json", "-o"];
  const split = run(
    "submit",
    "--scheduler",
    "local",
    "--threads",
    "2",
    ...words,
    "split",
    "--shards=1",
    "--keep-shards",
  );
  const whole = await evaluate(job.source, path("whole"), {
    data: job.data,
    label: "label",
    columns: ["a", "b"],
  });
  expect([split.status, JSON.parse(split.stdout)]).toEqual([0, whole]);
  expect(json("split.shards/plan.json").plan).toMatchObject({ count: 1, job: { options: { threads: 2 } } });
  expect(bytesAt(path("split"))).toEqual(bytesAt(path("whole")));
  for (const [message, ...wrong] of [
    ["not a command that can be split", "compile", "x", "-o", "y"],
    ["unknown option '--colums'", "--", "emulate", "build", "events.csv", "-o", "y.csv", "--colums", "a"],
    ["--mem: submit has no such option", "--mem", "2G", "emulate"],
    ["Give --seeds", "study", "tau", "-o", "y"],
  ])
    expect(run("submit", ...wrong)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
});

test("times and amounts of memory are read as people write them", () => {
  const times = [90, "90", "90m", "1.5h", "1.5 H", "1:30:00", "0-1:29:01", "5400s"];
  expect(times.map((time) => resourcesOf({ time }, 1).minutes)).toEqual(times.map(() => 90));
  const amounts = [2048, "2G", "2 GB", "2GiB", "2048m"];
  expect(amounts.map((memory) => resourcesOf({ memory }, 1).megabytes)).toEqual(amounts.map(() => 2048));
  for (const wrong of [
    { time: "1:30" },
    { time: "0" },
    { memory: "2 apples" },
    { memory: "1G\nx" },
    { maxRunning: 0 },
  ])
    expect(() => resourcesOf(wrong, 1)).toThrow(/^--(time|memory|max-running): /);
});
