/**
 * The shipped particle-flow model on the test events, fine-tuning against training from scratch, and the speed of
 * `run`. With the arguments `train FOLDER`, it trains the shipped model again and writes it there.
 */

import { join } from "node:path";
import { withError } from "../src/toolkit.ts";
import {
  classCodes,
  classNames,
  classOf,
  configSchema,
  delphesFeatureNames,
  type FlowEvent,
  type FlowModel,
  jetWidthRatio,
  type Measured,
  measureFlow,
  type Particle,
  readFlowEvents,
  readModel,
  reconstruct,
  trainModel,
  writeModel,
} from "../src/triggers/particle-flow/index.ts";
import { cli, hasSharedData, inScratchFolder, printTable, rounded, sharedData, timeNode } from "./support.ts";

type Split = Readonly<Record<"training" | "validation" | "test", FlowEvent[]>>;

const options = { engine: "native", threads: 1 } as const;
const defaults = configSchema.parse({});
/** The best of 2, 2.5 and 3 on validation events. */
const leastPull = 3;
const fineTuning = {
  events: [10, 100, 1000],
  validationEvents: 100,
  steps: 200,
  lr: 0.0005,
  pretrainingEpochs: 16,
};

function fileOf(name: string): string {
  return sharedData(`simulated/flow_${name}.parquet`);
}

/** Three quarters of the rows train, and an eighth each validate and test. */
async function readSplit(name: string): Promise<Split> {
  const all: FlowEvent[] = [];
  for await (const { events } of readFlowEvents(fileOf(name), defaults, { withTruth: true }))
    all.push(...events);
  const [first, second] = [(all.length * 6) / 8, (all.length * 7) / 8];
  return { training: all.slice(0, first), validation: all.slice(first, second), test: all.slice(second) };
}

function nameOfClass(particle: Particle): string {
  return classNames[classCodes.clic[classOf(particle)]];
}

function candidatesOf(events: readonly FlowEvent[]): (readonly Particle[])[] {
  return events.map(({ candidates = [] }) => candidates);
}

/** What the derived features give without a network: the tracks, and each tower's excess if it is significant. */
function byPlainRule({ elements, count, width }: FlowEvent): Particle[] {
  return Array.from({ length: count }, (_, element): Particle => {
    const feature = (name: string): number => elements[element * width + delphesFeatureNames.indexOf(name)];
    const [type, eta, phi] = [
      feature("type"),
      feature("eta"),
      Math.atan2(feature("sin_phi"), feature("cos_phi")),
    ];
    const tower = type === 2 ? "ecal" : "hcal";
    const excess = feature(`${tower}_pull`) > leastPull ? Math.expm1(feature(`${tower}_excess`)) : 0;
    const energy = type === 1 ? feature("energy") : excess;
    return {
      pid: [211, 22, 130][type - 1],
      charge: feature("charge"),
      pt: energy / Math.cosh(eta),
      eta,
      phi,
      energy,
    };
  }).filter(({ energy }) => energy > 0);
}

async function particlesOf(model: FlowModel, events: readonly FlowEvent[]): Promise<Particle[][]> {
  const found = await reconstruct(model, events);
  model.trainer.close();
  return found;
}

function figuresOf(measured: Measured, baseline: Measured): Record<string, string> {
  const { jets, missingPt, particles } = measured.metrics;
  const classes = (particles?.classes ?? []).map(({ name, identified, fakeRate }) => [
    `${name}: found and named, fakes`,
    `${withError(identified)}, ${withError(fakeRate)}`,
  ]);
  return {
    "jet IQR / median": withError(jets.iqrOverMedian),
    "the same, over the candidates'":
      measured === baseline ? "1" : withError(jetWidthRatio(measured, baseline)),
    "jet median": withError(jets.median),
    "jets matched": withError(jets.matched),
    "missing pT error IQR, GeV": withError(missingPt.errorGeV.iqr),
    ...(particles && { "particle F1": withError(particles.f1) }),
    ...Object.fromEntries(classes),
  };
}

async function scoreShipped(name: string, events: readonly FlowEvent[]): Promise<void> {
  const all = [
    await particlesOf(readModel(undefined, options), events),
    events.map(byPlainRule),
    candidatesOf(events),
  ];
  const measured = all.map((found) => measureFlow(events, found, { classOf: nameOfClass }));
  const columns = measured.map((each) => figuresOf(each, measured[2]));
  const rows = Object.keys(columns[0]).map((figure) => [figure, ...columns.map((column) => column[figure])]);
  const header = [`${events.length} ${name} test events`, "Shipped model", "Plain rule", "Candidates"];
  console.log(printTable([header, ...rows]), "\n");
}

/** Both sides take the same steps on the same events, each at its own learning rate, and keep their best weights. */
async function compareFineTuning(qq: Split, ttbar: Split, folder: string): Promise<void> {
  const baseline = measureFlow(ttbar.test, candidatesOf(ttbar.test));
  const ratioOf = async (model: FlowModel): Promise<string> =>
    withError(jetWidthRatio(measureFlow(ttbar.test, await particlesOf(model, ttbar.test)), baseline));
  const { model } = await trainModel(
    { ...defaults, num_epochs: fineTuning.pretrainingEpochs },
    qq.training,
    options,
  );
  writeModel(folder, model);
  const rows = [
    ["ttbar events trained on", "Jet IQR / median over the candidates': from qq", "From scratch"],
    ["0", await ratioOf(model), ""],
  ];
  const validation = ttbar.validation.slice(0, fineTuning.validationEvents);
  for (const count of fineTuning.events) {
    const row = [String(count)];
    for (const changes of [{ load: folder, lr: fineTuning.lr }, {}]) {
      const config = { ...defaults, num_steps: fineTuning.steps, ...changes };
      row.push(
        await ratioOf(
          (await trainModel(config, ttbar.training.slice(0, count), { ...options, validation })).model,
        ),
      );
    }
    rows.push(row);
  }
  console.log(printTable(rows), "\n");
}

function timeRun(folder: string): void {
  const command = [
    cli,
    "run",
    "particle-flow",
    fileOf("ttbar"),
    "-o",
    join(folder, "particles.csv"),
    "--threads",
    "1",
  ];
  const { cpuSeconds, megabytes } = timeNode(command);
  console.log(`run, from flow_ttbar to CSV: ${rounded(cpuSeconds)} CPU seconds, ${rounded(megabytes)} MB`);
}

async function trainShipped(ttbar: Split, qq: Split, folder: string): Promise<void> {
  const validation = [...ttbar.validation, ...qq.validation];
  const { model, steps, cpuSeconds } = await trainModel(defaults, [...ttbar.training, ...qq.training], {
    ...options,
    validation,
  });
  writeModel(folder, model);
  console.log(`Took ${steps} steps in ${rounded(cpuSeconds)} CPU seconds, and wrote ${folder}.`);
}

export async function run(): Promise<void> {
  if (!hasSharedData()) return;
  const [ttbar, qq] = [await readSplit("ttbar"), await readSplit("qq")];
  const [job, destination = join("weights", "particle-flow")] = process.argv.slice(3);
  if (job === "train") return trainShipped(ttbar, qq, destination);
  await scoreShipped("ttbar", ttbar.test);
  await scoreShipped("qq", qq.test);
  await inScratchFolder(async (folder) => {
    await compareFineTuning(qq, ttbar, folder);
    timeRun(folder);
  });
}
