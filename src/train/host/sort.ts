/** Stable radix sorts of an event's rows. */

/** Row `i` has its keys at `start + i * stride` and the `width - 1` places after it. The first counts most. */
export type Keys = Readonly<{
  values: Float64Array;
  count: number;
  start: number;
  stride: number;
  width: number;
}>;

const mostDigitBits = 11;
const buckets = new Int32Array(2 ** mostDigitBits);
const signBit = 2 ** 31;

/** It keeps its arrays from one sort to the next, since most events are too small to repay new ones. */
export class RowSorter {
  #order = new Int32Array(0);
  #spare = new Int32Array(0);
  #words = new Int32Array(0);
  #singles = new Float32Array(0);

  /** The rows in order. The array is longer than their count, and the next sort overwrites it. */
  sort(keys: Keys): Int32Array {
    this.#reserve(keys.count);
    for (let row = 0; row < keys.count; row++) this.#order[row] = row;
    for (let column = keys.width - 1; column >= 0; column--) {
      if (this.#readIntegers(keys, column) || this.#readSingles(keys, column)) this.#sortByWords(keys.count);
      else this.#sortByDoubles(keys, column);
    }
    return this.#order;
  }

  #reserve(count: number): void {
    if (count <= this.#order.length) return;
    [this.#order, this.#spare, this.#words] = [0, 0, 0].map(() => new Int32Array(2 * count));
    this.#singles = new Float32Array(this.#words.buffer);
  }

  /** Makes words that sort as the column does, if it is whole numbers. Counted from the least, they differ in few bits. */
  #readIntegers({ values, count, start, stride }: Keys, column: number): boolean {
    const words = this.#words;
    let least = values[start + column] | 0;
    for (let row = 0, at = start + column; row < count; row++, at += stride) {
      const whole = values[at] | 0;
      if (whole !== values[at]) return false;
      words[row] = whole;
      least = Math.min(least, whole);
    }
    for (let row = 0; row < count; row++) words[row] -= least;
    return true;
  }

  /** The same, if float32 holds all of it. */
  #readSingles({ values, count, start, stride }: Keys, column: number): boolean {
    const [words, singles] = [this.#words, this.#singles];
    for (let row = 0, at = start + column; row < count; row++, at += stride) {
      singles[row] = values[at];
      if (singles[row] !== values[at]) return false;
      // Negating, unlike flipping the bits, makes -0 equal 0.
      const sign = words[row] >> 31;
      words[row] = (((words[row] & ~signBit) ^ sign) - sign) ^ signBit;
    }
    return true;
  }

  #sortByDoubles({ values, count, start, stride }: Keys, column: number): void {
    const doubles = Float64Array.from(
      { length: count },
      (_, row) => values[start + column + row * stride] + 0,
    );
    const halves = new Int32Array(doubles.buffer);
    for (const half of [0, 1]) {
      for (let row = 0; row < count; row++)
        this.#words[row] = halves[2 * row + half] ^ ((halves[2 * row + 1] >> 31) | (half * signBit));
      this.#sortByWords(count);
    }
  }

  /** Only the bits in which words differ take passes. */
  #sortByWords(count: number): void {
    const words = this.#words;
    let differing = 0;
    for (let row = 1; row < count; row++) differing |= words[row] ^ words[0];
    if (differing === 0) return;
    const [low, end] = [31 - Math.clz32(differing & -differing), 32 - Math.clz32(differing)];
    const passes = Math.ceil((end - low) / Math.min(mostDigitBits, 32 - Math.clz32(count)));
    const bits = Math.ceil((end - low) / passes);
    for (let shift = low; shift < end; shift += bits) this.#pass(count, shift, (1 << bits) - 1);
  }

  #pass(count: number, shift: number, mask: number): void {
    const words = this.#words;
    const from = this.#order;
    const to = this.#spare;
    buckets.fill(0, 0, mask + 1);
    for (let row = 0; row < count; row++) buckets[(words[row] >>> shift) & mask]++;
    for (let digit = 0, before = 0; digit <= mask; digit++) {
      const own = buckets[digit];
      buckets[digit] = before;
      before += own;
    }
    for (let at = 0; at < count; at++) {
      const row = from[at];
      to[buckets[(words[row] >>> shift) & mask]++] = row;
    }
    [this.#order, this.#spare] = [to, from];
  }
}
