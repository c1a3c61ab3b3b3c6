import type { Random } from "../../index.ts";

/** A muon at its vertex. `phi` is its direction, in radians. */
export type Muon = Readonly<Record<"charge" | "ptGeV" | "eta" | "phi" | "xCm" | "yCm" | "zCm", number>>;

type Range = readonly [from: number, to: number];

export type Gun = Readonly<{
  ptGeV: Range;
  /** The density falls as pT to the minus this power: 0 is flat, 1 flat in log pT and 2 flat in 1 / pT. */
  power: number;
  eta: Range;
  /** The whole circle by default. */
  phi?: Range;
  /** The direction's line misses the beam by up to this much, on either side. */
  maxD0Cm?: number;
  /** The vertex lies up to this far along that line, in the transverse plane, from where it is nearest to the beam. */
  maxFlightCm?: number;
}>;

/** GeV of pT for each cm of radius and each tesla. */
export const bendingConstant = 0.003;
const centralFieldTesla = 3.811;
/** The length of the luminous region, as a standard deviation. */
const zSpreadCm = 4;

function between([from, to]: Range, random: Random): number {
  return from + (to - from) * random.uniform();
}

function drawPt({ ptGeV: [from, to], power }: Gun, random: Random): number {
  if (power === 1) return from * (to / from) ** random.uniform();
  return between([from ** (1 - power), to ** (1 - power)], random) ** (1 / (1 - power));
}

export function fire(gun: Gun, random: Random): Muon {
  const { maxD0Cm = 0, maxFlightCm = 0 } = gun;
  const [eta, phi] = [between(gun.eta, random), between(gun.phi ?? [-Math.PI, Math.PI], random)];
  const [miss, flight] = [maxD0Cm * (2 * random.uniform() - 1), maxFlightCm * random.uniform()];
  const [sin, cos] = [Math.sin(phi), Math.cos(phi)];
  return {
    charge: random.uniform() < 0.5 ? -1 : 1,
    ptGeV: drawPt(gun, random),
    eta,
    phi,
    xCm: miss * sin + flight * cos,
    yCm: flight * sin - miss * cos,
    zCm: zSpreadCm * random.normal() + flight * Math.sinh(eta),
  };
}

/** The signed distance of the muon's circle in the central field from the beam. */
export function d0Of({ charge, ptGeV, phi, xCm, yCm }: Muon): number {
  const radius = -ptGeV / (bendingConstant * centralFieldTesla * charge);
  const [x, y] = [xCm - radius * Math.sin(phi), yCm + radius * Math.cos(phi)];
  return radius - Math.sign(radius) * Math.sqrt(x * x + y * y);
}
