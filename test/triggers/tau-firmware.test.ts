import { describe, expect, test } from "vitest";
import {
  evaluateModel,
  loadModel,
  loadProgram,
  openEmulator,
  ProgramBuilder,
  Random,
} from "../../src/index.ts";
import { divide } from "../../src/triggers/tau/program.ts";
import { binningSchema, fitThresholds } from "../../src/triggers/tau/thresholds.ts";
import { tau } from "../../src/triggers.ts";
import { inPackage } from "../support/command.ts";
import { type Cell, coarse, exampleRegions, fine, regionsOf } from "./ringer-support.ts";

const wasm = { engine: "wasm" } as const;
const layout = tau.imageLayout();
const filled = (pixels: Uint16Array) =>
  Object.fromEntries([...pixels.entries()].filter(([, count]) => count > 0));
const at = (row: number, column: number) => 12 * row + column;

describe("images", () => {
  test("hold the main layer's cells in 16 bits, across the seam in phi", () => {
    const [eta, phi] = [0.3125, Math.PI - fine / 2];
    const cells: Cell[] = [
      [2, eta, phi, 10],
      [2, eta, -phi, 1],
      [2, eta - 6 * 0.025, phi - 6 * fine, 0.025],
      [2, eta + 5 * 0.025, phi, 2000],
      [2, eta + 6 * 0.025, phi, 3],
      [2, eta, phi - 7 * fine, 3],
      [2, eta + 0.025, phi, -0.5],
      [3, eta, phi, 7],
    ];
    expect(filled(tau.pixelsOf(regionsOf({ eta, phi, cells }), layout))).toEqual({
      [at(6, 6)]: 800,
      [at(6, 7)]: 80,
      [at(0, 0)]: 2,
      [at(11, 6)]: 65535,
    });
  });

  test("have one cell in each pixel when the centre lies on a corner", () => {
    const cells = Array.from(
      { length: 256 },
      (_, cell): Cell => [2, 0.7 + ((cell >> 4) - 7.5) * 0.025, 1 + ((cell % 16) - 7.5) * fine, 1],
    );
    expect([...tau.pixelsOf(regionsOf({ eta: 0.7, phi: 1, cells }), layout)]).toEqual(
      new Array(144).fill(80),
    );
  });

  test("mirror about the centre", () => {
    const regions = regionsOf({ eta: 0, phi: 0, cells: [[2, 0.05, 6 * fine, 1]] });
    expect(filled(tau.pixelsOf(regions, layout, [-1, -1]))).toEqual({ [at(4, 0)]: 80 });
  });

  test("of all layers add up strips, and share a wide cell among its pixels", () => {
    const strips = [-3.5, 3.5].map((strip): Cell => [1, strip * 0.003125, 1.5 * fine, 1]);
    const regions = regionsOf({ eta: 0, phi: 0, cells: [...strips, [4, 0.0375, 1.5 * fine - coarse, 1.6]] });
    const pixels = filled(tau.pixelsOf(regions, tau.imageLayout(undefined, undefined, "all")));
    const block = (rows: number[], columns: number[], layer: number, count: number) =>
      rows.flatMap((row) => columns.map((column) => [(16 * row + column) * 7 + layer, count]));
    expect(pixels).toEqual(
      Object.fromEntries([
        ...block([8], [8, 9, 10, 11], 1, 40),
        ...block([8, 9, 10, 11], [4, 5, 6, 7], 4, 8),
      ]),
    );
  });
});

test("the division is exact, and equals the float image on the networks' grid", async () => {
  const builder = new ProgramBuilder("division");
  builder.output(
    "quotient",
    divide(builder.input("pixel", { bits: 16 }), builder.input("largest", { bits: 16 })),
  );
  const random = new Random(1);
  const pairs = Array.from({ length: 20_000 }, () => {
    const largest = random.choice([1, 65535, random.integer(1, 300), random.integer(1, 65535)]);
    const nearStep = Math.floor((largest * random.integer(0, 256)) / 256) + random.integer(0, 1);
    return [Math.min(nearStep, largest), largest];
  });
  const emulator = await openEmulator(builder.build(), wasm);
  const tensors = [0, 1].map((side) => Float64Array.from(pairs, (pair) => pair[side]));
  const quotients = [...emulator.run({ events: pairs.length, tensors }).tensors[0]];
  expect(quotients).toEqual(
    pairs.map(([pixel, largest]) => Math.min(255, Math.floor((256 * pixel) / largest))),
  );
  const floats = tau.dividedByMaximum(Uint16Array.from(pairs.flat()), 2);
  expect(quotients).toEqual(pairs.map((_, row) => Math.min(255, Math.floor(256 * floats[2 * row]))));
});

