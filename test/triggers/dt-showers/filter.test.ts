import { expect, test } from "vitest";
import { estimateHardware, Random } from "../../../src/index.ts";
import { firmwareDesigns } from "../../../src/triggers/dt-showers/firmware.ts";
import { type Chamber, facingSector } from "../../../src/triggers/dt-showers/geometry.ts";
import type { Shower } from "../../../src/triggers/dt-showers/showers.ts";
import type { Stub } from "../../../src/triggers/dt-showers/stub-fit.ts";
import { dtShowers } from "../../../src/triggers.ts";
import { chamberAt } from "./support.ts";

const { BarrelFilter, barrel, dtDefaults, globalPoint, matchMarginCm, wirePosition } = dtShowers;

const stubIn = (chamber: Chamber, x: number, slope: number, sl = 0): Stub => {
  const z = sl === 0 ? 0 : chamber.layers[sl - 1][1].z;
  return { chamber, sl, x, z, slope, quality: 8, bx: 0, t0: 500, hits: [], sides: [], residualCm2: 0 };
};
const showerIn = (chamber: Chamber, minWire: number, maxWire: number, sl = 1, bx = 20): Shower => ({
  chamber,
  sl,
  minWire,
  maxWire,
  bx,
  nHits: 8,
});

async function filtered(events: { stubs: Stub[]; showers: Shower[] }[], config = {}) {
  const filter = await BarrelFilter.open(barrel, { ...dtDefaults.filter, ...config }, { engine: "wasm" });
  return filter.filter(events);
}

/** Cramer's rule as published, in the detector's own x-y plane. */
function exactMatch(stub: Stub, { chamber, sl, minWire, maxWire }: Shower) {
  const layer = chamber.layers[sl - 1][1];
  const [a, b] = [minWire, maxWire].map((wire) => globalPoint(chamber, wirePosition(layer, wire), layer.z));
  const [p, q] = [0, 1].map((step) => globalPoint(stub.chamber, stub.x + step * stub.slope, stub.z + step));
  const cross = (to: number[]) => (to[0] - a[0]) * (q[1] - p[1]) - (to[1] - a[1]) * (q[0] - p[0]);
  const [D, N] = [cross(b), cross(p)];
  const apart = Math.abs(facingSector(stub.chamber) - facingSector(chamber));
  const isTried =
    stub.chamber.wheel === chamber.wheel &&
    stub.chamber.station !== chamber.station &&
    Math.min(apart, 12 - apart) <= 2;
  const marginCm =
    isTried && D !== 0 ? Math.min(Math.abs(N), Math.abs(N - D)) / Math.hypot(1, stub.slope) : Infinity;
  return {
    matches: isTried && D !== 0 && N * Math.sign(D) >= 0 && N * Math.sign(D) <= Math.abs(D),
    marginCm,
  };
}

test("integer matching equals exact geometry outside the margin, and gives each pair once", async () => {
  const random = new Random(5);
  const events = Array.from({ length: 200 }, () => {
    const wheel = random.integer(-2, 1);
    const chambers = barrel.chambers.filter(
      (chamber) => chamber.wheel === wheel + Number(random.uniform() < 0.2),
    );
    const spread = () => random.choice([-1, 1, 2 * random.uniform() - 1, 2 * random.uniform() - 1]);
    const some = (count: number) => Array.from({ length: count }, () => random.choice(chambers));
    const wires = (chamber: Chamber) => chamber.layers[0][1].lastWire;
    return {
      stubs: some(150).map((chamber) =>
        stubIn(chamber, spread() * 2.2 * wires(chamber), spread(), random.choice([0, 1, 3])),
      ),
      showers: some(30).map((chamber) => {
        const [low, high] = [0, 1]
          .map(() => 1 + Math.round(((spread() + 1) / 2) * (wires(chamber) - 1)))
          .sort((a, b) => a - b);
        return showerIn(chamber, low, high, random.choice([1, 3]));
      }),
    };
  });
  let [worstCm, total] = [0, 0];
  for (const [at, { matches, duplicates }] of (await filtered(events)).entries()) {
    expect(duplicates).toBeGreaterThan(0);
    for (const shower of events[at].showers) {
      const stubs = matches.filter((match) => match.shower === shower).map(({ stub }) => stub);
      expect(new Set(stubs).size).toBe(stubs.length);
      total += stubs.length;
      for (const stub of events[at].stubs) {
        const exact = exactMatch(stub, shower);
        if (exact.matches !== stubs.includes(stub)) worstCm = Math.max(worstCm, exact.marginCm);
      }
    }
  }
  expect(total).toBeGreaterThan(5000);
  expect(worstCm).toBeLessThan(matchMarginCm);
});

