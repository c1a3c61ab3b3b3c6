/** Operations on rows in a Model of fixed size, where an index becomes a matrix of 0 and 1. */

import type { ModelBuilder } from "../model/builder.ts";
import { type Shape, sizeOf } from "../tensor/shape.ts";
import { hiddenScore } from "./attention/types.ts";
import type { Meaning, Rows } from "./network-graph.ts";

/** A tensor with its rows first, even if it has one. `present` gives [rows, 1]: 1 for those that the event has. */
export type FixedOperand = Readonly<{ value: number; present(): number }>;

/** A Model can neither call the host nor make rows, and its counts are inputs. */
type FixedMeaning = Exclude<Meaning, { kind: "host" | "count" } | { rows: Rows }>;

export function counting(builder: ModelBuilder, count: number): number {
  return builder.constant([...new Array(count).keys()]);
}

/** `rows` is [from, size], and `members` is [to, from]. */
export function collect(
  builder: ModelBuilder,
  reduction: "sum" | "maximum",
  rows: number,
  members: number,
): number {
  if (reduction === "sum") return builder.matMul(members, rows);
  const isMember = builder.reshape(members, [...builder.shapeOf(members), 1]);
  // Other rows stand in as the least value, since an infinity has no width.
  const largest = builder.reduce(
    "maximum",
    builder.where(isMember, rows, builder.reduce("minimum", rows, [0])),
    [1],
  );
  return builder.where(builder.reduce("maximum", isMember, [1]), largest, builder.scalar(0));
}

export class FixedRows {
  readonly #builder: ModelBuilder;

  constructor(builder: ModelBuilder) {
    this.#builder = builder;
  }

  /** Each result has its elements in order, in any shape. `shape` is that of the first, with its rows. */
  write(meaning: FixedMeaning, operands: readonly FixedOperand[], shape: Shape): number[] {
    const builder = this.#builder;
    const [first, second, third] = operands;
    switch (meaning.kind) {
      case "position":
        return [counting(builder, shape[0])];
      case "rank":
        return [this.#ranks(first)];
      case "find":
        return [this.#matches(first.value, second)];
      case "gather":
        return [this.#gathered(first.value, second.value)];
      case "gatherProduct": {
        const around = this.#lines(this.#gathered(first.value, second.value), shape[0]);
        return [builder.matMul(around, this.#columns(third.value, shape[1]))];
      }
      case "scatter": {
        const index = builder.where(second.present(), this.#lines(second.value), builder.scalar(-1));
        const members = builder.transpose(this.#pointers(index, shape[0]), [1, 0]);
        return [
          collect(builder, meaning.reduction, this.#columns(first.value, sizeOf(shape.slice(1))), members),
        ];
      }
      case "matMulByEvent":
        return [builder.matMul(first.value, second.value)];
      case "outerSum": {
        const [left, right] = operands.map((each) =>
          builder.where(each.present(), each.value, builder.scalar(0)),
        );
        return [builder.matMul(builder.transpose(left, [1, 0]), right)];
      }
      case "attend":
        return this.#attend(meaning, operands);
    }
  }

  #lines(value: number, count = this.#builder.shapeOf(value)[0]): number {
    return this.#builder.reshape(value, [count, sizeOf(this.#builder.shapeOf(value)) / count]);
  }

  #columns(value: number, width: number): number {
    return this.#lines(value, sizeOf(this.#builder.shapeOf(value)) / width);
  }

  /** A line for each entry of `index`, with a 1 where it points. */
  #pointers(index: number, count: number): number {
    return this.#builder.arithmetic("equal", this.#columns(index, 1), counting(this.#builder, count));
  }

  #gathered(value: number, index: number): number {
    return this.#builder.matMul(this.#pointers(index, this.#builder.shapeOf(value)[0]), this.#lines(value));
  }

  /** Counts the rows that come before each, by comparing all pairs. */
  #ranks({ value, present }: FixedOperand): number {
    const builder = this.#builder;
    const shape = builder.shapeOf(value);
    const [count, width] = [shape[0], shape[shape.length - 1]];
    const sorts = sizeOf(shape) / count / width;
    const places = [
      [count, 1, 1],
      [count, 1],
    ].map((own) => builder.reshape(counting(builder, count), own));
    let isBefore = builder.arithmetic("less", places[1], places[0]);
    for (let column = width - 1; column >= 0; column--) {
      const keys = builder.gather(value, -1, [column]);
      const [own, other] = [
        [count, 1, sorts],
        [count, sorts],
      ].map((form) => builder.reshape(keys, form));
      isBefore = builder.where(
        builder.arithmetic("equal", other, own),
        isBefore,
        builder.arithmetic("less", other, own),
      );
    }
    return builder.reduce("sum", builder.multiply(isBefore, present()), [1]);
  }

  #matches(wanted: number, { value: keys, present }: FixedOperand): number {
    const builder = this.#builder;
    const [count, width] = builder.shapeOf(keys);
    const lines = builder.reshape(wanted, [sizeOf(builder.shapeOf(wanted)) / width, 1, width]);
    const isEqual = builder.multiply(
      builder.reduce("minimum", builder.arithmetic("equal", lines, keys), [2]),
      present(),
    );
    const places = builder.where(isEqual, this.#lines(counting(builder, count)), builder.scalar(count));
    return builder.where(
      builder.reduce("maximum", isEqual, [1]),
      builder.reduce("minimum", places, [1]),
      builder.scalar(-1),
    );
  }

  /** 1 where a query sees a key. It broadcasts against [tables, heads, queries, keys]. */
  #visible(
    { blockSize }: Extract<Meaning, { kind: "attend" }>,
    [, keys, , ...selectors]: readonly FixedOperand[],
  ): number {
    const builder = this.#builder;
    const isPresent = builder.transpose(keys.present(), [1, 0]);
    if (selectors.length === 0) return isPresent;
    const [own, other] = selectors.slice(0, 2).map(({ value }, side) => {
      // The half keeps the quotient away from whole numbers, where rounding could tip it.
      const group = blockSize
        ? builder.apply("floor", builder.affine(value, 1 / blockSize, 0.5 / blockSize))
        : value;
      const rowsLast = builder.moveAxis(group, 0, -1);
      return builder.reshape(
        rowsLast,
        builder.shapeOf(rowsLast).toSpliced(builder.shapeOf(rowsLast).length - side, 0, 1),
      );
    });
    return builder.multiply(builder.arithmetic("equal", own, other), isPresent);
  }

  #attend(meaning: Extract<Meaning, { kind: "attend" }>, operands: readonly FixedOperand[]): number[] {
    const builder = this.#builder;
    const [queries, keys, values] = operands.slice(0, 3).map(({ value }) => builder.moveAxis(value, 0, 1));
    const visible = this.#visible(meaning, operands);
    const products = builder.affine(builder.matMul(queries, builder.moveAxis(keys, 1, 2)), meaning.scale);
    const weights = builder.softmax(builder.where(visible, products, builder.scalar(hiddenScore)), -1);
    const scores = builder.where(visible, products, builder.reduce("minimum", products, [-1]));
    const [best, share] = [scores, weights].map((each) => builder.reduce("maximum", each, [-1]));
    const results = [builder.matMul(weights, values), builder.subtract(best, builder.apply("log", share))];
    const seesSome = builder.reduce("maximum", visible, [-1]);
    return [0, hiddenScore].map((blank, at) =>
      builder.moveAxis(builder.where(seesSome, results[at], builder.scalar(blank)), -2, 0),
    );
  }
}
