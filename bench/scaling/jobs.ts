/** Every command, as words and as a call, at three sizes. */

import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { submit } from "../../src/batch/index.ts";
import * as library from "../../src/index.ts";
import * as triggers from "../../src/triggers.ts";
import { sampleFor } from "../support/events.ts";
import { writeNetwork, writeTable } from "./inputs.ts";

/** A job that only the library has lacks `words`. Relative paths lie in a folder of the size's own. */
export type Ready = Readonly<{ words?: readonly string[]; call(): Promise<unknown> }>;

/** `prepare` is given the size, and its place among tiny, usual and tenfold. It is not timed. */
export type Job = Readonly<{
  name: string;
  unit: string;
  sizes: readonly number[];
  prepare(size: number, place: number): Promise<Ready> | Ready;
}>;

const features = 20;
const columns = [`f0..f${features - 1}`];
const usualWidths = [features, 48, 24];
const networks = [[4, 4], usualWidths, [64, 160, 70]];
const smallNetworks = [
  [2, 2],
  [4, 4],
  [12, 16],
];
const regions = resolve("examples/calorimeter/regions.parquet");
const topPairs = resolve("examples/particle-flow/ttbar.parquet");

const made = new Map<string, Promise<unknown>>();

/** Files serve several jobs. */
async function once(name: string, make: (path: string) => Promise<unknown>): Promise<string> {
  const path = resolve(name);
  if (!made.has(path)) made.set(path, make(path));
  await made.get(path);
  return path;
}

const modelOf = (widths: readonly number[]): Promise<string> =>
  once(`${widths.join("-")}.onnx`, (path) => writeNetwork(path, widths));
const buildOf = (widths: readonly number[]): Promise<string> =>
  once(widths.join("-"), async (path) => library.compile(await modelOf(widths), path));
const tableOf = (events: number, format: string): Promise<string> =>
  once(`${events}.${format}`, (path) => writeTable(path, features, events));

function weightsIn(widths: readonly number[]): number {
  return widths.reduce((sum, width, at) => sum + width * (widths[at + 1] ?? 1), 0);
}

function onModels(name: string, ready: (widths: number[]) => Promise<Ready>, layouts = networks): Job {
  return {
    name,
    unit: "weights",
    sizes: layouts.map(weightsIn),
    prepare: (_, place) => ready(layouts[place]),
  };
}

function onEvents(
  name: string,
  usual: number,
  prepare: (events: number) => Promise<Ready> | Ready,
  tiny = 10,
): Job {
  return { name, unit: "events", sizes: [tiny, usual, 10 * usual], prepare };
}

const modelJobs: readonly Job[] = [
  onModels("compile", async (widths) => {
    const model = await modelOf(widths);
    return { words: ["compile", model, "-o", "build"], call: () => library.compile(model, "build") };
  }),
  onModels("compile, xilinx", async (widths) => {
    const model = await modelOf(widths);
    const call = (): Promise<unknown> => library.compile(model, "build", { target: "xilinx" });
    return { words: ["compile", model, "--target", "xilinx", "-o", "build"], call };
  }),
  onModels("estimateHardware", async (widths) => {
    const model = await modelOf(widths);
    return { call: () => library.estimateHardware(model) };
  }),
  onModels("verify", async (widths) => {
    const build = await buildOf(widths);
    return { words: ["verify", build], call: () => library.verify(build) };
  }),
  onModels(
    "synth",
    async (widths) => {
      const build = await buildOf(widths);
      return { words: ["synth", build], call: () => library.synth(build) };
    },
    smallNetworks,
  ),
  onModels("export", async (widths) => {
    const model = await modelOf(widths);
    return { words: ["export", model, "-o", "out.onnx"], call: () => library.exportModel(model, "out.onnx") };
  }),
  onModels("inspect a model", async (widths) => {
    const model = await modelOf(widths);
    return { words: ["inspect", model], call: () => library.inspect(model) };
  }),
  onModels("loadProgram", async (widths) => {
    const model = await modelOf(widths);
    return { call: () => library.loadProgram(model) };
  }),
];

function applying(command: string, apply: typeof library.predict, format: string): Job {
  return onEvents(`${command}, ${format}`, 300_000, async (events) => {
    const [build, data, out] = [await buildOf(usualWidths), await tableOf(events, format), `out.${format}`];
    return {
      words: [command, build, data, "--columns", ...columns, "-o", out],
      call: () => apply(build, data, out, { columns }),
    };
  });
}

function inMemory(name: string, open: (build: string) => Promise<library.Runner>): Job {
  return onEvents(`${name} and run`, 300_000, async (events) => {
    const [build, batch] = [await buildOf(usualWidths), sampleFor({ name: "x", shape: [features] }, events)];
    const call = async (): Promise<void> => {
      const runner = await open(build);
      runner.run(batch);
      runner.close();
    };
    return { call };
  });
}

function training(name: string, model: object): Job {
  const prepare = async (events: number): Promise<Ready> => {
    const data = await tableOf(events, "npz");
    writeFileSync("config.json", JSON.stringify({ data: { label: "label" }, model }));
    return {
      words: ["train", "config.json", "--data", data, "-o", `${name} command`],
      call: () => library.train("config.json", `${name} call`, { data }),
    };
  };
  return onEvents(`train, ${name}`, 20_000, prepare, 300);
}

const linkMap = {
  format: "emp",
  framesPerEvent: 9,
  inputs: [{ port: "x", link: 0, stride: 8, perFrame: 4 }],
  outputs: [{ port: "score", link: 1 }],
} as const;

