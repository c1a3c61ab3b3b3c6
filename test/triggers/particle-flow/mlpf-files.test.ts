import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createEventWriter, inspect } from "../../../src/index.ts";
import { quantileOfSorted } from "../../../src/toolkit.ts";
import { classOf } from "../../../src/triggers/particle-flow/classes.ts";
import { configSchema } from "../../../src/triggers/particle-flow/config.ts";
import { measureFlow } from "../../../src/triggers/particle-flow/measure.ts";
import { fittedToFiles, readFlowEvents, surveyFiles } from "../../../src/triggers/particle-flow/read.ts";
import { inPackage, workspace } from "../../support/command.ts";
import { hasSharedData, sharedData } from "../../support/data.ts";

const fixture = (name) => inPackage(`test/triggers/particle-flow/fixtures/${name}.parquet`);
const rawHits = { dataset: "cld_hits", hit_feature_engineering: { enabled: false } };

async function read(path, config = {}, options = {}) {
  const all = [];
  for await (const { events } of readFlowEvents(path, configSchema.parse(config), {
    withTruth: true,
    ...options,
  }))
    all.push(...events);
  return all;
}

const column = ({ elements, width }, at) => [...elements].filter((_, index) => index % width === at);

test.skipIf(!hasSharedData)("the IDEA sample gives its published counts and jet response", async () => {
  const events = await read(sharedData("particle-flow/idea-zh.parquet"));
  const types = events.flatMap((event) => column(event, 0));
  expect([1, 2].map((type) => types.filter((each) => each === type).length)).toEqual([2827, 3126]);
  expect([events.length, Math.max(...events.map(({ count }) => count))]).toEqual([100, 103]);
  const classes = events.flatMap(({ truth }) => truth.targets.map((target) => classOf(target)));
  expect([1, 2, 3, 4, 5].map((kind) => classes.filter((each) => each === kind).length)).toEqual([
    2522, 234, 2888, 64, 241,
  ]);
  const { metrics, jetResponses } = measureFlow(
    events,
    events.map(({ candidates }) => candidates),
  );
  expect([metrics.jets.references, metrics.jets.entries]).toEqual([448, 440]);
  const sorted = jetResponses.flat().sort((left, right) => left - right);
  expect([0.25, 0.5, 0.75].map((share) => quantileOfSorted(sorted, share).toFixed(4))).toEqual([
    "0.9973",
    "0.9998",
    "1.0018",
  ]);
});

test("tracks come before clusters, padding is dropped, and an empty event stays", async () => {
  const [first, empty, last] = await read(fixture("mlpf"));
  expect([first.id, empty.id, last.id, first.count, empty.count, last.count]).toEqual([0, 1, 2, 3, 0, 1]);
  expect([0, 1, 15, 16].map((at) => column(first, at))).toEqual([
    [1, 1, 2],
    [1, 2, 3],
    [15, 15, 15],
    [0, 0, 16],
  ]);
  expect(first.truth).toMatchObject({
    targets: [
      { pid: 11, charge: -1, pt: 5, eta: 0.25, phi: Math.PI / 2, energy: 6, element: 0 },
      { pid: -211, charge: -1, pt: 6, element: 1 },
    ],
    owners: Int32Array.of(0, 1, 0),
    jets: [{ pt: 11, eta: 0.25, phi: 1.5, energy: 13 }],
    missingPt: 1.5,
  });
  expect(first.candidates.map(({ pid, pt }) => [pid, pt])).toEqual([
    [-13, 4],
    [130, 2],
  ]);
  expect([empty.truth.targets, last.candidates, last.truth.missingPt]).toEqual([[], [], 8]);
});

test("a dataset of hits reads the same file's hits, whose owners go by particle_number", async () => {
  const [first] = await read(fixture("mlpf"), { dataset: "cld_hits" });
  expect([first.width, column(first, 0)]).toEqual([101, [1, 1, 2, 2]]);
  expect(first.truth).toMatchObject({
    targets: [{ pid: 11, element: 1 }],
    owners: Int32Array.of(0, 0, 0, -1),
  });
  expect(first.candidates).toHaveLength(2);
});

