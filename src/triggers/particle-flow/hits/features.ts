/** The features that MLPF derives from hits. Time and memory are linear in the number of hits. */

import type { FlowEvent } from "../types.ts";
import { calorimeterFeatureNames, writeCalorimeterFeatures } from "./calorimeter-features.ts";
import { type Coordinates, capped, coordinatesOf, lengthUnitMm, type Write } from "./cells.ts";
import { hitColumnNames, hitTypes, olderHitWidth, subdetectors } from "./columns.ts";
import type { HitFeaturesConfig } from "./config.ts";
import { trackerFeatureNames, writeTrackerFeatures } from "./tracker-features.ts";

type Block = Readonly<{ names: readonly string[]; fill: (at: Coordinates, write: Write) => void }>;

const geometryNames = [
  ...["scaled_x", "scaled_y", "scaled_z", "scaled_rho", "scaled_r", "sin_theta", "cos_theta", "barrel_share"],
  ...["conformal_u", "conformal_v", "lateness", ...Object.keys(subdetectors).map((name) => `is_${name}`)],
];

function writeGeometry(at: Coordinates, write: Write): void {
  for (let hit = 0; hit < at.x.length; hit++) {
    const [x, y, z, rho, radius] = [at.x[hit], at.y[hit], at.z[hit], at.rho[hit], at.radius[hit]];
    const conformal = at.type[hit] === hitTypes.tracker ? 1000 / rho ** 2 : 0;
    const subdetector = at.subdetector[hit];
    write(hit, 0, [
      capped(x / lengthUnitMm, 4),
      capped(y / lengthUnitMm, 4),
      capped(z / lengthUnitMm, 4),
      capped(rho / lengthUnitMm, 4),
      capped(radius / lengthUnitMm, 4),
      rho / radius,
      z / radius,
      rho / (rho + Math.abs(z)),
      capped(conformal * x, 4),
      capped(conformal * y, 4),
      at.lateness[hit],
      +(subdetector === subdetectors.ecal),
      +(subdetector === subdetectors.hcal),
      +(subdetector === subdetectors.other),
      +(subdetector === subdetectors.tracker),
    ]);
  }
}

const blocks = {
  geometry: { names: geometryNames, fill: writeGeometry },
  tracker_neighborhood: { names: trackerFeatureNames, fill: writeTrackerFeatures },
  calorimeter_neighborhood: { names: calorimeterFeatureNames, fill: writeCalorimeterFeatures },
} satisfies Record<string, Block>;

function chosenBlocks(config: HitFeaturesConfig): Block[] {
  return Object.entries(blocks).flatMap(([key, block]) =>
    config.enabled && config[key as keyof typeof blocks] ? [block] : [],
  );
}

/** The measured columns, and then the derived ones. */
export function hitFeatureNames(config: HitFeaturesConfig): string[] {
  return [...hitColumnNames, ...chosenBlocks(config).flatMap(({ names }) => names)];
}

/** Keeps the measured columns of an event of hits, and derives the others anew. */
export function withHitFeatures(event: FlowEvent, config: HitFeaturesConfig): FlowEvent {
  const [width, measured] = [hitFeatureNames(config).length, hitColumnNames.length];
  const elements = new Float32Array(event.count * width);
  const kept = config.surfaces ? measured : olderHitWidth;
  for (let hit = 0; hit < event.count; hit++)
    for (let column = 0; column < kept; column++)
      elements[hit * width + column] = event.elements[hit * event.width + column];
  const coordinates = coordinatesOf(event);
  let first: number = measured;
  for (const { names, fill } of chosenBlocks(config)) {
    fill(coordinates, (hit, place, features) => {
      const start = hit * width + first + place;
      for (let at = 0; at < features.length; at++)
        if (Number.isFinite(features[at])) elements[start + at] = features[at];
    });
    first += names.length;
  }
  return { ...event, elements, width };
}
