/** The vector IR: functions of typed registers over one flat memory, with 32-bit byte addresses. */

export type Element = "i32" | "i64" | "f32" | "f64";

/** One machine register. A vector holds `Target.lanes` 32-bit elements, or half as many 64-bit ones. */
export type Register = Readonly<{ id: number; element: Element; vector: boolean }>;

/** Integers wrap. `minimum(a, b)` is `a < b ? a : b`, and `maximum` its mirror image, NaN included. */
export type Arithmetic =
  "add" | "subtract" | "multiply" | "divide" | "minimum" | "maximum" | "and" | "or" | "xor";
/** Gives a mask: an integer as wide as the operands, with all bits set or none. */
export type Comparison = "less" | "lessOrEqual" | "equal";
/** All lanes move by one scalar amount, below the element's width. */
export type Shift = "shiftLeft" | "shiftRight" | "shiftRightUnsigned";
export type FloatFunction = "absolute" | "squareRoot" | "floor" | "nearest";

/** Named alike in C's `math.h` and in JavaScript's `Math`. Only `pow` reads its second operand. */
export const libraryFunctions = [
  "log",
  "pow",
  "sin",
  "cos",
  "tan",
  "asin",
  "acos",
  "atan",
  "sinh",
  "cosh",
  "asinh",
  "acosh",
  "atanh",
] as const;
export type LibraryFunction = (typeof libraryFunctions)[number];

export type Operator =
  | Arithmetic
  | Comparison
  | Shift
  | FloatFunction
  | "copy"
  | "splat"
  | "bitCast"
  /** Operands: a mask, the value where it is set, the value where it is not. */
  | "select"
  /** a * b + c. Whether the product is rounded first depends on the target. */
  | "multiplyAdd"
  /** Between scalars, or between vectors of 32-bit elements. Floats must fit the integer. */
  | "convert"
  | "widenLow"
  | "widenHigh"
  | "narrow"
  /** Alternates the 32-bit lanes of the lower or upper halves of two vectors. */
  | "zipLow"
  | "zipHigh"
  | "popCount"
  /** Adds to the first operand the products of the signed 16-bit halves of the others. */
  | "dotPairs"
  /** The same for unsigned bytes times signed bytes. Only where `Target.dotBytes` is set. */
  | "dotBytes";

/** Neither part is negative: WebAssembly adds them without wrapping. */
export type Address = Readonly<{ base: Register | undefined; offset: number }>;

export type Instruction = Readonly<
  | { op: "constant"; result: Register; value: number | bigint }
  | { op: "apply"; operator: Operator; result: Register; operands: readonly Register[] }
  | { op: "load" | "loadSplat"; result: Register; address: Address }
  /** Each 32-bit lane is read from its own address plus `offset`. */
  | { op: "gather"; result: Register; addresses: Register; offset: number }
  /** On two f64 scalars. */
  | { op: "library"; name: LibraryFunction; result: Register; operands: readonly Register[] }
  | { op: "store"; value: Register; address: Address }
  /** A hint that this address will be used soon. It may lie anywhere, and WebAssembly drops it. */
  | { op: "prefetch"; address: Address }
  /** Repeats while `counter` is below `end`, adding `step` after each pass. */
  | { op: "loop"; counter: Register; end: Register; step: number; body: readonly Instruction[] }
  | { op: "call"; callee: number }
>;

export type InstructionOf<Op extends Instruction["op"]> = Extract<Instruction, { op: Op }>;

/** The first `parameters` registers are 32-bit scalar arguments. Only named functions can be called from outside. */
export type KernelFunction = Readonly<{
  name: string | undefined;
  parameters: number;
  registers: readonly Register[];
  body: readonly Instruction[];
}>;

export type Kernel = Readonly<{
  functions: readonly KernelFunction[];
  memoryBytes: number;
  /** What the memory holds at the start. The rest is zero. */
  tables: readonly Readonly<{ address: number; bytes: Uint8Array }>[];
}>;

/** What a code generator needs to know of an instruction set. */
export type Target = Readonly<{
  lanes: number;
  /** Vector registers that a loop can keep sums in without spilling. */
  accumulators: number;
  dotBytes: boolean;
  /** Instructions that one `popCount` takes. */
  popCountCost: number;
}>;

/** A kernel ready to be called. */
export type LoadedKernel = Readonly<{
  memory: ArrayBufferLike;
  entry(name: string, parameterCount: number): (...parameters: number[]) => void;
}>;

export function bytesOf(element: Element): number {
  return element === "i32" || element === "f32" ? 4 : 8;
}

export function isFloat(element: Element): boolean {
  return element === "f32" || element === "f64";
}

/** The integer type of the same width. */
export function maskOf(element: Element): Element {
  return bytesOf(element) === 4 ? "i32" : "i64";
}
