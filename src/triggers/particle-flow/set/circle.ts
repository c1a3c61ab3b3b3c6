/** Circles through hits in the transverse plane. Lengths are in metres. */

import type { Network, Rows } from "../../../train.ts";
import { hitColumns } from "../hits/columns.ts";
import {
  asColumn,
  atLeast,
  column,
  columns,
  countPointers,
  equals,
  joinColumns,
  product,
  squaredLength,
  sum,
  sumColumns,
  unitLength,
} from "../tensors.ts";
import type { Elements } from "../types.ts";

/** How points form groups. `mean` takes columns from the points to their group, and `spread` brings them back. */
export type Grouped = Readonly<{ mean(value: number): number; spread(value: number): number }>;

/**
 * The points p, counted from `origin`, where bend |p|² + normal · p + offset = 0. It is scaled so that `bend`
 * is half the signed curvature, which stays well behaved in float32 as a track straightens.
 */
export type Circle = Readonly<{ origin: number; bend: number; normal: number; offset: number }>;

const gevPerTeslaMetre = 0.299792458;
const leastOfTrack = { hits: 4, surfaces: 3, span: 0.1 };

/** [2] for each hit. */
export function transversePosition(net: Network, { raw }: Elements): number {
  return net.affine(net.slice(raw, 0, hitColumns.x, hitColumns.y + 1), 1e-3);
}

/** Each hit belongs to the one of `rows` that `index` names, or to none. */
export function groupedBy(net: Network, index: number, rows: Rows): Grouped {
  return {
    mean: (value) => net.scatterRows("mean", value, index, rows),
    spread: (value) => net.gatherRows(value, index),
  };
}

/** Each row holds its own points, along the first axis, with these weights. */
export function weightedBy(net: Network, weights: number): Grouped {
  const shares = asColumn(net, net.divide(weights, net.affine(sumColumns(net, weights), 1, 1e-12)));
  return {
    mean: (value) => net.dropAxes(net.reduce("sum", net.multiply(shares, value), [0]), [0]),
    spread: (value) => value,
  };
}

/** The unit eigenvector of the smaller eigenvalue of a symmetric 2 by 2 matrix. */
function narrowAxis(net: Network, xx: number, xy: number, yy: number): number {
  const gap = net.affine(net.subtract(xx, yy), 0.5);
  const root = net.apply("sqrt", net.affine(squaredLength(net, joinColumns(net, [gap, xy])), 1, 1e-16));
  const against = net.affine(xy, -1);
  // Of the two ways to write it, this takes the one in which nothing cancels.
  const axis = net.where(
    atLeast(net, gap, 0),
    joinColumns(net, [against, net.add(root, gap)]),
    joinColumns(net, [net.subtract(root, gap), against]),
  );
  return unitLength(net, axis);
}

/** Minimises the mean square of the circle's equation for a unit normal, as Karimäki's fit does. It needs no iteration. */
export function fitCircle(net: Network, points: number, { mean, spread }: Grouped): Circle {
  const origin = mean(points);
  const centred = net.subtract(points, spread(origin));
  const [x, y] = columns(net, centred);
  const r = squaredLength(net, centred);
  const pairs = [
    [x, x],
    [x, y],
    [y, y],
    [x, r],
    [y, r],
    [r, r],
  ];
  const products = joinColumns(
    net,
    pairs.map((pair) => product(net, ...pair)),
  );
  const [xx, xy, yy, xr, yr, rr] = columns(net, mean(products));
  const meanR = net.add(xx, yy);
  const varianceR = net.clip(net.subtract(rr, net.multiply(meanR, meanR)), 1e-12, Infinity);
  const unexplained = (moment: number, left: number, right: number): number =>
    net.subtract(moment, net.divide(net.multiply(left, right), varianceR));
  const normal = narrowAxis(net, unexplained(xx, xr, xr), unexplained(xy, xr, yr), unexplained(yy, yr, yr));
  const bend = net.affine(
    net.divide(sumColumns(net, net.multiply(normal, joinColumns(net, [xr, yr]))), varianceR),
    -1,
  );
  const scale = net.apply("power", net.affine(product(net, bend, bend, meanR), 4, 1), -0.5);
  return {
    origin,
    bend: net.multiply(bend, scale),
    normal: net.multiply(normal, scale),
    offset: net.affine(product(net, bend, meanR, scale), -1),
  };
}

/** The signed distance of each point from its group's circle. */
export function distanceFrom(net: Network, circle: Circle, points: number, { spread }: Grouped): number {
  const centred = net.subtract(points, spread(circle.origin));
  const bend = spread(circle.bend);
  const level = sum(
    net,
    net.multiply(bend, squaredLength(net, centred)),
    sumColumns(net, net.multiply(spread(circle.normal), centred)),
    spread(circle.offset),
  );
  const root = net.apply("sqrt", net.clip(net.affine(net.multiply(bend, level), 4, 1), 1e-12, Infinity));
  return net.divide(net.affine(level, 2), net.affine(root, 1, 1));
}

/** In 1/GeV. */
export function inversePt(net: Network, { bend }: Circle, tesla: number): number {
  return net.affine(net.apply("abs", bend), 2 / (gevPerTeslaMetre * tesla));
}

/** For each of `rows`, the radial span of the hits that `index` gives it, and whether they can fix a circle. */
export function judgeTracks(
  net: Network,
  elements: Elements,
  index: number,
  rows: Rows,
): Readonly<{ span: number; isFittable: number }> {
  const radius = net.apply("sqrt", squaredLength(net, transversePosition(net, elements)));
  const extremes = joinColumns(net, [radius, net.affine(radius, -1)]);
  const span = sumColumns(net, net.scatterRows("maximum", extremes, index, rows));
  const surface = [hitColumns.system, hitColumns.side, hitColumns.layer].map((at) =>
    column(net, elements.raw, at),
  );
  // Older files name no surfaces, which leaves the system 0. Each of their hits then counts as one.
  const unnamed = net.multiply(equals(net, surface[0], 0), net.positionOf(elements.rows));
  const crossings = net.groupRows(`surfaces_of_${rows.name}`, joinColumns(net, [index, ...surface, unnamed]));
  const isFittable = product(
    net,
    atLeast(net, countPointers(net, index, rows), leastOfTrack.hits),
    atLeast(
      net,
      countPointers(net, net.segment("maximum", index, crossings.link), rows),
      leastOfTrack.surfaces,
    ),
    atLeast(net, span, leastOfTrack.span),
  );
  return { span, isFittable };
}
