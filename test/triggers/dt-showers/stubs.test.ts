import { describe, expect, test } from "vitest";
import type { Hit } from "../../../src/triggers/dt-showers/link.ts";
import { type Fit, lineAt } from "../../../src/triggers/dt-showers/stub-fit.ts";
import { dtShowers } from "../../../src/triggers.ts";
import { hasSharedData } from "../../support/data.ts";
import { chamberAt, readShared } from "./support.ts";

const { barrel, correlate, findStubs, fitSuperlayer, stubAngles, trueShowers } = dtShowers;

describe.skipIf(!hasSharedData)("the CMS emulator's stubs", () => {
  type Stored = Record<
    "wheel" | "sector" | "station" | "x" | "tanPsi" | "t0" | "phi" | "phiB" | "quality",
    number
  > &
    Record<"wires" | "times" | "sides", number[]>;
  const stubs = () =>
    (JSON.parse(readShared("am-stubs.json")) as Stored[]).map((stub) => {
      const chamber = chamberAt(stub.wheel, stub.sector, stub.station);
      const hits = stub.wires
        .map((wire, at) => ({
          chamber,
          sl: at < 4 ? 1 : 3,
          layer: (at % 4) + 1,
          wire,
          time: stub.times[at],
          side: 2 * stub.sides[at] - 1,
        }))
        .filter(({ wire }) => wire !== null);
      return { ...stub, chamber, hits };
    });
  const agrees = (fit: Fit, stub: ReturnType<typeof stubs>[number]) => {
    const { phi, phiB } = stubAngles({ ...fit, chamber: stub.chamber });
    const gaps = [
      fit.x - stub.x / 1000,
      fit.slope - stub.tanPsi / 1000,
      fit.t0 - stub.t0,
      phi - stub.phi / 2 ** 17,
      phiB - stub.phiB / 2 ** 11,
    ];
    return gaps.every((gap, at) => Math.abs(gap) <= [0.006, 0.004, 1.4, 0.0003, 0.001][at]);
  };

  test("are all fitted within the tolerances", () => {
    const fitted = stubs().filter((stub) => {
      const [first, second] = [1, 3]
        .map((sl) => stub.hits.filter((hit) => hit.sl === sl))
        .filter((hits) => hits.length >= 3)
        .map(
          (hits) =>
            fitSuperlayer(
              hits,
              hits.map(({ side }) => side),
              barrel.driftCmPerNs,
            ) as Fit,
        );
      return agrees(second ? correlate(first, second, barrel.driftCmPerNs) : first, stub);
    });
    expect(fitted).toHaveLength(2802);
  });

  test("are found again from their hits alone, with their qualities", () => {
    const found = stubs().filter((stub) =>
      findStubs(stub.hits).some((ours) => agrees(ours, stub) && ours.quality === stub.quality),
    );
    expect(found.length / 2802).toBeGreaterThan(0.95);
  });
});

function trackHits(wheel: number, sl: number, slope: number, layers = [1, 2, 3, 4]): Hit[] {
  const chamber = chamberAt(wheel, 2, 2);
  return layers.map((layer) => {
    const { origin, z } = chamber.layers[sl - 1][layer - 1];
    const cells = (10.3 + slope * z - origin) / 4.2;
    return {
      chamber,
      sl,
      layer,
      wire: Math.round(cells),
      time: 550 + (4.2 * Math.abs(cells - Math.round(cells))) / barrel.driftCmPerNs,
    };
  });
}

test.each([
  [8, [1, 2, 3, 4], [1, 2, 3, 4]],
  [7, [1, 2, 3, 4], [1, 2, 4]],
  [6, [1, 3, 4], [1, 2, 3]],
  [4, [1, 2, 3, 4], [2, 3]],
  [3, [1, 2, 3, 4], [2]],
  [2, [1, 2], [1, 2, 3]],
  [1, [], [1, 2, 3]],
])("a straight track gives quality %i", (quality, inner, outer) => {
  const stubs = findStubs([...trackHits(0, 1, 0.3, inner), ...trackHits(0, 3, 0.3, outer)]);
  const exact = stubs.filter((stub) => Math.abs(lineAt(stub, 0) - 10.3) + Math.abs(stub.slope - 0.3) < 1e-6);
  expect(exact).toMatchObject([{ quality, bx: 2 }]);
});

test("a long stream gives the stubs of its parts", () => {
  const track = [...trackHits(0, 1, 0.3), ...trackHits(0, 3, 0.3)];
  const stream = Array.from({ length: 50 }, (_, at) =>
    track.map((hit) => ({ ...hit, time: hit.time - 2000 * at })),
  );
  const crossings = findStubs(stream.flat()).map(({ quality, bx }) => (quality === 8 ? bx : Number.NaN));
  expect(crossings.sort((a, b) => b - a)).toEqual(stream.map((_, at) => 2 - 80 * at));
});

test("theta stubs must point at the collision from their wheel", () => {
  const isFound = (wheel: number, slope: number) =>
    findStubs(trackHits(wheel, 2, slope)).some(
      (stub) => stub.sl === 2 && Math.abs(stub.slope - slope) < 1e-6,
    );
  expect([isFound(0, 0.3), isFound(0, 0.7), isFound(-2, 1.2), isFound(-2, 0.3)]).toEqual([
    true,
    false,
    true,
    false,
  ]);
});

test("a true shower has eight cells, an electron and a spread", () => {
  const isShower = (wires: number[], pdg: number) =>
    trueShowers(
      wires.map((wire, at) => ({
        chamber: chamberAt(0, 1, 1),
        sl: 1,
        layer: (at % 4) + 1,
        wire,
        time: 0,
        pdg: at ? 13 : pdg,
      })),
    ).size;
  const wide = [5, 5, 5, 5, 7, 7, 7, 7];
  expect([
    isShower(wide, -11),
    isShower(wide, 211),
    isShower(wide.slice(1), 11),
    isShower([5, 5, 5, 5, 6, 6, 6, 6], 11),
  ]).toEqual([1, 0, 0, 0]);
});
