/** Trains a model, judges it on test events beside the rule-based candidates, and compiles the small firmware model. */

import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type BuildReport, compile } from "../../index.ts";
import { counted, listSampleFiles, writeFileAtomically } from "../../toolkit.ts";
import type { StudyRequest, StudyResult } from "../types.ts";
import { classCodes, classNames, classOf, jetDefinitions, readsHits } from "./classes.ts";
import { type Config, configSchema } from "./config.ts";
import { demonstrationLimit } from "./demonstration.ts";
import { type Firmware, studyFirmware } from "./firmware.ts";
import { simpleSimulationNote } from "./hits/simulate.ts";
import { jetWidthRatio, measureFlow } from "./measure.ts";
import { cmsNames } from "./mlpf-columns.ts";
import { type FlowModel, reconstruct } from "./model.ts";
import { type Contender, describeStudy } from "./page.ts";
import { fittedToFiles, surveyFiles } from "./read.ts";
import { readSample, type Sample } from "./samples.ts";
import { requireSlots } from "./set/targets.ts";
import { trainModel } from "./training.ts";
import type { FlowEvent, Particle } from "./types.ts";
import { idleSections, writeModel } from "./weights.ts";

type Request = StudyRequest<Config>;
type Reconstruction = Pick<Contender, "name" | "title" | "particles">;

const atOnce = { elements: 2 ** 14, events: 256 };

/** The firmware's regions are made of tracks with towers or clusters. */
function hasFirmware({ firmware, dataset }: Config, [{ width }]: readonly FlowEvent[]): boolean {
  return firmware.languages.length > 0 && !readsHits(dataset) && width !== cmsNames.length;
}

/** A section that was filled in, but that neither conv_type nor output_mode chooses, is likely an oversight. */
function idleWarnings(config: Config): string[] {
  const usual = configSchema.parse({});
  return idleSections(config)
    .filter((name) => !isDeepStrictEqual(config[name], usual[name]))
    .map((name) => {
      const choice = name === "set_decoder" ? "output_mode" : "conv_type";
      return `The config's ${name} section had no effect, since ${choice} is "${config[choice]}".`;
    });
}

async function reconstructAll(
  model: FlowModel,
  events: readonly FlowEvent[],
  { options }: Request,
): Promise<Particle[][]> {
  const found: Particle[][] = [];
  while (found.length < events.length) {
    const last = Math.min(events.length, found.length + atOnce.events);
    let end = found.length;
    for (let elements = 0; end < last && elements < atOnce.elements; end++) elements += events[end].count;
    for (const particles of await reconstruct(model, events.slice(found.length, end))) found.push(particles);
    options.onProgress?.({ task: "Reconstructing the test events", share: end / events.length });
  }
  return found;
}

/** What the model is compared with. */
function othersOf(
  test: readonly FlowEvent[],
  { output_mode }: Config,
  firmware: Firmware | undefined,
): Reconstruction[] {
  const others: Reconstruction[] = [];
  if (test.every(({ candidates }) => candidates))
    others.push({
      name: "candidates",
      title: "Rule-based",
      particles: test.map(({ candidates = [] }) => candidates),
    });
  if (firmware)
    others.push(
      { name: "firmware", title: "Firmware", particles: firmware.particles.firmware },
      { name: "firmwareInFloat", title: "Firmware's network in float", particles: firmware.particles.float },
    );
  const reachable = test.map(({ truth }) =>
    (truth?.targets ?? []).filter(({ element }) => output_mode === "set" || element >= 0),
  );
  return [...others, { name: "targets", title: "Targets (a perfect model)", particles: reachable }];
}

function judge(test: readonly FlowEvent[], all: readonly Reconstruction[], { dataset }: Config): Contender[] {
  const codes = classCodes[dataset];
  const options = {
    jets: jetDefinitions[dataset],
    classOf: (particle: Particle): string => classNames[codes[classOf(particle, codes)]],
  };
  const measured = all.map((each) => ({ ...each, ...measureFlow(test, each.particles, options) }));
  const baseline = measured.find(({ name }) => name === "candidates");
  return measured.map((each) => ({
    ...each,
    widthRatio: baseline && each !== baseline ? jetWidthRatio(each, baseline) : undefined,
  }));
}

function describeSample({ source, training, validation, test, isSimpleSimulation }: Sample): string {
  const label = isSimpleSimulation ? ", a simple simulation" : "";
  return `${source}${label} (${counted(test.length, "test event")}, after ${counted(training.length, "training event")} and ${counted(validation.length, "validation event")})`;
}

async function compileFirmware(
  { program }: Firmware,
  { config, directory, options }: Request,
): Promise<BuildReport> {
  const { languages, clockMHz, target, part } = config.firmware;
  const settings = { languages, clockMHz, target, part, onProgress: options.onProgress };
  return (await compile(program, join(directory, "build"), settings)).report;
}

async function withFittedConfig(request: Request): Promise<Request> {
  const { data, config, options } = request;
  if (data === undefined) return request;
  const surveys = [];
  for (const path of listSampleFiles(data).files) surveys.push(await surveyFiles(path, options));
  return { ...request, config: fittedToFiles(config, surveys) };
}

export async function study(given: Request): Promise<StudyResult> {
  const request = await withFittedConfig(given);
  const { config, seed, data, directory, options } = request;
  const sample = await readSample(request);
  const { training, validation, test } = sample;
  if (config.output_mode === "set") requireSlots([...training, ...validation, ...test], config.set_decoder);
  // The short job goes first, so that a fault in it costs no long training.
  const firmware = hasFirmware(config, training) ? await studyFirmware(training, test, request) : undefined;
  const report = firmware && (await compileFirmware(firmware, request));
  const limit = data === undefined ? demonstrationLimit(config, training) : undefined;
  const trained = await trainModel({ ...config, ...limit }, training, { ...options, seed, validation });
  const { model } = trained;
  let particles: Particle[][];
  try {
    writeModel(join(directory, "weights"), { ...model, config });
    writeFileAtomically(join(directory, "model.onnx"), await model.trainer.onnx());
    particles = await reconstructAll(model, test, request);
  } finally {
    model.trainer.close();
  }
  options.onProgress?.({ task: "Measuring jets and particles" });
  const all = [{ name: "model", title: "Model", particles }, ...othersOf(test, config, firmware)];
  return {
    sample: describeSample(sample),
    ...describeStudy({
      config,
      sample,
      trained,
      contenders: judge(test, all, config),
      firmware: firmware && report && { ...firmware, report },
    }),
    warnings: [
      ...(sample.isSimpleSimulation ? [simpleSimulationNote] : []),
      ...(limit
        ? [
            `The demonstration cut the training to ${counted(limit.num_steps, "step")} of ${counted(limit.batch_size, "event")}.`,
          ]
        : []),
      ...idleWarnings(config),
      ...sample.warnings,
      ...trained.warnings,
      ...(firmware?.warnings ?? []),
    ],
  };
}
