/** Emits loops, addresses and expressions. */

import { combined } from "../../execute/model/nodes.ts";
import {
  fixed,
  type Index,
  type KernelBuilder,
  type Kind,
  scalarInt,
  type Value,
} from "../../kernel/builder.ts";
import { bytesOf } from "../../kernel/types.ts";
import type { Frame } from "../graph/routine.ts";
import type { Combination } from "../graph/tensor.ts";
import {
  type Access,
  accessesOf,
  type Expression,
  isScattered,
  type Loop,
  type Step,
  type Work,
} from "./steps.ts";

/** The address that each access has reached. */
export type Position = ReadonlyMap<Access, Index>;

/** The loop that runs across the lanes, and how many of them are in use if that may be fewer than all. */
export type Lanes = Readonly<{ loop: number; used?: Value | number | undefined }>;

/** Joins neighbouring loops that every access goes through as if they were one. */
export function coalesced(step: Step): Step {
  const [loops, accesses] = [[...step.loops], new Set(accessesOf(step))];
  for (let outer = loops.length - 2; outer >= 0; outer--) {
    const inner = loops[outer + 1];
    if (
      inner.rows ||
      [...accesses].some(({ strides }) => strides[outer] !== strides[outer + 1] * inner.count)
    )
      continue;
    loops.splice(outer, 2, { count: loops[outer].count * inner.count, rows: loops[outer].rows });
    for (const access of accesses) access.strides = access.strides.toSpliced(outer, 1);
  }
  return { ...step, loops };
}

/** The combination of all lanes, in every lane. */
export function acrossLanes(builder: KernelBuilder, combination: Combination, value: Value): Value {
  const { lanes } = builder.target;
  if (value.element === "f32") {
    let total = value;
    for (let width = 1; width < lanes; width *= 2)
      total = builder.arithmetic(combination, ...builder.zip(total, total));
    return total;
  }
  const { scratch } = builder;
  builder.store(fixed(scratch), value);
  const each = Array.from({ length: lanes }, (_, lane) =>
    builder.loadSplat(value, fixed(scratch + 8 * lane)),
  );
  return each.reduce((total, next) => builder.arithmetic(combination, total, next));
}

/** Wellons's lowbias32. */
function hashed(builder: KernelBuilder, value: Value): Value {
  const fold = (x: Value, bits: number): Value =>
    builder.xor(x, builder.shift("shiftRightUnsigned", x, bits));
  return fold(builder.multiply(fold(builder.multiply(fold(value, 16), 0x7feb_352d), 15), 0x846c_a68b), 16);
}

export class Nest {
  readonly builder: KernelBuilder;
  readonly step: Work;
  readonly vector: Kind;
  readonly start: Position;
  readonly #frame: Frame;

  constructor(frame: Frame, step: Work, start: Position) {
    this.#frame = frame;
    this.builder = frame.builder;
    this.step = step;
    this.vector = { element: frame.element, vector: true };
    this.start = start;
  }

