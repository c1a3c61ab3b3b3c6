import { type Column, createEventWriter, readColumns } from "../../../src/index.ts";
import { configSchema, type FlowEvent, readFlowEvents } from "../../../src/triggers/particle-flow/index.ts";
import { inPackage } from "../../support/command.ts";

export const wasm = { engine: "wasm", threads: 1 } as const;
const examplePath = inPackage("examples/particle-flow/ttbar.parquet");
export const measuredNames = ["type", "pt", "eta", "phi", "energy", "charge", "eta_calo", "phi_calo"].map(
  (name) => `element_${name}`,
);

/** The lists of one event, by the names of their columns. */
export type Lists = Record<string, number[]>;

export async function exampleLists(
  count: number,
  names?: string[],
  path = examplePath,
  first = 0,
): Promise<Lists[]> {
  const { columns } = await readColumns(path, names);
  return Array.from({ length: count }, (_, row) =>
    Object.fromEntries(
      Object.entries(columns).flatMap(([name, { values, offsets }]) =>
        offsets
          ? [[name, Array.from(values.slice(offsets[first + row], offsets[first + row + 1]) as Float32Array)]]
          : [],
      ),
    ),
  );
}

export async function writeLists(path: string, events: Lists[], ids = events.map((_, row) => BigInt(row))) {
  const names = Object.keys(events[0]);
  const kept = [
    { name: "event", type: "int64", shape: [], ragged: false } as const,
    ...names.map((name) => ({ name, type: "float32", shape: [], ragged: true }) as const),
  ];
  const writer = await createEventWriter(path, [], { kept });
  const lists = names.map((name): Column => {
    let end = 0;
    const offsets = Int32Array.from([0, ...events.map((event) => (end += event[name].length))]);
    return { values: Float32Array.from(events.flatMap((event) => event[name])), shape: [], offsets };
  });
  writer.write({
    events: events.length,
    tensors: [],
    kept: [{ values: BigInt64Array.from(ids), shape: [] }, ...lists],
  });
  writer.finish();
  return path;
}

export async function readEvents(path: string, config: object = {}, withTruth = true): Promise<FlowEvent[]> {
  const all: FlowEvent[] = [];
  for await (const { events } of readFlowEvents(path, configSchema.parse(config), { withTruth }))
    all.push(...events);
  return all;
}