test("the firmware gives the scores of the shipped QONNX file", async () => {
  const regions = regionsOf(...(await exampleRegions()).slice(0, 40));
  const weights = await tau.readWeights();
  const pixels = tau.pixelsOf(regions, weights.layout);
  const images = tau.dividedByMaximum(pixels, 144);
  const model = await loadModel(inPackage("weights/tau/bi-real.onnx"));
  const expected = Array.from(
    regions.etGeV,
    (_, row) => evaluateModel(model, [images.subarray(144 * row, 144 * (row + 1))])[0][0],
  );
  expect([...(await tau.openTau(weights, wasm)).decide({ ...regions, pixels }).score]).toEqual(expected);
  expect(new Set(expected).size).toBeGreaterThan(30);
});

test("bins hold low < value <= high, and each has its threshold", async () => {
  const { network } = await tau.readWeights();
  const binning = binningSchema.parse({ etEdgesGeV: [5, 10, 20], etaEdges: [0, 0.5, 1] });
  const trigger = await tau.openTau({ network, binning, thresholds: [-16, 16, 16, -16] }, wasm);
  const etGeV = Float64Array.of(5, 5.001, 10, 10.001, 20, 20.001, 8, 8, -3);
  const eta = Float64Array.of(0, 0, -0.501, 0.5, -1, 0, 1.001, 20, 0);
  const { bin, accept } = trigger.decide({ etGeV, eta, pixels: new Uint16Array(9 * 144).fill(7) });
  expect([...bin]).toEqual([0, 1, 2, 3, 4, 0, 0, 0, 0]);
  expect([...accept]).toEqual([0, 1, 0, 0, 1, 0, 0, 0, 0]);
});

test("thresholds keep the share asked for, and a thin bin takes that of all", () => {
  const binning = binningSchema.parse({ efficiency: 0.8, etEdgesGeV: [5, 10, 20, 30], leastTaus: 5 });
  const scores = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, -5, -4, -3, -2, -1];
  expect(
    fitThresholds(
      scores,
      scores.map((score) => (score < 0 ? 2 : 1)),
      binning,
    ),
  ).toEqual([2, -4, -2]);
  expect(fitThresholds([tau.emptyScore], [1], binning)[0]).toBeGreaterThan(tau.emptyScore);
});

describe("networks", async () => {
  const examples = (await exampleRegions()).slice(0, 32);
  const lesson = {
    ...tau.imagesOf(regionsOf(...examples), layout),
    isSignal: Uint8Array.from(examples, ({ label }) => Number(label === 2)),
    weight: new Float64Array(32).fill(1),
    training: [...examples.keys()],
  };
  const trained = (name: tau.NetworkName) =>
    tau.fitNetwork(name, lesson, { ...wasm, epochs: 2, seed: 1, channels: 16, learnedLuts: 30_000 });

  test.each([
    ["cnn-large", 92_801, 32 * 92_576],
    ["cnn-small", 5921, 32 * 5864],
    ["bi-real", 4993, 4608 + 6 * 288],
  ] as const)("%s has %i parameters", async (name, parameters, weightBits) => {
    expect((await trained(name)).memory).toMatchObject({ parameters, weightBits });
  });

  test("the plain binary one counts bits, and has thresholds in place of batch norms", async () => {
    const { nodes } = await loadProgram((await trained("binary")).model);
    const blocks = nodes.flatMap((node) =>
      node.op === "matrix" && node.origin.includes("block") ? [node] : [],
    );
    expect(
      blocks.map(({ weights }) => new Set(weights.map((weight) => Math.abs(Number(weight)))).size),
    ).toEqual([1, 1]);
    expect(nodes.filter((node) => node.op === "binary" && node.kind === "multiply")).toEqual([]);
  });
});
