/** The tables of the 2021 firmware, which its user supplies, and its stubs as the ports take them. */

import { z } from "zod";
import type { Batch } from "../../index.ts";
import { readChecked } from "../json-files.ts";
import { widestWindow } from "./windows.ts";

export const layout2021 = {
  chambers: 115,
  slots: 2,
  hosts: 19,
  zones: 3,
  patterns: 7,
  rows: 8,
  features: 40,
};
/** What the tables add to every window. */
export const windowBias = 55;

const within = (least: number, most: number): z.ZodInt => z.int().min(least).max(most);
const weight = within(-(2 ** 15), 2 ** 15);
const window = z
  .tuple([within(0, 2 * windowBias), within(0, 2 * windowBias), within(0, 2 * windowBias)])
  .refine(
    ([low, centre, high]) => low <= centre && centre <= high && high - low < widestWindow,
    `a window is (low, centre, high) in order, and at most ${widestWindow} columns wide`,
  );

const { chambers, hosts, zones, patterns, rows, features } = layout2021;
const schema = z.object({
  chamberHost: within(0, hosts - 1)
    .array()
    .length(chambers),
  hostSite: within(-1, 11).array().length(hosts),
  hostRow: within(-1, rows - 1)
    .array()
    .length(zones)
    .array()
    .length(hosts),
  siteRow: within(0, rows - 1)
    .array()
    .length(12)
    .array()
    .length(zones),
  patterns: window.array().length(rows).array().length(patterns).array().length(zones),
  activation: within(0, 63)
    .array()
    .length(2 ** rows)
    .array()
    .length(zones),
  network: z.object({
    inputScale: weight.array().length(features),
    layers: z.object({ weights: weight.array().array(), bias: weight.array() }).array().min(1),
    outputWeights: weight.array(),
    outputBias: weight,
  }),
});

export type Tables2021 = z.infer<typeof schema>;

export function readTables2021(path: string): Tables2021 {
  return readChecked(
    schema,
    path,
    "Give the tables of the 2021 firmware, as docs/endcap-muons.md lists them.",
  );
}

/** The ports, each with one value for every slot of every chamber, and the least and greatest that they take. */
export const ports2021 = {
  phi: [0, 8191],
  bend: [-64, 63],
  theta1: [0, 255],
  theta2: [0, 255],
  quality: [-8, 7],
  zones: [0, 7],
  time_zones: [0, 7],
  valid: [0, 1],
} as const;

/** For each event, rows of chamber, slot and the ports. A later row replaces an earlier one in the same slot, and slots past the second are cut. */
export function packStubs2021(
  events: readonly (readonly (readonly number[])[])[],
): Batch & Readonly<{ cut: number }> {
  let cut = 0;
  const size = chambers * layout2021.slots;
  const tensors = Object.keys(ports2021).map(() => new Float32Array(events.length * size));
  for (const [event, stubs] of events.entries()) {
    for (const [chamber, slot, ...values] of stubs) {
      if (slot >= layout2021.slots) cut++;
      else
        for (const [port, tensor] of tensors.entries())
          tensor[event * size + chamber * layout2021.slots + slot] = values[port];
    }
  }
  return { events: events.length, tensors, cut };
}
