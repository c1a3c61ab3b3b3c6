import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { writeBuffers } from "../../src/api/buffers.ts";
import { compile } from "../../src/api/compile.ts";
import { openEmulator, openPredictor } from "../../src/api/emulate.ts";
import { inspect } from "../../src/api/inspect.ts";
import { loadModel } from "../../src/api/source.ts";
import { describeInspection } from "../../src/cli/inspection.ts";
import type { Runner } from "../../src/execute/types.ts";
import { withWeightsFile } from "../../src/formats/keras/weights-file.ts";
import { readText, writeFileAtomically } from "../../src/host/files.ts";
import { ProgramBuilder } from "../../src/program/builder.ts";
import type { Program } from "../../src/program/types.ts";
import { sizeOf } from "../../src/tensor/shape.ts";
import type { Specimen, Target } from "./case.ts";
import { changeOnnx, inZip } from "./containers.ts";
import { fixture } from "./event-targets.ts";
import { changeJson, changeText, encode, type Mutation, overwrite } from "./mutate.ts";

const options = { engine: "wasm", threads: 1 } as const;
const quantised = "examples/electron/electron_6bit.onnx";

function runOneEvent(runner: Runner): unknown {
  return runner.runEvent(
    runner.inputs.map(({ shape }) => new Float32Array(sizeOf(shape)).map((_, at) => (at % 5) / 4)),
  );
}

const predict = async (path: string): Promise<unknown> => runOneEvent(await openPredictor(path, options));
const emulate = async (path: string): Promise<unknown> =>
  runOneEvent(await openEmulator(path, { ...options, inputFormats: ["fixed<6,3>"] }));

function model(file: Pick<Specimen, "path" | "bytes">, edits: readonly Mutation[], read = predict): Specimen {
  return { ...file, edits, read, knowsItsEnd: true };
}

function onnxModels(folder: string): Specimen[] {
  const source = "test/formats/onnx/fixtures";
  writeFileAtomically(
    join(folder, "dynamo-dense.onnx.data"),
    readFileSync(`${source}/dynamo-dense.onnx.data`),
  );
  const names = readdirSync(source)
    .filter((name) => name.endsWith(".onnx"))
    .sort();
  return names.map((name) => model(fixture(folder, join(source, name)), [changeOnnx]));
}

/** The descriptions from HDF5 files, each loaded beside its sound weights. */
async function kerasConfigs(folder: string): Promise<Specimen[]> {
  const names = ["keras2-layers.h5.gz", "qkeras-0.9.h5.gz", "qkeras-2025.h5.gz"];
  const specimens: Specimen[] = [];
  for (const name of names) {
    const { path: weights, bytes } = fixture(folder, `test/formats/keras/fixtures/${name}`);
    writeFileAtomically(weights, bytes);
    const config = await withWeightsFile(bytes, ({ text }) => text("model_config"));
    specimens.push(
      model({ path: `${weights}.json`, bytes: encode(config ?? "") }, [changeJson], (path) =>
        loadModel(path, { weights }),
      ),
    );
  }
  return specimens;
}

function kerasModels(folder: string): Specimen[] {
  const keras = (name: string): Pick<Specimen, "path" | "bytes"> =>
    fixture(folder, `test/formats/keras/fixtures/${name}`);
  const inConfig = inZip(/config/, changeJson);
  const weights = "test/formats/keras/fixtures/keras2-chain-weights.h5";
  return [
    ...[
      "keras2-chain",
      "keras2-graph",
      "keras3-chain",
      "keras3-graph",
      "keras3-layers",
      "hgq-layers",
      "hgq-quantizers",
    ].map((name) => ({
      ...model(keras(`${name}.keras`), [inConfig, inConfig, inConfig, inZip(/./, overwrite)], loadModel),
      isSealed: true,
    })),
    ...["keras2-chain.h5", "keras3-graph.h5.gz", "qkeras-2025.h5.gz"].map((name) => model(keras(name), [])),
    model(keras("keras2-chain.json"), [changeJson], (path) => loadModel(path, { weights })),
  ];
}

const tree = {
  feature: [0, -2, 1, -2, -2],
  threshold: [0.5, 0, 1.25, 0, 0],
  value: [0, 1, 0, -2, 0.5],
  children_left: [1, -1, 3, -1, -1],
  children_right: [2, -1, 4, -1, -1],
};
const precision = "ap_fixed<12,4>";
const conifer = {
  n_features: 2,
  n_classes: 2,
  init_predict: [0],
  norm: 1,
  splitting_convention: "<",
  trees: [[tree], [tree]],
  config: { Backend: "cpp", Precision: precision },
};

