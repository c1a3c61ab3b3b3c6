import { uniformBigInt } from "pure-rand/distribution/uniformBigInt";
import { uniformFloat64 } from "pure-rand/distribution/uniformFloat64";
import { uniformInt } from "pure-rand/distribution/uniformInt";
import { xoroshiro128plusFromState } from "pure-rand/generator/xoroshiro128plus";

/** Spreads each of 32 bits over all (MurmurHash3's last step). No two words give the same, and 0 gives 0. */
export function scrambled(word: number): number {
  const once = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

/** Seeded random numbers, the same on every machine. Bounds are inclusive. */
export class Random {
  private readonly generator: ReturnType<typeof xoroshiro128plusFromState>;

  /** A seed has an independent `stream` for each whole number below 2^53. */
  constructor(seed: number, stream = 0) {
    const low = scrambled(stream);
    const high = scrambled(Math.floor(stream / 2 ** 32) ^ low);
    this.generator = xoroshiro128plusFromState([~high, ~seed, seed | 0, low]);
    // Neighbouring seeds give alike first draws until the state is mixed.
    this.generator.jump();
  }

  /** From 0 up to, but not including, 1. */
  uniform(): number {
    return uniformFloat64(this.generator);
  }

  integer(min: number, max: number): number {
    return uniformInt(this.generator, min, max);
  }

  bigInteger(min: bigint, max: bigint): bigint {
    return uniformBigInt(this.generator, min, max);
  }

  normal(): number {
    return Math.sqrt(2 * this.exponential()) * Math.cos(2 * Math.PI * this.uniform());
  }

  /** With a mean of 1. */
  exponential(): number {
    return -Math.log(1 - this.uniform());
  }

  /** Its time grows with the mean. */
  poisson(mean: number): number {
    let count = -1;
    for (let waited = 0; waited <= mean; count++) waited += this.exponential();
    return count;
  }

  choice<Item>(items: readonly Item[]): Item {
    return items[this.integer(0, items.length - 1)];
  }

  /** Shuffles in place. */
  shuffle<List extends { length: number; [index: number]: unknown }>(items: List): List {
    for (let last = items.length - 1; last > 0; last--) {
      const other = this.integer(0, last);
      [items[last], items[other]] = [items[other], items[last]];
    }
    return items;
  }
}
