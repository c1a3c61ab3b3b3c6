/** What the columns after the first six mean. The layouts differ in their width, which tells them apart. */

import { delphesFeatureNames } from "./delphes-features.ts";
import { cmsNames } from "./mlpf-columns.ts";
import { elementColumns, type FlowEvent } from "./types.ts";

/** In every layout. Among hits, it is that of the tracker's. */
export const trackType = 1;
/** CMS fits an electron's track again, with a Gaussian-sum filter. All other types are the calorimeters'. */
export const electronTrackType = 6;

/** `charge` has the sign of a track's charge. `energies` gives further columns in GeV, by element type. */
type Columns = Readonly<{ charge?: number; energies?: Readonly<Record<number, readonly number[]>> }>;

const known: Readonly<Record<number, Columns>> = {
  [delphesFeatureNames.length]: { charge: delphesFeatureNames.indexOf("charge") },
  // MLPF's tracks and clusters: omega, and the energies in the ECAL, the HCAL and elsewhere.
  17: { charge: 13, energies: { 2: [10, 11, 12] } },
  [cmsNames.length]: { charge: cmsNames.indexOf("charge") },
};

export function energyColumns(width: number, type: number): number[] {
  return [elementColumns.pt, elementColumns.energy, ...(known[width]?.energies?.[type] ?? [])];
}

/** 0 for all but tracks. */
export function chargeOf({ elements, width }: FlowEvent, element: number): number {
  const [column, start] = [known[width]?.charge, element * width];
  const isTrack = [trackType, electronTrackType].includes(elements[start + elementColumns.type]);
  return column !== undefined && isTrack ? Math.sign(elements[start + column]) : 0;
}
