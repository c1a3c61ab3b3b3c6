import { cpSync } from "node:fs";
import { expect, test } from "vitest";
import { emulate, openEmulator, readColumns, verify } from "../../src/index.ts";
import { calorimeter, run, study, tau } from "../../src/triggers.ts";
import { inPackage, workspace } from "../support/command.ts";
import {
  type Cell,
  columnsOf,
  decisionsIn,
  exampleFile,
  exampleRegions,
  hasSimulator,
  inMeV,
  mean,
  regionsOf,
  writeParquet,
} from "./ringer-support.ts";

const wasm = { engine: "wasm" } as const;
const inRange = (await exampleRegions()).filter(({ etGeV }) => etGeV > 5 && etGeV < 30);
const [taus, jets] = [2, 0].map((wanted) => inRange.filter(({ label }) => label === wanted));

function aucOf(score: number[]) {
  const isSignal = Uint8Array.from(score, (_, row) => Number(row < taus.length));
  const etGeV = Float64Array.from([...taus, ...jets], (region) => region.etGeV);
  return new calorimeter.Roc({ score, isSignal, weight: calorimeter.matchingWeights(etGeV, isSignal) }).area
    .value;
}

test("run needs only the regions and their cells, and keeps taus", async () => {
  const { path, run: command, read } = workspace();
  await writeParquet(path("bare.parquet"), columnsOf([...taus, ...jets]));
  const { status, stderr } = command("run", "tau", "bare.parquet", "-o", "out.csv", "--engine", "wasm");
  expect([status, read("out.csv").split("\n")[0]], stderr).toEqual([0, "score,accept"]);
  const { score, accept } = await decisionsIn(path("out.csv"));
  expect(aucOf(score)).toBeGreaterThan(0.76);
  expect(mean(accept.slice(0, taus.length))).toBeCloseTo(0.9, 1);
  expect(mean(accept.slice(taus.length))).toBeLessThan(0.65);
});

test("empty images and candidates outside the bins are rejected and counted, and saturation is told", async () => {
  const { path } = workspace();
  const narrow = {
    eta: 0,
    phi: 0,
    etGeV: 12,
    cells: [
      [2, 0, 0, 8],
      [2, 0.025, 0, 2],
      [2, 0.1, 0, -1],
    ] as Cell[],
  };
  const odd = [
    narrow,
    { ...narrow, cells: [] },
    {
      ...narrow,
      cells: [
        [2, 0, 0, -3],
        [4, 0, 0, 20],
      ] as Cell[],
    },
    { ...narrow, etGeV: 4 },
    { ...narrow, eta: 2, cells: [[2, 2, 0, 900]] as Cell[] },
  ];
  const { counts, warnings } = await run(
    "tau",
    await writeParquet(path("odd.parquet"), columnsOf(odd)),
    path("out.csv"),
    wasm,
  );
  const { score, accept } = await decisionsIn(path("out.csv"));
  expect([accept, score.slice(1, 4), score.every(Number.isFinite)]).toEqual([
    [1, 0, 0, 0, 0],
    [-17, -17, score[0]],
    true,
  ]);
  expect(counts).toEqual({ Regions: 5, accepted: 1, empty: 2, "outside every bin": 2 });
  expect(warnings).toEqual([expect.stringMatching(/^1 pixel did not fit 16 bits/)]);
});

test("MeV given for GeV is caught, and gives the same decisions once declared", async () => {
  const { path } = workspace();
  const few = taus.slice(0, 50).map((region) => ({
    ...region,
    cells: region.cells.map(([layer, eta, phi, et]): Cell => [layer, eta, phi, Math.round(80 * et) / 80]),
  }));
  const file = await writeParquet(path("mev.parquet"), columnsOf(few.map(inMeV)));
  await expect(run("tau", file, path("out.csv"), wasm)).rejects.toThrow(/set "unit": "MeV"/);
  await run("tau", file, path("mev.csv"), { ...wasm, config: { unit: "MeV" } });
  await run("tau", await writeParquet(path("gev.parquet"), columnsOf(few)), path("gev.csv"), wasm);
  expect(await decisionsIn(path("mev.csv"))).toEqual(await decisionsIn(path("gev.csv")));
});

test.each([
  [{ image: { size: 8 } }, /"image".*trained with other values/],
  [{ thresholds: { efficiency: 0.5 } }, /"thresholds".*trained with other values/],
  [{ geometry: { mainLayer: "EM3" } }, /another layer or cell size/],
  [{ thresholds: { etEdgesGeV: [10, 5] } }, /etEdgesGeV.*must rise/s],
])("run refuses the config %j", async (config, message) => {
  await expect(run("tau", exampleFile, workspace().path("out.csv"), { config })).rejects.toThrow(message);
});

