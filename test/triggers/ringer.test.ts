import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { calorimeter, defaultConfig, ringer, run, study } from "../../src/triggers.ts";
import { csv, workspace } from "../support/command.ts";
import {
  type Cell,
  columnsOf,
  decisionsIn,
  exampleFile,
  exampleRegions,
  hasSimulator,
  inMeV,
  mean,
  type Region,
  writeParquet,
} from "./ringer-support.ts";

const regions = await exampleRegions();
const inRange = regions.filter(({ etGeV }) => etGeV > 15 && etGeV < 50);
const [electrons, jets] = [1, 0].map((wanted) => inRange.filter(({ label }) => label === wanted));

test("run needs only the regions and their cells, and keeps electrons", async () => {
  const { path, run: command, read } = workspace();
  await writeParquet(path("bare.parquet"), columnsOf([...electrons, ...jets]));
  const { status, stderr } = command(
    "run",
    "ringer",
    "bare.parquet",
    "-o",
    "out.csv",
    "--keep",
    "l1_et",
    "--engine",
    "wasm",
  );
  expect([status, read("out.csv").split("\n")[0]], stderr).toEqual([0, "l1_et,score,accept"]);
  const { accept } = await decisionsIn(path("out.csv"));
  expect(mean(accept.slice(0, electrons.length))).toBeCloseTo(0.964, 1);
  expect(mean(accept.slice(electrons.length))).toBeLessThan(0.05);
});

test("ready ring sums give the decisions of their cells", async () => {
  const { path, write } = workspace();
  const file = await writeParquet(path("cells.parquet"), columnsOf(regions.slice(0, 200)));
  const table: Record<string, number[]> = {};
  for await (const { regions: read } of (
    await calorimeter.openRegions(file, calorimeter.regionConfig())
  ).batches()) {
    const rings = ringer.sumRings(read, ringer.ringLayout());
    Object.assign(table, { roi_eta: [...read.eta], l1_et: [...read.etGeV] });
    for (let ring = 0; ring < 100; ring++)
      table[`ring${ring}`] = [...rings.filter((_, at) => at % 100 === ring)];
  }
  await run("ringer", file, path("cells.csv"));
  await run("ringer", write("rings.csv", csv(table)), path("sums.csv"), { columns: ["ring0..ring99"] });
  expect(await decisionsIn(path("sums.csv"))).toEqual(await decisionsIn(path("cells.csv")));
});

test("empty regions, zero sums and candidates outside the bins are rejected and counted", async () => {
  const { path } = workspace();
  const [electron] = electrons;
  const odd = [
    electron,
    { ...electron, cells: [] },
    {
      eta: 0,
      phi: 0,
      cells: [
        [2, 0, 0, 9],
        [2, 0, 0.05, -9],
      ] as Cell[],
    },
    { ...electron, etGeV: 10 },
  ];
  const { counts } = await run(
    "ringer",
    await writeParquet(path("odd.parquet"), columnsOf(odd)),
    path("out.csv"),
  );
  const { score, accept } = await decisionsIn(path("out.csv"));
  expect([accept, score.slice(1, 3), score.every(Number.isFinite)]).toEqual([[1, 0, 0, 0], [-32, -32], true]);
  expect(counts).toMatchObject({ Regions: 4, accepted: 1, empty: 2, "outside every bin": 1 });
});

const few = electrons.slice(0, 12);
const withCell = (cell: Cell) => columnsOf([few[0], { ...few[1], cells: [cell] }]);

