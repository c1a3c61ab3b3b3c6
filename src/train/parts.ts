/** A batch that is too large for a kernel's memory is taken in parts, one after another. */

import { Random } from "../tensor/random.ts";
import { sizeOf } from "../tensor/shape.ts";
import { firstNonFinite, inBatches } from "./batches.ts";
import type { Machine } from "./machine.ts";
import type { NetworkGraph, Rows, Variable } from "./network-graph.ts";
import { Shipment } from "./replica.ts";
import type { Examples } from "./types.ts";

/** For one row of each kind, the elements of all tensors on it. Derived rows count towards their source. */
function elementsPerRow(net: NetworkGraph): Map<Rows, number> {
  const sizes = new Map<Rows, number>();
  for (const [node, { shape }] of net.nodes.entries()) {
    let [rows, size] = [net.rowsOf(node), sizeOf(shape)];
    while (rows?.derived) [rows, size] = [rows.derived.from, size / rows.derived.each];
    if (rows) sizes.set(rows, (sizes.get(rows) ?? 0) + size);
  }
  return sizes;
}

/** Gives the parts of a batch, which depend on it alone. Each is valid until the next is taken. */
export type Splitter = (batch: Examples) => Iterable<Examples> | AsyncIterable<Examples>;

export function createSplitter(net: NetworkGraph, mostElements: number | undefined): Splitter {
  if (mostElements === undefined) return (batch) => [batch];
  const sizes = [...elementsPerRow(net)];
  return (batch) => {
    const shipment = new Shipment(net, batch);
    const elementsBefore = (event: number): number =>
      sizes.reduce((sum, [rows, size]) => sum + size * shipment.before(rows, event), 0);
    if (elementsBefore(batch.events) <= mostElements) return [batch];
    let largest = 0;
    for (let event = 0; event < batch.events; event++)
      largest = Math.max(largest, elementsBefore(event + 1) - elementsBefore(event));
    const events = Math.max(1, Math.floor(mostElements / largest));
    return inBatches(batch, events, { shuffle: false, net }).read(new Random(0));
  };
}

/** The mean over a batch's parts of each gradient, and of each state's next value. */
export class MeanChanges {
  readonly #sums: ReadonlyMap<Variable, Float64Array>;

  constructor(variables: Iterable<Variable>) {
    this.#sums = new Map(
      Array.from(variables, (variable) => [variable, new Float64Array(variable.initial.length)]),
    );
  }

  /** Adds those of the machine's last run, which had this share of the events. Says whether all were finite. */
  add(machine: Machine, share: number): boolean {
    for (const [variable, sums] of this.#sums) {
      const changes = machine.read("changes", variable);
      if (firstNonFinite(changes) >= 0) return false;
      for (let at = 0; at < sums.length; at++) sums[at] += share * changes[at];
    }
    return true;
  }

  handTo(machine: Machine): void {
    for (const [variable, sums] of this.#sums) machine.write("changes", variable, sums);
  }
}
