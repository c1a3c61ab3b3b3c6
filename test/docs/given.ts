/** Files that a page expects its reader to bring. Each maker writes one, or gives false if its source is missing. */

import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { inPackage } from "../support/command.ts";
import { sharedData } from "../support/data.ts";
import { node, onnxFile } from "../support/onnx.ts";
import { exampleRegions, writeParquet } from "../triggers/ringer-support.ts";

const copyOf = (source: string) => (path: string) =>
  existsSync(source) && cpSync(source, path, { recursive: true });
const shared = (name: string) => copyOf(sharedData(name));
const keras = (name: string) => inPackage(`test/formats/keras/fixtures/${name}`);

/** Some example regions, with other names and as total energies in MeV. */
const regionsLabelled = (wanted: number) => async (path: string) => {
  const regions = (await exampleRegions()).filter(({ label }) => label === wanted).slice(0, 150);
  const lists = (pick) => regions.map(({ cells }) => cells.map(pick));
  await writeParquet(path, {
    event: regions.map((_, row) => row),
    roi_eta: regions.map(({ eta }) => eta),
    roi_phi: regions.map(({ phi }) => phi),
    seedPt: regions.map(({ etGeV }) => 1000 * etGeV),
    "cell.sampling": lists(([layer]) => layer),
    cell_eta: lists(([, eta]) => eta),
    cell_phi: lists(([, , phi]) => phi),
    "cell.e": lists(([, eta, , etGeV]) => 1000 * etGeV * Math.cosh(eta)),
  });
};

export const givenFiles: Record<string, Record<string, (path: string) => unknown>> = {
  features: { "nanoaod.root": shared("root/nanoAOD_2015_CMS_Open_Data_ttbar.root") },
  onnx: {
    "your-model.onnx": (path) => {
      const nodes = [node("l1::DeltaPhi", ["a", "b"], "y")];
      writeFileSync(path, onnxFile({ inputs: { a: ["n", 2], b: ["n", 2] }, nodes }));
    },
  },
  keras: {
    "your-model.json": (path) =>
      writeFileSync(
        path,
        readFileSync(keras("keras2-chain.json"), "utf8").replace('"BatchNormalization"', '"ScaleEach"'),
      ),
    "your-weights.h5": copyOf(keras("keras2-chain-weights.h5")),
  },
  calorimeter: { "zee.parquet": regionsLabelled(1), "dijets.parquet": regionsLabelled(0) },
  "graph-sage": { cora: shared("cora") },
  "overlap-muons": { overlap: shared("overlap") },
  ringer: {
    "probes.root": shared("ringer/atlas-2017-probes.root"),
    TrigL2_20180125_v8: shared("ringer/TrigL2_20180125_v8"),
  },
};
