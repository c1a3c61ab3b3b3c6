import { numberOf, rationalOf, sum, zero } from "../tensor/rational.ts";
import type { Tally } from "./proportion.ts";

/** A sum with no rounding until it is read, so that neither order nor grouping can change it (Shewchuk's expansions). */
class ExactSum {
  /** Their bits do not overlap, and the smallest comes first. */
  readonly terms: number[] = [];

  /** The value must be finite, and the sum stay so. */
  add(value: number): void {
    const { terms } = this;
    let [carried, kept] = [value, 0];
    for (let at = 0; at < terms.length; at++) {
      const total = carried + terms[at];
      const taken = total - carried;
      const lost = carried - (total - taken) + (terms[at] - taken);
      if (lost !== 0) terms[kept++] = lost;
      carried = total;
    }
    terms[kept++] = carried;
    if (terms.length > kept) terms.length = kept;
  }
}

/** An `ExactTally` as plain data. */
export type TallyTerms = Readonly<{ count: number; weight: readonly number[]; square: readonly number[] }>;

/** A `Tally` that merges exactly. Each square is rounded once, by itself. */
export class ExactTally {
  private count = 0;
  /** Most samples have no weights, and counting is quicker than summing. */
  private ones = 0;
  private readonly weight = new ExactSum();
  private readonly square = new ExactSum();

  add(weight: number): void {
    this.count++;
    if (weight === 1) this.ones++;
    else {
      this.weight.add(weight);
      this.square.add(weight * weight);
    }
  }

  addOnes(count: number): void {
    this.count += count;
    this.ones += count;
  }

  get terms(): TallyTerms {
    const { count, ones, weight, square } = this;
    return { count, weight: [ones, ...weight.terms], square: [ones, ...square.terms] };
  }
}

/** Rounds each total once, to the nearest float64. */
export function mergedTally(tallies: readonly TallyTerms[]): Tally {
  const total = (key: "weight" | "square"): number =>
    numberOf(tallies.flatMap((tally) => tally[key].map(rationalOf)).reduce(sum, zero));
  const count = tallies.reduce((entries, tally) => entries + tally.count, 0);
  return { count, weight: total("weight"), square: total("square") };
}
