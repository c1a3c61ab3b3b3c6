import fc from "fast-check";
import { expect, test } from "vitest";
import { ringer } from "../../src/triggers.ts";
import { type Cell, coarse, fine, type Region, regionsOf } from "./ringer-support.ts";

const { ringLayout, sumRings, findCentres, normalizeRings, showerShapes } = ringer;
const layout = ringLayout();
const filled = (rings: Float64Array) =>
  Object.fromEntries(
    [...rings.entries()].filter(([, sum]) => sum !== 0).map(([ring, sum]) => [ring, Number(sum.toFixed(3))]),
  );
const ringsOf = (cells: Cell[], settings = {}) =>
  filled(sumRings(regionsOf({ eta: 0, phi: 0, cells }), ringLayout(settings)));

/** The definition, word for word. */
function plainRings({ eta, phi, cells }: Region) {
  const gap = (from: number, to: number) => Math.abs(Math.atan2(Math.sin(from - to), Math.cos(from - to)));
  const energy = (cell: Cell) => cell[3] * Math.cosh(cell[1]);
  const hottest = (layer: number, around: number[], reach: number) => {
    const near = cells.filter(
      (cell) => cell[0] === layer && Math.abs(cell[1] - around[0]) < reach && gap(cell[2], around[1]) < reach,
    );
    return near.sort((left, right) => energy(right) - energy(left))[0]?.slice(1, 3) ?? around;
  };
  const centre = hottest(2, [eta, phi], 0.15 + 1e-9);
  return layout.layers.flatMap(({ source, count, stepEta, stepPhi }) => {
    const [peakEta, peakPhi] = hottest(source, centre, 0.05 - 1e-9);
    const rings = new Array(count).fill(0);
    for (const cell of cells.filter(([layer]) => layer === source)) {
      const distance = Math.max(Math.abs(cell[1] - peakEta) / stepEta, gap(cell[2], peakPhi) / stepPhi);
      const ring = Math.floor(distance) + (distance - Math.floor(distance) > 0.5 + 1e-9 ? 1 : 0);
      if (ring < count) rings[ring] += energy(cell) / Math.cosh(peakEta);
    }
    return rings;
  });
}

const widths = [
  [0.025, coarse],
  [0.003125, coarse],
  [0.025, fine],
  [0.05, fine],
  [0.1, coarse],
  [0.1, coarse],
  [0.2, coarse],
];

test("rings equal their definition, for cells in any order and across the seam in phi", () => {
  const offset = fc.integer({ min: -200, max: 200 });
  const place = fc.tuple(fc.integer({ min: -95, max: 95 }), fc.constantFrom(-128, -126, 0, 40, 125, 127));
  const draws = fc.array(fc.tuple(fc.integer({ min: 0, max: 6 }), offset, offset), {
    maxLength: 300,
    size: "max",
  });
  fc.assert(
    fc.property(place, draws, fc.boolean(), ([column, row], list, isSorted) => {
      const [eta, phi] = [(column + 0.5) * 0.025, (row + 0.5) * fine];
      const onGrid = (value: number, width: number) => (Math.floor(value / width) + 0.5) * width;
      const cells = list.map(([layer, alongEta, alongPhi], at): Cell => {
        const azimuth = onGrid(phi + alongPhi / 1000, widths[layer][1]);
        return [
          layer,
          onGrid(eta + alongEta / 1000, widths[layer][0]),
          Math.atan2(Math.sin(azimuth), Math.cos(azimuth)),
          Math.sin(at + 1) + 0.5,
        ];
      });
      if (isSorted) cells.sort(([left], [right]) => left - right);
      const rings = sumRings(regionsOf({ eta: 0, phi: 0, cells: [] }, { eta, phi, cells }), layout).subarray(
        100,
      );
      const wanted = plainRings({ eta, phi, cells });
      expect(Math.max(...rings.map((sum, ring) => Math.abs(sum - wanted[ring])))).toBeLessThan(1e-3);
    }),
    { seed: 1, numRuns: 60, endOnFailure: true },
  );
});

test("the layers hold the 100 rings of ATLAS, or the inner 50", () => {
  expect(layout.layers.map(({ first }) => first)).toEqual([0, 8, 72, 80, 88, 92, 96]);
  expect([layout.count, ringLayout({ halfRings: true }).count]).toEqual([100, 50]);
});

test("the first cell wins a tie, a negative one can win, and the window's edge is outside it", () => {
  expect(
    ringsOf([
      [2, 0, -fine, 5],
      [2, 0, fine, 5],
      [2, 0, 2 * fine, 1],
    ]),
  ).toEqual({ 72: 5, 74: 5, 75: 1 });
  expect(
    ringsOf([
      [0, 0.025, 0, -0.2],
      [0, 0.05, 0, 3],
    ]),
  ).toEqual({ 0: -0.2, 1: 3.003 });
});

