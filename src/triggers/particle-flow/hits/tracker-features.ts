import { groupBy, wrapPhi } from "../../../toolkit.ts";
import {
  type Coordinates,
  capped,
  cellsOf,
  hitsOfType,
  lengthUnitMm,
  phiSpreadOf,
  rangeOf,
  spreadOf,
  sumOver,
  type Write,
} from "./cells.ts";
import { hitTypes } from "./columns.ts";

const sizes = { small: 0.025, large: 0.1 };
const angleNames = ["offset_eta", "offset_phi", "sigma_eta", "sigma_phi"];
const surfaceNames = ["log_count", ...angleNames, "offset_time", "sigma_time", "is_alone"];
const trackletNames = [
  ...["log_count", "log_surfaces", "span_r", "place_in_r", "span_rho", "span_z", ...angleNames],
  ...[
    "linearity",
    "axis_distance",
    "offset_time",
    "sigma_time",
    "vertex_share",
    "inner_share",
    "outer_share",
  ],
];

function atEachSize(prefix: string, names: readonly string[]): string[] {
  return Object.keys(sizes).flatMap((size) => names.map((name) => `${prefix}_${size}_${name}`));
}

export const trackerFeatureNames = [
  ...atEachSize("surface", surfaceNames),
  ...atEachSize("tracklet", trackletNames),
  ...["surface_count_ratio", "tracklet_count_ratio", "tracklet_surfaces_ratio"],
];

const firstTracklet = 2 * surfaceNames.length;
const firstRatio = firstTracklet + 2 * trackletNames.length;

/** In the conformal plane (u, v), a circle through the beam is a straight line. */
type TrackerCoordinates = Coordinates & Readonly<Record<"u" | "v" | "absZ", Float64Array>>;

function writeSurface(cell: readonly number[], at: Coordinates, write: Write, place: number): void {
  const eta = spreadOf(cell, at.eta);
  const phi = phiSpreadOf(cell, at);
  const time = spreadOf(cell, at.lateness);
  for (const hit of cell)
    write(hit, place, [
      Math.log1p(cell.length),
      at.eta[hit] - eta.mean,
      wrapPhi(at.phi[hit] - phi.mean),
      eta.sigma,
      phi.sigma,
      at.lateness[hit] - time.mean,
      time.sigma,
      +(cell.length === 1),
    ]);
}

function mainAxis(
  cell: readonly number[],
  at: TrackerCoordinates,
): Readonly<{ linearity: number; distanceOf: (hit: number) => number }> {
  const u = spreadOf(cell, at.u);
  const v = spreadOf(cell, at.v);
  const twiceCovariance =
    (2 * sumOver(cell, (hit) => (at.u[hit] - u.mean) * (at.v[hit] - v.mean))) / cell.length;
  const difference = u.sigma ** 2 - v.sigma ** 2;
  const angle = Math.atan2(twiceCovariance, difference) / 2;
  const [sin, cos] = [Math.sin(angle), Math.cos(angle)];
  return {
    linearity: Math.sqrt(difference ** 2 + twiceCovariance ** 2) / (u.sigma ** 2 + v.sigma ** 2),
    distanceOf: (hit) => Math.abs(cos * (at.v[hit] - v.mean) - sin * (at.u[hit] - u.mean)),
  };
}

function writeTracklet(
  cell: readonly number[],
  surfaces: number,
  at: TrackerCoordinates,
  write: Write,
  place: number,
): void {
  const eta = spreadOf(cell, at.eta);
  const phi = phiSpreadOf(cell, at);
  const time = spreadOf(cell, at.lateness);
  const [radius, rho, z] = [at.radius, at.rho, at.absZ].map((values) => rangeOf(cell, values));
  const axis = mainAxis(cell, at);
  // A barrel and its endcaps are neighbouring systems.
  const [vertex, inner, outer] = [1, 2, 3].map(
    (pair) => sumOver(cell, (hit) => +(Math.ceil(at.system[hit] / 2) === pair)) / cell.length,
  );
  for (const hit of cell)
    write(hit, place, [
      Math.log1p(cell.length),
      Math.log1p(surfaces),
      radius.span / lengthUnitMm,
      (at.radius[hit] - radius.least) / radius.span,
      rho.span / lengthUnitMm,
      z.span / lengthUnitMm,
      at.eta[hit] - eta.mean,
      wrapPhi(at.phi[hit] - phi.mean),
      eta.sigma,
      phi.sigma,
      axis.linearity,
      axis.distanceOf(hit),
      at.lateness[hit] - time.mean,
      time.sigma,
      vertex,
      inner,
      outer,
    ]);
}

export function writeTrackerFeatures(coordinates: Coordinates, write: Write): void {
  const { x, y, z, rho, system, side, layer } = coordinates;
  const [u, v] = [x, y].map((values) => values.map((mm, hit) => capped((100 * mm) / rho[hit] ** 2 || 0, 8)));
  const at = { ...coordinates, u, v, absZ: z.map(Math.abs) };
  const hits = hitsOfType(at, hitTypes.tracker);
  const surfaceOf = (hit: number): number => (layer[hit] * 1024 + system[hit]) * 8 + side[hit];
  const [small, large] = Object.values(sizes).map((size, scale) => {
    const counts: (readonly number[])[] = new Array(x.length);
    for (const cell of cellsOf(hits, at, size)) {
      const surfaces = [...groupBy(cell, surfaceOf).values()];
      writeTracklet(cell, surfaces.length, at, write, firstTracklet + scale * trackletNames.length);
      for (const surface of surfaces) {
        writeSurface(surface, at, write, scale * surfaceNames.length);
        for (const hit of surface) counts[hit] = [surface.length, cell.length, surfaces.length];
      }
    }
    return counts;
  });
  for (const hit of hits)
    write(
      hit,
      firstRatio,
      small[hit].map((count, kind) => count / large[hit][kind]),
    );
}
