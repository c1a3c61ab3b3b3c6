import { MemoryPlan } from "./memory.ts";
import { haveSameCode } from "./same-code.ts";
import {
  type Address,
  type Arithmetic,
  bytesOf,
  type Comparison,
  type Element,
  type FloatFunction,
  type Instruction,
  type Kernel,
  type KernelFunction,
  type LibraryFunction,
  maskOf,
  type Operator,
  type Register,
  type Shift,
  type Target,
} from "./types.ts";

/** A scalar, or a vector of `Target.lanes` elements whatever their width: 64-bit ones take two registers. */
export type Value = Readonly<{ element: Element; vector: boolean; registers: readonly Register[] }>;
/** Literals take the type of the operand beside them, and scalars spread over its lanes. */
export type Operand = Value | number | bigint;
/** A 32-bit scalar plus a constant, kept apart so that the constant costs nothing in an address. */
export type Index = Readonly<{ base: Value | undefined; offset: number }>;
export type Kind = Readonly<{ element: Element; vector: boolean }>;

export const scalarInt: Kind = { element: "i32", vector: false };

export function fixed(offset: number): Index {
  return { base: undefined, offset };
}

export function shifted({ base, offset }: Index, by: number): Index {
  return { base, offset: offset + by };
}

export class KernelBuilder {
  readonly target: Target;
  readonly memory = new MemoryPlan();
  readonly #functions: KernelFunction[] = [];
  readonly #ramps = new Map<number, number>();
  #scratch: number | undefined;
  #registers: Register[] = [];
  #body: Instruction[] = [];

  constructor(target: Target) {
    this.target = target;
  }

  build(): Kernel {
    return { functions: this.#functions, memoryBytes: this.memory.bytes, tables: this.memory.tables };
  }

  /** Registers in the function being written, as a measure of its length. */
  get length(): number {
    return this.#registers.length;
  }

  /** The address of room for one vector of any element. Whatever else is emitted may overwrite it. */
  get scratch(): number {
    this.#scratch ??= this.memory.reserve(8 * this.target.lanes);
    return this.#scratch;
  }

  /** Defines a function that the host can call. It has as many arguments as `emit` declares. */
  entry(name: string, emit: (...parameters: Value[]) => void): void {
    this.#define(name, emit);
  }

  /** Puts code that uses no outer values in a function of its own: compilers are slow on long ones. Equal code is kept once. */
  outline(emit: () => void): void {
    const last = this.#define(undefined, emit);
    const callee = this.#functions.findIndex(
      (other, at) => at === last || (other.name === undefined && haveSameCode(other, this.#functions[last])),
    );
    if (callee < last) this.#functions.pop();
    this.#body.push({ op: "call", callee });
  }

  /** Runs the emitted code for `start`, `start + step` and so on, below `end`. */
  loop(start: Operand, end: Operand, step: number, emit: (counter: Value) => void): void {
    const counter = this.variable(this.#coerce(start, scalarInt));
    const [limit] = this.#coerce(end, scalarInt).registers;
    const outer = this.#body;
    const body: Instruction[] = [];
    this.#body = body;
    emit(counter);
    this.#body = outer;
    outer.push({ op: "loop", counter: counter.registers[0], end: limit, step, body });
  }

  /** Runs the emitted code once if the scalar mask is set. */
  when(mask: Value, emit: () => void): void {
    this.loop(mask, 0, 1, emit);
  }

  /** A loop with a count known now. Up to `unroll` passes are written out instead. */
  repeat(count: number, emit: (index: Index) => void, unroll = 1): void {
    if (count > unroll) this.loop(0, count, 1, (base) => emit({ base, offset: 0 }));
    else for (let index = 0; index < count; index++) emit(fixed(index));
  }

  /** `index * stride + start`. */
  scaled(index: Index, stride: number, start: Index | number = 0): Index {
    const from = typeof start === "number" ? fixed(start) : start;
    const offset = index.offset * stride + from.offset;
    if (!index.base || stride === 0) return { base: from.base, offset };
    const product = stride === 1 ? index.base : this.multiply(index.base, stride);
    return { base: from.base ? this.add(product, from.base) : product, offset };
  }

  valueOf({ base, offset }: Index): Value {
    if (!base) return this.constant(scalarInt, offset);
    return offset === 0 ? base : this.add(base, offset);
  }

  constant(kind: Kind, value: number | bigint): Value {
    return this.#produce(kind, (result) => ({ op: "constant", result, value }));
  }

  /** A copy that `assign` may overwrite. */
  variable(initial: Value): Value {
    return this.#apply("copy", initial, [initial]);
  }

  assign(variable: Value, value: Operand): void {
    const { registers } = this.#coerce(value, variable);
    variable.registers.forEach((result, part) => {
      this.#body.push({ op: "apply", operator: "copy", result, operands: [registers[part]] });
    });
  }

  load(kind: Kind, address: Index): Value {
    return this.#produce(kind, (result, part) => ({
      op: "load",
      result,
      address: this.#address(address, part),
    }));
  }

