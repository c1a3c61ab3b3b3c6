/** How long a study without data trains. It goes by counts and not by the clock, so that it is repeatable. */

import { readsHits } from "./classes.ts";
import type { Config } from "./config.ts";
import { createModel, layoutOf, parametersOf } from "./model.ts";
import { stepsOf } from "./training.ts";
import type { FlowEvent } from "./types.ts";

/** Parameters times the elements trained on. This is about 20 seconds of one core. */
const mostWork = 2e11;
const mostSteps = 1000;
/** An event has ten times as many hits as tracks and towers. */
const mostInBatch = { elements: 16, hits: 2 };

/** What to change in a recipe that is meant for a large sample. */
export function demonstrationLimit(
  config: Config,
  events: readonly FlowEvent[],
): Readonly<{ num_steps: number; batch_size: number; checkpoint: null }> | undefined {
  if (config.max_cpu_seconds !== null) return undefined;
  const elements = events.reduce((sum, { count }) => sum + count, 0) / events.length;
  const mostEvents = mostWork / (elements * parametersOf(createModel(config, layoutOf(events, config))));
  const stepsWithin = (batch: number): number =>
    Math.min(mostSteps, Math.ceil(mostEvents / Math.min(batch, events.length)));
  if (stepsOf(config, events.length) <= stepsWithin(config.batch_size)) return undefined;
  const batch_size = Math.min(
    config.batch_size,
    mostInBatch[readsHits(config.dataset) ? "hits" : "elements"],
  );
  const num_steps = Math.min(stepsOf({ ...config, batch_size }, events.length), stepsWithin(batch_size));
  return { num_steps, batch_size, checkpoint: null };
}
