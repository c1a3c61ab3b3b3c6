import type { Kernel, LoadedKernel, Target } from "../kernel/types.ts";
import type { Batch, NumericArray, TensorSpec } from "../tensor/batch.ts";

export type FloatType = "float32" | "float64";
export type FloatArray = Float32Array | Float64Array;
export type Values = NumericArray | readonly number[];

/** `reference` is the `bigint` evaluator, for the few operations on values over 64 bits that have no kernel. */
export type EngineName = "wasm" | "native" | "reference";

export type Results = Readonly<{ events: number; tensors: readonly FloatArray[] }>;

export type Runner = Readonly<{
  /** The engine now in use. */
  engine: EngineName;
  inputs: readonly TensorSpec[];
  outputs: readonly TensorSpec[];
  outputTypes: readonly FloatType[];
  /**
   * Real values in, real values out. Errors count events from `firstEvent`. The results go to fresh arrays,
   * or over those of an earlier result that is handed back as `spare`, which is quicker.
   */
  run(batch: Batch, firstEvent?: number, spare?: Results): Results;
  /** One event, with one flat array for each input and output. */
  runEvent(inputs: readonly Values[]): FloatArray[];
  /** Ends the helper threads, if any. The runner goes on working without them. */
  close(): void;
}>;

/** State carries over from one call to the next. */
export type Emulator = Runner &
  Readonly<{
    /** For each input, how many values have saturated or wrapped so far. */
    overflows: readonly number[];
    /** For each output, how many values so far had codes too long for float64. `runCodes` gives those exactly. */
    roundedOutputs: readonly number[];
    /** The codes on the wires, as [event][port][element]. */
    runCodes(events: readonly (readonly (readonly bigint[])[])[]): bigint[][][];
    /** Returns the state to its initial value. */
    reset(): void;
  }>;

/** The one function of a lowered kernel. It takes the number of events that wait in its buffers. */
export const entryName = "run";

/** One thread's chunks stay in the processor's cache. Those of several must outlast the waking of a thread. */
export const chunkBytes = { alone: 2 ** 15, shared: 2 ** 20 };

/** `chunkBytes` is about how much input and output one call should take. 0 asks for the quickest single event. */
export type Request = Readonly<{ target: Target; chunkBytes: number }>;

/** A kernel for up to `capacity` events a call, with whatever its caller needs to know of its memory. */
export type Lowered = Readonly<{
  kernel: Kernel;
  capacity: number;
  /** Events that are computed together. */
  tile?: number;
}>;

/** A copy of the kernel with its own memory, which another thread runs between `start` and `wait`. */
export type Helper = Readonly<{
  kernel: LoadedKernel;
  /** The first asking starts the thread. One that cannot start is never ready. */
  isReady(): boolean;
  start(events: number): void;
  wait(): void;
  close(): void;
}>;

export type Loaded<Plan extends Lowered> = Readonly<{
  engine: EngineName;
  plan: Plan;
  kernel: LoadedKernel;
  /** The most threads that may work at once, the caller's included. */
  threads: number;
  /** Those asked for by number, which are already starting. By default there are none, and a long job hires some. */
  helpers: readonly Helper[];
  hire(): Helper;
}>;

export type Started<Plan extends Lowered> = Readonly<{
  first: Loaded<Plan>;
  /** Told the milliseconds that the last chunk took, it may answer, once, with a faster kernel to go on with. */
  upgrade?: (workedMs: number) => Loaded<Plan> | undefined;
}>;

/** The host's part: it chooses an instruction set, has the kernel made for it, and loads it. */
export type Engine = <Plan extends Lowered>(lower: (request: Request) => Plan) => Promise<Started<Plan>>;