  /** Reads one element into every lane. */
  loadSplat(kind: Kind, address: Index): Value {
    if (!kind.vector) return this.load(kind, address);
    return this.#produce(kind, (result) => ({ op: "loadSplat", result, address: this.#address(address, 0) }));
  }

  store(address: Index, { registers }: Value): void {
    registers.forEach((value, part) => {
      this.#body.push({ op: "store", value, address: this.#address(address, part) });
    });
  }

  prefetch(address: Index): void {
    this.#body.push({ op: "prefetch", address: this.#address(address, 0) });
  }

  /** Reads each lane from its own address. */
  gather(element: Element, addresses: Value, offset = 0): Value {
    if (!addresses.vector) return this.load({ element, vector: false }, { base: addresses, offset });
    if (bytesOf(element) === 4) {
      const source = { addresses: addresses.registers[0], offset };
      return this.#produce({ element, vector: true }, (result) => ({ op: "gather", result, ...source }));
    }
    const halves = this.zip(this.gather("i32", addresses, offset), this.gather("i32", addresses, offset + 4));
    return this.#produce({ element, vector: true }, (result, part) => {
      return { op: "apply", operator: "bitCast", result, operands: halves[part].registers };
    });
  }

  /** The vector 0, step, 2 * step and so on. */
  ramp(step: number): Value {
    const values = Array.from({ length: this.target.lanes }, (_, lane) => lane * step);
    const address = this.#ramps.get(step) ?? this.memory.table("i32", values);
    this.#ramps.set(step, address);
    return this.load({ element: "i32", vector: true }, fixed(address));
  }

  arithmetic(operator: Arithmetic, left: Operand, right: Operand): Value {
    const kind = commonKind([left, right]);
    return this.#apply(operator, kind, [this.#coerce(left, kind), this.#coerce(right, kind)]);
  }

  add(left: Operand, right: Operand): Value {
    return this.arithmetic("add", left, right);
  }

  subtract(left: Operand, right: Operand): Value {
    return this.arithmetic("subtract", left, right);
  }

  multiply(left: Operand, right: Operand): Value {
    return this.arithmetic("multiply", left, right);
  }

  divide(left: Operand, right: Operand): Value {
    return this.arithmetic("divide", left, right);
  }

  and(left: Operand, right: Operand): Value {
    return this.arithmetic("and", left, right);
  }

  or(left: Operand, right: Operand): Value {
    return this.arithmetic("or", left, right);
  }

  xor(left: Operand, right: Operand): Value {
    return this.arithmetic("xor", left, right);
  }

  not(value: Value): Value {
    return this.arithmetic("xor", value, -1);
  }

  clamp(value: Value, low: Operand, high: Operand): Value {
    return this.arithmetic("minimum", this.arithmetic("maximum", value, low), high);
  }

  compare(operator: Comparison, left: Operand, right: Operand): Value {
    const kind = commonKind([left, right]);
    const operands = [this.#coerce(left, kind), this.#coerce(right, kind)];
    return this.#apply(operator, { element: maskOf(kind.element), vector: kind.vector }, operands);
  }

  less(left: Operand, right: Operand): Value {
    return this.compare("less", left, right);
  }

  /** x - x is 0 for every finite x, and NaN for the rest. */
  isNotFinite(value: Value): Value {
    return this.not(this.compare("equal", this.subtract(value, value), 0));
  }

  select(mask: Value, ifSet: Operand, ifClear: Operand): Value {
    const kind = commonKind([ifSet, ifClear, mask]);
    const condition = this.#coerce(this.convert(mask, maskOf(kind.element)), kind);
    return this.#apply("select", kind, [condition, this.#coerce(ifSet, kind), this.#coerce(ifClear, kind)]);
  }

  shift(operator: Shift, value: Value, amount: Operand): Value {
    if (amount === 0) return value;
    return this.#apply(operator, value, [value, this.#coerce(amount, scalarInt)]);
  }

  unary(operator: FloatFunction | "popCount", value: Value): Value {
    return this.#apply(operator, value, [value]);
  }

  /** Calls the platform's own function in float64, one lane at a time. */
  library(name: LibraryFunction, value: Value, parameter = 0): Value {
    const kind: Kind = { element: "f64", vector: false };
    const call = (argument: Value): Value => {
      const operands = [...argument.registers, ...this.constant(kind, parameter).registers];
      return this.#produce(kind, (result) => ({ op: "library", name, result, operands }));
    };
    const wide = this.convert(value, "f64");
    if (!value.vector) return this.convert(call(wide), value.element);
    const { scratch } = this;
    this.store(fixed(scratch), wide);
    this.loop(0, 8 * this.target.lanes, 8, (base) => {
      this.store({ base, offset: scratch }, call(this.load(kind, { base, offset: scratch })));
    });
    return this.convert(this.load(wide, fixed(scratch)), value.element);
  }

  multiplyAdd(left: Value, right: Operand, addend: Operand): Value {
    const kind = commonKind([left, right, addend]);
    const operands = [left, right, addend].map((operand) => this.#coerce(operand, kind));
    return this.#apply("multiplyAdd", kind, operands);
  }

  dot(operator: "dotPairs" | "dotBytes", sum: Value, left: Value, right: Value): Value {
    return this.#apply(operator, sum, [sum, left, right]);
  }

  zip(left: Value, right: Value): [Value, Value] {
    return [this.#apply("zipLow", left, [left, right]), this.#apply("zipHigh", left, [left, right])];
  }

  splat(value: Value): Value {
    return value.vector ? value : this.#apply("splat", { element: value.element, vector: true }, [value]);
  }

  bitCast(value: Value, element: Element): Value {
    return this.#apply("bitCast", { element, vector: value.vector }, [value]);
  }

  /** Integers narrow to their low bits. Of the floats, only f32 becomes an integer, i32, by truncation. */
  convert(value: Value, element: Element): Value {
    if (value.element === element) return value;
    const kind = { element, vector: value.vector };
    const growth = bytesOf(element) - bytesOf(value.element);
    if (value.vector && value.element === "i64" && element === "f64") return this.#longToDouble(value);
    if (!value.vector || growth === 0) return this.#apply("convert", kind, [value]);
    return this.#produce(kind, (result, part) => {
      const operator = growth < 0 ? "narrow" : part === 0 ? "widenLow" : "widenHigh";
      return { op: "apply", operator, result, operands: value.registers };
    });
  }

  /** The nearest integer of the same width, for floats below 2^22 or 2^51. Adding a large number leaves it in the low bits. */
  nearestInteger(value: Value): Value {
    const [large, itsBits] =
      value.element === "f32" ? [1.5 * 2 ** 23, 0x4b40_0000] : [1.5 * 2 ** 52, 0x4338n << 48n];
    return this.subtract(this.bitCast(this.add(value, large), maskOf(value.element)), itsBits);
  }

  /** Most instruction sets lack this conversion. Both halves convert exactly, so only their sum rounds. */
  #longToDouble(value: Value): Value {
    const high = this.convert(this.convert(this.shift("shiftRightUnsigned", value, 32), "i32"), "f64");
    const centredLow = this.arithmetic("xor", this.convert(value, "i32"), -(2 ** 31));
    return this.add(this.multiply(high, 2 ** 32), this.add(this.convert(centredLow, "f64"), 2 ** 31));
  }

  #define(name: string | undefined, emit: (...parameters: Value[]) => void): number {
    const outer = { registers: this.#registers, body: this.#body };
    this.#registers = [];
    this.#body = [];
    emit(...Array.from({ length: emit.length }, () => this.#fresh(scalarInt)));
    this.#functions.push({ name, parameters: emit.length, registers: this.#registers, body: this.#body });
    this.#registers = outer.registers;
    this.#body = outer.body;
    return this.#functions.length - 1;
  }

  #fresh({ element, vector }: Kind): Value {
    const id = this.#registers.length;
    const registers = [{ id, element, vector }];
    if (vector && bytesOf(element) === 8) registers.push({ id: id + 1, element, vector });
    this.#registers.push(...registers);
    return { element, vector, registers };
  }

  #produce(kind: Kind, instruction: (result: Register, part: number) => Instruction): Value {
    const value = this.#fresh(kind);
    this.#body.push(...value.registers.map(instruction));
    return value;
  }

  #apply(operator: Operator, kind: Kind, values: readonly Value[]): Value {
    return this.#produce(kind, (result, part) => {
      const operands = values.map(({ registers }) => registers[part] ?? registers[0]);
      return { op: "apply", operator, result, operands };
    });
  }

  #coerce(operand: Operand, kind: Kind): Value {
    if (typeof operand !== "object") return this.constant(kind, operand);
    return kind.vector ? this.splat(operand) : operand;
  }

  #address(index: Index, part: number): Address {
    // WebAssembly's constant offsets are unsigned.
    const { base, offset } = index.offset < 0 ? { base: this.valueOf(index), offset: 0 } : index;
    return { base: base?.registers[0], offset: offset + part * this.target.lanes * 4 };
  }
}

function commonKind(operands: readonly Operand[]): Kind {
  const values = operands.filter((operand) => typeof operand === "object");
  return { element: values[0].element, vector: values.some(({ vector }) => vector) };
}
