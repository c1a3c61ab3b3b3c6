/** Trains the small fixed-size model, and applies its firmware and its float form to test events. */

import { loadProgram, type Model, openPredictor, type Program } from "../../index.ts";
import { clamped, counted, type EngineOptions, type Proportion, shareOf } from "../../toolkit.ts";
import { emulateOnce } from "../emulate-once.ts";
import type { StudyRequest } from "../types.ts";
import { classCodes, classOf, isCharged, signedCode } from "./classes.ts";
import { chargeOf } from "./columns.ts";
import type { Config } from "./config.ts";
import { delphesTypes } from "./delphes-features.ts";
import { featureCount, featureProgram, flowProgram, mostEnergyGeV, mostRatio } from "./firmware-program.ts";
import { type Regions, regionsOf } from "./firmware-regions.ts";
import { type Lesson, trainElementNetwork } from "./firmware-training.ts";
import { elementColumns, type FlowEvent, type Particle } from "./types.ts";

type Floats = Float32Array | Float64Array;
/** The class and the energy that each slot of some regions was given. */
type Verdicts = Readonly<{ classes: Floats; energies: Floats }>;

export type Firmware = Readonly<{
  program: Program;
  regionsPerEvent: number;
  /** The share of elements to which the firmware and the float network give one class. */
  sameClass: Proportion;
  /** For each test event. */
  particles: Readonly<Record<"firmware" | "float", Particle[][]>>;
  warnings: readonly string[];
}>;

/** A network this small learns nothing from more. */
const mostTrainingEvents = 2000;

function saturationWarnings({ ports }: Regions): string[] {
  const { length } = ports.tensors[1].filter((energy) => energy > mostEnergyGeV);
  return length > 0
    ? [
        `The firmware cut the energy of ${counted(length, "test element")} to ${Math.round(mostEnergyGeV)} GeV.`,
      ]
    : [];
}

function filledSlots({ elements }: Regions): number[] {
  return [...elements.keys()].filter((slot) => elements[slot] >= 0);
}

function lessonOf(
  events: readonly FlowEvent[],
  regions: Regions,
  features: Floats,
  codes: readonly number[],
): Lesson {
  const slots = filledSlots(regions);
  const targets = events.map(
    ({ truth }) => new Map(truth?.targets.map((target) => [target.element, target])),
  );
  const [kinds, energies] = regions.ports.tensors;
  const [classes, ratio, weight] = [0, 1, 2].map(() => new Float32Array(slots.length));
  const rows = new Float32Array(slots.length * featureCount);
  for (const [at, slot] of slots.entries()) {
    rows.set(features.subarray(slot * featureCount, (slot + 1) * featureCount), at * featureCount);
    const [target, energy] = [
      targets[regions.events[slot]].get(regions.elements[slot]),
      Number(energies[slot]),
    ];
    if (!target) continue;
    classes[at] = classOf(target, codes);
    if (kinds[slot] === delphesTypes.track || !(energy > 0)) continue;
    [ratio[at], weight[at]] = [Math.min(target.energy / energy, mostRatio), energy];
  }
  return { features: rows, class: classes, ratio, weight };
}

/** What the firmware's last step does, with no rounding. */
async function floatVerdicts(
  network: Model,
  { ports, elements }: Regions,
  features: Floats,
  { engine }: EngineOptions,
): Promise<Verdicts> {
  const predictor = await openPredictor(network, { engine, threads: 1 });
  try {
    const [outputs] = predictor.run({ events: elements.length, tensors: [features] }).tensors;
    const width = outputs.length / elements.length;
    const classes = Float64Array.from(elements, (_, slot) => {
      const logits = outputs.subarray(slot * width, (slot + 1) * width - 1);
      return logits.indexOf(Math.max(...logits));
    });
    const energies = classes.map((_, slot) => {
      const ratio = clamped(outputs[(slot + 1) * width - 1], 0, mostRatio);
      return Number(ports.tensors[1][slot]) * (ports.tensors[0][slot] === delphesTypes.track ? 1 : ratio);
    });
    return { classes, energies };
  } finally {
    predictor.close();
  }
}

/** A particle has the direction of its element, which passes by the firmware. */
function particlesOf(
  events: readonly FlowEvent[],
  regions: Regions,
  { classes, energies }: Verdicts,
  codes: readonly number[],
): Particle[][] {
  const particles = events.map((): Particle[] => []);
  for (const slot of filledSlots(regions)) {
    const [event, element] = [events[regions.events[slot]], regions.elements[slot]];
    const [code, energy] = [codes[classes[slot]], energies[slot]];
    if (code === 0 || energy <= 0) continue;
    const [eta, sin, cos] = event.elements.subarray(element * event.width + elementColumns.eta);
    const charge = isCharged(code) ? chargeOf(event, element) : 0;
    const [pt, phi] = [energy / Math.cosh(eta), Math.atan2(sin, cos)];
    particles[regions.events[slot]].push({ pid: signedCode(code, charge), charge, pt, eta, phi, energy });
  }
  return particles;
}

export async function studyFirmware(
  allTraining: readonly FlowEvent[],
  test: readonly FlowEvent[],
  { config, seed, options }: StudyRequest<Config>,
): Promise<Firmware> {
  const [size, codes] = [config.firmware.elements, classCodes[config.dataset]];
  const stride = Math.ceil(allTraining.length / mostTrainingEvents);
  const training = allTraining.filter((_, at) => at % stride === 0);
  const [trainingRegions, regions] = [training, test].map((events) =>
    regionsOf(events, size, config.dataset),
  );
  const emulated = async (program: Program, { ports }: Regions): Promise<readonly Floats[]> =>
    (await emulateOnce(program, ports, { ...options, threads: 1 })).tensors;
  const featuresOf = async (each: Regions): Promise<Floats> =>
    (await emulated(featureProgram(size), each))[0];
  const lesson = lessonOf(training, trainingRegions, await featuresOf(trainingRegions), codes);
  const networks = await trainElementNetwork(lesson, {
    ...config.firmware,
    ...options,
    classes: codes.length,
    seed,
  });
  const program = flowProgram(await loadProgram(networks.quantised), size);
  const [classes, energies] = await emulated(program, regions);
  const float = await floatVerdicts(networks.float, regions, await featuresOf(regions), options);
  const slots = filledSlots(regions);
  return {
    program,
    regionsPerEvent: regions.ports.events / test.length,
    sameClass: shareOf(slots.length, (at) => classes[slots[at]] === float.classes[slots[at]]),
    particles: {
      firmware: particlesOf(test, regions, { classes, energies }, codes),
      float: particlesOf(test, regions, float, codes),
    },
    warnings: saturationWarnings(regions),
  };
}
