import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { createEventWriter } from "../../../src/index.ts";
import { configSchema } from "../../../src/triggers/particle-flow/config.ts";
import { demonstrationLimit } from "../../../src/triggers/particle-flow/demonstration.ts";
import { splitEvents } from "../../../src/triggers/particle-flow/samples.ts";
import { run, simulate, study } from "../../../src/triggers.ts";
import { inPackage, workspace } from "../../support/command.ts";

const tiny = { attention: { num_convs: 0, num_heads: 1, head_dim: 8 }, task_queries: false, batch_size: 4 };
const fixture = (name) => inPackage(`test/triggers/particle-flow/fixtures/${name}.parquet`);

test("each file gives its last events to the test, and events of one origin stay together", () => {
  const file = (first, length, origin) =>
    Array.from({ length }, (_, at) => ({ id: first + at, truth: { origin: origin?.(at) } }));
  const idsOf = (files) =>
    Object.values(splitEvents(files, configSchema.parse({}))).map((part) => part.map(({ id }) => id));
  expect(idsOf([file(0, 8), file(100, 16)]).slice(1)).toEqual([
    [6, 112, 113],
    [7, 114, 115],
  ]);
  expect(idsOf([file(0, 16, (at) => at % 8), file(100, 8, (at) => at)]).slice(1)).toEqual([
    [6, 14, 106],
    [7, 15, 107],
  ]);
  expect(idsOf(Array.from({ length: 16 }, (_, at) => file(at, 1))).map(({ length }) => length)).toEqual([
    12, 2, 2,
  ]);
});

test("a study of simulated hits needs no word of them in the config, and says what they are", async () => {
  const { path, read } = workspace();
  await simulate("particle-flow", path("hits.parquet"), {
    events: 8,
    config: { simulation: { jet_gun: {} } },
  });
  const options = { data: path("hits.parquet"), config: { ...tiny, num_steps: 2 }, engine: "wasm" };
  const { metrics, sample } = await study("particle-flow", path("hits"), options);
  expect(metrics).toMatchObject({ dataset: "cld_hits", simpleSimulation: true, events: { test: 1 } });
  expect([sample, read("hits/plots/jet-response.svg")]).toEqual([
    expect.stringContaining("a simple simulation"),
    expect.stringContaining("simply simulated hits"),
  ]);
  expect(read("hits/report.html")).not.toMatch(/NaN|undefined/);
  expect(existsSync(path("hits/build"))).toBe(false);
  await expect(
    run("particle-flow", fixture("mlpf-nan"), path("out.csv"), { from: path("hits") }),
  ).rejects.toThrow("the model was trained on hits");
}, 120_000);

test("the CMS preset trains on CMS's 55 columns, where an electron's own track gives its sign", async () => {
  const { path, read } = workspace();
  const padded = (width, ...values) => [...values, ...Array(width - values.length).fill(0)];
  // A negative electron track and a forward hadronic deposit, in each of 8 events.
  const elements = [padded(55, 6, 20, 1, 0, 1, 31, 0, 0, -1), padded(55, 9, 5, 4, 1, 0, 137)];
  const particles = [padded(14, 11, -1, 20, 1, 0, 1, 31), padded(14, 1, 0, 5, 4, 1, 0, 137)];
  const kept = Object.entries({ X_cms: elements, ytarget_cms: particles, ycand_cms: particles }).map(
    ([name, rows]) => ({
      name,
      type: "float32",
      shape: [2, rows[0].length],
      values: Float32Array.from(Array(8).fill(rows).flat(2)),
    }),
  );
  const data = path("cms.parquet");
  const writer = await createEventWriter(data, [], { kept });
  writer.write({ events: 8, tensors: [], kept });
  writer.finish();
  const heads = Object.fromEntries(
    ["pt", "eta", "sin_phi", "cos_phi", "energy"].map((name) => [`${name}_mode`, "none"]),
  );
  const config = { ...tiny, ...heads, preset: "pyg-cms-v1", num_steps: 40, lr: 0.03, hept: { num_convs: 1 } };
  const { metrics, warnings } = await study("particle-flow", path("cms"), { data, config, engine: "wasm" });
  expect(metrics).toMatchObject({ dataset: "cms", candidates: { jets: { references: 2, entries: 2 } } });
  expect(warnings).toEqual([`The config's hept section had no effect, since conv_type is "attention".`]);
  await run("particle-flow", data, path("out.csv"), { from: path("cms"), engine: "wasm" });
  expect(read("out.csv")).toMatch(/^event.*\n0,11,20,1,0,.*\n0,1,5,4,/);
});

test("a demonstration cuts a long recipe by counts, and not by the clock", () => {
  const eventsOf = (count) =>
    Array(100).fill({ count, width: 6, elements: new Float32Array(6 * count).fill(1) });
  const limitOf = (config, count) => demonstrationLimit(configSchema.parse(config), eventsOf(count));
  expect(limitOf({}, 100)).toBeUndefined();
  expect(limitOf({ ...tiny, num_steps: 1e5 }, 100)).toMatchObject({ num_steps: 1000, batch_size: 4 });
  const [small, large] = [2000, 4000].map((count) => limitOf({ dataset: "cld_hits" }, count));
  expect([small.batch_size, Math.ceil(small.num_steps / 2)]).toEqual([2, large.num_steps]);
});

test("a sample that leaves no event to test on is refused", async () => {
  const studied = study("particle-flow", workspace().path("few"), { data: fixture("mlpf") });
  await expect(studied).rejects.toThrow("of its 3 events, none with an element is left for the test set");
});
