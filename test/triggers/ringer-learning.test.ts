import { expect, test } from "vitest";
import { Random } from "../../src/index.ts";
import { calorimeter, ringer } from "../../src/triggers.ts";

const { fitIca, fitPca, fitSegmentedIca, project, foldProjection, scoresOf, relevanceOf, spIndex, bestSp } =
  ringer;
const tableOf = (rows: number[][]) => ({
  rows: rows.length,
  columns: rows[0].length,
  values: Float64Array.from(rows.flat()),
});
const dot = (left: readonly number[], right: readonly number[]) =>
  left.reduce((sum, value, at) => sum + value * right[at], 0);

const mixing = [
  [1, 0.5, 0.2, -1],
  [0.3, 1, -0.7, 0.4],
  [-0.6, 0.2, 1, 0.9],
  [0.8, -0.9, 0.1, 1],
];
const sources = Array.from({ length: 2000 }, (_, t) => [
  Math.sin(0.131 * t),
  (t * 0.037) % 1,
  Math.sign(Math.sin(0.053 * t + 1)),
  Math.sin(0.71 * t) ** 9,
]);
const mixed = sources.map((source) => mixing.map((row) => dot(row, source) + 3));

/** `components_` of scikit-learn 1.9's FastICA(fun, whiten="unit-variance", tol=1e-12) on `mixed`. */
const scikitLearn = {
  logCosh: [
    [0.75661, 0.26476, -0.04347, 0.69172],
    [-0.47814, 0.34521, -0.6609, -0.01903],
    [0.93813, 1.89255, 1.23648, -0.95054],
    [0.54788, -0.88852, -0.64853, -0.83508],
  ],
  gaussian: [
    [0.75677, 0.26451, -0.04367, 0.69148],
    [-0.47805, 0.34516, -0.66094, -0.01917],
    [0.93822, 1.89241, 1.23641, -0.95065],
    [0.54759, -0.88889, -0.64861, -0.83515],
  ],
  kurtosis: [
    [-0.75541, -0.26772, 0.0405, -0.69432],
    [0.47901, -0.34491, 0.66121, 0.01645],
    [-0.93682, -1.894, -1.23676, 0.94955],
    [0.55101, -0.88463, -0.64787, -0.8341],
  ],
};

test.each(Object.entries(scikitLearn))(
  "FastICA with %s equals scikit-learn's up to order and sign",
  async (contrast, wanted) => {
    const { matrix, converged } = await fitIca(tableOf(mixed), { contrast, tolerance: 1e-12 });
    expect([converged, matrix.length]).toEqual([true, 4]);
    for (const row of wanted) {
      const gaps = matrix.flatMap((own) =>
        [1, -1].map((sign) => Math.hypot(...row.map((value, at) => value - sign * own[at]))),
      );
      expect(Math.min(...gaps)).toBeLessThan(3e-5);
    }
  },
);

test.each(["symmetric", "deflation"] as const)(
  "%s FastICA unmixes known sources, though a column repeats others",
  async (method) => {
    const samples = tableOf(mixed.map((row) => [...row, 1 - row[0] - row[1]]));
    const projection = await fitIca(samples, { method, seed: 5 });
    const { columns, values } = project(projection, samples);
    expect(columns).toBe(4);
    for (const source of [0, 1, 2, 3]) {
      const truth = sources.map((row) => row[source]);
      const mean = truth.reduce((sum, value) => sum + value) / truth.length;
      const length = Math.hypot(...truth.map((value) => value - mean)) * Math.sqrt(truth.length);
      const correlations = [0, 1, 2, 3].map(
        (own) => Math.abs(dot(truth, [...values.filter((_, at) => at % 4 === own)])) / length,
      );
      expect(Math.max(...correlations)).toBeCloseTo(1, 2);
    }
  },
);

test("FastICA reports that it ran out of rounds, and refuses NaN", async () => {
  expect((await fitIca(tableOf(mixed), { rounds: 1 })).converged).toBe(false);
  await expect(fitIca(tableOf([[1], [Number.NaN]]))).rejects.toThrow(/finite numbers/);
});

test("PCA keeps a share of the variance, and segmented ICA is block diagonal", async () => {
  const axes = tableOf([
    [3, 0, 0],
    [-3, 0, 0],
    [0, 2, 0],
    [0, -2, 0],
    [0, 0, 1],
    [0, 0, -1],
  ]);
  const kept = await Promise.all([0.6, 0.9, 1].map((varianceShare) => fitPca(axes, { varianceShare })));
  expect(kept.map(({ matrix }) => matrix.length)).toEqual([1, 2, 3]);
  expect(Math.abs(kept[0].matrix[0][0])).toBeCloseTo(1 / Math.sqrt(3));
  const { matrix } = await fitSegmentedIca(tableOf(mixed), [[0, 1, 2], [3]]);
  expect(matrix.map((row) => row.map((value) => Number(value !== 0)).join(""))).toEqual([
    "1110",
    "1110",
    "1110",
    "0001",
  ]);
});

