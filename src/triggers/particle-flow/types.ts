import type { Examples, Network, Rows } from "../../train.ts";

/** `pid` is a PDG code. Momenta and energies are in GeV. */
export type Particle = Readonly<{
  pid: number;
  charge: number;
  pt: number;
  eta: number;
  phi: number;
  energy: number;
}>;

/** A particle to be learned. `element` is the one that carries it, or -1. No element carries two. */
export type Target = Particle & Readonly<{ element: number }>;

export type Jet = Readonly<{ pt: number; eta: number; phi: number; energy: number }>;

/** All that only a simulation knows. */
export type Truth = Readonly<{
  targets: readonly Target[];
  /** For each element, the index of the target that made it, or -1. */
  owners: Int32Array;
  /** The generator's visible particles, where the file has them. Otherwise it gives `jets` and `missingPt`. */
  particles?: readonly Particle[] | undefined;
  jets?: readonly Jet[] | undefined;
  missingPt?: number | undefined;
  /** Simulated events with the same origin were made from the same particles. */
  origin?: number | undefined;
}>;

/** The columns that every kind of element starts with. Type 0 is padding, which readers drop. */
export const elementColumns = { type: 0, pt: 1, eta: 2, sinPhi: 3, cosPhi: 4, energy: 5 } as const;

export type FlowEvent = Readonly<{
  /** The file's own number for the event, or its place if it has none. */
  id: number | bigint;
  count: number;
  /** Row-major, `count` rows of `width` measured or derived features, in the order of `elementColumns` first. */
  elements: Float32Array;
  width: number;
  /** Eta and phi at which each element meets the calorimeter, where the file gives them. */
  atCalorimeter?: Float32Array | undefined;
  truth?: Truth | undefined;
  /** The rule-based reconstruction. */
  candidates?: readonly Particle[] | undefined;
}>;

/** Tensors on `rows`, which holds only valid elements. */
export type Elements = Readonly<{
  rows: Rows;
  /** [width], as in `FlowEvent.elements`. */
  raw: number;
  /** What the encoder reads: `raw`, standardised if the config says so. */
  features: number;
  /** [types], one-hot. */
  type: number;
}>;

/** The backbone's result for presence and class, and for kinematics. They may be one tensor. */
export type Embeddings = Readonly<{ identity: number; kinematics: number }>;

/** An output mode. Its builder has added outputs and losses to a `Network`. */
export type Head = Readonly<{
  /** The head's own targets, links and row counts for a batch. Without `withTruth`, only what inference needs. */
  examples(events: readonly FlowEvent[], withTruth: boolean): Pick<Examples, "values" | "counts">;
  /** Turns the network's outputs for these events into each one's particles. */
  particles(outputs: Readonly<Record<string, ArrayLike<number>>>, events: readonly FlowEvent[]): Particle[][];
}>;

export type HeadBuilder<Config> = (
  net: Network,
  elements: Elements,
  embeddings: Embeddings,
  config: Config,
) => Head;

/** The columns of each element, and the types of element that a model knows. */
export type Layout = Readonly<{ width: number; types: readonly number[] }>;
