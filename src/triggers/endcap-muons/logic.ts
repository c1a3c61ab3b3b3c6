/** Small pieces of logic that both generations of the finder use. */

import type { ProgramBuilder, Signal } from "../../index.ts";
import { upTo } from "../../toolkit.ts";

/** The bitwise OR along an axis, which drops it. */
export function anyOf(words: Signal, axis = 0): Signal {
  const length = words.shape[words.axis(axis)];
  if (length === 1) return words.at(0, axis);
  const half = Math.ceil(length / 2);
  return anyOf(words.slice(0, half, axis).or(words.slice(length - half, length, axis)), axis);
}

export function either(parts: readonly Signal[]): Signal {
  return parts.reduce((left, right) => left.or(right));
}

export function withLastAxis(signal: Signal): Signal {
  return signal.reshape([...signal.shape, 1]);
}

/** One slot from each row of candidates. */
export type Choice = Readonly<{
  isFound: Signal;
  slot: Signal;
  /** The chosen slot's value, or 0 if the row had no candidate. */
  read(values: Signal): Signal;
}>;

/** Chooses the allowed slot of highest merit on the last axis, and the first on a tie. */
export function choose(isAllowed: Signal, merit: Signal): Choice {
  const slot = isAllowed.select(merit.subtract(merit.bounds.min - 1n), 0).topK(1);
  const isFound = isAllowed.max();
  return {
    isFound,
    slot: slot.at(0, -1),
    read: (values) => isFound.select(values.take(slot).at(0, -1), 0),
  };
}

/** The lower middle of the values that are present, or 0 if none is. */
export function median(values: Signal, isPresent: Signal): Signal {
  const flipped = isPresent.select(values.negate(), -values.bounds.max - 1n);
  const ascending = flipped.take(flipped.topK(Math.ceil(values.size / 2)));
  const count = isPresent.sum();
  return count.equal(0).select(0, ascending.take(count.subtract(1).shiftRight(1)).negate());
}

/** For [tracks, sites] of stub numbers: whether each track has a stub of an earlier one. */
export function sharesWithEarlier(builder: ProgramBuilder, ids: Signal, isPresent: Signal): Signal {
  const shares = upTo(ids.shape[0]).map((track) => {
    if (track === 0) return 0;
    const isSame = ids.slice(0, track).equal(ids.at(track));
    return isSame.and(isPresent.slice(0, track)).and(isPresent.at(track)).max().max();
  });
  return builder.stack(shares);
}

/** Moves the kept rows of a table to its top, in order, and fills the rest with zeros. */
export function moveUp(rows: Signal, isKept: Signal): Signal {
  const order = isKept.topK(isKept.size);
  return isKept.take(order).select(rows.transpose().take(order), 0).transpose();
}