test("with a global centre, an exact half rounds down", () => {
  const cells: Cell[] = [
    [3, 0.025, 0, 1],
    [3, -0.075, 0, 2],
  ];
  expect(ringsOf(cells, { globalCentre: true })).toEqual({ 80: 1, 81: 2.006 });
});

test("a noise cut drops soft and negative cells", () => {
  expect(
    ringsOf(
      [
        [2, 0, 0, 5],
        [2, 0, fine, 0.08],
        [2, 0, -fine, 0.09],
        [2, 0, 2 * fine, -1],
      ],
      { noiseCut: 3 },
    ),
  ).toEqual({ 72: 5, 73: 0.09 });
});

test("a centre is the hottest cell, its cluster's barycentre, or the one given", () => {
  const regions = regionsOf({
    eta: 0,
    phi: 0,
    cells: [
      [2, 0, 2 * fine, 3],
      [2, 0, 3 * fine, 1],
      [2, 0, 7 * fine, 9],
    ],
  });
  const centres = (["hottestCell", "cluster", "given"] as const).map(
    (centre) => findCentres(regions, ringLayout({ centre })).phi[0] / fine,
  );
  expect(centres.map((centre) => Number(centre.toFixed(4)))).toEqual([2, 2.25, 0]);
});

const small = ringLayout({
  layers: [
    { layer: "EM1", count: 4 },
    { layer: "EM2", count: 1 },
    { layer: "HAD1", count: 2 },
  ],
});
const normalized = (rings: number[], settings: object) =>
  [...normalizeRings(Float64Array.from(rings), small, settings)].map((value) => Number(value.toFixed(6)));

test.each([
  [{ mode: "none" }, [0.8, 0.15, 0.04, 0.01, 1, 1.5, 0.5]],
  [{ mode: "total" }, [0.2, 0.0375, 0.01, 0.0025, 0.25, 0.375, 0.125]],
  [{ mode: "section" }, [0.4, 0.075, 0.02, 0.005, 0.5, 0.75, 0.25]],
  [{ mode: "layer" }, [0.8, 0.15, 0.04, 0.01, 1, 0.75, 0.25]],
  [{ mode: "sequential" }, [0.8, 0.75, 0.04, 0.01, 1, 0.75, 1]],
  [{ layers: { HAD1: "none" } }, [0.2, 0.0375, 0.01, 0.0025, 0.25, 1.5, 0.5]],
])("normalisation %j", (settings, wanted) => {
  expect(normalized([0.8, 0.15, 0.04, 0.01, 1, 1.5, 0.5], settings)).toEqual(wanted);
});

test("small, zero and negative sums have defined divisors", () => {
  expect(normalized([0.04, -0.08, 0.02, 0, 0, 0.04, 0.01], { mode: "sequential" })).toEqual([
    0.5, -1, 0.25, 0, 0, 0.8, 0.2,
  ]);
  expect(normalized([1, -1, 0, 0, 0, 0, 0], {})).toEqual([1, -1, 0, 0, 0, 0, 0]);
  expect(normalized([1, -3, 0, 0, 0, 0, 0], {})).toEqual([0.5, -1.5, 0, 0, 0, 0, 0]);
  expect(() => normalized([], { layers: { HAD: "none" } })).toThrow(/"HAD" has no rings.*"HAD1"/);
});

test("shower shapes follow their windows", () => {
  const strip = (index: number, et: number): Cell => [1, (index + 0.5) * 0.003125, 0, et];
  const cells: Cell[] = [
    [2, 0, 0, 12],
    [2, 0.025, 0, 4],
    [2, 0.05, 0, 4],
    [2, 0.1, 0, 9],
    strip(0, 2),
    strip(1, 1),
    strip(5, 1),
    [4, 0.05, 0, 2],
    [4, 0.15, 0, 7],
    [5, 0, 0, 3],
  ];
  const [shape, empty] = showerShapes(
    regionsOf({ eta: 0, phi: 0, cells }, { eta: 0, phi: 0, cells: [] }),
    layout,
  );
  const wanted = { etGeV: 20, rCore: 0.8, eRatio: 1 / 3, rHad: 0.1, f1: 0.2, widthEta: 0.0108, distance: 0 };
  for (const [name, value] of Object.entries(wanted))
    expect(shape[name], name).toBeCloseTo(value, name === "widthEta" ? 4 : 2);
  expect(Object.values(empty)).toEqual(new Array(8).fill(0));
});
