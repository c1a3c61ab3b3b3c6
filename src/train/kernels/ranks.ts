/** Stable sorts of each event's rows: radix sorts from the least significant digit, on keys turned into integers. */

import { type Index, type KernelBuilder, scalarInt, shifted, type Value } from "../../kernel/builder.ts";
import { bytesOf, maskOf } from "../../kernel/types.ts";
import { type Shape, sizeOf } from "../../tensor/shape.ts";
import { reshape } from "../graph/operations.ts";
import { callRoutine, type RoutineFrame } from "../graph/routine.ts";
import type { Tensor } from "../graph/tensor.ts";
import { events, type Rows } from "../network-graph.ts";

/** Bits in a digit, by the least number of rows that repays so many buckets. */
const digitBits = [
  { rows: 0, bits: 4 },
  { rows: 32, bits: 6 },
  { rows: 192, bits: 8 },
  { rows: 1536, bits: 11 },
];
const mostBuckets = 2 ** 11;
/** An entry is a row, and after it the word that is being sorted by. */
const entryBytes = 8;

/** An integer that sorts, without its sign, as the float does. */
function ordered(builder: KernelBuilder, key: Value): Value {
  const top = 8 * bytesOf(key.element) - 1;
  const [bits, signBit] = [builder.bitCast(key, maskOf(key.element)), 1n << BigInt(top)];
  const sign = builder.shift("shiftRight", bits, top);
  // Negating keeps the trailing zeros of small whole numbers, and makes -0 equal 0.
  return builder.xor(builder.subtract(builder.xor(builder.and(bits, signBit - 1n), sign), sign), signBit);
}

/** Sorts `count` rows. */
class Sorter {
  readonly #builder: KernelBuilder;
  readonly #count: Value;
  readonly #bits: Value;
  readonly #buckets: Index;
  readonly #byRow: Index;
  /** The addresses of the entries in their present order, and of room for the next. */
  readonly #lists: readonly Value[];

  constructor({ builder, scratch: [buckets, byRow, ...lists] }: RoutineFrame, count: Value) {
    [this.#builder, this.#count, this.#buckets, this.#byRow] = [builder, count, buckets, byRow];
    this.#bits = digitBits.reduce(
      (fewer, { rows, bits }) => builder.select(builder.less(count, rows), fewer, bits),
      builder.constant(scalarInt, 0),
    );
    this.#lists = lists.map((address) => builder.variable(builder.valueOf(address)));
    this.#each((row) => builder.store(this.#entry(0, row), row));
  }

