/** The one pass over the events: it scores every row, and leaves a table for all later measurements. */

import type { Shard } from "../../events/shard.ts";
import type { FloatArray, Runner } from "../../execute/types.ts";
import { createEmulator } from "../../host/emulator.ts";
import type { Sample, SampleBatch, SampleCounts } from "../../host/events.ts";
import { createPredictor } from "../../host/predictor.ts";
import { RowWriter, type StoredChunk } from "../../host/row-table.ts";
import { ExactTally, type TallyTerms } from "../../physics/exact-sum.ts";
import type { CurveName } from "../../report/evaluation.ts";
import { InputError } from "../../tensor/errors.ts";
import { sizeOf } from "../../tensor/shape.ts";
import type { Build } from "../build.ts";
import type { Notice } from "../notices.ts";
import { emulatorNotices, openEvents, runBatch } from "../samples.ts";
import { type KeyedRows, keyedRows, type RowChooser } from "./chosen-rows.ts";
import type { Pairing } from "./layers.ts";
import type { EvaluateOptions } from "./options.ts";
import type { Part, Plan } from "./plan.ts";
import { type EventKind, type EventTotals, TruthReader } from "./truth.ts";

type Columns = Record<string, Float64Array>;
type Runners = readonly (readonly [curve: CurveName, runner: Runner])[];

/** What is settled before any event is scored. A build with no float model has no `pairing` and chooses no rows. */
export type Setup = Readonly<{
  build: Build;
  options: EvaluateOptions;
  plan: Plan;
  curves: readonly CurveName[];
  pairing?: Pairing;
  createChooser?: () => RowChooser;
}>;

type CollectedPart = Readonly<{
  counts: SampleCounts;
  weighsObjects: boolean;
  chunks: readonly StoredChunk[];
}>;

/** What a pass leaves beside its rows, as plain data. `parts` and `chosen` follow the parts of the plan. */
export type Collection = Readonly<{
  parts: readonly CollectedPart[];
  chosen: readonly KeyedRows[];
  totals: Readonly<Record<EventKind, TallyTerms>>;
  notices: readonly Notice[];
}>;

/** Names of the table's columns, besides `isSignal`, `label`, `weight`, `truth`, and each curve's own for its score. */
export const columnOf = {
  eventWeight: (curve: CurveName): string => `${curve} event weight`,
  classScore: (curve: CurveName, index: number): string => `${curve} class ${index}`,
  margin: "margin",
  turnOn: (index: number): string => `turn-on ${index}`,
};

export function tableColumns({ plan, options, curves }: Setup): string[] {
  const classColumns = (curve: CurveName): string[] =>
    Array.from({ length: plan.classes?.count ?? 0 }, (_, index) => columnOf.classScore(curve, index));
  return [
    ...["isSignal", "label", "weight"],
    ...(options.truth === undefined ? [] : ["truth"]),
    ...(plan.isOfPair ? [columnOf.margin] : []),
    ...(options.turnOns ?? []).map((_, index) => columnOf.turnOn(index)),
    ...(plan.score ? curves.flatMap((curve) => [curve, columnOf.eventWeight(curve)]) : []),
    ...curves.filter((curve) => curve !== "baseline").flatMap(classColumns),
  ];
}

function elementOf(values: FloatArray, size: number, element: number, rows: number): Float64Array {
  const picked = new Float64Array(rows);
  for (let row = 0; row < rows; row++) picked[row] = values[row * size + element];
  return picked;
}

/** Keeps an event's weight only in its highest-scoring row, since the event passes if that row does. */
function onBestRows(batch: SampleBatch, score: Float64Array, eventWeight: Float64Array): Float64Array {
  const kept = eventWeight.slice();
  for (let row = 0, best = -1; row < batch.events; row++) {
    if (kept[row] === 0) continue;
    const isRival = best >= 0 && batch.eventOf(best) === batch.eventOf(row);
    const wins = !isRival || score[row] > score[best];
    if (isRival) kept[wins ? best : row] = 0;
    if (wins) best = row;
  }
  return kept;
}

function requireFinite(
  batch: SampleBatch,
  what: string,
  values: Float64Array,
  isSignal?: Float64Array,
): void {
  for (let row = 0; row < batch.events; row++) {
    if (Number.isFinite(values[row]) || (isSignal && isSignal[row] !== 1)) continue;
    throw new InputError(
      batch.placeOf(row),
      `${what} is ${values[row]}`,
      "Replace such values, or cut their rows with --features.",
    );
  }
}

