/** Files with one row for each sector event: `a0` to `a17` are the layers' first stubs, `b0` to `b17` the second, and so on. */

import {
  type EventOptions,
  InputError,
  inspect,
  openSample,
  type Paths,
  type Sample,
  type SampleBatch,
} from "../../index.ts";
import { listSampleFiles, recipeOf, type Shard } from "../../toolkit.ts";
import { writeEvents } from "../output.ts";
import { bendCount, bendLayers, layers, limits, nodeCount, slots } from "./layers.ts";
import { leadingMuon, Sectors } from "./sectors.ts";

const letters = [..."abcdefgh"];

/** Where a stub's values are among the columns that are read. -1 is a column that the file lacks. */
type StubColumns = Readonly<{ layer: number; phi: number; bend: number; eta: number }>;

export type StubFile = Readonly<{
  sample: Sample;
  batches(): AsyncIterable<Readonly<{ sectors: Sectors; batch: SampleBatch }>>;
}>;

function namesOf(letter: string, layer: number): Readonly<Record<"phi" | "bend" | "eta", string>> {
  const { logical } = layers[layer];
  return { phi: `${letter}${logical}`, bend: `${letter}${logical + 1}`, eta: `${letter}Eta${logical}` };
}

/** An eta column may be absent, so one spelt "A Eta0" or "a_eta_0" would otherwise be passed over in silence. */
function keyOf(name: string): string {
  return name.toLowerCase().replace(/[\s._-]/g, "");
}

/** The columns of any of the files, by their names in lower case and without marks between words. */
export async function columnsIn(paths: Paths, { tree }: EventOptions): Promise<Map<string, string>> {
  const names = new Map<string, string>();
  for (const path of listSampleFiles(paths).files) {
    const found = await inspect(path, { tree });
    if (found.kind !== "events")
      throw new InputError(
        path,
        "this is not a file of events",
        "Give a table of stubs, such as a .csv file.",
      );
    for (const { name } of found.columns) names.set(keyOf(name), name);
  }
  return names;
}

/** The `a` columns must all be there, and so must all those of any other letter that the file uses. */
function planColumns(
  known: ReadonlyMap<string, string>,
  paths: Paths,
): Readonly<{ columns: string[]; stubs: StubColumns[] }> {
  const columns: string[] = [];
  const take = (name: string): number => {
    const found = known.get(keyOf(name));
    if (found !== undefined) return columns.push(found) - 1;
    throw new InputError(
      [paths].flat().join(", "),
      `there is no column "${name}"`,
      `Give all of ${name[0]}0 to ${name[0]}17, with an empty cell where a layer has no stub.`,
    );
  };
  // A d0 on its own is an impact parameter.
  const isUsed = (letter: string): boolean =>
    layers.some((_, layer) => namesOf(letter, layer).phi !== "d0" && known.has(namesOf(letter, layer).phi));
  const stubs = letters
    .filter((letter) => letter === "a" || isUsed(letter))
    .flatMap((letter) =>
      layers.map((_, layer) => {
        const { phi, bend, eta } = namesOf(letter, layer);
        return {
          layer,
          phi: take(phi),
          bend: layer < bendLayers ? take(bend) : -1,
          eta: known.has(keyOf(eta)) ? take(eta) : -1,
        };
      }),
    );
  return { columns, stubs };
}

function sectorsOf(batch: SampleBatch, stubs: readonly StubColumns[], width: number): Sectors {
  const [sectors, values] = [new Sectors(batch.events), batch.tensors[0]];
  const checked = (row: number, column: number, kind: keyof typeof limits): number => {
    const value = Number(values[row * width + column]);
    const [least, most] = limits[kind];
    if (Number.isInteger(value) && value >= least && value <= most) return value;
    const reason = Number.isNaN(value)
      ? `a stub has no ${kind}`
      : `${value} is not a ${kind} that the firmware takes`;
    const remedy = `Give a whole number from ${least} to ${most}, or leave all of the stub's cells empty.`;
    throw new InputError(batch.placeOf(row, 0, column), reason, remedy);
  };
  const has = (row: number, column: number): boolean =>
    column >= 0 && !Number.isNaN(values[row * width + column]);
  for (let row = 0; row < batch.events; row++) {
    for (const { layer, phi, bend, eta } of stubs) {
      if (!has(row, phi) && !has(row, bend)) continue;
      sectors.add(row, {
        layer,
        phi: checked(row, phi, "phi"),
        bend: bend < 0 ? 0 : checked(row, bend, "bend"),
        eta: has(row, eta) ? checked(row, eta, "eta") : 0,
        owner: leadingMuon,
      });
    }
  }
  return sectors;
}

export async function openStubs(
  paths: Paths,
  options: EventOptions & Readonly<{ keep?: readonly string[]; extra?: readonly string[]; shard?: Shard }>,
): Promise<StubFile> {
  if (options.columns)
    throw new InputError(
      "--columns",
      "stubs are found by the names of their columns",
      "Leave it out, and name them a0 to a17 and b0 to b17.",
    );
  const known = await columnsIn(paths, options);
  const { columns, stubs } = planColumns(known, paths);
  const sample = await openSample(paths, {
    inputs: [{ name: "stubs", shape: [columns.length] }],
    columns,
    tree: options.tree,
    features: (await recipeOf(options)).features,
    keep: options.keep,
    shard: options.shard,
    extra: options.extra?.map((name) => known.get(keyOf(name)) ?? name),
    allowNonFinite: true,
    // Where a file holds stubs alone, a row of empty cells is an event with none.
    keepsEmptyRows: known.size === columns.length,
  });
  return {
    sample,
    async *batches() {
      for await (const batch of sample.batches())
        if (batch.events > 0) yield { sectors: sectorsOf(batch, stubs, columns.length), batch };
    },
  };
}

type Column = readonly [name: string, read: (sectors: Sectors, event: number) => number];

function writtenColumns(): Column[] {
  const groups = letters.slice(0, slots).flatMap((letter, slot) =>
    layers.map((_, layer) => {
      const [node, names] = [slots * layer + slot, namesOf(letter, layer)];
      const column = (kind: keyof typeof names, width: number): Column => [
        names[kind],
        (sectors, event) =>
          sectors.isPresent[event * nodeCount + node] ? sectors[kind][event * width + node] : Number.NaN,
      ];
      return {
        place: [column("phi", nodeCount), ...(layer < bendLayers ? [column("bend", bendCount)] : [])],
        eta: column("eta", nodeCount),
      };
    }),
  );
  const truth = Object.entries({ pt: "ptGeV", charge: "charge", eta: "eta", d0Cm: "d0Cm" } as const).map(
    ([name, key]): Column => [name, (sectors, event) => sectors.truth[key][event]],
  );
  return [...truth, ...groups.flatMap(({ place }) => place), ...groups.map(({ eta }) => eta)];
}

/** Writes the truth, then the stubs, then their eta. */
export async function writeStubs(out: string, batches: Iterable<Sectors>): Promise<void> {
  const columns = writtenColumns();
  const specs = columns.map(([name]) => ({ name, shape: [] }));
  await writeEvents(out, specs, {}, async (write) => {
    for (const sectors of batches) {
      const tensors = columns.map(([, read]) => {
        const values = new Float32Array(sectors.count);
        for (let event = 0; event < sectors.count; event++) values[event] = read(sectors, event);
        return values;
      });
      await write({ events: sectors.count, tensors });
    }
  });
}