test("theta stubs confirm or contradict a match", async () => {
  const [inner, outer] = [chamberAt(2, 3, 1), chamberAt(2, 3, 2)];
  const withTheta = (...slopes: number[]) => ({
    stubs: [stubIn(inner, 0, 0), ...slopes.map((slope) => stubIn(inner, 0, slope, 2))],
    showers: [showerIn(outer, 1, 60), showerIn(outer, 4, 9, 2)],
  });
  // A slope of 1.2 reaches the next station at -98 cm, near wire 6.
  const events = [withTheta(1.2), withTheta(0.6), withTheta()];
  const thetas = async (theta: string) =>
    (await filtered(events, { theta })).map(({ matches }) => matches.map((match) => match.theta));
  expect(await thetas("report")).toEqual([[1], [-1], [0]]);
  expect(await thetas("veto")).toEqual([[1], [], [0]]);
  expect(await thetas("require")).toEqual([[1], [], []]);
});

test("the quartiles of the profile make a shorter segment", async () => {
  const profile = Array.from({ length: 60 }, (_, at): number =>
    at === 0 || at === 59 ? 1 : at === 4 || at === 9 ? 3 : 0,
  );
  const events = [
    {
      stubs: [stubIn(chamberAt(2, 3, 1), 0, 0)],
      showers: [{ ...showerIn(chamberAt(2, 3, 2), 1, 60), profile }],
    },
  ];
  expect((await filtered(events))[0].matches).toHaveLength(1);
  expect((await filtered(events, { segment: "quartiles" }))[0].matches).toHaveLength(0);
});

test("two showers are flagged if they are near in azimuth, wheel and time", async () => {
  // They lie on either side of phi = 0, and of the orbit's end.
  const first = showerIn(chamberAt(-1, 1, 2), 34, 42, 1, 3563);
  const second = (wheel: number, sector: number, bx: number) =>
    showerIn(chamberAt(wheel, sector, 3), 22, 28, 3, bx);
  const others = [
    second(-2, 1, 3566),
    second(1, 1, 3563),
    second(-1, 2, 3563),
    second(-1, 1, 3568),
    { ...first, sl: 3 },
  ];
  const events = others.map((other) => ({ stubs: [] as Stub[], showers: [first, other] }));
  events.push({ stubs: [stubIn(chamberAt(-1, 1, 1), -30, 0)], showers: events[0].showers });
  const flags = (await filtered(events)).map(({ pairs }) => pairs.map(({ isIsolated }) => isIsolated));
  expect(flags).toEqual([[true], [], [], [], [], [false]]);
});

test("finder and matcher take under half of the published areas", async () => {
  const { link, matcher } = firmwareDesigns(dtDefaults);
  const finder = await estimateHardware(link.program, link.options);
  expect(Math.max(finder.estimate.lut, finder.estimate.ff) / 2).toBeLessThan(1250);
  expect(finder.latencyNs).toBeLessThan(20);
  const { estimate } = await estimateHardware(matcher.program, matcher.options);
  expect(estimate.lut).toBeLessThan(2150);
  expect(estimate.ff).toBeLessThan(2800);
});
