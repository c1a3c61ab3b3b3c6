import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { writeEvents, writeRows } from "../../src/triggers/output.ts";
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
