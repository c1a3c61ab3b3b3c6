import type { Program, Ranges } from "../program/types.ts";
import type { Rational } from "../tensor/rational.ts";

/** Settings are written as on the command line: `FORMAT`, `NAME=FORMAT`, `NAME[3]=FORMAT` or `NAME[0:4]=FORMAT`. */
export type QuantizeOptions = Readonly<{
  inputFormats?: readonly string[] | undefined;
  outputFormats?: readonly string[] | undefined;
  /** Error allowed to each function that no quantiser follows, and to a sum of float leaves. */
  tableError?: number | undefined;
}>;

/** Element i of a Model node is element i of a Program node, times `scale[i]`, plus `offset[i]`. */
export type TensorLink = Readonly<{
  modelNode: number;
  programNode: number;
  scale: readonly Rational[];
  offset: readonly Rational[];
}>;

/**
 * A pinned output saturates or wraps wherever the codes before it leave `held`. `codes` is their node or, where the
 * design does without them, a Program with the same inputs whose last output they are.
 */
export type Pin = Readonly<{ output: number; codes: number | Program; held: Ranges }>;

/** Where a port's format came from, and the model's steps that its scale and offset stand for. */
export type PortNote = Readonly<{
  name: string;
  direction: "input" | "output";
  source: "option" | "quantiser" | "declared type" | "exact range" | "calibration";
  folded: readonly string[];
}>;

/** A step that is not exact. Its error is at most the larger of `absolute` and `relative` times its true value. */
export type Approximation = Readonly<{
  origin: string;
  what: string;
  absolute: number;
  relative: number;
  /** Entries in its largest table. */
  entries: number;
}>;

export type QuantizedModel = Readonly<{
  program: Program;
  tensors: readonly TensorLink[];
  /** One for each pinned output that can leave its format. */
  pins: readonly Pin[];
  ports: readonly PortNote[];
  approximations: readonly Approximation[];
}>;
