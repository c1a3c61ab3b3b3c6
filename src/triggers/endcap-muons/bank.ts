/** A pattern bank: for each pattern, zone and site a window of columns, and for each ring and zone a range of theta. */

import { z } from "zod";
import { readChecked } from "../json-files.ts";
import { type Ring, rings, siteCount, zoneCount } from "./geometry.ts";
import { widestWindow } from "./windows.ts";

export const promptPatterns = 9;
/** No window reaches further from its key column. */
export const mostColumns = 48;

const column = z.int().min(-mostColumns).max(mostColumns);
const theta = z.int().min(0).max(127);
const window = z
  .tuple([column, column, column])
  .refine(
    ([low, centre, high]) => low <= centre && centre <= high && high - low < widestWindow,
    `a window is (low, centre, high) in order, and at most ${widestWindow} columns wide`,
  );
const zoneName = z.enum(Array.from({ length: zoneCount }, (_, zone) => String(zone)));
const ringName = z.enum([...rings.map(({ name }) => name), "RE3/3", "RE4/3"]);

const schema = z.object({
  windows: window
    .array()
    .length(siteCount)
    .array()
    .length(zoneCount)
    .array()
    .length(2 * promptPatterns),
  zoneTheta: z.partialRecord(ringName, z.partialRecord(zoneName, z.tuple([theta, theta]))),
});

export type Bank = z.infer<typeof schema>;

export function readBank(path: string): Bank {
  return readChecked(schema, path, "Give a bank like the bank.json that a study writes.");
}

/** Both ends belong to it. */
export function thetaRange(bank: Bank, ring: Ring, zone: number): readonly [number, number] | undefined {
  return bank.zoneTheta[ring.name]?.[zone];
}

export function usesSite(bank: Bank, zone: number, site: number): boolean {
  return rings.some((ring) => ring.site === site && thetaRange(bank, ring, zone));
}