test.each([
  ["MeV for GeV", columnsOf(few.map(inMeV)), {}, /row 0.*"l1_et" is .*set "unit": "MeV"/],
  ["GeV for MeV", columnsOf(few), { unit: "MeV" }, /set "unit": "GeV"/],
  ["cells alone in MeV", columnsOf(few.map((region) => ({ ...inMeV(region), etGeV: 30 }))), {}, /MeV/],
  [
    "soft cells alone in MeV",
    columnsOf([{ eta: 0, phi: 0, etGeV: 6, cells: [[2, 0, 0, 1500]] }]),
    {},
    /one were in MeV/,
  ],
  [
    "cells alone in GeV",
    columnsOf(few.map((region) => ({ ...region, etGeV: 3e4 }))),
    { unit: "MeV" },
    /one were in MeV/,
  ],
  ["NaN", withCell([2, 0, 0, Number.NaN]), {}, /row 1.*"cell_et" is NaN/],
  ["degrees", withCell([2, 0, 170, 5]), {}, /"cell_phi" is 170. Give radians/],
  ["an unknown layer", withCell([12, 0, 0, 5]), {}, /"cell_layer" is 12.*ignoredIds/],
  [
    "unequal lists",
    { ...withCell([2, 0, 0, 5]), cell_phi: [few[0].cells.map(() => 0), []] },
    {},
    /row 1.*has 1 cells, and "cell_phi" has 0/,
  ],
  ["a scalar for a list", columnsOf(few), { columns: { cellEta: "roi_eta" } }, /"roi_eta" is not a list/],
  ["a wrong name", columnsOf(few), { columns: { cellEnergy: "cell_e" } }, /"cell_et".*config's "columns"/],
  [
    "untrained settings",
    columnsOf(few),
    { thresholds: { efficiency: 0.99 } },
    /"thresholds".*trained with other values/,
  ],
])("%s is refused, and nothing is written", async (_, columns, config, message) => {
  const { path } = workspace();
  await expect(
    run("ringer", await writeParquet(path("in.parquet"), columns), path("out.csv"), { config }),
  ).rejects.toThrow(message);
  expect(existsSync(path("out.csv"))).toBe(false);
});

test("one odd region alone in a file's last batch is no mistake of units", async () => {
  const withCell = (energy) => ({ eta: 0, phi: 0, etGeV: 6, cells: [[2, 0, 0, energy]] });
  const columns = columnsOf([...new Array(2 ** 16).fill(withCell(5)), withCell(1500)]);
  const file = await writeParquet(workspace().path("in.parquet"), columns);
  const counts = [];
  const sample = await calorimeter.openRegions(file, await defaultConfig("ringer"));
  for await (const batch of sample.batches()) counts.push(batch.regions.count);
  expect(counts.at(-1)).toBe(1);
});

test("retraining on other names, MeV, total energies, another geometry and separate files reaches run and verify", async () => {
  const { path, write, json, run: command } = workspace();
  const columns = {
    eta: "Eta",
    phi: "Phi",
    et: "seedPt",
    cellLayer: "c.sampling",
    cellEta: "c.eta",
    cellPhi: "c.phi",
    cellEnergy: "c.e",
  };
  const ids = [40, 41, 42, 43, 12, 13, 14];
  const theirs = (list: Region[]) =>
    columnsOf(
      list.map(inMeV).map((region) => ({
        ...region,
        cells: region.cells.map(([layer, eta, phi, et]) => [ids[layer], eta, phi, et * Math.cosh(eta)]),
      })),
      Object.values(columns),
    );
  await writeParquet(path("zee.parquet"), theirs(electrons.slice(300)));
  await writeParquet(path("jets.parquet"), theirs(jets.slice(300)));
  await writeParquet(path("unseen.parquet"), theirs([...electrons.slice(0, 300), ...jets.slice(0, 300)]));
  const layers = calorimeter
    .regionConfig()
    .geometry.layers.map((layer, at) => ({ ...layer, ids: [ids[at]] }))
    .slice(1, 6);
  const config = {
    ...{
      columns,
      unit: "MeV",
      cellEnergy: "total",
      backgroundFiles: ["jets.parquet"],
      folds: 3,
      compare: false,
    },
    geometry: { layers, ignoredIds: [40, 14] },
    rings: { layers: layers.map(({ name }) => ({ layer: name, count: name === "EM1" ? 12 : 4 })) },
    network: { hidden: 3, steps: 300 },
    thresholds: { etEdgesGeV: [15, 32, 100], etaEdges: [0, 0.6], efficiency: 0.9, leastElectrons: 50 },
  };
  write("config.json", JSON.stringify(config));
  const studied = command(
    "study",
    "ringer",
    "--data",
    "zee.parquet",
    "--config",
    "config.json",
    "-o",
    "study",
  );
  expect(studied.status, studied.stderr).toBe(0);
  expect(json("study/build/report.json").inputs[0].shape).toEqual([28]);

  const { counts } = await run("ringer", path("unseen.parquet"), path("out.csv"), { from: path("study") });
  const { accept } = await decisionsIn(path("out.csv"));
  const isCentral = [...electrons.slice(0, 300), ...jets.slice(0, 300)].map(
    ({ eta }) => Math.abs(eta) <= 0.6,
  );
  expect(counts["outside every bin"]).toBe(isCentral.filter((central) => !central).length);
  expect(mean(accept.filter((_, row) => row < 300 && isCentral[row]))).toBeCloseTo(0.9, 1);
  expect(mean(accept.filter((_, row) => row >= 300 && isCentral[row]))).toBeLessThan(0.04);
  await expect(
    run("ringer", exampleFile, path("other.csv"), { config: { geometry: config.geometry } }),
  ).rejects.toThrow(/no "PS"/);
  if (!hasSimulator) return;
  const verified = command(
    "verify",
    "study/build",
    "--data",
    "study/rings.npz",
    "--events",
    "30",
    "--simulator",
    "icarus",
  );
  expect(verified.status, verified.stdout + verified.stderr).toBe(0);
});

test("the study compares every method, and draws every plot", async () => {
  const { path, read } = workspace();
  const config = { folds: 3, network: { steps: 150, ica: { components: 10, rounds: 20 } } };
  const { metrics } = await study("ringer", path("study"), { config, engine: "wasm" });
  expect(Object.keys(metrics.methods)).toEqual([
    "rings",
    "pca",
    "icaLinear",
    "ica",
    "segmentedIca",
    "pruned",
    "chosen",
  ]);
  for (const { auc } of [...Object.values(metrics.methods), metrics.integer])
    expect(auc.value).toBeGreaterThan(0.95);
  expect(metrics.methods.pruned.inputs).toBeLessThan(metrics.methods.ica.inputs);
  expect(metrics.cuts.tuned.efficiency.value).toBeCloseTo(0.964, 1);
  for (const name of [
    "roc",
    "efficiency-et",
    "efficiency-eta",
    "efficiency-phi",
    "efficiency-pileup",
    "efficiency-beam-shift",
    "ring-profiles",
  ])
    expect(read(`study/plots/${name}.svg`)).toContain("<svg");
  expect(read("study/report.html")).not.toMatch(/NaN|undefined/);
});

test("a study refuses labels that select too little, and one file as both classes", async () => {
  const twice = { data: exampleFile, config: { backgroundFiles: [exampleFile] } };
  await expect(study("ringer", workspace().path("study"), twice)).rejects.toThrow(
    /both signal and background/,
  );
  await expect(study("ringer", workspace().path("study"), { config: { signalLabel: 11 } })).rejects.toThrow(
    /0 signal.*signalLabel/,
  );
});
