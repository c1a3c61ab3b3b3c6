import { beforeAll, expect, test } from "vitest";
import { openEmulator, ProgramBuilder, Random } from "../../../src/index.ts";
import { upTo } from "../../../src/toolkit.ts";
import { addressOf, layouts } from "../../../src/triggers/endcap-muons/address.ts";
import * as endcap from "../../../src/triggers/endcap-muons/index.ts";
import { median } from "../../../src/triggers/endcap-muons/logic.ts";
import { muonRate, spectrumWeights } from "../../../src/triggers/endcap-muons/rates.ts";
import { scanImage } from "../../../src/triggers/endcap-muons/windows.ts";
import { inPackage } from "../../support/command.ts";

const config = endcap.endcapDefaults;
let chain: endcap.Chain;

beforeAll(async () => {
  const { bank, estimators } = await endcap.readWeights(inPackage("weights/endcap-muons"), config);
  chain = await endcap.openChain(endcap.sectorProgram(bank, config, estimators, true), config, {
    engine: "wasm",
  });
});

const stub = (name: string, phi: number, changes = {}) => {
  const ring = endcap.rings.find((each) => each.name === name);
  return {
    ring,
    phi,
    theta: 30,
    bend: 0,
    quality: ring.technology === "CSC" ? 6 : 0,
    front: 1,
    bx: 0,
    isMuon: true,
    ...changes,
  };
};
const straight = (phi: number, names = ["ME1/1b", "ME2/1", "ME3/1", "ME4/1"], changes = {}) =>
  names.map((name) => stub(name, phi, changes));
const find = (stubs) => chain.find([{ stubs }])[0];

test("a window fires where a mark lies inside it", async () => {
  const random = new Random(1);
  const windows = upTo(64).map((at) => {
    const low = random.integer(-48, 16);
    return { row: at % 2, low, high: low + (at >> 1) };
  });
  const builder = new ProgramBuilder("scan");
  const columns = builder.input("columns", { shape: [4], bits: 8, signed: true });
  const image = {
    columns,
    rows: [
      [0, 1],
      [2, 3],
    ].map((stubs) => ({ stubs, isMarked: builder.constant([1, 1]) })),
    words: 2,
  };
  builder.output(
    "fired",
    scanImage(builder, image, windows, (fired) => fired),
  );
  const emulator = await openEmulator(builder.build(), { engine: "wasm" });
  for (let round = 0; round < 30; round++) {
    const marks = upTo(4).map(() => random.integer(-60, 90));
    const fires = ({ row, low, high }, key) =>
      marks.slice(2 * row, 2 * row + 2).some((mark) => mark >= key + low && mark <= key + high);
    const expected = [0, 16].flatMap((first) =>
      windows.map((window) => upTo(16).reduce((word, bit) => word + (fires(window, first + bit) << bit), 0)),
    );
    expect([...emulator.runEvent([marks])[0]]).toEqual(expected);
  }
});

test("a median is the lower middle of what is present", async () => {
  const builder = new ProgramBuilder("median");
  builder.output(
    "median",
    median(
      builder.input("values", { shape: [6], bits: 4, signed: true }),
      builder.input("has", { shape: [6], bits: 1 }),
    ),
  );
  const [emulator, random] = [await openEmulator(builder.build(), { engine: "wasm" }), new Random(2)];
  for (let mask = 0; mask < 256; mask++) {
    const [values, has] = [upTo(6).map(() => random.integer(-8, 7)), upTo(6).map((at) => (mask >> at) & 1)];
    const sorted = values.filter((_, at) => has[at]).sort((left, right) => left - right);
    expect(emulator.runEvent([values, has])[0][0]).toBe(sorted[(sorted.length - 1) >> 1] ?? 0);
  }
});

test("a straight muon gives one hard track, with the features of its stubs", () => {
  const stubs = [
    stub("ME1/1b", 3003, { front: 0, theta: 31 }),
    stub("ME2/1", 3000),
    stub("ME3/1", 2998, { quality: 5, bend: -4 }),
    stub("RE4/1", 2996),
  ];
  const [track, ...others] = find(stubs);
  expect(others).toEqual([]);
  expect(["mode", "zone", "pattern", "phi", "theta"].map(track.value)).toEqual([15, 2, 4, 2998, 30]);
  expect(track.value("rank")).toBe(2048 + 512 + 256 + 16 + 9);
  expect([...track.values("prompt")]).toEqual([
    ...[5, 0, 2, 0, 0, 0, 0, 0, -2, 0, 0, 0],
    ...[31, 0, 30, 30, 0, 0, 0, 0, 30, 0, 0, 0],
    ...[0, 0, 0, -2, 0, 0, -6, 0, 6, 5, 0, 0],
  ]);
  expect([...track.values("displaced")]).toEqual([
    3, 5, 7, 2, 4, 2, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, -1, 30, 0, 0, 0, 0, 1,
  ]);
  expect(track.value("prompt_pt")).toBeGreaterThan(20);
});

