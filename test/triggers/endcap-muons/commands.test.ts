import { expect, test } from "vitest";
import * as endcap from "../../../src/triggers/endcap-muons/index.ts";
import { run, simulate } from "../../../src/triggers.ts";
import { workspace } from "../../support/command.ts";

const header = "event,endcap,sector,site,ring,phi,theta,bend,quality,front,bx";
const straight = (event: number, sector: number, phi: number, endcap = 1) =>
  [0, 2, 3, 4].map((site) => [event, endcap, sector, site, 1, phi, 30, 0, 6, 1, 0].join());
const records = (text: string) => {
  const [names, ...rows] = text
    .trim()
    .split("\n")
    .map((line) => line.split(","));
  return rows.map((row) => Object.fromEntries(names.map((name, at) => [name, Number(row[at])])));
};

test("run reads what simulate writes, and gets the charges right", async () => {
  const { path, read } = workspace();
  await simulate("endcap-muons", path("stubs.csv"), {
    events: 200,
    config: { simulation: { pileUp: 0, displacedShare: 0 } },
  });
  await run("endcap-muons", path("stubs.csv"), path("muons.csv"), { engine: "wasm" });
  const truth = new Map(records(read("stubs.csv")).map((row) => [row.event, row]));
  const muons = records(read("muons.csv"));
  const right = muons.filter(
    ({ event, charge, eta }) =>
      charge * truth.get(event).q_over_pt > 0 && Math.abs(eta - truth.get(event).eta) < 0.3,
  );
  expect(muons.length).toBeGreaterThan(140);
  expect(right.length / muons.length).toBeGreaterThan(0.9);
});

test("a muon in two sectors is written once, rows may be mixed, and cut stubs are counted", async () => {
  const { path, read, write } = workspace();
  const crowd = Array.from({ length: 8 }, (_, at) => `9,1,2,11,1,${2000 + 100 * at},10,0,6,0,0`);
  const rows = [...straight(7, 6, 4620), ...crowd, ...straight(7, 6, 4620, -1), ...straight(7, 1, 1020)];
  const { counts, warnings } = await run(
    "endcap-muons",
    write("stubs.csv", [header, ...rows].join("\n")),
    path("muons.csv"),
    { engine: "wasm" },
  );
  const muons = records(read("muons.csv"));
  expect(muons.map(({ event, endcap }) => [event, endcap])).toEqual([
    [7, 1],
    [7, -1],
  ]);
  for (const { phi } of muons) expect(phi).toBeCloseTo((10 * Math.PI) / 180, 3);
  expect(counts).toMatchObject({ events: 2, "stubs past capacity": 2 });
  expect(warnings.join()).toContain("lost 2 stubs");
});

test("stubs that tie give one result in either order", async () => {
  const { path, read, write } = workspace();
  const rows = [...straight(1, 1, 3000), ...straight(1, 1, 3004), ...straight(1, 1, 2996)];
  for (const [name, ordered] of Object.entries({ first: rows, second: rows.toReversed() }))
    await run("endcap-muons", write("stubs.csv", [header, ...ordered].join("\n")), path(`${name}.csv`), {
      engine: "wasm",
    });
  expect(records(read("first.csv"))).not.toEqual([]);
  expect(read("second.csv")).toBe(read("first.csv"));
});

test.each([
  ["0,1,1,0,1,9000,30,0,6,1,0", /3.*a phi of 9000 is out of range.*0 to 8191/s],
  ["0,1,1,0,1,3000,30.5,0,6,1,0", /3.*a theta of 30.5 is out of range/s],
  ["0,1,1,1,1,3000,30,0,6,1,0", /3.*site 1 \(ME1\/2\) has no ring 1/s],
  ["0,0,1,0,1,3000,30,0,6,1,0", /3.*there is no endcap 0/s],
])("the row %s is refused with its place", async (row, message) => {
  const { write } = workspace();
  await expect(
    endcap.readSectors(write("stubs.csv", [header, straight(0, 1, 3000)[0], row].join("\n"))),
  ).rejects.toThrow(message);
});

test("networks are refused for a detector that they were not trained on", async () => {
  const { write, path } = workspace();
  const data = write("stubs.csv", [header, ...straight(0, 1, 3000)].join("\n"));
  await expect(run("endcap-muons", data, path("out.csv"), { config: { gem: false } })).rejects.toThrow(
    "trained with the GEM detectors",
  );
  await expect(
    run("endcap-muons", data, path("out.csv"), { config: { bank: "other.json" } }),
  ).rejects.toThrow("trained with another bank");
});

test("patterns are learned mirrored for the two charges, and not from too few muons", async () => {
  const muons = (count: number) =>
    [endcap.guns.prompt, endcap.guns.hardDisplaced].flatMap((gun) => [...endcap.generate(count, 3, gun, 0)]);
  const { windows } = await endcap.learnBank(muons(4000), 0.05);
  const innerCentres = windows.map((zones) => zones[2][0][1]);
  expect(innerCentres.slice(0, 9)).toEqual(innerCentres.slice(0, 9).sort((left, right) => left - right));
  expect([innerCentres[0] < -5, innerCentres[4], innerCentres[9] < -10, innerCentres[17] > 10]).toEqual([
    true,
    0,
    true,
    true,
  ]);
  await expect(endcap.learnBank(muons(20), 0.05)).rejects.toThrow("under 10 muons");
});
