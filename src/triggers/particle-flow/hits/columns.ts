import { elementColumns } from "../types.ts";

/** MLPF's columns for a hit. Positions are in mm and times in ns. */
export const hitColumnNames = [
  ...["type", "et", "eta", "sin_phi", "cos_phi", "energy", "x", "y", "z", "time"],
  ...["subdetector", "hit_type", "system", "side", "layer"],
] as const;

export const hitColumns = {
  ...elementColumns,
  x: 6,
  y: 7,
  z: 8,
  time: 9,
  subdetector: 10,
  system: 12,
  side: 13,
  layer: 14,
} as const;

/** Older files end before the system. */
export const olderHitWidth = hitColumns.system;

export const hitTypes = { tracker: 1, calorimeter: 2 } as const;
export const subdetectors = { ecal: 0, hcal: 1, other: 2, tracker: 3 } as const;
export const lightMmPerNs = 299.792458;