  /** Rows with equal words keep their order. Only the bits in which words differ take passes. */
  sortBy(wordOf: (row: Value) => Value): void {
    const builder = this.#builder;
    const [inAny, inAll] = [0, -1].map((start) => builder.variable(builder.constant(scalarInt, start)));
    // The keys lie far apart, so they are read in the order of the rows.
    this.#each((row) => {
      const word = wordOf(row);
      builder.store(this.#integer(this.#byRow, row), word);
      builder.assign(inAny, builder.or(inAny, word));
      builder.assign(inAll, builder.and(inAll, word));
    });
    this.#each((place) => {
      const entry = this.#entry(0, place);
      builder.store(shifted(entry, 4), this.#load(this.#integer(this.#byRow, this.#load(entry))));
    });
    const differing = builder.xor(inAny, inAll);
    builder.loop(0, 32, 1, (shift) => {
      builder.when(
        builder.less(0, builder.and(builder.shift("shiftRightUnsigned", differing, shift), 1)),
        () => {
          this.#pass(shift);
          builder.assign(shift, builder.add(shift, builder.subtract(this.#bits, 1)));
        },
      );
    });
  }

  eachRank(emit: (row: Value, rank: Value) => void): void {
    this.#each((rank) =>
      this.#builder.store(this.#integer(this.#byRow, this.#load(this.#entry(0, rank))), rank),
    );
    this.#each((row) => emit(row, this.#load(this.#integer(this.#byRow, row))));
  }

  #pass(shift: Value): void {
    const builder = this.#builder;
    const digits = builder.shift("shiftLeft", builder.constant(scalarInt, 1), this.#bits);
    const mask = builder.subtract(digits, 1);
    const eachBucket = (emit: (bucket: Index) => void): void =>
      builder.loop(0, digits, 1, (digit) => emit(this.#integer(this.#buckets, digit)));
    /** Counts one more in the entry's bucket, and gives what it held. */
    const tally = (entry: Index): Value => {
      const digit = builder.and(
        builder.shift("shiftRightUnsigned", this.#load(shifted(entry, 4)), shift),
        mask,
      );
      const bucket = this.#integer(this.#buckets, digit);
      const before = this.#load(bucket);
      builder.store(bucket, builder.add(before, 1));
      return before;
    };
    eachBucket((bucket) => builder.store(bucket, builder.constant(scalarInt, 0)));
    this.#each((place) => tally(this.#entry(0, place)));
    const total = builder.variable(builder.constant(scalarInt, 0));
    eachBucket((bucket) => {
      const own = this.#load(bucket);
      builder.store(bucket, total);
      builder.assign(total, builder.add(total, own));
    });
    this.#each((place) => {
      const entry = this.#entry(0, place);
      builder.store(this.#entry(1, tally(entry)), builder.load({ element: "i64", vector: false }, entry));
    });
    const swapped = this.#lists.map((list) => builder.variable(list)).reverse();
    for (const [at, list] of this.#lists.entries()) builder.assign(list, swapped[at]);
  }

  #each(emit: (position: Value) => void): void {
    this.#builder.loop(0, this.#count, 1, emit);
  }

  #load(address: Index): Value {
    return this.#builder.load(scalarInt, address);
  }

  #integer(list: Index, base: Value): Index {
    return this.#builder.scaled({ base, offset: 0 }, 4, list);
  }

  #entry(list: number, place: Value): Index {
    return { base: this.#builder.multiplyAdd(place, entryBytes, this.#lists[list]), offset: 0 };
  }
}

function emitRanks(frame: RoutineFrame, rows: Rows, sorts: number, width: number): void {
  const { builder, element } = frame;
  const bytes = bytesOf(element);
  builder.loop(0, frame.countOf(events), 1, (event) => {
    const first = frame.startOf(rows, event);
    const count = builder.subtract(frame.startOf(rows, builder.add(event, 1)), first);
    const [keyAt, rankAt] = [...frame.operands, ...frame.results].map(
      ({ address, strides }) =>
        (row: Value, column: Value): Index => {
          const base = builder.multiplyAdd(builder.add(first, row), strides[0], column);
          return builder.scaled({ base, offset: 0 }, bytes, address);
        },
    );
    builder.loop(0, sorts, 1, (sort) => {
      const sorter = new Sorter(frame, count);
      builder.loop(0, width, 1, (fromEnd) => {
        const column = builder.subtract(builder.multiplyAdd(sort, width, width - 1), fromEnd);
        builder.loop(0, 8 * bytes, 32, (shift) => {
          sorter.sortBy((row) => {
            const whole = ordered(builder, builder.load({ element, vector: false }, keyAt(row, column)));
            return builder.convert(builder.shift("shiftRightUnsigned", whole, shift), "i32");
          });
        });
      });
      sorter.eachRank((row, rank) => builder.store(rankAt(row, sort), builder.convert(rank, element)));
    });
  });
}

/** Keys [rows, ..., width] give each row's place in its event, [rows, ...]. The first of a key's numbers counts most. */
export function ranksOf(keys: Tensor): Tensor {
  const [rows, ...shape] = keys.shape as [Rows, ...Shape];
  const [sorts, width] = [sizeOf(shape.slice(0, -1)), shape[shape.length - 1]];
  const [ranks] = callRoutine(
    {
      emit: (frame) => emitRanks(frame, rows, sorts, width),
      scratch: (room) => [mostBuckets, room(rows), 2 * room(rows), 2 * room(rows)],
      cyclesPerRow: 25 * sorts * width,
    },
    [reshape(keys, [rows, sorts * width])],
    [[rows, sorts]],
  );
  return reshape(ranks, keys.shape.slice(0, -1));
}
