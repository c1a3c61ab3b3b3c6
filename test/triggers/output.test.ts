import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { writingTask } from "../../src/toolkit.ts";
import { writeEvents, writeRows } from "../../src/triggers/output.ts";
import { simulate } from "../../src/triggers.ts";
import { workspace } from "../support/command.ts";

test("an interrupt gets its turn after each batch, and a run that fails leaves no file", async () => {
  const { path, folder } = workspace();
  let isInterrupted = false;
  const writing = writeEvents(path("out.csv"), [{ name: "x", shape: [] }], {}, async (write) => {
    setImmediate(() => (isInterrupted = true));
    await write({ events: 1, tensors: [Float32Array.of(1)] });
    if (isInterrupted) throw new Error("interrupted");
  });
  await expect(writing).rejects.toThrow("interrupted");
  expect(readdirSync(folder)).toEqual([]);
});

test("rows keep event numbers and crossings past 32 bits, and have no negative zero", async () => {
  const { path } = workspace();
  const layout = { columns: ["bx", "wire", "time"], longs: ["bx"], reals: ["time"] };
  expect(await writeRows(path("out.csv"), layout, [[], [[2 ** 40, 2 ** 33, 7, -0]]])).toBe(1);
  expect(readFileSync(path("out.csv"), "utf8")).toBe(`event,bx,wire,time\n${2 ** 40},${2 ** 33},7,0\n`);
});

// The command line removes an unfinished file on Ctrl-C only once it has heard of this task.
test.each(["dt-showers", "endcap-muons", "overlap-muons", "particle-flow"])(
  "the simulation of %s says when its file is unfinished",
  async (name) => {
    const out = workspace().path("out.parquet");
    const unfinished = [];
    const onProgress = ({ task }) => task === writingTask && unfinished.push(!existsSync(out));
    await simulate(name, out, { events: 1, threads: 1, onProgress });
    expect(unfinished).toEqual([true]);
  },
);
