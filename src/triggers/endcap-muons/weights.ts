/** What a study stores for `run`: the bank, the two networks as QONNX, and their pT scales. */

import { join } from "node:path";
import { z } from "zod";
import { exportModel, InputError, type Model } from "../../index.ts";
import { byName } from "../../toolkit.ts";
import { readChecked, writeJson } from "../json-files.ts";
import { type Bank, readBank } from "./bank.ts";
import type { EndcapConfig } from "./config.ts";
import { networkProgram } from "./networks.ts";
import { type Estimator, type Estimators, type Kind, kinds } from "./sector.ts";

export type Design = Readonly<{ bank: Bank; estimators: Estimators }>;
export type Trained = Estimator & Readonly<{ model: Model }>;

const scale = z.tuple([z.number().positive(), z.number().positive()]).array();
const schema = z.object({
  formatVersion: z.literal(1),
  gem: z.boolean(),
  bank: z.string().nullable().default(null),
  prompt: scale,
  displaced: scale,
});

export async function writeWeights(
  folder: string,
  bank: Bank,
  trained: Readonly<Record<Kind, Trained>>,
  config: EndcapConfig,
): Promise<void> {
  const scales = byName(kinds, (kind) => trained[kind].scale);
  writeJson(join(folder, "bank.json"), bank);
  writeJson(join(folder, "scales.json"), {
    formatVersion: 1,
    gem: config.gem,
    bank: config.bank ?? undefined,
    ...scales,
  });
  for (const kind of kinds) await exportModel(trained[kind].model, join(folder, `${kind}.onnx`));
}

export async function readWeights(folder: string, config: EndcapConfig): Promise<Design> {
  const path = join(folder, "scales.json");
  const stored = readChecked(schema, path, "Run the study again.");
  const remedy = "Run a study with this config, and give its folder as --from.";
  if (stored.bank !== config.bank)
    throw new InputError('config "bank"', "these networks were trained with another bank", remedy);
  if (stored.gem !== config.gem) {
    const reason = `these networks were trained ${stored.gem ? "with" : "without"} the GEM detectors`;
    throw new InputError('config "gem"', reason, remedy);
  }
  const read = async (kind: Kind): Promise<Estimator> => ({
    network: await networkProgram(join(folder, `${kind}.onnx`)),
    scale: stored[kind],
  });
  return {
    bank: readBank(join(folder, "bank.json")),
    estimators: { prompt: await read("prompt"), displaced: await read("displaced") },
  };
}
