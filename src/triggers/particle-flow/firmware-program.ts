/** The firmware: the elements of a region exchange their energies, and a small network then judges each one. */

import { type Program, ProgramBuilder, type Signal } from "../../index.ts";
import { upTo } from "../../toolkit.ts";
import { delphesTypes } from "./delphes-features.ts";

export const angleStep = 2 ** -8;
export const mostWidthCode = 31;
const energyStepGeV = 2 ** -4;
const energyBits = 13;
export const mostEnergyGeV = energyStepGeV * (2 ** energyBits - 1);

/** Is it an ECAL tower, is it an HCAL tower, its log energy, and that of the linked tracks and towers beside it. */
export const featureCount = 6;
export const [featureFormat, featureStep] = ["fixed<7,3>", 2 ** -4];
/** The network gives a logit for each class, and then the ratio of the particle's energy to the element's. */
export const [outputFormat, outputFractionBits] = ["fixed<11,5,AP_RND,AP_SAT>", 6];
export const mostRatio = 4 - 2 ** -outputFractionBits;

const codesPerOctave = 8;
const middleOctave = 6;
const mostLogRatio = 4 * codesPerOctave - 1;

type Ports = Readonly<Record<"kind" | "energy" | "eta" | "phi" | "width", Signal>>;

function declarePorts(builder: ProgramBuilder, size: number): Ports {
  const [shape, rounding] = [[size], "halfCeil" as const];
  const angle = { shape, bits: 8, signed: true, scale: angleStep, rounding };
  return {
    kind: builder.input("kind", { shape, bits: 2 }),
    energy: builder.input("energy", { shape, bits: energyBits, scale: energyStepGeV, rounding }),
    eta: builder.input("eta", angle),
    phi: builder.input("phi", angle),
    width: builder.input("width", { shape, max: mostWidthCode, scale: angleStep, rounding }),
  };
}

/** For each element, all the others: [size, size - 1]. */
function othersOf(size: number): number[][] {
  const all = upTo(size);
  return all.map((own) => all.filter((other) => other !== own));
}

/** Two elements are linked if they are no further apart, in eta and in phi, than the wider one's width. */
function findLinks({ eta, phi, width }: Ports): Signal {
  const others = othersOf(eta.size);
  const pairs = others.flatMap((list, own) =>
    list.filter((other) => other < own).map((other) => [own, other]),
  );
  const ends = (signal: Signal): Signal[] =>
    [0, 1].map((end) => signal.gather(pairs.map((pair) => pair[end])));
  const [reach, otherReach] = ends(width);
  const [inEta, inPhi] = [eta, phi].map((angle) => {
    const [first, second] = ends(angle);
    return first.subtract(second).absolute().lessOrEqual(reach.maximum(otherReach));
  });
  const pairOf = (own: number, other: number): number =>
    own < other ? pairOf(other, own) : (own * (own - 1)) / 2 + other;
  return inEta.and(inPhi).gather(others.flatMap((list, own) => list.map((other) => pairOf(own, other))));
}

/** `codesPerOctave` times log2 of 1 more than the code: the leading bit's place, and the three bits after it. */
function logarithm(builder: ProgramBuilder, energy: Signal): Signal {
  const value = energy.clamp(0, 2 ** energyBits - 2).add(1);
  let [normal, octave] = [value, builder.constant([energyBits - 1], [])];
  for (const shift of [8, 4, 2, 1]) {
    const isSmall = normal.less(2 ** (energyBits - shift));
    normal = isSmall.select(normal.shiftLeft(shift).wrap(energyBits), normal);
    octave = octave.subtract(isSmall.multiply(shift));
  }
  return octave
    .clamp(0, energyBits - 1)
    .multiply(codesPerOctave)
    .add(normal.bits(energyBits - 4, 3));
}

/** [size, featureCount], in steps of `featureStep`. */
function findFeatures(builder: ProgramBuilder, ports: Ports): Signal {
  const { kind, energy } = ports;
  const others = othersOf(kind.size).flat();
  const links = builder.layer("links", () => findLinks(ports));
  const sums = builder.layer("linked energies", () =>
    Object.values(delphesTypes).map((wanted) =>
      links
        .and(kind.equal(wanted).gather(others))
        .select(energy.gather(others), 0)
        .reshape([kind.size, kind.size - 1])
        .sum(1),
    ),
  );
  return builder.layer("features", () => {
    const own = logarithm(builder, energy);
    const ratios = sums.map((sum) =>
      sum
        .equal(0)
        .select(-mostLogRatio - 1, logarithm(builder, sum).subtract(own).clamp(-mostLogRatio, mostLogRatio)),
    );
    const flags = [delphesTypes.ecal, delphesTypes.hcal].map((each) =>
      kind.equal(each).multiply(1 / featureStep),
    );
    return builder.stack([...flags, own.subtract(middleOctave * codesPerOctave), ...ratios], 1);
  });
}

/** The firmware cut short, which gives the network its training data. */
export function featureProgram(size: number): Program {
  const builder = new ProgramBuilder("flow_features");
  builder.output("features", findFeatures(builder, declarePorts(builder, size)), { scale: featureStep });
  return builder.build();
}

/** Gives each element's `class`, which is 0 for no particle, and `particle_energy`. A track keeps its own. */
export function flowProgram(network: Program, size: number): Program {
  const builder = new ProgramBuilder("particle_flow");
  const ports = declarePorts(builder, size);
  const features = findFeatures(builder, ports);
  const outputs = builder.layer("network", () =>
    builder.map([features], (own) => builder.include(network, [own])[0]),
  );
  builder.layer("particles", () => {
    const classes = outputs.shape[1] - 1;
    const found = ports.kind.equal(0).select(0, outputs.slice(0, classes, 1).argMax(1));
    const ratio = outputs.at(classes, 1).clamp(0, mostRatio * 2 ** outputFractionBits);
    const scaled = ports.energy.multiply(ratio).shiftRight(outputFractionBits, "halfCeil");
    const energy = ports.kind
      .equal(delphesTypes.track)
      .select(ports.energy, scaled.minimum(2 ** energyBits - 1));
    builder.output("class", found);
    builder.output("particle_energy", found.equal(0).select(0, energy), { scale: energyStepGeV });
  });
  return builder.build();
}
