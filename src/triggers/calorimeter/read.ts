/** Streams regions from event files of any format. */

import {
  type Column,
  type ColumnSpec,
  type EventOptions,
  InputError,
  type Paths,
  type Sample,
  type SampleBatch,
} from "../../index.ts";
import { type Notice, openEvents, type Shard, sampleNotices, sampleWarnings } from "../../toolkit.ts";
import type { RegionConfig } from "./config.ts";
import { cellColumnsOf, checkUnits, regionsToJudge, toRegions } from "./convert.ts";
import type { Regions } from "./regions.ts";

export type ReadOptions = EventOptions &
  Readonly<{
    /** Further columns or expressions, with one number for each region. */
    extra?: readonly string[];
    /** Reads this many ready energy sums from these columns, in place of cells. Phi is then not read, and is 0. */
    sums?: Readonly<{ columns: readonly string[]; count: number }>;
    keep?: readonly string[];
    shard?: Shard;
  }>;

/** Its arrays may be reused once the next batch is asked for. */
export type RegionBatch = Readonly<{ regions: Regions; kept: readonly Column[]; progress: number }>;

export type RegionSample = Readonly<{
  files: readonly string[];
  kept: readonly ColumnSpec[];
  batches(): AsyncIterable<RegionBatch>;
  /** Complete after a pass. */
  warnings(): string[];
  notices(): Notice[];
}>;

const columnsRemedy = 'The config\'s "columns" says what each is called.';

/** Whether a column, a defined value or an expression gives one number for each region. */
export async function hasColumn(
  data: Paths,
  name: string,
  { tree, features }: EventOptions,
): Promise<boolean> {
  // Any other fault of the file is reported when it is read.
  return openEvents(data, { tree, features, inputs: [], extra: [name] }).then(
    () => true,
    (error) => (error instanceof InputError ? false : Promise.reject(error)),
  );
}

function checkLists({ files, kept }: Sample, names: readonly string[]): void {
  for (const [at, name] of names.entries()) {
    const { type, ragged, shape } = kept[at] ?? { type: "string" };
    if (type === "string" || shape.length !== (ragged ? 0 : 1))
      throw new InputError(
        files[0],
        `"${name}" is not a list of its own, with a number for each cell`,
        columnsRemedy,
      );
  }
}

function pointAtConfig(error: unknown): never {
  if (!(error instanceof InputError && error.kind === "columns")) throw error;
  throw new InputError(error.place, error.reason, `${error.remedy} ${columnsRemedy}`, error.kind);
}

export async function openRegions(
  data: Paths,
  config: RegionConfig,
  options: ReadOptions = {},
): Promise<RegionSample> {
  const { tree, features, sums, shard, keep = [], extra = [] } = options;
  if (options.columns && !sums) throw new InputError("--columns", "regions are read as cells", columnsRemedy);
  const { eta, phi, et } = config.columns;
  const lists = sums ? [] : cellColumnsOf(config);
  const asked =
    keep.length > 0 ? (await openEvents(data, { tree, features, inputs: [], keep, shard })).kept : [];
  const sample = await openEvents(data, {
    tree,
    features,
    inputs: sums ? [{ name: "sums", shape: [sums.count] }] : [],
    columns: sums?.columns,
    extra: [eta, sums ? "0" : phi, et, ...extra],
    keep: [...lists, ...keep],
    shard,
  }).catch(pointAtConfig);
  checkLists(sample, lists);
  const keptAt = asked.map(({ name }) => sample.kept.findIndex((spec) => spec.name === name));

  const soundFiles = new Set<number>();
  let lastFile: number | undefined;

  /** A short batch, as at a file's end, is no ground for doubt. A shard may have no other, so it asks the whole file. */
  async function checkFile(regions: Regions, { source, placeOf }: SampleBatch): Promise<void> {
    if (soundFiles.has(source.file) || (source.file === lastFile && regions.count < regionsToJudge)) return;
    lastFile = source.file;
    try {
      checkUnits(regions, placeOf(0), config);
    } catch (error) {
      if (!shard) throw error;
      const whole = await openRegions(sample.files[source.file], config, { ...options, shard: undefined });
      for await (const _ of whole.batches());
      soundFiles.add(source.file);
    }
  }

  async function* batches(): AsyncGenerator<RegionBatch> {
    for await (const batch of sample.batches()) {
      if (batch.events === 0) continue;
      const regions = toRegions(batch, config);
      await checkFile(regions, batch);
      yield { regions, kept: keptAt.map((at) => batch.kept[at]), progress: batch.progress };
    }
  }

  return {
    files: sample.files,
    kept: asked,
    batches,
    warnings: () => sampleWarnings(sample),
    notices: () => sampleNotices(sample),
  };
}
