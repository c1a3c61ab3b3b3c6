import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createEventWriter, Random, readColumns } from "../../../src/index.ts";
import { shippedFile } from "../../../src/toolkit.ts";
import {
  configSchema,
  createModel,
  delphesFeatureNames,
  jetWidthRatio,
  measureFlow,
  type Particle,
  writeModel,
} from "../../../src/triggers/particle-flow/index.ts";
import { trigger } from "../../../src/triggers/particle-flow/trigger.ts";
import { run } from "../../../src/triggers.ts";
import { workspace } from "../../support/command.ts";
import { hasSharedData, sharedData } from "../../support/data.ts";
import { exampleLists, type Lists, measuredNames, readEvents, wasm, writeLists } from "./delphes-support.ts";

const name = "particle-flow";
const lists = await exampleLists(3, measuredNames);
const mapLists = (event: Lists, change: (list: number[]) => number[]) =>
  Object.fromEntries(Object.entries(event).map(([column, list]) => [column, change(list)]));
const empty = mapLists(lists[0], () => []);

test("the command line needs only measured columns, and neither order nor padding nor other events change a digit", async () => {
  const { path, read, run: command } = workspace();
  const large = 2n ** 60n + 1n;
  await writeLists(path("plain.parquet"), [lists[0], empty, lists[1]], [5n, 6n, large]);
  expect(command("run", name, "plain.parquet", "-o", "plain.csv", "--engine", "wasm")).toMatchObject({
    status: 0,
  });
  const [header, ...lines] = read("plain.csv").trim().split("\n");
  expect(header).toBe("event,pid,pt,eta,phi,energy");
  expect([...new Set(lines.map((line) => line.split(",")[0]))]).toEqual(["5", `${large}`]);

  const shuffled = [lists[2], lists[0], lists[1]].map((event) =>
    mapLists(event, (list) => new Random(4).shuffle([...list, 0, 0])),
  );
  await run(
    name,
    await writeLists(path("mixed.parquet"), shuffled, [4n, 5n, large]),
    path("mixed.csv"),
    wasm,
  );
  expect(
    read("mixed.csv")
      .trim()
      .split("\n")
      .filter((line) => !line.startsWith("4,")),
  ).toEqual([header, ...lines]);
});

test("lone particles get their class, their sign and their momentum", async () => {
  const { path } = workspace();
  // Type, energy, phi at the vertex and at the calorimeter, and charge.
  const elements = [
    [1, 40, 0.5, 0.5225, -1],
    [2, 40.5, 0.5225, 0.5225, 0],
    [1, 30, 1.5, 1.47, 1],
    [3, 31, 1.47, 1.47, 0],
    [1, 20, 2.5, 2.455, 1],
    [2, 15, -1, -1, 0],
    [3, 10, -2, -2, 0],
  ].map(([type, energy, phi, phiCalo, charge]) => [
    type,
    energy / Math.cosh(0.11),
    0.11,
    phi,
    energy,
    charge,
    0.11,
    phiCalo,
  ]);
  const event = Object.fromEntries(
    measuredNames.map((column, at) => [column, elements.map((values) => values[at])]),
  );
  await run(name, await writeLists(path("a.parquet"), [event]), path("out.parquet"), wasm);
  const { columns } = await readColumns(path("out.parquet"));
  expect([...columns.pid.values]).toEqual([11, 211, -13, 22, 130]);
  const ratios = [40, 30, 20, 15, 10].map((energy, at) => Number(columns.energy.values[at]) / energy);
  expect(ratios).toEqual([1.5, 1.5, 1.5, 0.7, 0.4].map((digits) => expect.closeTo(1, digits)));
});

test("a file of empty events gives a header, and options that the weights fix are reported", async () => {
  const { path, read } = workspace();
  const data = await writeLists(path("a.parquet"), [empty, empty]);
  const outcome = await run(name, data, path("out.csv"), {
    ...wasm,
    config: { conv_type: "hept", presence_threshold: 0.9 },
  });
  expect(read("out.csv")).toBe("event,pid,pt,eta,phi,energy\n");
  expect(outcome).toEqual({
    counts: { Events: 2, elements: 0, particles: 0 },
    warnings: [expect.stringContaining("other values of conv_type, attention, hept, and")],
  });
});

