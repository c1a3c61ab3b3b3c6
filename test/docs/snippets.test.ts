/** Runs every command and snippet of the manual. With TRIGSMITH_SLOW=1 nothing is shrunk or left out. */

import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { bytesAt } from "../batch/support.ts";
import { example, inPackage, workspace } from "../support/command.ts";
import { givenFiles } from "./given.ts";
import { hasNumPy, missingTools, pagesWithExamples, prepareFolders, Reader } from "./reader.ts";

const root = mkdtempSync(join(tmpdir(), "trigsmith-test-"));
const timeout = process.env.TRIGSMITH_SLOW ? 1_800_000 : undefined;
let reader: Reader;
let compiled: ReturnType<typeof prepareFolders>;

beforeAll(() => {
  compiled = prepareFolders(root);
  reader = new Reader(root);
});
afterAll(() => {
  reader.close();
  rmSync(root, { recursive: true });
});

const trigsmith = (line: string) => reader.command(line.split(" "));

/** Every page must run without an error. These say more about what some of them give. */
const results = {
  /** The figures are those of uproot, ONNX Runtime and scikit-learn. */
  tutorial({ json, read }) {
    expect(json("features.json")).toEqual(JSON.parse(readFileSync(example("features.json"), "utf8")));
    const { fixed, float, baseline } = json("physics/metrics.json");
    expect(float.auc.value).toBeCloseTo(0.9939724573307762, 6);
    expect(baseline.auc.value).toBeCloseTo(0.9522102362620797, 12);
    expect(float.workingPoint).toMatchObject({
      rateKHz: { passed: 32, total: 100_000 },
      efficiency: { passed: 2365, total: 2972 },
    });
    expect(fixed.workingPoint.efficiency.value).toBeCloseTo(float.workingPoint.efficiency.value, 1);
    expect(json("small/report.json").estimate.lut).toBeLessThan(json("build/report.json").estimate.lut / 2);
    expect(read("decisions.csv")).toMatch(/^run,event,score,accept\n1,1,[\d.]+,1\n/);
  },
  async programs({ path, read }) {
    const towers = workspace().write("towers.csv", "20,5,0,0,0,0,3,4,0,0,0,0,0,0,0,1\n".repeat(5));
    await reader.command(["emulate", path("seeds"), towers, "-o", "out.csv"]);
    expect(read("out.csv").trim().split("\n").slice(1)).toEqual(
      [1, 0, 0, 0, 1].map((accept) => `0,7,26,7,${accept}`),
    );
  },
  async batch({ path, printed }) {
    await trigsmith(
      "evaluate build --signal signal.root --background background.root --rate-khz 10 -o whole",
    );
    expect(bytesAt(path("physics"))).toEqual(bytesAt(path("whole")));
    expect(printed).toBe("4330 4330\n");
  },
  async "particle-flow"({ json, read }) {
    const metrics = json("demo/metrics.json");
    expect(metrics.demonstration).toBe(true);
    expect(metrics.files).toEqual(
      expect.arrayContaining(["model.onnx", "weights/model.json", "plots/event-candidates.svg"]),
    );
    for (const name of ["model", "candidates", "firmware"])
      expect(metrics[name].jets.matched.value).toBeGreaterThan(0.7);
    expect(metrics.hardware.sameClassAsFloat.value).toBeGreaterThan(0.9);
    expect(read("demo/report.html")).not.toMatch(/NaN|undefined/);
    if (process.env.TRIGSMITH_SLOW) await trigsmith("verify demo/build --events 100");
    else expect(metrics.events).toMatchObject({ validation: 4, test: 12 });
  },
  python({ printed }) {
    if (hasNumPy && !missingTools.includes("g++")) expect(printed).toMatch(/^\d+ \d+\n\(1000, 1\)\nTrue\n$/);
  },
  library: ({ printed }) => expect(printed).toMatch(/^\d+ \d+\n0\.\d+\n-?[\d.]+ 1000\n1 14\.98/),
  "dt-showers": ({ printed }) => expect(Number(printed)).toBeGreaterThan(10),
};

test("the TypeScript fits the built package's types", () => {
  expect(compiled).toMatchObject({ stdout: "", status: 0 });
});

test.each(pagesWithExamples)("$name runs", { timeout }, async (page) => {
  const path = (name: string) => join(root, page.name, name);
  const read = (name: string) => readFileSync(path(name), "utf8");
  const absent = [];
  for (const [name, make] of Object.entries(givenFiles[page.name] ?? {}))
    if ((await make(path(name))) === false) absent.push(name);
  const printed = await reader.follow(page, path("."), absent);
  await results[page.name]?.({ path, read, json: (name) => JSON.parse(read(name)), printed });
});

test("the README's demo runs", () => {
  const words = ["examples/demo.ts", workspace().folder];
  const ran = spawnSync(inPackage("node_modules/.bin/jiti"), words, {
    cwd: inPackage("."),
    encoding: "utf8",
  });
  expect(ran).toMatchObject({ status: 0, stdout: expect.stringContaining("The verilog passed") });
});
