/** The calibration events, and float runs of a Model on them. */

import { checkInputs, refuseNonFinite } from "../../execute/job.ts";
import { startPredictor } from "../../execute/predictor.ts";
import type { Engine, Runner } from "../../execute/types.ts";
import type { Model } from "../../model/types.ts";
import type { Batch } from "../../tensor/batch.ts";
import { InputError } from "../../tensor/errors.ts";
import { identityIndices } from "../../tensor/layout.ts";
import { Random } from "../../tensor/random.ts";
import { numberOf } from "../../tensor/rational.ts";
import { clamped } from "../../tensor/reals.ts";
import { roundNumber } from "../../tensor/rounding.ts";
import { sizeOf } from "../../tensor/shape.ts";
import { mapDistinct } from "../exact.ts";
import type { Grid } from "../settings.ts";

export type Events = Readonly<{ events: number; tensors: readonly Float64Array[] }>;
export type Halves = Readonly<{ fitted: Events; checked: Events }>;

/** For each input, the formats that the user or the file gave to its elements. */
export type KnownGrids = readonly (readonly (Grid | undefined)[])[];

/** What a stream held beyond the events drawn from it: how many there were in all, and the most extreme. */
export type Beyond = Readonly<{ events: number; extremes: Batch }>;

const fewestEvents = 100;
/** With fewer, the checked half has less than three events in a tail of 3 in 10,000. */
export const eventsToSeeTail = 20_000;

function snapperFor(grid: Grid | undefined): ((value: number) => number) | undefined {
  if (!grid) return undefined;
  const [scale, offset, min, max] = [
    numberOf(grid.scale),
    numberOf(grid.offset),
    Number(grid.min),
    Number(grid.max),
  ];
  const period = max - min + 1;
  return (value) => {
    const code = roundNumber((value - offset) / scale, grid.rounding);
    const kept = grid.overflow === "wrap" ? code - Math.floor((code - min) / period) * period : code;
    return clamped(kept, min, max) * scale + offset;
  };
}

function checkEvents({ inputs }: Model, { events, tensors }: Batch): void {
  if (events < fewestEvents) {
    const remedy = `Give at least ${fewestEvents}. It takes 20,000 or more to see the tail that a trigger lives in.`;
    throw new InputError(
      "--calibrate",
      `${events} events are too few to choose formats and check them`,
      remedy,
    );
  }
  checkInputs({ inputs, outputs: [], outputTypes: [] }, tensors, events, true);
  refuseNonFinite(inputs, { events, firstEvent: 0, inputs: tensors, outputs: [] });
}

/** In random order, since files are often sorted. Values whose format is already `known` are put on it. */
export function shuffledEvents(model: Model, batch: Batch, known: KnownGrids): Events {
  const order = new Random(1).shuffle(identityIndices(batch.events));
  const tensors = model.inputs.map(({ shape }, port) => {
    const [size, source, snappers] = [
      sizeOf(shape),
      batch.tensors[port],
      mapDistinct(known[port], snapperFor),
    ];
    const values = new Float64Array(batch.events * size);
    order.forEach((from, event) => {
      for (let element = 0; element < size; element++) {
        const value = Number(source[from * size + element]);
        values[event * size + element] = snappers[element]?.(value) ?? value;
      }
    });
    return values;
  });
  return { events: batch.events, tensors };
}

export function splitEvents(model: Model, batch: Batch, known: KnownGrids): Halves {
  checkEvents(model, batch);
  const [all, middle] = [shuffledEvents(model, batch, known), batch.events >> 1];
  return { fitted: eventRange(all, 0, middle), checked: eventRange(all, middle, batch.events) };
}

export function eventRange({ events, tensors }: Events, first: number, end: number): Events {
  const last = Math.min(end, events);
  return {
    events: last - first,
    tensors: tensors.map((values) =>
      values.subarray((first * values.length) / events, (last * values.length) / events),
    ),
  };
}

/** A float64 runner whose outputs are the given nodes, or else the model's own. */
export function startFloatRunner(model: Model, engine: Engine, nodes?: readonly number[]): Promise<Runner> {
  const outputs = nodes?.map((node) => ({ name: `${node}`, node, shape: model.nodes[node].shape }));
  return startPredictor({ ...model, outputs: outputs ?? model.outputs }, engine, "float64");
}
