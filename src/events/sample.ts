import type { NumericArray } from "../tensor/batch.ts";
import { totalSize } from "./choose-columns.ts";
import { convertValues, sliceColumns } from "./columns.ts";
import { damaged } from "./errors.ts";
import type { Frame, Part } from "./frame.ts";
import { convertExactly, widenSpec } from "./kept.ts";
import { type FilePlan, planFile } from "./plan.ts";
import type { Sample, SampleBatch, SampleCounts, SampleOptions } from "./sample-types.ts";
import { bytesOfFiles, portion } from "./shard.ts";
import { describeElement, findNonFinite, nonFiniteError } from "./tensors.ts";
import type { Chunk, ColumnSpec, EventReader, Stretch } from "./types.ts";

/** `release` gives back what the system lent for reading. The reader takes it again when next used. */
export type SampleFile = Readonly<{
  name: string;
  size: number;
  open(): Promise<EventReader>;
  release(): void;
}>;

/** The plans of further files are made again when their turn comes, so that memory does not grow with the list. */
const heldPlans = 8;
const maxBatchValues = 2 ** 20;
/** Features make an array for each step of each expression, and these should stay in the cache. */
const maxFeatureValues = 2 ** 15;
const [minFeatureEvents, maxBatchEvents] = [256, 2 ** 16];

async function plan(file: SampleFile, options: SampleOptions, first?: FilePlan): Promise<FilePlan> {
  try {
    return await planFile(file.name, await file.open(), options, first);
  } finally {
    file.release();
  }
}

/** Mostly empty crossings go in long frames, and busy ones in short frames. */
function eventsPerFrame({ rows, columns }: Chunk, { inputs, features }: SampleOptions): number {
  const fitting = Math.min(Math.ceil(maxBatchValues / Math.max(totalSize(inputs), 1)), maxBatchEvents);
  if (!features) return fitting;
  const longest = columns.reduce((most, { values }) => Math.max(most, values.length), rows);
  return Math.min(
    fitting,
    Math.max(Math.ceil(rows / Math.ceil(longest / maxFeatureValues)), minFeatureEvents),
  );
}

/** `progress` is the share of the file that lies before the frame's end. */
type PlacedFrame = Frame & Readonly<{ firstRow: number; progress: number }>;

function knownRows({ reader, names }: FilePlan): number | undefined {
  return reader.rowsOf?.(names) ?? reader.rows;
}

/** The events that go with some `bytes` of a file: as large a share of its rows or, in text, the rows that lie there. */
async function* framesOf(
  plan: FilePlan,
  bytes: Stretch,
  size: number,
  options: SampleOptions,
): AsyncGenerator<PlacedFrame> {
  const [{ file, reader, names }, total] = [plan, knownRows(plan)];
  const describeRow = reader.describeRow ?? ((row: number): string => `row ${row} (counting from 0)`);
  const rowAt = (byte: number): number => (total === undefined ? byte : portion(total, byte, size));
  const wanted = { from: rowAt(bytes.from), to: rowAt(bytes.to) };
  // Whoever has the end of a file reads on to it, and so checks its length.
  const [from, to] = [
    total === undefined ? 0 : wanted.from,
    total === undefined || bytes.to === size ? Infinity : wanted.to,
  ];
  let done = 0;
  for await (const chunk of from < to ? reader.chunks(names, wanted) : []) {
    const [maxEvents, chunkStart] = [eventsPerFrame(chunk, options), chunk.firstRow ?? done];
    done = chunkStart + chunk.rows;
    for (let next = Math.max(from, chunkStart); next < Math.min(to, done); next += maxEvents) {
      const [firstRow, end] = [next, Math.min(next + maxEvents, to, done)];
      yield {
        rows: end - firstRow,
        columns: sliceColumns(chunk.columns, firstRow - chunkStart, end - chunkStart),
        firstRow,
        placeOf: (event) => `${file}, ${describeRow(firstRow + event)}`,
        progress: total ? end / total : (reader.progress?.() ?? 0),
      };
    }
    if (done >= to) return;
  }
  if (from < to && total !== undefined && done !== total)
    throw damaged(file, `${done} of its ${total} rows could be read`);
}

async function countEvents(plan: FilePlan): Promise<number> {
  let rows = 0;
  if (knownRows(plan) === undefined) for await (const chunk of plan.reader.chunks([])) rows += chunk.rows;
  return knownRows(plan) ?? rows;
}

function requireFinite(values: NumericArray, parts: readonly Part[], placeOf: (row: number) => string): void {
  const index = findNonFinite(values);
  if (index < 0) return;
  const width = totalSize(parts);
  throw nonFiniteError(
    `${placeOf(Math.floor(index / width))}, ${describeElement(parts, index % width)}`,
    Number(values[index]),
  );
}

function asFloat64(values: NumericArray): Float64Array {
  return convertValues(values, "float64") as Float64Array;
}