function treeModels(folder: string): Specimen[] {
  const cases: Record<string, { model: string; options?: object }> = JSON.parse(
    gunzipSync(readFileSync("test/formats/trees/fixtures/xgboost3.json.gz")).toString(),
  );
  const plain = Object.values(cases).filter((each) => Object.keys(each.options ?? {}).length === 0);
  return [...plain.slice(0, 4).map((each) => each.model), JSON.stringify(conifer)].map((text, at) =>
    model({ path: join(folder, `trees${at}.json`), bytes: encode(text) }, [changeJson], emulate),
  );
}

/** Has state, a table and run-time indices. */
function logic(): Program {
  const builder = new ProgramBuilder("logic");
  const hits = builder.input("hits", { bits: 4, shape: [4] });
  const total = builder.state("total", { bits: 6 });
  total.update(total.value.add(hits.sum()).wrap(6));
  builder.output(
    "best",
    hits
      .take(hits.topK(2))
      .lookup((code) => code * code)
      .shiftRight(1),
  );
  builder.output("level", total.value.thresholds([3, 20]));
  return builder.build();
}

const withoutChecksum: Mutation = (bytes, random) =>
  changeJson(encode(new TextDecoder().decode(bytes).replace(/,\s*"checksum": \d+/, "")), random);

async function builds(folder: string): Promise<Specimen[]> {
  const [network, stateful] = [join(folder, "network"), join(folder, "logic")];
  await compile(quantised, network, {
    inputFormats: ["fixed<6,3>"],
    outputFormats: ["fixed<6,2>"],
    threshold: "0.5",
    features: "examples/electron/features.json",
  });
  await compile(logic(), stateful);
  const stored = (build: string, name: string): Pick<Specimen, "path" | "bytes"> =>
    fixture(build, join(build, name));
  const run = async (build: string): Promise<unknown> => runOneEvent(await openEmulator(build, options));
  return [
    {
      ...stored(network, "design.json"),
      edits: [withoutChecksum],
      isSealed: true,
      read: async () => [await run(network), await predict(network)],
    },
    {
      ...stored(stateful, "design.json"),
      edits: [withoutChecksum],
      isSealed: true,
      read: () => run(stateful),
    },
    {
      ...stored(network, "report.json"),
      edits: [changeJson],
      read: async () => describeInspection(await inspect(network)),
    },
  ];
}

const linkMap = {
  format: "emp",
  framesPerEvent: 9,
  inputFrames: 3,
  framesPerFile: 1024,
  inputs: [{ port: "hits", link: 4, stride: 16, perFrame: 2, frame: 1, bit: 2 }],
  outputs: [
    { port: "best", link: 1 },
    { port: "level", link: 1, bit: 60 },
  ],
};

async function linkMaps(folder: string): Promise<Specimen[]> {
  const [build, data, out] = ["build", "hits.csv", "buffers"].map((name) => join(folder, name));
  writeFileAtomically(data, "1,2,3,4\n5,6,7,8\n");
  const read = async (path: string): Promise<unknown> => {
    await compile(logic(), build, { linkMap: path });
    return writeBuffers(build, data, out, options);
  };
  return [
    { path: join(folder, "links.json"), bytes: encode(JSON.stringify(linkMap)), edits: [changeJson], read },
  ];
}

/** The settings of ports, as they are typed after --input-format, --output-format and --threshold. */
async function settings(folder: string): Promise<Specimen[]> {
  const network = await loadModel(quantised);
  const [input, output] = [network.inputs[0].name, network.outputs[0].name];
  const read = async (path: string): Promise<unknown> => {
    const [threshold, pinned, ...inputFormats] = readText(path).split("\n");
    return runOneEvent(
      await openEmulator(network, { ...options, threshold, outputFormats: [pinned ?? ""], inputFormats }),
    );
  };
  const lines = [
    `${output}[0]=code:3`,
    `${output}=ap_fixed<8,3,AP_RND,AP_WRAP>`,
    "fixed<6,3>",
    `${input}[2:4]=ufixed<5,0>`,
    `${input}[7]=int<4>`,
  ];
  return [{ path: join(folder, "settings.txt"), bytes: encode(lines.join("\n")), edits: [changeText], read }];
}

export const modelTargets: Readonly<Record<string, Target>> = {
  onnx: async (folder) => onnxModels(folder),
  qonnx: async (folder) => [model(fixture(folder, quantised), [changeOnnx], emulate)],
  keras: async (folder) => kerasModels(folder),
  "keras-configs": kerasConfigs,
  trees: async (folder) => treeModels(folder),
  builds,
  "link-maps": linkMaps,
  settings,
};
