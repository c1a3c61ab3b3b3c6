import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { exportModel } from "../../src/api/export.ts";
import { train } from "../../src/api/train.ts";
import { createEventWriter, readColumns } from "../../src/host/events.ts";
import { readJson, writeFileAtomically } from "../../src/host/files.ts";
import { ModelBuilder } from "../../src/model/builder.ts";
import { readCheckpoint, writeCheckpoint } from "../../src/train/checkpoint.ts";
import { loadTrigger } from "../../src/triggers/catalog.ts";
import { run, simulate } from "../../src/triggers/run.ts";
import { defaultConfig } from "../../src/triggers/settings.ts";
import type { Specimen, Target } from "./case.ts";
import { fixture } from "./event-targets.ts";
import { changeJson, changeText, encode } from "./mutate.ts";

const options = { engine: "wasm", threads: 1 } as const;

function jsonFile(path: string, content: unknown, read: Specimen["read"]): Specimen {
  return { path, bytes: encode(JSON.stringify(content)), edits: [changeJson], read };
}

const layers = [
  { type: "quantize", to: 6 },
  { type: "dense", units: 4, activation: "relu", weights: "learned" },
  { type: "dense", units: 1, weights: 6 },
];
const models = [
  { kind: "network", layers, epochs: 2, batchSize: 32, learningRate: 0.01, luts: { from: 200, to: 50 } },
  { kind: "tables", budgets: [12, 24], effort: 0.05 },
];

/** A config may rightly ask for a year of training, so each run ends at its first step. */
async function trainingConfigs(folder: string): Promise<Specimen[]> {
  const rows = Array.from({ length: 200 }, (_, row) => `${row % 17},${row % 5},${row % 2}`);
  writeFileAtomically(join(folder, "rows.csv"), `a,b,label\n${rows.join("\n")}`);
  const begun = new Error("Training has begun");
  const onProgress = ({ task }: Readonly<{ task: string }>): void => {
    if (task !== "Reading events") throw begun;
  };
  const read = async (path: string): Promise<unknown> => {
    rmSync(join(folder, "out"), { recursive: true, force: true });
    await train(path, join(folder, "out"), { ...options, onProgress }).catch(
      (error) => error === begun || Promise.reject(error),
    );
    return readJson(path);
  };
  const data = { train: ["rows.csv"], label: "label", columns: ["a", "b"] };
  return models.map((model, at) =>
    jsonFile(join(folder, `train${at}.json`), { name: "small", seed: 1, data, model }, read),
  );
}

async function checkpoints(folder: string): Promise<Specimen[]> {
  const [path, weights] = [join(folder, "checkpoint"), { "dense/weights": Float32Array.of(1, -2, 0.3) }];
  writeCheckpoint(path, {
    run: { seed: "1" },
    state: { values: weights, first: weights, second: weights, steps: 3 },
    progress: { history: [{ epoch: 1, step: 3, training: { loss: 0.5 } }], batch: 1, sums: [0.25] },
  });
  return [{ ...fixture(folder, path), edits: [changeJson], isSealed: true, read: readCheckpoint }];
}

async function writeFirstEvents(source: string, events: number, path: string): Promise<void> {
  const { specs, columns } = await readColumns(source);
  const kept = specs.map(({ name }) => {
    const { values, shape, offsets } = columns[name];
    return {
      values: values.slice(0, offsets?.[events] ?? events),
      shape,
      offsets: offsets?.slice(0, events + 1),
    };
  });
  const writer = await createEventWriter(path, [], { kept: specs });
  writer.write({ events, tensors: [], kept });
  writer.finish();
}

async function smallSample(name: string, folder: string): Promise<string[]> {
  const path = join(
    folder,
    ["ringer", "tau", "particle-flow"].includes(name) ? "events.parquet" : "events.csv",
  );
  if (name === "graph-sage") {
    const [nodes, edges] = ["nodes.csv", "edges.csv"].map((file) => join(folder, file));
    writeFileAtomically(nodes, "node,words\n0,1 5 9\n1,2 5\n2,700\n");
    writeFileAtomically(edges, "a,b\n0,1\n1,2\n");
    return [nodes, edges];
  }
  if (name === "particle-flow") {
    await writeFirstEvents("examples/particle-flow/ttbar.parquet", 1, path);
    return [path];
  }
  await (path.endsWith(".csv")
    ? simulate(name, path, { ...options, events: 3 })
    : writeFirstEvents("examples/calorimeter/regions.parquet", 4, path));
  return [path];
}

/** A trigger's config, its weights and its table of events. */
function triggerFiles(name: string): Target {
  return async (folder) => {
    const [trigger, config, data] = [
      await loadTrigger(name),
      await defaultConfig(name),
      await smallSample(name, folder),
    ];
    const [weights, out] = [join(folder, "weights"), join(folder, "out.csv")];
    if (existsSync(`weights/${name}`)) cpSync(`weights/${name}`, weights, { recursive: true });
    const apply = async (): Promise<unknown> => [
      await trigger.run({ config, weights, data, out, options }),
      readFileSync(out),
    ];
    const configured = async (path: string): Promise<unknown> => {
      if (trigger.simulate)
        await simulate(name, join(folder, "simulated.parquet"), { ...options, config: path, events: 2 });
      return run(name, data, out, { ...options, config: path });
    };
    const stored = existsSync(weights) ? readdirSync(weights).filter((file) => file.endsWith(".json")) : [];
    return [
      jsonFile(join(folder, "config.json"), config, configured),
      ...stored
        .sort()
        .map((file) => ({ ...fixture(weights, join(weights, file)), edits: [changeJson], read: apply })),
      ...data
        .filter((path) => path.endsWith(".csv"))
        .map((path) => ({ ...fixture(folder, path), edits: [changeText], read: apply })),
    ];
  };
}

const triggers = [
  "dt-showers",
  "endcap-muons",
  "graph-sage",
  "overlap-muons",
  "particle-flow",
  "ringer",
  "tau",
];

const bins = (section: string): string[] =>
  Object.entries({ size: "2", etmin: "0; 20", etmax: "20; 1e5", etamin: "0; 0", etamax: "2.5; 2.5" }).map(
    ([key, values]) => `${section}__${key}: ${values}`,
  );
const tuning = [
  "# A tuning in ATLAS's form",
  ...bins("Model"),
  "Model__path: /far/away/net.onnx; net.onnx",
  ...bins("Threshold"),
  "Threshold__slope: 0.01; -0.02",
  "Threshold__offset: 0.5; 0",
  "Threshold__MaxAverageMu: 100",
];

async function atlasTunings(folder: string): Promise<Specimen[]> {
  const builder = new ModelBuilder("net");
  builder.output("score", builder.reduce("maximum", builder.input("rings", [100]), [0]));
  await exportModel(builder.build(), join(folder, "net.onnx"));
  const [data, out] = [await smallSample("ringer", folder), join(folder, "out.csv")];
  const read = async (atlasSet: string): Promise<unknown> => [
    await run("ringer", data, out, { config: { atlasSet, pileup: 40 } }),
    readFileSync(out),
  ];
  return [{ path: join(folder, "tuning.conf"), bytes: encode(tuning.join("\n")), edits: [changeText], read }];
}

export const studyTargets: Readonly<Record<string, Target>> = {
  "training-configs": trainingConfigs,
  checkpoints,
  "atlas-tunings": atlasTunings,
  ...Object.fromEntries(triggers.map((name) => [name, triggerFiles(name)])),
};