test("older hits get their type from the subdetector, across pages and beside a list that is always empty", async () => {
  const events = await read(fixture("mlpf-older-hits"), rawHits, { withTruth: false });
  expect(events.map(({ count }) => count)).toEqual(Array.from({ length: 20 }, (_, event) => event % 3));
  expect([0, 1, 11, 12].map((at) => column(events[17], at))).toEqual([
    [1, 1],
    [1, 2],
    [11, 11],
    [0, 0],
  ]);
  const needsSurfaces = { dataset: "cld_hits", hit_feature_engineering: { tracker_neighborhood: true } };
  await expect(read(fixture("mlpf-older-hits"), needsSurfaces)).rejects.toThrow("no system, side and layer");
});

test("a model of older hits reads newer ones without their surfaces, and the reverse is refused", async () => {
  const [older, trained] = [fixture("mlpf-older-hits"), { withTruth: false, trainedWidth: 101 }];
  const fitted = fittedToFiles(configSchema.parse({}), [await surveyFiles(older, {})]);
  expect(fitted).toMatchObject({ dataset: "clic_hits", hit_feature_engineering: { surfaces: false } });
  const [first] = await read(fixture("mlpf"), fitted, trained);
  expect([11, 12, 14].map((at) => column(first, at)[0])).toEqual([11, 0, 0]);
  await expect(read(older, { dataset: "cld_hits" }, trained)).rejects.toThrow("the model was trained with");
});

test("events without numbers are counted on through the files, also in shards", async () => {
  const { write } = workspace();
  const copy = write("copy.parquet", readFileSync(fixture("mlpf")));
  expect((await read([fixture("mlpf"), copy])).map(({ id }) => id)).toEqual([0, 1, 2, 3, 4, 5]);
  const shards = await Promise.all(
    [0, 1, 2].map((index) => read([fixture("mlpf"), copy], {}, { shard: { index, count: 3 } })),
  );
  expect(shards.flat()).toEqual(await read([fixture("mlpf"), copy]));
});

test("a feature that is not finite is named", async () => {
  await expect(read(fixture("mlpf-nan"), {}, { withTruth: false })).rejects.toThrow(
    /row 1 .*column "X_track": feature "dEdx" of track 1 is NaN/,
  );
});

test("rows of another width, and a missing truth, are refused", async () => {
  const path = workspace().path("narrow.parquet");
  const kept = ["X_track", "X_cluster"].map((name) => ({ name, type: "float32", shape: [7], ragged: true }));
  const writer = await createEventWriter(path, [], { kept });
  const list = { values: new Float32Array(7).fill(1), shape: [7], offsets: Int32Array.of(0, 1) };
  writer.write({ events: 1, tensors: [], kept: [list, list] });
  writer.finish();
  await expect(read(path, {}, { withTruth: false })).rejects.toThrow(
    "a row of 16 or 17 numbers for each track",
  );
  await expect(read(path)).rejects.toThrow("ytarget_track");
});

test("a layout that the config or the model does not read is refused", async () => {
  await expect(read(fixture("mlpf-older-hits"))).rejects.toThrow(
    `holds hits (X_hit_tracker, X_hit_calo), but the config's dataset is "clic"`,
  );
  await expect(read(fixture("mlpf-nan"), {}, { trainedWidth: 101 })).rejects.toThrow(
    "the model was trained on hits",
  );
  const example = inPackage("examples/particle-flow/ttbar.parquet");
  await expect(read(example, rawHits)).rejects.toThrow("trigsmith simulate particle-flow");
  await expect(read(example, {}, { trainedWidth: 17 })).rejects.toThrow(
    "trained on MLPF's tracks and clusters",
  );
});

test("inspect describes the events, and not the one row", async () => {
  const found = await inspect(fixture("mlpf"));
  expect(found).toMatchObject({ format: "Parquet in MLPF's layout", rows: 3, unreadable: [] });
  expect(found.columns[0]).toEqual({ name: "X_track", type: "float64", shape: [16], ragged: true });
});
