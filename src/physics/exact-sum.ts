import { numberOf, rationalOf, sum, zero } from "../tensor/rational.ts";

/** A sum with no rounding until it is read, so that neither order nor grouping can change it (Shewchuk's expansions). */
export class ExactSum {
  /** Their bits do not overlap, and the smallest comes first. Adding them to another sum merges the two. */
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

  /** The nearest float64. */
  get value(): number {
    return numberOf(this.terms.map(rationalOf).reduce(sum, zero));
  }
}