type Context = Readonly<{ options: SampleOptions; kept: readonly ColumnSpec[]; counts: SampleCounts }>;

function batchOf(
  plan: FilePlan,
  frame: PlacedFrame,
  { options, kept, counts }: Context,
  { file, eventsBefore, progress }: Readonly<Record<"file" | "eventsBefore" | "progress", number>>,
): SampleBatch {
  const selected = plan.rows.events(frame);
  const [events, firstEvent] = [selected?.length ?? frame.rows, eventsBefore + frame.firstRow];
  const placeOfRow = (row: number): string => frame.placeOf(selected?.[row] ?? row);
  const tensors = plan.inputs.map(({ read }) => read(frame, events));
  const extra = plan.extra.map((part) => asFloat64(part.read(frame)));
  if (!options.allowNonFinite) {
    for (const [index, { parts }] of plan.inputs.entries()) requireFinite(tensors[index], parts, placeOfRow);
    for (const [index, part] of plan.extra.entries()) requireFinite(extra[index], [part], placeOfRow);
  }
  plan.rows.count(frame, counts);
  counts.eventsRead += frame.rows;
  counts.rows += events;
  return {
    events,
    tensors,
    extra,
    source: {
      first: firstEvent,
      count: frame.rows,
      file,
      firstInFile: frame.firstRow,
      extra: selected ? plan.extra.map(({ ofEvents }) => ofEvents && asFloat64(ofEvents(frame))) : extra,
      placeOf: frame.placeOf,
    },
    kept: plan.kept.map(({ read }, index) => convertExactly(plan.file, read(frame), kept[index])),
    eventOf: (row) => firstEvent + (selected?.[row] ?? row),
    placeOf: (row, input, element = 0) =>
      placeOfRow(row) +
      (input === undefined ? "" : `, ${describeElement(plan.inputs[input].parts, element)}`),
    progress,
  };
}

/** A writer needs the types of kept columns before its first row, so then every file has to be looked at. */
async function planAhead(
  files: readonly SampleFile[],
  own: readonly number[],
  options: SampleOptions,
): Promise<Readonly<{ first: FilePlan; plans: ReadonlyMap<number, FilePlan>; kept: ColumnSpec[] }>> {
  const first = await plan(files[0], options);
  const [plans, known] = [new Map([[0, first]]), options.shard?.keptTypes ?? {}];
  let kept = first.kept.map(({ spec }) => spec);
  const areKnown = kept.every(({ name }) => Object.hasOwn(known, name));
  for (const at of areKnown ? own.slice(0, heldPlans) : files.keys()) {
    const next = plans.get(at) ?? (await plan(files[at], options, first));
    kept = kept.map((spec, index) => widenSpec(files[at].name, spec, next.kept[index].spec));
    if (plans.size < heldPlans && own.includes(at)) plans.set(at, next);
  }
  if (areKnown) kept = kept.map((spec) => ({ ...spec, type: known[spec.name] }));
  options.shard?.onKept?.(kept);
  return { first, plans, kept };
}

/** Reads `files`, of which there is at least one, as one sample. */
export async function createSample(
  files: readonly SampleFile[],
  options: SampleOptions,
): Promise<Omit<Sample, "files" | "repeated">> {
  const stretches = bytesOfFiles(
    options.shard,
    files.map(({ size }) => size),
  );
  const own = [...stretches.keys()].filter((at) => stretches[at]);
  const { first, plans, kept } = await planAhead(files, own, options);
  const noCounts = (): SampleCounts => ({ eventsRead: 0, eventsCut: 0, rows: 0, objects: {} });
  const context = { options, kept, counts: noCounts() };
  const totalBytes = stretches.reduce((total, bytes) => total + (bytes ? bytes.to - bytes.from : 0), 0);

  async function* batches(): AsyncGenerator<SampleBatch> {
    Object.assign(context.counts, noCounts());
    let [bytesDone, eventsBefore] = [0, 0];
    for (const [at, file] of files.slice(0, (own.at(-1) ?? -1) + 1).entries()) {
      const bytes = stretches[at];
      if (!bytes && !options.numbersEvents) continue;
      const current = plans.get(at) ?? (await plan(file, options, first));
      let events: number | undefined;
      try {
        for await (const frame of bytes ? framesOf(current, bytes, file.size, options) : []) {
          const progress = (bytesDone + frame.progress * file.size - (bytes?.from ?? 0)) / totalBytes;
          yield batchOf(current, frame, context, {
            file: at,
            eventsBefore,
            progress: Math.max(0, Math.min(progress, 1)),
          });
          events = frame.firstRow + frame.rows;
        }
        eventsBefore += events ?? (options.numbersEvents ? await countEvents(current) : 0);
      } finally {
        file.release();
      }
      bytesDone += bytes ? bytes.to - bytes.from : 0;
    }
  }

  return { columns: first.inputColumns, kept, counts: context.counts, batches };
}
