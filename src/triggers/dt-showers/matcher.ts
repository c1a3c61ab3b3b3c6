/**
 * The Barrel Filter's matcher: does a stub's line pass between the two ends of a shower?
 *
 * Cramer's rule asks for 0 <= N sign(D) <= |D|, which holds where N and N - D differ in sign. Those two are
 * (p - a) x d and (p - b) x d. In the frame of the stub's sector d = (slope, 1), so each takes one product, and
 * the two share their slope, so both fit in one DSP block.
 */

import { type Program, ProgramBuilder, type Signal } from "../../index.ts";
import { clamped } from "../../toolkit.ts";
import { barrel, type Chamber, type Detector, sectorAngle } from "./geometry.ts";

/** One step tries the stubs of one sector against showers of the same wheel. */
export const matcherSlots = { stubs: 12, showers: 4 } as const;

/** A match can differ from exact geometry only if an end of the shower is this near the stub's line. */
export const matchMarginCm = 3;

/** A shower's ends are in this unit. Distances across a stub's sector are in two of it, and depths in four. */
const unitCm = 0.375;
/** Depths count from here, the middle of those that a board sees. */
const referenceCm = 440;
const slopeUnit = 1 / 256;
const mostSlope = 255;
const depthBits = 9;
const productBits = 17;
/** Within a board, no line misses an end by more than these hold. */
const sideBits = 12;
const mostTurn = 2;

/** A shower lies in layer 2 of its superlayer. */
type Plane = Readonly<{ station: number; radius: number }>;

function planeOf({ station, radius, layers }: Chamber, sl: number): Plane {
  return { station, radius: radius - layers[sl - 1][1].z };
}

const isSamePlane = (left: Plane, right: Plane): boolean =>
  left.station === right.station && Math.abs(left.radius - right.radius) < 0.01;

export function planesOf({ chambers }: Detector): Plane[] {
  const all = chambers.flatMap((chamber) =>
    [1, 2, 3].filter((sl) => chamber.layers[sl - 1].length > 0).map((sl) => planeOf(chamber, sl)),
  );
  return all.filter((plane, at) => all.findIndex((other) => isSamePlane(plane, other)) === at);
}

export function planeIndex(planes: readonly Plane[], chamber: Chamber, sl: number): number {
  const wanted = planeOf(chamber, sl);
  return planes.findIndex((plane) => isSamePlane(plane, wanted));
}

/** The values for the ports `intercept` and `slope`, of a line with `slope` = d(across) / d(radius). */
export function stubPorts(across: number, radius: number, slope: number): [intercept: number, slope: number] {
  // Turning the line about the stub, rather than about the reference, keeps the rounding's lever short.
  const rounded = clamped(Math.round(slope / slopeUnit), -mostSlope, mostSlope) * slopeUnit;
  return [across + rounded * (referenceCm - radius), rounded];
}

/** Both ends of each shower in the frame of the stubs' sector: the depth, and the offset to that sector's middle. */
function turnShowers(
  builder: ProgramBuilder,
  planes: readonly Plane[],
  { plane, turn, ends }: Readonly<Record<"plane" | "turn" | "ends", Signal>>,
): Segments {
  const perEnd = (signal: Signal): Signal => signal.reshape([-1, 1]);
  const steps = perEnd(turn.lookup((code) => Math.min(Math.abs(code), mostTurn)));
  const isBack = perEnd(turn.less(0));
  const tabulated = (cm: (radius: number, angle: number) => number): Signal =>
    perEnd(builder.concat([plane.toBits(4), turn.toBits(3)], -1).fromBits()).lookup((code) => {
      const sectors = clamped(((code >> 4) ^ 4) - 4, -mostTurn, mostTurn);
      return Math.round(cm((planes[code % 16] ?? planes[0]).radius, sectors * sectorAngle) / unitCm);
    });
  // Turns are by 30 or 60 degrees, so sines and cosines are a half and the root of 3/4, taken as 887/1024.
  const half = ends.shiftRight(1);
  const root = ends.multiply(7).subtract(ends.shiftRight(4)).subtract(ends.shiftRight(7)).shiftRight(3);
  const cosine = steps.bits(1).select(half, steps.bits(0).select(root, ends));
  const sine = steps.bits(1).select(root, steps.bits(0).select(half, 0)).xor(isBack.subtract(1));
  // The added units make up for rounding down, here and in the products.
  const offset = tabulated((radius, angle) => unitCm - radius * Math.sin(angle)).subtract(cosine);
  const depth = tabulated((radius, angle) => radius * Math.cos(angle) - referenceCm + 2 * unitCm).add(sine);
  // The two products of a block can round differently, which must not let a single point match.
  const hasLength = ends.at(0, -1).notEqual(ends.at(1, -1));
  return {
    station: hasLength.select(
      plane.lookup((code) => planes[code]?.station ?? 0),
      0,
    ),
    offset: offset.shiftRight(1),
    depths: depth.shiftRight(2).wrap(depthBits, true).shiftLeft([0, productBits]).sum(),
  };
}