test.each([
  [{ thresholds: [0] }, /each bin needs one threshold/],
  [{ image: { size: 8 } }, /not the one that bi-real.onnx takes/],
])("weights with %j are refused", async (change, message) => {
  const { folder, json, write } = workspace();
  cpSync(inPackage("weights/tau"), folder, { recursive: true });
  write("tau.json", JSON.stringify({ ...json("tau.json"), ...change }));
  await expect(tau.readWeights(folder)).rejects.toThrow(message);
});

test("a study of images that are all empty is refused", async () => {
  const { path } = workspace();
  const some = [...taus.slice(0, 60), ...jets.slice(0, 60)];
  const columns = columnsOf(some.map((region) => ({ ...region, eta: region.eta + 1 })));
  const data = await writeParquet(path("far.parquet"), { ...columns, label: some.map(({ label }) => label) });
  await expect(study("tau", path("out"), { data })).rejects.toThrow(/no region has energy in EM2/);
});

test("retraining from other names, in MeV, with the classes apart, reaches run and verify", async () => {
  const { path, json, read } = workspace();
  const columns = {
    eta: "seedEta",
    phi: "seedPhi",
    et: "seedEt",
    cellLayer: "sampling",
    cellEta: "cEta",
    cellPhi: "cPhi",
    cellEnergy: "cEt",
  };
  const [signal, background] = await Promise.all(
    [taus, jets].map((regions, at) =>
      writeParquet(path(`${at}.parquet`), columnsOf(regions.map(inMeV), Object.values(columns))),
    ),
  );
  const config = {
    columns,
    unit: "MeV",
    backgroundFiles: [background],
    folds: 3,
    epochs: 10,
    channels: 4,
    image: { size: 8 },
    thresholds: { efficiency: 0.8, etEdgesGeV: [6, 12, 100], etaEdges: [0, 0.4, 1] },
    compare: ["cnn-small"],
    target: "generic",
  };
  const { warnings } = await study("tau", path("mine"), { ...wasm, data: signal, config });
  const { networks, decisions } = json("mine/metrics.json");
  expect(Object.keys(networks)).toEqual(["cnn-small", "cnn-small-8bit", "bi-real"]);
  expect(networks["bi-real"].auc.value).toBeGreaterThan(0.65);
  expect(networks["cnn-small-8bit"].auc.value).toBeCloseTo(networks["cnn-small"].auc.value, 2);
  expect(networks["cnn-small-8bit"].firmware.estimate.lut).toBeGreaterThan(
    networks["bi-real"].firmware.estimate.lut,
  );
  expect(warnings).toEqual([expect.stringMatching(/outside every bin/)]);
  expect(read("mine/report.html")).toContain("AUC against latency");

  await run("tau", [signal, background], path("out.csv"), { ...wasm, from: path("mine") });
  const { score, accept } = await decisionsIn(path("out.csv"));
  expect(aucOf(score)).toBeGreaterThan(0.65);
  expect(mean(accept.slice(0, taus.length))).toBeCloseTo(decisions.efficiency.value, 1);

  await emulate(path("mine/build"), path("mine/pixels.npz"), path("build.csv"), wasm);
  const built = [...(await readColumns(path("build.csv"))).columns.score.values];
  expect(built.length).toBeGreaterThan(500);
  expect(built.filter((value) => !score.includes(Number(value)))).toEqual([]);

  const pixels = tau.pixelsOf(regionsOf(...taus), tau.imageLayout(undefined, { size: 8, stepMeV: 12.5 }));
  const images = { events: taus.length, tensors: [tau.dividedByMaximum(pixels, 64)] };
  for (const name of ["bi-real", "cnn-small-8bit"]) {
    const forms = await Promise.all(
      [name, `${name}_qonnx`].map((file) => openEmulator(path(`mine/models/${file}.onnx`), wasm)),
    );
    const [plain, qonnx] = forms.map((form) => [...form.run(images).tensors[0]]);
    expect(plain).toEqual(qonnx);
    expect(
      name !== "bi-real" || plain.every((value, row) => [value, tau.emptyScore].includes(score[row])),
    ).toBe(true);
  }

  if (!hasSimulator) return;
  const checked = await verify(path("mine/build"), {
    ...wasm,
    data: path("mine/pixels.npz"),
    events: 4,
    simulator: "icarus",
  });
  expect(checked.passed).toBe(true);
});