test("folding a projection into the first layer changes no score", async () => {
  const [samples, projection] = [tableOf(mixed), await fitIca(tableOf(mixed))];
  const perceptron = {
    weights: [
      [1, -2, 0.5, 0],
      [0.3, 0.1, -1, 2],
    ],
    biases: [0.2, -1],
    output: [2, -3],
    offset: 1,
    isLinear: false,
  };
  const [apart, folded] = [
    scoresOf(perceptron, project(projection, samples)),
    scoresOf(foldProjection(perceptron, projection), samples),
  ];
  expect(Math.max(...apart.map((score, row) => Math.abs(score - folded[row])))).toBeLessThan(1e-12);
});

test("relevance finds the inputs that a network needs", async () => {
  const random = new Random(3);
  const rows = Array.from({ length: 1500 }, () => [random.normal(), random.normal(), random.normal()]);
  const labels = {
    isSignal: Uint8Array.from(rows, ([first, , third]) => Number(first ** 2 + third < 1)),
    weight: new Float64Array(1500).fill(1),
  };
  const perceptron = await ringer.trainPerceptron(tableOf(rows), labels, {
    hidden: 4,
    steps: 400,
    weightDecay: 1e-3,
    seed: 1,
  });
  const [first, second, third] = relevanceOf(perceptron, tableOf(rows), labels);
  expect(second.change).toBeLessThan(0.01 * Math.min(first.change, third.change));
  expect([first, second, third].map(({ spDrop }) => spDrop > 0.05)).toEqual([true, false, true]);
});

test("the SP index has its published values, and is maximised over thresholds", () => {
  expect(spIndex(0.964, 0.039)).toBeCloseTo(0.9625, 4);
  expect(spIndex(0.964, 0.039, "2007")).toBeCloseTo(1.783, 3);
  const roc = new calorimeter.Roc({
    score: [1, 2, 3, 4, 5],
    isSignal: [0, 1, 0, 1, 1],
    weight: [1, 1, 3, 1, 1],
  });
  expect(bestSp(roc)).toMatchObject({ threshold: 4, efficiency: 2 / 3, falseAlarm: 0 });
  expect(roc.atEfficiency(0.9)).toEqual({ threshold: 2, efficiency: 1, falseAlarm: 0.75 });
  expect(roc.area.value).toBeCloseTo(0.75);
});

test("thresholds follow pile-up where scores do, stay flat elsewhere, and pool thin bins", () => {
  const random = new Random(2);
  const rows = Array.from({ length: 8010 }, (_, row) => row);
  const [bin, pileup] = [
    rows.map((row) => 1 + Math.floor(row / 4000)),
    rows.map(() => random.integer(10, 80)),
  ];
  const score = rows.map((row) => 5 + random.normal() - (bin[row] === 1 ? 0.03 * pileup[row] : 0));
  const ones = rows.map(() => 1);
  const config = ringer.thresholdsSchema.parse({
    etEdgesGeV: [0, 20, 30, 40, 50],
    etaEdges: [0, 1],
    efficiency: 0.9,
  });
  const [sloped, flat, thin, unfilled] = ringer.fitThresholds(
    { score, bin, pileup, isSignal: ones, weight: ones },
    rows,
    config,
  );
  expect(sloped.slope).toBeCloseTo(-0.03, 2);
  expect(Math.abs(sloped.offset - (5 - 1.2816))).toBeLessThan(0.2);
  expect(flat.slope).toBe(0);
  expect(score.filter((value, row) => bin[row] === 2 && value > flat.offset)).toHaveLength(3600);
  expect(thin).toEqual({ ...unfilled, electrons: 10 });
});

test("tuned cuts spend their losses where the jets are", () => {
  const electrons = Array.from({ length: 100 }, (_, at) => ({
    etGeV: 30,
    eta: 0,
    rCore: at,
    eRatio: (at * 7) % 100,
    rHad: (at * 13) % 100,
  }));
  const jets = electrons.map(({ rCore }) => ({ etGeV: 30, eta: 0, rCore: 50, eRatio: rCore / 5, rHad: 50 }));
  const labels = { isSignal: new Uint8Array(200).fill(1, 0, 100), weight: new Float64Array(200).fill(1) };
  const cuts = ringer.tuneCuts([...electrons, ...jets], labels, 0.9);
  expect(
    [electrons, jets].map((list) => list.filter((each) => ringer.passesCuts(each, cuts)).length),
  ).toEqual([90, 50]);
});

test("matching weights give the background the signal's spectrum", () => {
  const etGeV = Float64Array.from({ length: 3000 }, (_, row) =>
    row < 1000 ? row / 10 : 100 * ((row - 1000) / 2000) ** 2,
  );
  const isSignal = new Uint8Array(3000).fill(1, 0, 1000);
  const weights = calorimeter.matchingWeights(etGeV, isSignal);
  expect(
    weights.reduce((sum, weight, row) => sum + (!isSignal[row] && etGeV[row] < 30 ? weight : 0), 0),
  ).toBeCloseTo(300);
});