/** [shower, stub, end]: each slope times each depth, in the unit of distances across. */
function slopeTimesDepths(builder: ProgramBuilder, slope: Signal, depths: Signal): Signal {
  const product = depths.reshape([-1, 1]).multiply(slope);
  const dropped = Math.log2(1 / slopeUnit) - 1;
  const field = (lowest: number): Signal =>
    product.shiftRight(lowest + dropped).wrap(productBits - dropped, true);
  return builder.stack([field(0), field(productBits)], -1);
}

/** A station of 0 marks an empty slot. `depths` is one word for a DSP block: the first, plus 2^17 times the second. */
type Stubs = Readonly<Record<"station" | "intercept" | "slope", Signal>>;
type Segments = Readonly<Record<"station" | "offset" | "depths", Signal>>;

const real = { signed: true, rounding: "halfCeil" } as const;

function stubInputs(builder: ProgramBuilder): Stubs {
  const shape = [matcherSlots.stubs];
  return {
    station: builder.input("station", { shape, bits: 3 }),
    intercept: builder.input("intercept", { shape, bits: 11, scale: 2 * unitCm, ...real }),
    slope: builder.input("slope", { shape, bits: 9, scale: slopeUnit, ...real }),
  };
}

function withMatches(builder: ProgramBuilder, stubs: Stubs, showers: Segments): Program {
  const reach = builder.layer("products", () => slopeTimesDepths(builder, stubs.slope, showers.depths));
  const match = builder.layer("sides", () => {
    const side = reach.add(stubs.intercept.reshape([-1, 1])).add(showers.offset.reshape([-1, 1, 2]));
    const isBeyond = side.bits(sideBits - 1);
    const showerStation = showers.station.reshape([-1, 1]);
    const mayPair = stubs.station
      .notEqual(0)
      .and(showerStation.notEqual(0))
      .and(stubs.station.notEqual(showerStation));
    return isBeyond.at(0, -1).xor(isBeyond.at(1, -1)).and(mayPair);
  });
  builder.output("match", match);
  return builder.build();
}

/** Cramer's rule alone, for showers whose ends are in the frame of the stubs' sector already. */
export function segmentMatcher(): Program {
  const builder = new ProgramBuilder("segment_matcher");
  const shape = [matcherSlots.showers];
  return withMatches(builder, stubInputs(builder), {
    station: builder.input("shower_station", { shape, bits: 3 }),
    offset: builder.input("offset", { shape: [...shape, 2], bits: sideBits, scale: 2 * unitCm, ...real }),
    depths: builder.input("depths", { shape, bits: productBits + depthBits, signed: true }),
  });
}

/** The matcher, with showers as their own sectors give them. No chamber may reach further out than the barrel's. */
export function showerMatcher(detector: Detector = barrel): Program {
  const builder = new ProgramBuilder("shower_matcher");
  const [planes, stubs, shape] = [planesOf(detector), stubInputs(builder), [matcherSlots.showers]];
  const plane = builder.input("plane", { shape, bits: 4 });
  const turn = builder.input("turn", { shape, bits: 3, signed: true });
  const ends = builder.input("ends", { shape: [...shape, 2], bits: 11, scale: unitCm, ...real });
  return withMatches(
    builder,
    stubs,
    builder.layer("turning", () => turnShowers(builder, planes, { plane, turn, ends })),
  );
}