const eventJobs: readonly Job[] = [
  ...["npz", "parquet", "csv"].map((format) => applying("emulate", library.emulate, format)),
  applying("predict", library.predict, "npz"),
  inMemory("openEmulator", library.openEmulator),
  inMemory("openPredictor", library.openPredictor),
  onEvents("submit emulate, csv, local", 300_000, async (events) => {
    const [source, data] = [await buildOf(usualWidths), await tableOf(events, "csv")];
    const job = { command: "emulate", source, data, out: "out.csv", options: { columns } } as const;
    return {
      words: [
        "submit",
        "--scheduler",
        "local",
        "emulate",
        source,
        data,
        "--columns",
        ...columns,
        "-o",
        job.out,
      ],
      call: () => submit(job, { scheduler: "local" }),
    };
  }),
  onEvents("evaluate", 300_000, async (events) => {
    const [build, data] = [await buildOf(usualWidths), await tableOf(events, "parquet")];
    return {
      words: ["evaluate", build, data, "--columns", ...columns, "--label", "label", "-o", "physics"],
      call: () => library.evaluate(build, "physics", { data, columns, label: "label" }),
    };
  }),
  onEvents("inspect events", 300_000, async (events) => {
    const data = await tableOf(events, "csv");
    return { words: ["inspect", data], call: () => library.inspect(data) };
  }),
  onEvents("readColumns", 300_000, async (events) => {
    const data = await tableOf(events, "parquet");
    return { call: () => library.readColumns(data, ["f0", "f1", "label"]) };
  }),
  onEvents("buffers", 1000, async (events) => {
    const build = await once("linked", async (path) =>
      library.compile(await modelOf(usualWidths), path, { linkMap }),
    );
    const data = await tableOf(events, "npz");
    return {
      words: ["buffers", build, data, "--columns", ...columns, "-o", "patterns"],
      call: () => library.writeBuffers(build, data, "patterns", { columns }),
    };
  }),
  training("network", {
    kind: "network",
    layers: [
      { type: "dense", units: 32, activation: "relu" },
      { type: "dense", units: 1 },
    ],
  }),
  training("trees", { kind: "trees" }),
];

function running(name: string, ...data: string[]): Ready {
  return { words: ["run", name, ...data, "-o", "out.csv"], call: () => triggers.run(name, data, "out.csv") };
}

function simulating(name: string, usual: number): Job[] {
  const simulate = (events: number, out: string): Promise<unknown> =>
    triggers.simulate(name, out, { events });
  return [
    onEvents(`simulate ${name}`, usual, (events) => ({
      words: ["simulate", name, "--events", `${events}`, "-o", "out.parquet"],
      call: () => simulate(events, "out.parquet"),
    })),
    onEvents(`run ${name}`, usual, async (events) =>
      running(name, await once(`${name}.parquet`, (path) => simulate(events, path))),
    ),
  ];
}

function copiesOf(file: string, count: number): string[] {
  return Array.from({ length: count }, (_, copy) => {
    copyFileSync(file, `copy${copy}.parquet`);
    return `copy${copy}.parquet`;
  });
}

function runningOnCopies(name: string, file: string, eventsInFile: number): Job {
  const prepare = (events: number): Ready => running(name, ...copiesOf(file, events / eventsInFile));
  return onEvents(`run ${name}`, 8 * eventsInFile, prepare, eventsInFile);
}

/** Nodes of 20 random words on a ring, each joined to the next two. */
function runningOnGraph(size: number): Ready {
  const [random, nodes] = [new library.Random(size), [...new Array(size).keys()]];
  const words = (): string =>
    Array.from({ length: 20 }, (_, at) => 70 * at + random.integer(0, 69)).join(" ");
  const edges = nodes.flatMap((node) => [1, 2].map((step) => [node, (node + step) % size]));
  mkdirSync("graph");
  writeFileSync("graph/nodes.csv", ["node,words", ...nodes.map((node) => [node, words()])].join("\n"));
  writeFileSync("graph/edges.csv", ["a,b", ...edges].join("\n"));
  return running("graph-sage", "graph");
}

async function studying(events: number): Promise<Ready> {
  const [name, data] = ["dt-showers", "hits.parquet"];
  await triggers.simulate(name, data, { events });
  return {
    words: ["study", name, "--data", data, "-o", "study"],
    call: () => triggers.study(name, "study", { data }),
  };
}

const triggerJobs: readonly Job[] = [
  ...simulating("dt-showers", 5000),
  ...simulating("endcap-muons", 20_000),
  ...simulating("overlap-muons", 20_000),
  simulating("particle-flow", 100)[0],
  runningOnCopies("particle-flow", topPairs, 400),
  runningOnCopies("ringer", regions, 3500),
  runningOnCopies("tau", regions, 3500),
  { name: "run graph-sage", unit: "nodes", sizes: [10, 20_000, 200_000], prepare: runningOnGraph },
  onEvents("study dt-showers", 2000, studying, 100),
  {
    name: "list",
    unit: "",
    sizes: [1],
    prepare: () => ({ words: ["list"], call: async () => triggers.listTriggers() }),
  },
  {
    name: "init",
    unit: "",
    sizes: [1],
    prepare: () => ({ words: ["init", "tau"], call: () => triggers.defaultConfig("tau") }),
  },
];

export const jobs: readonly Job[] = [...modelJobs, ...eventJobs, ...triggerJobs];
