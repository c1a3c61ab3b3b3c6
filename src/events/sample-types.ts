import type { Batch, TensorSpec } from "../tensor/batch.ts";
import type { Features } from "./features/schema.ts";
import type { Shard } from "./shard.ts";
import type { Column, ColumnSpec } from "./types.ts";

export type SampleOptions = Readonly<{
  /** May be empty, to read only `keep` and `extra`. */
  inputs: readonly TensorSpec[];
  /** The columns that fill the inputs, in order. */
  columns?: readonly string[] | undefined;
  /** The columns that a model was trained on. Unless `columns` is given, they are used if the file has any of them. */
  trainedColumns?: readonly string[] | undefined;
  tree?: string | undefined;
  features?: Features | undefined;
  /** Columns to copy exactly, whatever their type. */
  keep?: readonly string[] | undefined;
  /** One number for each row, such as a label or weight: a column, a defined value or an expression. */
  extra?: readonly string[] | undefined;
  /** Lets NaN and infinity into the inputs and `extra`, for a caller that looks for them itself or gives them a meaning. */
  allowNonFinite?: boolean | undefined;
  /** Reads a text row whose cells are all there but empty as an event of missing values, rather than skipping it. */
  keepsEmptyRows?: boolean | undefined;
  /** Reads and counts only this share of the events. */
  shard?: Shard | undefined;
  /** Has a shard count the events of earlier files too, so that it numbers its own as the whole sample would. */
  numbersEvents?: boolean | undefined;
}>;

/** `events` counts rows. All arrays may be reused once the next batch is asked for. */
export type SampleBatch = Batch &
  Readonly<{
    kept: readonly Column[];
    extra: readonly Float64Array[];
    /**
     * The events read for this batch, with those that were cut or gave no row. An `extra` is missing here if it
     * belongs to objects, and may be NaN in events that gave no row.
     */
    source: Readonly<{
      first: number;
      count: number;
      /** Which of the sample's files they are from, and the row there of the first. */
      file: number;
      firstInFile: number;
      extra: readonly (Float64Array | undefined)[];
      /** The file and row of an event, counted from 0 in this batch. */
      placeOf(event: number): string;
    }>;
    /** The event that a row came from, counted from 0 over the whole sample (see `numbersEvents`). No event spans two batches. */
    eventOf(row: number): number;
    /** The file and row, and the column if an element of an input is given, as the place of an `InputError`. */
    placeOf(row: number, input?: number, element?: number): string;
    /** The share of the sample read, from 0 to 1. */
    progress: number;
  }>;

export type SampleCounts = {
  eventsRead: number;
  eventsCut: number;
  rows: number;
  /** For each collection, in events that pass the event cut. Truncated objects passed but were not among the leading ones. */
  objects: Record<string, { read: number; cut: number; truncated: number }>;
};

export type Sample = Readonly<{
  files: readonly string[];
  /** Paths that were left out because they name a file already in the sample. */
  repeated: readonly string[];
  /** The columns that fill the inputs, whether named or found. Empty if the features list the inputs. */
  columns: readonly string[];
  kept: readonly ColumnSpec[];
  /** Those of the latest pass, complete when it has ended. */
  counts: SampleCounts;
  /** Starts a pass over all rows. A batch may have none, and one pass runs at a time. */
  batches(): AsyncIterable<SampleBatch>;
}>;
