import { describe, expect, test } from "vitest";
import { compile, createEventWriter, evaluateStream, Random, verify } from "../../../src/index.ts";
import { firmwareDesigns } from "../../../src/triggers/dt-showers/firmware.ts";
import { dtShowers, run } from "../../../src/triggers.ts";
import { workspace } from "../../support/command.ts";
import { hasSharedData, sharedData } from "../../support/data.ts";
import { burstyHits, chamberAt, readShared, stepByStep } from "./support.ts";

const {
  barrel,
  dtDefaults,
  finderInputs,
  globalPoint,
  ShowerEmulator,
  sendHits,
  showerFinder,
  wirePosition,
} = dtShowers;
const options = { engine: "wasm" } as const;

describe.skipIf(!hasSharedData)("on the CMS simulation", () => {
  test("every chamber and wire is where the geometry file has it", () => {
    const chambers = JSON.parse(readShared("chambers.json"));
    expect(barrel.chambers).toHaveLength(chambers.length);
    for (const { wheel, sector, station, centre, xAxis, yAxis, zAxis, layers } of chambers) {
      const chamber = chamberAt(wheel, sector, station);
      const expected = [0, 1].map((axis) => centre[axis] + 200 * xAxis[axis] + 10 * zAxis[axis]);
      const gaps = globalPoint(chamber, 200, 10).map((value, axis) => value - expected[axis]);
      gaps.push(
        chamber.beamZ - centre[2],
        chamber.sign + yAxis[2],
        chamber.layers.flat().length - layers.length,
      );
      for (const { sl, layer, firstWire, lastWire, firstWirePos, lastWirePos, z } of layers) {
        const ours = chamber.layers[sl - 1][layer - 1];
        gaps.push(ours.firstWire - firstWire, ours.lastWire - lastWire, ours.z - z);
        gaps.push(wirePosition(ours, firstWire) - firstWirePos, wirePosition(ours, lastWire) - lastWirePos);
      }
      expect(Math.max(...gaps.map(Math.abs))).toBeLessThan(0.005);
    }
  });

  test("run gives every sentBx and every shower", async () => {
    const { path, read } = workspace();
    const hits = sharedData("dt/link-hits.csv");
    await run("dt-showers", hits, path("showers.csv"), options);
    expect(read("showers.csv") === readShared("showers-derived.csv")).toBe(true);
    await run("dt-showers", hits, path("hits.csv"), { ...options, config: { output: "hits" } });
    const sorted = (text: string) => text.split("\n").sort().join("\n");
    expect(sorted(read("hits.csv")) === sorted(readShared("link-hits.csv"))).toBe(true);
    const { counts } = await run("dt-showers", hits, path("few.csv"), {
      ...options,
      config: { threshold: 12 },
    });
    expect(counts["showers written"]).toBe(604);
  });
});

test("links and finder follow the published steps, in bursts and across the orbit's end", async () => {
  const finder = await ShowerEmulator.open({ ...dtDefaults, ...options, withProfile: true });
  const events = Array.from({ length: 150 }, (_, seed) => burstyHits(seed));
  const transfers = events.map((hits) => sendHits(hits, dtDefaults.link));
  for (const threshold of [6, 20]) {
    for (const [at, showers] of finder.find(transfers, threshold).entries()) {
      const [expected, [{ sent, sentBx, hot, dropped }]] = [stepByStep(events[at], threshold), transfers[at]];
      expect(sent.map((hit) => expected.sentBx.get(hit))).toEqual(sentBx);
      expect([hot.length, dropped.length]).toEqual([expected.hot, expected.dropped]);
      expect(showers.map(({ chamber, ...fields }) => fields)).toEqual(expected.showers);
    }
  }
  expect(transfers.filter(([{ dropped }]) => dropped.length > 0).length).toBeGreaterThan(5);
  finder.close();
});

test("threshold and re-arming are read as the stream runs, and each superlayer of a link counts alone", () => {
  const burstsAt = [3560, 3600, 3640, 3680];
  const stream = Array.from({ length: 160 }, (_, step) => {
    const now = 3555 + step;
    const wires = burstsAt.includes(now) ? [5, 9, 9, 7, 6, 5, 96, 127] : new Array(8).fill(0);
    const [threshold, rearm] = [now < 3670 ? 6 : 7, now < 3630 ? 0 : 1];
    return [[now % 3564], [threshold], [rearm], wires, [1, 1, 1, 1, 1, 1, 0, 1]].map((codes) =>
      codes.map(BigInt),
    );
  });
  const primitives = evaluateStream(showerFinder({ superlayers: 2 }), stream)
    .filter(([found]) => found.includes(1n))
    .map(([found, [bx], nHits, minWire, maxWire]) =>
      [...found, bx, nHits[1], minWire[1], maxWire[1]].map(Number),
    );
  expect(primitives).toEqual([
    [0, 1, 3560, 6, 5, 9],
    [0, 1, 76, 6, 5, 9],
  ]);
});

test("the finder's RTL equals its emulator on saturating bursts", async () => {
  const { path } = workspace();
  const design = firmwareDesigns(dtDefaults).superlayer;
  const random = new Random(1);
  const hits = Array.from({ length: 600 }, () => ({
    ...random.choice(burstyHits(0)),
    sl: 1,
    wire: random.integer(2, 70),
    time: random.integer(0, 600),
  }));
  const batch = finderInputs([sendHits(hits, dtDefaults.link)], dtDefaults);
  const writer = await createEventWriter(path("stream.npz"), design.program.inputs);
  writer.write(batch);
  writer.finish();
  await compile(design.program, path("build"), design.options);
  expect(
    await verify(path("build"), {
      ...options,
      data: path("stream.npz"),
      events: batch.events,
      simulator: "yosys",
    }),
  ).toMatchObject({ passed: true });
});