function scoresOf({ score, classes, isOfPair }: Plan, runners: Runners, batch: SampleBatch): Columns {
  const columns: Columns = {};
  for (const [curve, runner] of runners) {
    const { tensors } = runBatch(runner, batch);
    const pick = (output: number, element: number): Float64Array =>
      elementOf(tensors[output], sizeOf(runner.outputs[output].shape), element, batch.events);
    if (score) columns[curve] = pick(score.output, score.element);
    if (score && isOfPair && curve === "fixed")
      columns[columnOf.margin] = pick(score.output, 1 - score.element).map(
        (other, row) => columns.fixed[row] - other,
      );
    for (let index = 0; classes && index < classes.count; index++) {
      columns[columnOf.classScore(curve, index)] = pick(classes.output, index);
      requireFinite(batch, `the ${curve} score`, columns[columnOf.classScore(curve, index)]);
    }
  }
  return columns;
}

/** Adds the columns that the options ask for to the labels, weights and scores. */
function completed(
  { plan, options, curves }: Setup,
  reader: TruthReader,
  batch: SampleBatch,
  columns: Columns,
): Columns {
  const { baseline, truth, turnOns = [] } = options;
  for (const [index, variable] of turnOns.entries())
    columns[columnOf.turnOn(index)] = reader.values(batch, variable);
  if (truth !== undefined) {
    columns.truth = reader.values(batch, truth);
    requireFinite(batch, `the truth "${truth}"`, columns.truth, columns.isSignal);
  }
  if (baseline !== undefined) columns.baseline = reader.values(batch, baseline);
  for (const curve of plan.score ? curves : []) {
    requireFinite(batch, `the ${curve} score`, columns[curve]);
    columns[columnOf.eventWeight(curve)] = onBestRows(batch, columns[curve], columns.eventWeight);
  }
  return columns;
}

type OpenPart = Part & Readonly<{ index: number; reader: TruthReader; sample: Sample; chooser?: RowChooser }>;

/** Opens every part before any is read, so that a wrong column is found at once. */
async function openParts(setup: Setup, totals: EventTotals, shard?: Shard): Promise<OpenPart[]> {
  const { build, plan, options, createChooser } = setup;
  const { columns, tree, features } = options;
  const request = { inputs: build.program.inputs, columns, tree, features, allowNonFinite: true, shard };
  const opened: OpenPart[] = [];
  for (const [index, part] of plan.parts.entries()) {
    const reader = new TruthReader(part, plan, options, totals);
    const sample = await openEvents(part.paths, { ...request, extra: reader.columns }, build.recipe);
    opened.push({ ...part, index, reader, sample, chooser: createChooser?.() });
  }
  return opened;
}

async function readPart(
  setup: Setup,
  part: OpenPart,
  runners: Runners,
  rows: RowWriter,
): Promise<CollectedPart> {
  const { index, role, reader, sample, chooser } = part;
  let weighsObjects = false;
  for await (const batch of sample.batches()) {
    const { weighsObjects: isOfObjects, ...truth } = reader.read(batch);
    if (batch.events > 0) {
      weighsObjects ||= isOfObjects;
      requireFinite(batch, "the weight", truth.weight);
      const known = { ...truth, ...scoresOf(setup.plan, runners, batch) };
      rows.append(completed(setup, reader, batch, known), batch.events);
      chooser?.add(keyedRows(batch, index));
    }
    setup.options.onProgress?.({ task: `Reading ${role} events`, share: batch.progress });
  }
  return { counts: sample.counts, weighsObjects, chunks: rows.endSegment() };
}

/** Scores the events, or a shard's share of each part, and appends the rows through `write`. */
export async function collect(
  setup: Setup,
  write: (bytes: Uint8Array) => void,
  shard?: Shard,
): Promise<Collection> {
  const { build, pairing, options } = setup;
  const totals = { signalEvents: new ExactTally(), crossings: new ExactTally() };
  const opened = await openParts(setup, totals, shard);
  const emulator = await createEmulator(build.program, options);
  const runners: Runners = [
    ["fixed", emulator],
    ...(pairing ? [["float", await createPredictor(pairing.model, options)] as const] : []),
  ];
  const [rows, parts] = [new RowWriter(tableColumns(setup), write), [] as CollectedPart[]];
  try {
    for (const part of opened) {
      // Signal and background are separate streams, so no state passes from one to the other.
      emulator.reset();
      parts.push(await readPart(setup, part, runners, rows));
    }
  } finally {
    for (const [, runner] of runners) runner.close();
  }
  return {
    parts,
    chosen: opened.flatMap(({ chooser }) => chooser?.chosen ?? []),
    totals: { signalEvents: totals.signalEvents.terms, crossings: totals.crossings.terms },
    notices: emulatorNotices(
      emulator,
      parts.reduce((total, { counts }) => total + counts.rows, 0),
    ),
  };
}