test.each([
  [
    "element_eta_calo",
    (list: number[]) => list.with(3, Number.NaN),
    'event 41, column "element_eta_calo": entry 3 (counting from 0) is NaN',
  ],
  [
    "element_pt",
    (list: number[]) => list.with(0, Infinity),
    'column "element_pt": entry 0 (counting from 0) is Infinity',
  ],
  [
    "element_hcal",
    (list: number[]) => list.with(1, Number.NaN),
    '"element_hcal": entry 1 (counting from 0) is NaN',
  ],
  ["element_eta_calo", (list: number[]) => list.with(0, -999), "Give an eta within"],
  ["element_phi", (list: number[]) => list.with(0, 90), "Give radians"],
  ["element_energy", (list: number[]) => list.with(0, -1), "Give GeV"],
  ["element_type", (list: number[]) => list.with(0, 4), "Give 1 for a track"],
  ["element_phi", (list: number[]) => list.slice(1), "Give lists of one length"],
])("a bad %s is named, and nothing is written", async (column, change, message) => {
  const { path } = workspace();
  const [first, second] = lists.map((event) => ({ ...event, element_hcal: event.element_energy }));
  const data = await writeLists(
    path("a.parquet"),
    [first, { ...second, [column]: change(second[column]) }],
    [40n, 41n],
  );
  await expect(run(name, data, path("out.csv"), wasm)).rejects.toThrow(message);
  expect(existsSync(path("out.csv"))).toBe(false);
});

test("events that are padded to arrays of one length read as their lists do", async () => {
  const { path } = workspace();
  const kept = ["event", ...measuredNames].map((name) => ({
    name,
    type: "float32",
    shape: name === "event" ? [] : [400],
  }));
  const padded = (name) =>
    lists.flatMap((event) =>
      Array.from({ length: 400 }, (_, at) => event[name][at] ?? (name === "element_type" ? 0 : -999)),
    );
  const writer = await createEventWriter(path("arrays.parquet"), [], { kept });
  const columns = kept.map(({ name, shape }) => ({
    shape,
    values: Float32Array.from(name === "event" ? [0, 1, 2] : padded(name)),
  }));
  writer.write({ events: 3, tensors: [], kept: columns });
  writer.finish();
  const elementsIn = async (file) => (await readEvents(file, {}, false)).map(({ elements }) => elements);
  expect(await elementsIn(path("arrays.parquet"))).toEqual(
    await elementsIn(await writeLists(path("lists.parquet"), lists)),
  );
});

test("a set model whose slots are all taken says so", async () => {
  const { path } = workspace();
  const config = configSchema.parse({
    output_mode: "set",
    attention: { num_convs: 0, num_heads: 1, head_dim: 4 },
    set_decoder: {
      num_slots: 2,
      num_layers: 1,
      num_heads: 1,
      query_init: "learned",
      presence_threshold: 1e-6,
    },
  });
  writeModel(path("weights"), createModel(config, { width: delphesFeatureNames.length, types: [1, 2, 3] }));
  const data = await writeLists(path("a.parquet"), [lists[0]]);
  const outcome = await trigger.run({
    config,
    weights: path("weights"),
    data,
    out: path("out.csv"),
    options: wasm,
  });
  expect(outcome).toMatchObject({
    counts: { particles: 2 },
    warnings: [expect.stringContaining("num_slots")],
  });
});

test("the default config is the shipped model's recipe", async () => {
  const { path } = workspace();
  expect(
    (await run(name, await writeLists(path("a.parquet"), [empty]), path("out.csv"), wasm)).warnings,
  ).toEqual([]);
  expect(readFileSync(shippedFile("weights", name, "model.json")).length).toBeLessThan(2 ** 20);
});

test.skipIf(!hasSharedData)(
  "on validation events, its jets are far narrower than the candidates', and as many match",
  async () => {
    const { path } = workspace();
    const held = await exampleLists(120, undefined, sharedData("simulated/flow_ttbar.parquet"), 3600);
    const data = await writeLists(path("a.parquet"), held);
    await run(name, data, path("out.parquet"), wasm);
    const { rows, columns } = await readColumns(path("out.parquet"));
    const found = held.map((): Particle[] => []);
    for (let row = 0; row < rows; row++) {
      const [event, pid, pt, eta, phi, energy] = Object.values(columns).map(({ values }) =>
        Number(values[row]),
      );
      found[event].push({ pid, charge: 0, pt, eta, phi, energy });
    }
    const events = await readEvents(data);
    const [model, candidates] = [found, events.map(({ candidates = [] }) => candidates)].map((each) =>
      measureFlow(events, each),
    );
    expect(jetWidthRatio(model, candidates).value).toBeLessThan(0.8);
    expect(model.metrics.jets.matched.value).toBeGreaterThan(candidates.metrics.jets.matched.value);
  },
);