test.each([
  ["no stubs", []],
  ["two stations", straight(3000, ["ME1/1b", "ME2/1"])],
  ["no first station", straight(3000, ["ME2/1", "ME3/1", "ME4/1"])],
  ["one CSC", straight(3000, ["GE1/1", "ME2/1", "RE3/1", "RE4/1"])],
  ["early stubs alone", straight(3000, undefined, { bx: -1 })],
  ["a later crossing", straight(3000, undefined, { bx: 1 })],
])("%s give no track", (_, stubs) => expect(find(stubs)).toEqual([]));

test("a muon is found once at every phi, and two muons twice", () => {
  const events = upTo(3500).map((at) => ({ stubs: straight(1050 + at) }));
  expect(new Set(chain.find(events).map((tracks) => tracks.length))).toEqual(new Set([1]));
  expect(find([...straight(2000), ...straight(3500)]).map((track) => track.value("phi"))).toEqual([
    2000, 3500,
  ]);
});

test("a site gives its best stub, and none that is far in theta", () => {
  const others = [stub("ME3/1", 3001, { quality: 4 }), stub("RE3/1", 3000, { theta: 26 })];
  const own = straight(3000);
  expect(find([...others, ...own])[0].stubs).toEqual(own);
});

test("a full site cuts its last stub of the lowest quality", () => {
  const stubs = [5, 4, 6, 4, 5, 5, 6, 4].map((quality, at) => stub("ME1/1b", 100 + at, { quality }));
  const { tensors, cut } = endcap.packStubs([{ stubs }], config);
  expect([...tensors[0].slice(0, 7)]).toEqual([100, 101, 102, 106, 104, 105, 0]);
  expect(cut).toBe(2);
});

test("the shipped design triggers on hard muons, prompt or displaced, and not on soft ones", () => {
  const share = (gun, name) => {
    const found = chain.find([...endcap.generate(400, 5, { ...gun, eta: [1.3, 2.3] }, 200)]);
    return (
      found.filter((tracks) => tracks.some((track) => endcap.isMatched(track) && track.value(name) >= 20))
        .length / 400
    );
  };
  expect(share({ ...endcap.guns.prompt, ptGeV: [30, 100] }, "prompt_pt")).toBeGreaterThan(0.85);
  expect(share({ ...endcap.guns.prompt, ptGeV: [3, 8] }, "prompt_pt")).toBeLessThan(0.02);
  expect(share({ ...endcap.guns.displaced, ptGeV: [30, 100] }, "displaced_pt")).toBeGreaterThan(0.7);
  expect(share({ ...endcap.guns.displaced, ptGeV: [30, 100] }, "prompt_pt")).toBeLessThan(0.3);
});

test("an address fits its bits, and is the same for a muon's mirror image", () => {
  for (const bits of [30, 37])
    for (const { prefixBits, fields } of layouts)
      expect(fields.reduce((sum, field) => sum + field.bits[bits], prefixBits)).toBeLessThanOrEqual(bits);
  const bent = (sign) =>
    find([
      stub("ME1/1b", 3008 + 60 * sign),
      stub("ME2/1", 3008),
      stub("ME3/1", 3008 - 8 * sign),
      stub("ME4/1", 3008 - 4 * sign),
    ])[0];
  expect(addressOf(bent(1), 30)).toEqual([0, 5, 0, 0, 2, 1, 0, 1, 0, 1, 2, 5, 47]);
  expect(addressOf(bent(-1), 30)).toEqual(addressOf(bent(1), 30));
});

test("a perfect trigger has the rate of the spectrum, whatever the sample's shape", () => {
  const muons = upTo(20_000).map((at) => ({ qOverPt: 0.5 * ((at + 0.5) / 20_000) ** 1.2 }));
  const { value } = muonRate(
    muons.map(({ qOverPt }) => 1 / qOverPt),
    spectrumWeights(muons),
    10,
    200,
  );
  expect(value / (2808 * 11.246 * 0.2 * (2 / 10) ** 3)).toBeCloseTo(1, 1);
});
