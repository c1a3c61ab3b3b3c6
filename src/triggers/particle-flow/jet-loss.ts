/** A loss on the summed pT of the particles in each true jet, which is what particle flow is judged on. */

import type { Examples, Network, Rows } from "../../train.ts";
import { log1p } from "./tensors.ts";
import { elementColumns, type FlowEvent, type Jet, type Truth } from "./types.ts";

/** Errors in the response beyond this count less and less, since quartiles ignore them. */
const responseWidth = 0.04;
const leastCosine = Math.cos(0.4);

type Direction = Readonly<{ x: number; y: number; z: number }>;

function directionOf({ eta, phi }: Pick<Jet, "eta" | "phi">): Direction {
  const across = 1 / Math.cosh(eta);
  return { x: Math.cos(phi) * across, y: Math.sin(phi) * across, z: Math.tanh(eta) };
}

/** `gain` is each element's pT over its measured one, and 0 where it gives no particle. */
export function addJetLoss(net: Network, rows: Rows, gain: number, weight: number): void {
  const jets = net.rows("jets");
  const shares = net.multiply(gain, net.target("jet_share", [], rows));
  const response = net.segment("sum", shares, net.link("jet", rows, jets));
  const error = net.apply("power", net.affine(response, 1 / responseWidth, -1 / responseWidth), 2);
  net.minimize(net.affine(log1p(net, error), weight), {
    weights: net.target("is_jet", [], jets),
    name: "jets",
  });
}

/** Cone 0 takes what lies in no jet. `shares` is each element's measured pT along its cone, over the cone's true pT. */
type Cones = Readonly<{ cones: number[]; shares: number[]; isJet: number[] }>;

function conesOf(
  { elements, count, width }: FlowEvent,
  { targets, particles = targets, jets = [] }: Truth,
): Cones {
  const hardestFirst = jets.toSorted((left, right) => right.energy - left.energy);
  const axes = hardestFirst.map(directionOf);
  const coneOf = (object: Pick<Jet, "eta" | "phi">): number => {
    const { x, y, z } = directionOf(object);
    return 1 + axes.findIndex((axis) => axis.x * x + axis.y * y + axis.z * z > leastCosine);
  };
  const along = (cone: number, pt: number, phi: number): number =>
    cone > 0 ? pt * Math.cos(phi - hardestFirst[cone - 1].phi) : 0;
  const truePt = new Array<number>(axes.length + 1).fill(0);
  for (const particle of particles) {
    const cone = coneOf(particle);
    truePt[cone] += along(cone, particle.pt, particle.phi);
  }
  const isJet = truePt.map((pt, cone) => Number(cone > 0 && pt > hardestFirst[cone - 1].pt / 2));
  const [cones, shares]: number[][] = [[], []];
  for (let start = 0; start < count * width; start += width) {
    const phi = Math.atan2(elements[start + elementColumns.sinPhi], elements[start + elementColumns.cosPhi]);
    const cone = coneOf({ eta: elements[start + elementColumns.eta], phi });
    cones.push(cone);
    shares.push(isJet[cone] ? along(cone, elements[start + elementColumns.pt], phi) / truePt[cone] : 0);
  }
  return { cones, shares, isJet };
}

/** Events whose truth has no `jets` add nothing to the loss. */
export function jetExamples(events: readonly FlowEvent[]): Pick<Examples, "values" | "counts"> {
  const noTruth = { targets: [], owners: new Int32Array() };
  const all = events.map((event) => conesOf(event, event.truth ?? noTruth));
  const joined = (part: keyof Cones): number[] => ([] as number[]).concat(...all.map((cones) => cones[part]));
  return {
    values: { jet: joined("cones"), jet_share: joined("shares"), is_jet: joined("isJet") },
    counts: { jets: all.map(({ isJet }) => isJet.length) },
  };
}