  bytesOf(access: Access): number {
    return access.isIndex ? 4 : bytesOf(this.#frame.element);
  }

  lengthOf({ count, rows }: Loop): Value | number {
    return rows ? this.builder.multiply(this.#frame.countOf(rows), count) : count;
  }

  advance(position: Position, loop: number, index: Index): Position {
    const moved = [...position].map(([access, at]): [Access, Index] => {
      const next = this.builder.scaled(index, access.strides[loop] * this.bytesOf(access), at);
      // The variable part of an address must not be negative.
      return [access, access.strides[loop] < 0 ? { base: this.builder.valueOf(next), offset: 0 } : next];
    });
    return new Map(moved);
  }

  /** Nests these loops, the first outermost. */
  each(position: Position, [loop, ...inner]: readonly number[], emit: (position: Position) => void): void {
    if (loop === undefined) emit(position);
    else
      this.range(position, loop, 0, this.lengthOf(this.step.loops[loop]), 1, (next) =>
        this.each(next, inner, emit),
      );
  }

  range(
    position: Position,
    loop: number,
    start: Value | number,
    end: Value | number,
    stride: number,
    emit: (position: Position, counter: Value | number) => void,
  ): void {
    if (typeof start !== "number" || typeof end !== "number" || end - start > stride)
      this.builder.loop(start, end, stride, (base) =>
        emit(this.advance(position, loop, { base, offset: 0 }), base),
      );
    else if (end > start) emit(this.advance(position, loop, fixed(start)), start);
  }

  /** Runs along a loop in groups of up to `most` vectors. */
  eachGroup(
    position: Position,
    loop: number,
    most: number,
    emit: (vectors: readonly [Position, Lanes][]) => void,
  ): void {
    const { lanes } = this.builder.target;
    const length = this.lengthOf(this.step.loops[loop]);
    if (typeof length !== "number") {
      this.range(position, loop, 0, length, lanes, (next, done) =>
        emit([[next, { loop, used: this.builder.subtract(length, done) }]]),
      );
      return;
    }
    const group = (from: Position, elements: number): void => {
      const starts = Array.from({ length: Math.ceil(elements / lanes) }, (_, vector) => vector * lanes);
      emit(
        starts.map((at) => [
          this.advance(from, loop, fixed(at)),
          { loop, used: elements - at < lanes ? elements - at : undefined },
        ]),
      );
    };
    const whole = length - (length % (most * lanes));
    this.range(position, loop, 0, whole, most * lanes, (next) => group(next, most * lanes));
    if (whole < length) group(this.advance(position, loop, fixed(whole)), length - whole);
  }

  /** `value` in the lanes that are in use, and `other` in the rest. */
  masked({ used }: Lanes, value: Value, other: Value | number): Value {
    return used === undefined
      ? value
      : this.builder.select(this.builder.less(this.builder.ramp(1), used), value, other);
  }

  /** Without `lanes`, it works on scalars. `known` holds values that are already in registers. */
  evaluate(
    expression: Expression,
    position: Position,
    lanes: Lanes | undefined,
    known = new Map<Expression, Value>(),
  ): Value {
    const value = known.get(expression) ?? this.#compute(expression, position, lanes, known);
    known.set(expression, value);
    return value;
  }

  /** Writes to the destination, or combines with what it holds. */
  store(
    position: Position,
    lanes: Lanes | undefined,
    value: Value,
    accumulates = this.step.accumulates,
  ): void {
    const address = this.#address(this.step.destination, position);
    if (!accumulates) {
      this.builder.store(address, value);
      return;
    }
    const old = this.builder.load(value, address);
    const total = combined(this.builder, accumulates, old, value);
    this.builder.store(address, lanes ? this.masked(lanes, total, old) : total);
  }

  #compute(
    expression: Expression,
    position: Position,
    lanes: Lanes | undefined,
    known: Map<Expression, Value>,
  ): Value {
    const kind = { ...this.vector, vector: lanes !== undefined };
    switch (expression.kind) {
      case "literal":
        return this.builder.constant(kind, expression.value);
      case "apply":
        return expression.emit(
          this.builder,
          expression.operands.map((operand) => this.evaluate(operand, position, lanes, known)),
        );
      case "noise":
        return this.#noise(expression, position, lanes);
      case "load": {
        const { access } = expression;
        if (lanes && isScattered(access, lanes.loop)) return this.#gather(access, position, lanes);
        const address = this.#address(access, position);
        return lanes && access.strides[lanes.loop] === 1
          ? this.builder.load(kind, address)
          : this.builder.loadSplat(kind, address);
      }
    }
  }

  #address(access: Access, position: Position): Index {
    const at = position.get(access) as Index;
    if (!access.lookup) return at;
    const base = this.builder.load(scalarInt, position.get(access.lookup.index) as Index);
    return this.builder.scaled({ base, offset: 0 }, access.lookup.stride * this.bytesOf(access), at);
  }

  /** Idle lanes repeat the last one in use, because their own addresses may lie outside the memory. */
  #laneAddresses(access: Access, position: Position, { loop, used }: Lanes): Value {
    const { builder } = this;
    const step = access.strides[loop] * this.bytesOf(access);
    const last = typeof used === "object" ? builder.subtract(used, 1) : (used ?? builder.target.lanes) - 1;
    const offsets =
      used === undefined
        ? builder.ramp(step)
        : builder.multiply(builder.arithmetic("minimum", builder.ramp(1), last), step);
    return builder.add(offsets, builder.valueOf(position.get(access) as Index));
  }

  #gather(access: Access, position: Position, lanes: Lanes): Value {
    const { builder } = this;
    const direct = this.#laneAddresses(access, position, lanes);
    if (!access.lookup) return builder.gather(this.vector.element, direct);
    const indices = builder.gather("i32", this.#laneAddresses(access.lookup.index, position, lanes));
    return builder.gather(
      this.vector.element,
      builder.multiplyAdd(indices, access.lookup.stride * this.bytesOf(access), direct),
    );
  }

  /** A hash of the element's place in the whole batch, so that neither engine nor threads change it. */
  #noise(
    { access, salt, rows, rowSize }: Extract<Expression, { kind: "noise" }>,
    position: Position,
    lanes: Lanes | undefined,
  ): Value {
    const { builder } = this;
    const own = lanes
      ? this.#laneAddresses(access, position, { loop: lanes.loop })
      : builder.valueOf(position.get(access) as Index);
    const element = builder.shift("shiftRightUnsigned", own, Math.log2(this.bytesOf(access)));
    const place = rows
      ? builder.add(element, builder.multiply(this.#frame.rowsBefore(rows), rowSize))
      : element;
    const key = hashed(builder, this.#frame.noiseKeyWith(salt));
    const bits = builder.shift(
      "shiftRightUnsigned",
      hashed(builder, builder.multiplyAdd(place, 0x9e37_79b1, key)),
      8,
    );
    return builder.multiply(builder.convert(bits, this.vector.element), 2 ** -24);
  }
}
