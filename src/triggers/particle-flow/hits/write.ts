/** A file of simulated hits has MLPF's columns, with a row for each event. */

import type { Column, ColumnSpec } from "../../../index.ts";
import { writeEvents } from "../../output.ts";
import { classCodes, classOf } from "../classes.ts";
import { collections, originColumn, simulationLabel, targetNames } from "../mlpf-columns.ts";
import { particleFields } from "../particle-lists.ts";
import { hitColumnNames, hitColumns, hitTypes } from "./columns.ts";
import type { SimulatedEvent } from "./digitize.ts";

function listOf(name: string, shape: readonly number[], type: ColumnSpec["type"] = "float32"): ColumnSpec {
  return { name, type, shape, ragged: true };
}

const specs: readonly ColumnSpec[] = [
  { name: "event", type: "int64", shape: [], ragged: false },
  { name: simulationLabel, type: "bool", shape: [], ragged: false },
  { name: originColumn, type: "int64", shape: [], ragged: false },
  ...collections.hits.map((name) => listOf(`X_${name}`, [hitColumnNames.length])),
  ...collections.hits.map((name) => listOf(`ytarget_${name}`, [targetNames.length])),
  ...particleFields.map((field) =>
    listOf(`particle_${field}`, [], /pid|charge/.test(field) ? "int32" : "float32"),
  ),
];

function targetRows({ truth: { targets, owners } }: SimulatedEvent): Float32Array {
  const width = targetNames.length;
  const rows = new Float32Array(owners.length * width);
  for (const [hit, owner] of owners.entries()) rows[(hit + 1) * width - 1] = owner + 1;
  for (const target of targets) {
    const { charge, pt, eta, phi, energy, element } = target;
    const code = classCodes.cld[classOf(target)];
    rows.set(
      [code, charge, pt, eta, Math.sin(phi), Math.cos(phi), energy, 0, 1, 0, 0, 0, -1],
      element * width,
    );
  }
  return rows;
}

function columnsOf(event: SimulatedEvent): Column[] {
  const { id, count, elements, width, truth } = event;
  let trackerHits = 0;
  while (trackerHits < count && elements[trackerHits * width + hitColumns.type] === hitTypes.tracker)
    trackerHits++;
  const split = (values: Float32Array, size: number): Column[] =>
    [values.subarray(0, trackerHits * size), values.subarray(trackerHits * size)].map((part) => ({
      values: part,
      shape: [size],
      offsets: Int32Array.of(0, part.length / size),
    }));
  return [
    ...[id, 1, truth.origin].map((value) => ({ values: Float64Array.of(Number(value)), shape: [] })),
    ...split(elements, width),
    ...split(targetRows(event), targetNames.length),
    ...particleFields.map((field) => ({
      values: new Float64Array(truth.particles.map((particle) => particle[field])),
      shape: [],
      offsets: Int32Array.of(0, truth.particles.length),
    })),
  ];
}

export async function writeHits(
  out: string,
  events: AsyncIterable<SimulatedEvent>,
  inputs: readonly string[],
): Promise<Readonly<Record<"events" | "hits" | "targets", number>>> {
  const counts = { events: 0, hits: 0, targets: 0 };
  await writeEvents(out, [], { kept: specs, inputs }, async (write) => {
    for await (const event of events) {
      await write({ events: 1, tensors: [], kept: columnsOf(event) });
      counts.events++;
      counts.hits += event.count;
      counts.targets += event.truth.targets.length;
    }
  });
  return counts;
}
