import type { EngineOptions } from "../host/engine.ts";
import type { Random } from "../tensor/random.ts";

export type Numbers = ArrayLike<number>;

/** Events for one step, or a whole data set. */
export type Examples = Readonly<{
  events: number;
  /** One flat row-major array for each input, target and link, by name. A link counts rows within its event. */
  values: Readonly<Record<string, Numbers>>;
  /** For each kind of rows, such as "nodes", how many each event has. */
  counts?: Readonly<Record<string, Numbers>> | undefined;
}>;

/** Gives the batches of an epoch. All chance must come from `random`, so that a resumed run sees the same ones. */
export type Batches = Readonly<{
  /** Batches in an epoch. If it is left out, they are read once to count them. */
  length?: number | undefined;
  /** The data, or any JSON that stands for them. A checkpoint made with other content is refused. */
  content?: unknown;
  /** A batch's arrays may be overwritten once the next is asked for. */
  read(random: Random): Iterable<Examples> | AsyncIterable<Examples>;
}>;

/** A value as a function of the share of training that is done, from 0 to 1. */
export type Schedule = (share: number) => number;

export type Optimizer = Readonly<{
  learningRate: Schedule;
  beta1: number;
  beta2: number;
  epsilon: number;
  /** Decoupled from the gradient, and applied only to parameters that ask for it. */
  weightDecay: number;
  /** The gradient is scaled down to this length if it is longer. */
  clipNorm: number;
  /** Scales each parameter's step to its own length, as LAMB does. */
  layerwise: boolean;
}>;

export type TrainerOptions = EngineOptions &
  Readonly<{
    optimizer?: Optimizer | undefined;
    /** A batch with more than this, in all its tensors together, is trained on and evaluated in parts. */
    mostElements?: number | undefined;
  }>;

/** The loss and each of the network's metrics, by name. */
export type Metrics = Readonly<{ loss: number } & Record<string, number>>;

/** Parameters and states, by name. */
export type Weights = Readonly<Record<string, Float32Array>>;

/** Epochs count from 1. `step` is the number of steps taken by the end of this one. */
export type Epoch = Readonly<{ epoch: number; step: number; training: Metrics; validation?: Metrics }>;

export type FitOptions = Readonly<{
  epochs: number;
  validation?: Batches | undefined;
  /** The validation metric that says which epoch is best. By default, the lowest loss. */
  monitor?: Readonly<{ metric: string; best: "lowest" | "highest" }> | undefined;
  /** Stops after this many epochs without a better one. */
  patience?: number | undefined;
  /** With validation, the best epoch's weights are put back at the end, unless this is false. */
  restoreBest?: boolean | undefined;
  /** A file to save to. If it exists, training goes on from it. */
  checkpoint?: string | undefined;
  /** The least time between saves, by default 5 seconds. The end is always saved. */
  checkpointSeconds?: number | undefined;
  /** Stands for whatever else decides the result, such as a config. A checkpoint with another is refused. */
  identity?: string | undefined;
  /** What the caller keeps between epochs, as JSON. It is saved and restored with the checkpoint. */
  companion?: Readonly<{ save(): unknown; restore(saved: unknown): void }> | undefined;
  /** Numbers that it returns join the epoch's validation metrics, and can be monitored. */
  measure?: ((epoch: number) => Record<string, number> | Promise<Record<string, number>>) | undefined;
  onEpoch?: ((epoch: Epoch) => unknown) | undefined;
}>;

/** `bestEpoch` is the last one if nothing was validated. `resumedAtStep` is 0 for a fresh run. */
export type Fit = Readonly<{
  history: readonly Epoch[];
  bestEpoch: number;
  stoppedEarly: boolean;
  resumedAtStep: number;
}>;
