import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Pace } from "../../src/batch/pace.ts";
import { runOnThreads } from "../../src/batch/threads.ts";
import { run, simulate } from "../../src/triggers.ts";
import { workspace } from "../support/command.ts";

const trigger = "overlap-muons";

test("threads write the bytes and give the counts of one thread, and leave nothing behind", async () => {
  const { path, folder, read, write } = workspace();
  const options = { events: 2060, seed: 4 };
  const made = await simulate(trigger, path("one.csv"), { ...options, threads: 1 });
  expect(await runOnThreads({ command: "simulate", trigger, out: path("two.csv"), options }, 2)).toEqual(
    made,
  );
  expect(readFileSync(path("two.csv")).equals(readFileSync(path("one.csv")))).toBe(true);

  const data = write("some.csv", `${read("one.csv").split("\n", 500).join("\n")}\n`);
  const found = await run(trigger, data, path("one.parquet"), { threads: 1 });
  expect(await runOnThreads({ command: "run", trigger, data, out: path("two.parquet") }, 2)).toEqual(found);
  expect(readFileSync(path("two.parquet")).equals(readFileSync(path("one.parquet")))).toBe(true);
  expect(readdirSync(folder).sort()).toEqual([
    "one.csv",
    "one.parquet",
    "some.csv",
    "two.csv",
    "two.parquet",
  ]);
});

test("bad input that another thread meets is the error of one thread, and the earlier output stays", async () => {
  const { path, read, write, folder } = workspace();
  await simulate("overlap-muons", path("stubs.csv"), { events: 200, threads: 1 });
  const data = write("stubs.csv", read("stubs.csv").replace(/,[^,\n]*\n$/, ",oops,1\n"));
  const out = write("muons.csv", "earlier");
  const expected = await run("overlap-muons", data, out, { threads: 1 }).catch((error) => error);
  await expect(
    runOnThreads({ command: "run", trigger: "overlap-muons", data, out }, 2),
  ).rejects.toMatchObject({
    name: "InputError",
    message: expected.message,
  });
  expect([read("muons.csv"), readdirSync(folder).length]).toEqual(["earlier", 2]);
});

test.each([
  ["a long job takes every core", { wholeMs: 60_000, setUpMs: 300, atMs: 250 }, 8],
  ["a shorter one takes fewer", { wholeMs: 4000, setUpMs: 300, atMs: 250 }, 5],
  ["a short one goes on", { wholeMs: 1200, setUpMs: 300, atMs: 250 }, 1],
  ["so does one that is mostly set-up", { wholeMs: 4000, setUpMs: 5000, atMs: 250 }, 1],
  ["or nearly done", { wholeMs: 60_000, setUpMs: 300, atMs: 55_000 }, 1],
  ["or only just begun", { wholeMs: 60_000, setUpMs: 300, atMs: 50 }, 1],
])("%s", (_, { wholeMs, setUpMs, atMs }, threads) => {
  const pace = new Pace(8, 0);
  expect(pace.threadsAt(0, setUpMs)).toBe(1);
  expect(pace.threadsAt(atMs / wholeMs, setUpMs + atMs)).toBe(threads);
});
