/** A simple simulation of hits: helices and shower spots, made from truth particles. See docs/flow-data.md. */

import { InputError, inspect, openSample, Random } from "../../../index.ts";
import { counted, shippedFile, stretchOf, wrapPhi, writingTask } from "../../../toolkit.ts";
import type { Outcome, SimulateRequest } from "../../types.ts";
import { particleColumns, particlesAt } from "../particle-lists.ts";
import type { Particle } from "../types.ts";
import type { HitSimulationConfig } from "./config.ts";
import { type Collision, digitize, type SimulatedEvent } from "./digitize.ts";
import { fireJets } from "./jet-gun.ts";
import { writeHits } from "./write.ts";

export const simpleSimulationNote =
  "These hits are from a simple simulation of helices and shower spots, not from a real or fully simulated detector.";

const neutrinos = [12, 14, 16];

type Stretch = Readonly<{ seed: number; first: number; count: number }>;
type TruthFile = Readonly<{ path: string; rows: number }>;

async function truthFileOf({ truth_file }: HitSimulationConfig): Promise<TruthFile> {
  const path = truth_file ?? shippedFile("examples", "particle-flow", "ttbar.parquet");
  const found = await inspect(path);
  if (found.kind === "events" && found.rows > 0) return { path, rows: found.rows };
  throw new InputError(
    path,
    "it holds no events",
    "Give simulation.truth_file a file with particle_ columns.",
  );
}

/** The file's events from a row on, round and round. */
async function* collisionsIn(path: string, firstRow: number): AsyncGenerator<Collision> {
  const sample = await openSample(path, { inputs: [], keep: particleColumns("particle") });
  for (let skipped = firstRow; ; skipped = 0)
    for await (const batch of sample.batches())
      for (let row = Math.max(0, skipped - batch.source.first); row < batch.events; row++) {
        const particles = particlesAt(batch.kept, row, "particle", () => batch.placeOf(row));
        yield {
          particles: particles.filter(({ pid }) => !neutrinos.includes(Math.abs(pid))),
          origin: batch.eventOf(row),
        };
      }
}

/** Turned about the beam, and perhaps mirrored along it. */
function turned(particles: readonly Particle[], random: Random): Particle[] {
  const [angle, sign] = [2 * Math.PI * random.uniform(), random.choice([1, -1])];
  return particles.map((each) => ({ ...each, eta: sign * each.eta, phi: wrapPhi(each.phi + angle) }));
}

async function* simulated(
  config: HitSimulationConfig,
  { seed, first, count }: Stretch,
): AsyncGenerator<SimulatedEvent> {
  if (config.jet_gun) {
    for (let event = first; event < first + count; event++) {
      const random = new Random(seed, event);
      yield digitize(event, { particles: fireJets(config.jet_gun, random), origin: event }, config, random);
    }
    return;
  }
  const { path, rows } = await truthFileOf(config);
  let event = first;
  for await (const { particles, origin } of collisionsIn(path, first % rows)) {
    if (event === first + count) return;
    const random = new Random(seed, event);
    const collision = { particles: event < rows ? particles : turned(particles, random), origin };
    yield digitize(event++, collision, config, random);
  }
}

/** Events `first` and on, with their measured columns only. Each depends on the seed and its own number alone. */
export async function hitEvents(config: HitSimulationConfig, stretch: Stretch): Promise<SimulatedEvent[]> {
  const events: SimulatedEvent[] = [];
  for await (const event of simulated(config, stretch)) events.push(event);
  return events;
}

export async function simulate(
  request: SimulateRequest<Readonly<{ simulation: HitSimulationConfig }>>,
): Promise<Outcome> {
  const {
    config: { simulation },
    seed,
    events,
    shard,
    out,
    options,
  } = request;
  const file = simulation.jet_gun ? undefined : await truthFileOf(simulation);
  const { from, to } = stretchOf(shard, events);
  async function* withProgress(): AsyncGenerator<SimulatedEvent> {
    for await (const event of simulated(simulation, { seed, first: from, count: to - from })) {
      options.onProgress?.({ task: writingTask, share: (Number(event.id) - from) / (to - from) });
      yield event;
    }
  }
  const counts = await writeHits(out, withProgress(), file ? [file.path] : []);
  const warnings = [simpleSimulationNote];
  if (file && events > file.rows)
    warnings.push(
      `The truth file has ${counted(file.rows, "event")}, which were used again under random rotations. For independent events, give simulation.truth_file a larger file, or set simulation.jet_gun.`,
    );
  return { counts, warnings };
}
