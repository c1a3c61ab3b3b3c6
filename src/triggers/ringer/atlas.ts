/** ATLAS's own Ringer tunings: a `.conf` file, with an ONNX network and a threshold for each bin. They stay in float. */

import { dirname, join } from "node:path";
import { InputError, openPredictor, type Runner } from "../../index.ts";
import { exists, readText, sizeOf, suggestNames } from "../../toolkit.ts";
import { pickRows } from "../calorimeter/regions.ts";
import type { RingCandidates, RingerDecisions } from "./decide.ts";
import { type RingLayout, ringLayout } from "./layout.ts";
import { normalizeRings } from "./normalize.ts";

/** ATLAS's mark for a value that is not defined: here the score of an empty region, or of one that has no network. */
export const undefinedScore = -999;

/** `bin` counts the thresholds from 1, in the file's order. */
export type AtlasSet = Readonly<{ decide(candidates: RingCandidates): RingerDecisions; close(): void }>;

type Bin = Readonly<Record<"etMin" | "etMax" | "etaMin" | "etaMax", number>>;

class ConfFile {
  private readonly path: string;
  private readonly entries = new Map<string, string[]>();

  constructor(path: string) {
    this.path = path;
    for (const line of readText(path).split(/\r\n?|\n/)) {
      const [, key, values] = /^\s*(\w+)\s*:(.*)$/.exec(line) ?? [];
      if (this.entries.has(key)) throw new InputError(path, `"${key}" is given twice`, "Remove one of them.");
      if (key)
        this.entries.set(
          key,
          values
            .split(";")
            .map((value) => value.trim())
            .filter(Boolean),
        );
    }
  }

  texts(key: string, count: number): string[] {
    const values = this.entries.get(key);
    if (!values)
      throw new InputError(this.path, `there is no "${key}"`, suggestNames(key, [...this.entries.keys()]));
    if (values.length !== count)
      throw new InputError(
        this.path,
        `"${key}" has ${values.length} values, not ${count}`,
        "Separate them with semicolons.",
      );
    return values;
  }

  numbers(key: string, count: number): number[] {
    return this.texts(key, count).map((text) => {
      if (!Number.isNaN(Number(text))) return Number(text);
      throw new InputError(
        this.path,
        `"${key}" holds ${JSON.stringify(text)}`,
        "Give numbers, with a decimal point.",
      );
    });
  }

  bins(section: string): Bin[] {
    const [count] = this.numbers(`${section}__size`, 1);
    const [etMin, etMax, etaMin, etaMax] = ["etmin", "etmax", "etamin", "etamax"].map((key) =>
      this.numbers(`${section}__${key}`, count),
    );
    return etMin.map((_, at) => ({
      etMin: etMin[at],
      etMax: etMax[at],
      etaMin: etaMin[at],
      etaMax: etaMax[at],
    }));
  }
}

function findBin(bins: readonly Bin[], et: number, eta: number): number {
  return bins.findIndex(
    (bin) => bin.etMin < et && et <= bin.etMax && bin.etaMin < Math.abs(eta) && Math.abs(eta) <= bin.etaMax,
  );
}

/** The stored paths are often those of another machine, so only their last part counts. */
async function openNetwork(conf: string, stored: string, layout: RingLayout): Promise<Runner> {
  const name = stored.replace(/^.*[\\/]/, "");
  const path = [join(dirname(conf), "models", name), join(dirname(conf), name)].find(exists);
  if (!path)
    throw new InputError(
      conf,
      `its network ${JSON.stringify(name)} is missing`,
      'Put it in the folder "models" beside this file.',
    );
  const network = await openPredictor(path, { engine: "wasm", threads: 1, precision: "float64" });
  const [inputs, outputs] = [network.inputs, network.outputs].map((ports) =>
    ports.map(({ shape }) => sizeOf(shape)),
  );
  if (`${inputs} ${outputs}` === `${layout.count} 1`) return network;
  const reason = `it takes ${inputs.join(" + ")} values and gives ${outputs.join(" + ")}, where ${layout.count} rings should give one score`;
  throw new InputError(path, reason, 'For half rings, set "halfRings" in the config\'s "rings".');
}

export async function openAtlasSet(path: string, layout: RingLayout = ringLayout()): Promise<AtlasSet> {
  const conf = new ConfFile(path);
  const [networkBins, thresholdBins] = [conf.bins("Model"), conf.bins("Threshold")];
  const [slopes, offsets] = ["slope", "offset"].map((key) =>
    conf.numbers(`Threshold__${key}`, thresholdBins.length),
  );
  const [maxPileup] = conf.numbers("Threshold__MaxAverageMu", 1);
  const networks: Runner[] = [];
  for (const name of conf.texts("Model__path", networkBins.length))
    networks.push(await openNetwork(path, name, layout));

  function decide({ rings, etGeV, eta, pileup }: RingCandidates): RingerDecisions {
    const [score, accept, bin] = [undefinedScore, 0, 0].map((value) =>
      new Float64Array(etGeV.length).fill(value),
    );
    const normalized = normalizeRings(rings, layout);
    const rowsOf = networks.map((): number[] => []);
    for (const [row, et] of etGeV.entries()) {
      const network = findBin(networkBins, et, eta[row]);
      if (network < 0) continue;
      bin[row] = findBin(thresholdBins, et, eta[row]) + 1;
      const sum = rings
        .subarray(row * layout.count, (row + 1) * layout.count)
        .reduce((total, ring) => total + ring, 0);
      if (Math.abs(sum) > 1e-6) rowsOf[network].push(row);
    }
    for (const [network, rows] of rowsOf.entries()) {
      const [outputs] = networks[network].run({
        events: rows.length,
        tensors: [pickRows(normalized, rows, layout.count)],
      }).tensors;
      for (const [at, row] of rows.entries()) {
        const threshold = offsets[bin[row] - 1] + slopes[bin[row] - 1] * Math.min(pileup[row], maxPileup);
        score[row] = outputs[at];
        accept[row] = bin[row] > 0 && outputs[at] > threshold ? 1 : 0;
      }
    }
    return { score, accept, bin };
  }

  return {
    decide,
    close() {
      for (const network of networks) network.close();
    },
  };
}
