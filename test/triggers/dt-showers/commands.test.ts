import { expect, test } from "vitest";
import { Random } from "../../../src/index.ts";
import { run, simulate, study } from "../../../src/triggers.ts";
import { workspace } from "../../support/command.ts";

const header = "event,wheel,sector,station,sl,layer,wire,time";
const options = { engine: "wasm" } as const;
const burst = (event: number, count: number, time = (at: number) => 500 + 7 * at) =>
  Array.from({ length: count }, (_, at) =>
    [event, -1, 13, 4, 3, (at % 4) + 1, 2 + (at >> 2), time(at)].join(),
  );
const table = (rows: string[]) => [header, ...rows].join("\n");

test("unsorted hits give the sorted result, with losses counted", () => {
  const { write, read, run: command } = workspace();
  const rows = [...burst(7, 6), ...burst(3, 50, (at) => 500 + at / 10), "7,-1,13,4,3,1,2,550"];
  write("hits.csv", table(new Random(1).shuffle(rows)));
  const { status, stderr } = command(
    "run",
    "dt-showers",
    "hits.csv",
    "-o",
    "showers.csv",
    "--engine",
    "wasm",
  );
  expect(status).toBe(0);
  expect(stderr).toMatch(/refused by hot wires: 1; dropped by full queues: 10; showers written: 2/);
  expect(read("showers.csv")).toBe(
    "event,wheel,sector,station,sl,bx,nHits,minWire,maxWire\n3,-1,13,4,3,20,40,2,11\n7,-1,13,4,3,20,6,2,3\n",
  );
});

test("hits of equal time on a full link give one result in any order", async () => {
  const { write, path, read } = workspace();
  const results = new Set();
  for (const seed of [1, 2, 3]) {
    const hits = write("hits.csv", table(new Random(seed).shuffle(burst(1, 60, () => 500))));
    await run("dt-showers", hits, path("out.csv"), options);
    results.add(read("out.csv").split("\n")[1]);
  }
  expect([...results]).toEqual(["1,-1,13,4,3,20,40,2,16"]);
});

test.each([
  ["1,0,13,3,1,1,5,500", /line 3.*no chamber at wheel 0, sector 13, station 3/],
  ["1,0,1.125,1,1,1,5,500", /line 3.*no chamber/],
  ["1,0,1,4,2,1,5,500", /line 3.*station 4 has no superlayer 2/],
  ["1,0,1,1,1,4,1,500", /line 3.*no wire 1 in superlayer 1, layer 4.*wires 2 to 49/],
  ["1,-1,3,1,2,2,49,500", /line 3.*no wire 49/],
  ["1,0,1,1,1,1,5,", /line 3/],
  ["1.5,0,1,1,1,1,5,500", /line 3.*not an event number/],
])("the row %s is refused by its line", async (row, message) => {
  const { write, path } = workspace();
  await expect(
    run("dt-showers", write("hits.csv", table([...burst(1, 1), row])), path("out.csv")),
  ).rejects.toThrow(message);
});

test("an event may run on into the next file, but files that number their events alike are not merged", async () => {
  const { write, path } = workspace();
  const first = write("first.csv", table([...burst(1, 6), ...burst(2, 6).slice(0, 3)]));
  const rest = write("rest.csv", table(burst(2, 6).slice(3)));
  expect((await run("dt-showers", [first, rest], path("out.csv"), options)).counts["showers written"]).toBe(
    2,
  );
  const again = write("again.csv", table(burst(1, 6)));
  await expect(run("dt-showers", [first, again], path("out.csv"))).rejects.toThrow(
    /event 1 is also in .*first.csv/,
  );
});

test("a shower that closes after its event's end is counted", async () => {
  const { write, path } = workspace();
  const ahead = burst(1, 8, () => 500).map((row) => row.replace(",4,3,", ",4,1,"));
  const outcome = await run(
    "dt-showers",
    write("hits.csv", table([...ahead, ...burst(1, 6, () => 510)])),
    path("out.csv"),
    options,
  );
  expect(outcome).toMatchObject({
    counts: { "showers written": 1 },
    warnings: [expect.stringContaining("1 shower close")],
  });
});

test("simulated events go through run and study", async () => {
  const { path, read, json } = workspace();
  const { counts } = await simulate("dt-showers", path("hits.parquet"), { events: 120, seed: 3 });
  const written = async (output: string) =>
    (await run("dt-showers", path("hits.parquet"), path(`${output}.csv`), { ...options, config: { output } }))
      .counts[`${output} written`];
  await study("dt-showers", path("study"), {
    ...options,
    data: [path("hits.parquet"), path("hits.parquet")],
    seed: 3,
    config: { studyEvents: 120 },
  });
  const metrics = json("study/metrics.json");
  expect(metrics.warnings).toContainEqual(expect.stringContaining("listed more than once"));
  expect(metrics.counts).toMatchObject({
    hits: counts.hits,
    showers: await written("showers"),
    matches: await written("matches"),
  });
  expect(metrics.counts.phiStubs + metrics.counts.thetaStubs).toBe(await written("stubs"));
  expect(metrics.overall).toEqual(metrics.fastSimulation.overall);
  expect(metrics.overall.stubsWithoutShower.value).toBeGreaterThan(0.9);
  expect(metrics.overall.isolatedInDecays.value).toBeGreaterThan(3 * metrics.overall.isolatedInMuons.value);
  expect(await written("pairs")).toBeGreaterThan(0);
  expect(read("study/report.html")).toContain("phi view");
});
