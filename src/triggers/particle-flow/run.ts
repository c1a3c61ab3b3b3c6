import { isDeepStrictEqual } from "node:util";
import { type Batch, InputError } from "../../index.ts";
import { writingTask } from "../../toolkit.ts";
import { refuseKeep, writeEvents } from "../output.ts";
import type { Outcome, RunRequest } from "../types.ts";
import type { Config } from "./config.ts";
import { simpleSimulationNote } from "./hits/simulate.ts";
import { reconstruct } from "./model.ts";
import { readFlowEvents, surveyFiles } from "./read.ts";
import type { FlowEvent, Particle } from "./types.ts";
import { readModel, recipeIn } from "./weights.ts";

const kinematicColumns = ["pt", "eta", "phi", "energy"] as const;
const columns = [
  { name: "event", shape: [], type: "int64" },
  { name: "pid", shape: [], type: "int32" },
  ...kinematicColumns.map((name) => ({ name, shape: [] })),
] as const;

/** Hashes and seeds break ties by position, so the file's order must not reach them. */
function inFixedOrder(event: FlowEvent): FlowEvent {
  const { count, width, elements: given } = event;
  const order = Array.from({ length: count }, (_, element) => element * width).sort((left, right) => {
    for (let column = 0; column < width; column++)
      if (given[left + column] !== given[right + column]) return given[left + column] - given[right + column];
    return 0;
  });
  const elements = new Float32Array(count * width);
  for (const [at, start] of order.entries()) elements.set(given.subarray(start, start + width), at * width);
  return { ...event, elements };
}

function numberOf({ id }: FlowEvent): bigint {
  if (BigInt.asIntN(64, BigInt(id)) === BigInt(id)) return BigInt(id);
  throw new InputError(
    `event ${id}`,
    "its number does not fit a signed 64-bit integer",
    "Give smaller event numbers.",
  );
}

/** Each event's particles come by falling pT. */
function rowsOf(events: readonly FlowEvent[], found: readonly Particle[][]): Batch {
  const particles = found.flatMap((own) => own.toSorted((left, right) => right.pt - left.pt));
  const ids = new BigInt64Array(particles.length);
  let filled = 0;
  for (const [at, { length }] of found.entries()) {
    ids.fill(numberOf(events[at]), filled, filled + length);
    filled += length;
  }
  const kinematics = kinematicColumns.map(
    (name) => new Float32Array(particles.map((particle) => particle[name])),
  );
  return {
    events: particles.length,
    tensors: [ids, new Int32Array(particles.map(({ pid }) => pid)), ...kinematics],
  };
}

/** The thresholds are the only options that a trained model leaves open. */
function withThresholds(stored: Config, given: Config): Config {
  const { presence_threshold } = given.set_decoder;
  return {
    ...stored,
    presence_threshold: given.presence_threshold,
    set_decoder: { ...stored.set_decoder, presence_threshold },
  };
}

function warnOfUnused(stored: Config, config: Config): string[] {
  // A study settles these from its files.
  const { surfaces } = stored.hit_feature_engineering;
  const settled = {
    dataset: stored.dataset,
    hit_feature_engineering: { ...config.hit_feature_engineering, surfaces },
  };
  const [used, given] = [recipeIn(stored), recipeIn({ ...config, ...settled })];
  const keys = (Object.keys({ ...used, ...given }) as (keyof Config)[]).filter(
    (key) => !isDeepStrictEqual(used[key], given[key]),
  );
  return keys.length > 0
    ? [
        `The model was trained with other values of ${keys.join(", ")}, and keeps them. Only presence_threshold can change in a run.`,
      ]
    : [];
}

/** A set model gives no more particles than it has slots, and seldom uses the very last. */
function fillsSlots({ length }: readonly Particle[], { output_mode, set_decoder }: Config): boolean {
  return output_mode === "set" && length > 0.9 * set_decoder.num_slots;
}

const fullSlotsWarning =
  "Some events filled nearly all of the model's slots, and may have lost particles. Train with a larger set_decoder.num_slots.";

/** Writes one row for each particle, with the events in the order of the files. */
export async function run(request: RunRequest<Config>): Promise<Outcome> {
  const { config, weights, data, out, options } = request;
  refuseKeep(request, "the rows written are particles, not events");
  const { engine, threads } = options;
  const model = readModel(weights, { engine, threads, adjust: (stored) => withThresholds(stored, config) });

  const counts = { Events: 0, elements: 0, particles: 0 };
  let hasFullSlots = false;
  const reading = { ...options, withTruth: false, trainedWidth: model.layout.width };
  await writeEvents(out, columns, { inputs: [data].flat() }, async (write) => {
    for await (const { events, progress } of readFlowEvents(data, model.config, reading)) {
      const found = await reconstruct(model, events.map(inFixedOrder));
      hasFullSlots ||= found.some((particles) => fillsSlots(particles, model.config));
      const rows = rowsOf(events, found);
      await write(rows);
      counts.Events += events.length;
      for (const { count } of events) counts.elements += count;
      counts.particles += rows.events;
      options.onProgress?.({ task: writingTask, share: progress });
    }
  }).finally(() => model.trainer.close());
  const { isSimpleSimulation } = await surveyFiles(data, options);
  return {
    counts,
    warnings: [
      ...(isSimpleSimulation ? [simpleSimulationNote] : []),
      ...(hasFullSlots ? [fullSlotsWarning] : []),
      ...warnOfUnused(model.config, config),
    ],
  };
}
