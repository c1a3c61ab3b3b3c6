/** Joins what the shards of an evaluation collected into what one pass over all events would have. */

import { mergedCounts } from "../../events/shard.ts";
import { RowTable, type Segment } from "../../host/row-table.ts";
import { mergedTally } from "../../physics/exact-sum.ts";
import type { Tally } from "../../physics/proportion.ts";
import type { CurveName, SampleSummary } from "../../report/evaluation.ts";
import type { Batch } from "../../tensor/batch.ts";
import { warningsOf } from "../notices.ts";
import { sampleWarnings } from "../samples.ts";
import type { RowChooser } from "./chosen-rows.ts";
import { type Collection, type Setup, tableColumns } from "./collect.ts";
import type { EventKind } from "./truth.ts";

/** `open` gives the file of its rows. */
export type StoredCollection = Collection & Pick<Segment, "open">;

export type Collected = Readonly<{
  table: RowTable;
  curves: readonly CurveName[];
  totals: Readonly<Record<EventKind, Tally>>;
  samples: readonly SampleSummary[];
  /** Measurements add theirs. */
  warnings: Set<string>;
  emulatorWarnings: readonly string[];
  /** The rows on which layers are compared. */
  chosen?: Batch;
}>;

type Light = Omit<StoredCollection, "chosen">;

function samplesOf(
  { plan, options }: Setup,
  shards: readonly Light[],
): Pick<Collected, "samples" | "warnings"> {
  const warnings = new Set<string>();
  const samples = plan.parts.map(({ role, files, repeated }, part) => {
    const counts = mergedCounts(shards.map(({ parts }) => parts[part].counts));
    if (shards.some(({ parts }) => parts[part].weighsObjects))
      warnings.add(
        `"${options.weight}" weighs objects, so rates and event efficiencies count each event as 1.`,
      );
    for (const warning of sampleWarnings({ repeated, counts }))
      warnings.add(role === "labelled" ? warning : `In the ${role}, ${warning}`);
    return { role, files, ...counts };
  });
  return { samples, warnings };
}

function joinedChoice([first, ...others]: readonly RowChooser[]): Batch {
  for (const other of others) first.add(other.chosen);
  return first.chosen;
}

/** The collections come in the order of their shards, and only one at a time has its chosen rows in memory. */
export function mergeCollections(setup: Setup, collections: Iterable<StoredCollection>): Collected {
  const { plan, curves, createChooser } = setup;
  const choosers = createChooser && plan.parts.map(createChooser);
  const shards: Light[] = [];
  for (const { chosen, ...shard } of collections) {
    for (const [part, rows] of chosen.entries()) choosers?.[part].add(rows);
    shards.push(shard);
  }
  const segments = plan.parts.flatMap((_, part) =>
    shards.map(({ parts, open }) => ({ chunks: parts[part].chunks, open })),
  );
  const total = (kind: EventKind): Tally => mergedTally(shards.map(({ totals }) => totals[kind]));
  return {
    table: new RowTable(tableColumns(setup), segments),
    curves,
    totals: { signalEvents: total("signalEvents"), crossings: total("crossings") },
    ...samplesOf(setup, shards),
    emulatorWarnings: warningsOf(shards.flatMap(({ notices }) => notices)),
    chosen: choosers && joinedChoice(choosers),
  };
}
