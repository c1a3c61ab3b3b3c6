import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { readColumns } from "../../src/index.ts";
import { ringer, run } from "../../src/triggers.ts";
import { workspace } from "../support/command.ts";
import { hasSharedData, sharedData } from "../support/data.ts";

const probes = sharedData("ringer/atlas-2017-probes.root");
const tree = "run_330203/HLT/Physval/Egamma/probes";
const sets = {
  v6_vloose: sharedData("ringer/TrigL2_20170505_v6/ElectronRingerVeryLooseTriggerConfig.conf"),
  v6_tight: sharedData("ringer/TrigL2_20170505_v6/ElectronRingerTightTriggerConfig.conf"),
  v8_tight: sharedData("ringer/TrigL2_20180125_v8/ElectronRingerTightTriggerConfig.conf"),
};
const config = {
  unit: "MeV",
  pileup: "avgmu",
  ringColumns: ["trig_L2_calo_rings"],
  columns: { et: "trig_L2_calo_et", eta: "trig_L2_calo_eta" },
};

async function read(path: string, names: string[]) {
  const { columns } = await readColumns(path, names, path === probes ? { tree } : {});
  return names.map((name) => Array.from(columns[name].values, Number));
}

/** Electrons kept, of all, and then the same for the background. */
async function countKept(accept: number[], leastEtGeV: number) {
  const [et, eta, medium, veryLoose] = await read(probes, [
    "trig_L2_calo_et",
    "trig_L2_calo_eta",
    "el_lhmedium",
    "el_lhvloose",
  ]);
  const rows = [...et.keys()].filter((row) => et[row] > 1000 * leastEtGeV && Math.abs(eta[row]) <= 2.47);
  return [rows.filter((row) => medium[row]), rows.filter((row) => !veryLoose[row])].flatMap((list) => [
    list.filter((row) => accept[row]).length,
    list.length,
  ]);
}

async function apply(name: string) {
  const out = workspace().path("out.npz");
  const { counts } = await run("ringer", probes, out, { tree, config: { ...config, atlasSet: sets[name] } });
  const [score, accept] = await read(out, ["score", "accept"]);
  return { score, accept, counts };
}

function expected(column: string) {
  const [header, ...rows] = readFileSync(sharedData("ringer/atlas-2017-expected.csv"), "utf8")
    .trim()
    .split(/\r?\n/)
    .map((line) => line.split(","));
  return rows.map((row) => Number.parseFloat(row[header.indexOf(column)]));
}

describe.skipIf(!hasSharedData)("ATLAS's own networks, on its ROOT file", () => {
  test("give the 38 outputs that the trigger recorded", async () => {
    const { score } = await apply("v6_vloose");
    const recorded = [...expected("online_output").entries()].filter(([, output]) => !Number.isNaN(output));
    expect(recorded.filter(([row, output]) => Math.abs(score[row] - output) < 1e-6)).toHaveLength(38);
    expect(recorded.filter(([row]) => score[row] === -999)).toHaveLength(2);
  });

  test.each([
    ["v6_vloose", 15, [1196, 1202, 28, 161]],
    ["v6_tight", 15, [1188, 1202, 18, 161]],
    ["v8_tight", 15, [1188, 1202, 16, 161]],
    ["v6_tight", 25, [1111, 1124, 14, 91]],
  ])("%s above %d GeV keeps %j", async (name, leastEtGeV, kept) => {
    const { score, accept, counts } = await apply(name);
    const outputs = expected(`${name}_output`);
    expect(await countKept(accept, leastEtGeV)).toEqual(kept);
    expect(accept).toEqual(expected(`${name}_accept`));
    expect(outputs.filter((output, row) => Math.abs(output - score[row]) > 1e-6)).toEqual([]);
    expect(counts["outside every bin"]).toBe(outputs.filter(Number.isNaN).length);
  });

  test("beat its tight cuts, which keep 1,116 electrons and 26 others", async () => {
    const names = ["et", "eta", "e237", "e277", "emaxs1", "e2tsts1", "ehad1"].map(
      (name) => `trig_L2_calo_${name}`,
    );
    const [et, eta, core, wide, first, second, hadronic] = await read(probes, names);
    const accept = et.map((_, row) => {
      const shape = {
        rCore: wide[row] === 0 ? 0 : core[row] / wide[row],
        eRatio: first[row] + second[row] > 0 ? (first[row] - second[row]) / (first[row] + second[row]) : 0,
        rHad: hadronic[row] / Math.cosh(eta[row]) / et[row],
      };
      return Number(ringer.passesTightCuts({ etGeV: et[row] / 1000, eta: eta[row], ...shape }));
    });
    expect(await countKept(accept, 25)).toEqual([1116, 1124, 26, 91]);
  });

  test("reject an empty region, and name what is wrong with a set", async () => {
    const set = await ringer.openAtlasSet(sets.v8_tight);
    const one = (value: number) => Float64Array.of(value);
    const { score, accept } = set.decide({
      rings: new Float64Array(100),
      etGeV: one(30),
      eta: one(0.2),
      pileup: one(20),
    });
    expect([score[0], accept[0]]).toEqual([-999, 0]);

    const { write, path } = workspace();
    const text = readFileSync(sets.v8_tight, "utf8");
    const open = (content: string) => ringer.openAtlasSet(write("set.conf", content));
    await expect(open(text)).rejects.toThrow(/et0_eta0.onnx" is missing/);
    await expect(open(text.replace("15.0; ", ""))).rejects.toThrow(/"Model__etmin" has 24 values, not 25/);
    await expect(open(text.replace("15.0", "15,0"))).rejects.toThrow(/holds "15,0"/);
    await expect(ringer.openAtlasSet(sets.v8_tight, ringer.ringLayout({ halfRings: true }))).rejects.toThrow(
      /50 rings/,
    );
    await expect(
      run("ringer", probes, path("out.csv"), {
        tree,
        config: { ...config, unit: "GeV", atlasSet: sets.v8_tight },
      }),
    ).rejects.toThrow(/"unit": "MeV"/);
  });
});
