/** Warnings in a form that adds up over the shards of a job. */

import { counted } from "../report/numbers.ts";

type Count = readonly [count: number, noun?: string];

/** A plain warning, or one with counts between its pieces of text. That is said only if its first count is above 0. */
export type Notice = string | Readonly<{ pieces: readonly string[]; counts: readonly Count[] }>;

/** A template tag. A number is a count, `[3, "hit"]` one that reads "3 hits", and a string is part of the text. */
export function tallied(
  texts: TemplateStringsArray,
  ...values: readonly (string | number | Count)[]
): Notice {
  const [pieces, counts]: [string[], Count[]] = [[texts[0]], []];
  for (const [at, value] of values.entries()) {
    if (typeof value === "string") pieces[pieces.length - 1] += value + texts[at + 1];
    else {
      counts.push(typeof value === "number" ? [value] : value);
      pieces.push(texts[at + 1]);
    }
  }
  return { pieces, counts };
}

function added(notice: Notice, earlier: Notice | undefined): Notice {
  if (typeof notice === "string" || typeof earlier !== "object") return notice;
  return {
    ...notice,
    counts: notice.counts.map(([count, noun], at) => [count + earlier.counts[at][0], noun]),
  };
}

function worded(notice: Notice): string[] {
  if (typeof notice === "string") return [notice];
  const numbers = notice.counts.map(([count, noun]) => (noun ? counted(count, noun) : String(count)));
  return notice.counts[0][0] > 0
    ? [notice.pieces.map((piece, at) => piece + (numbers[at] ?? "")).join("")]
    : [];
}

/** Says each notice once, with the counts of those alike added up. */
export function warningsOf(notices: readonly Notice[]): string[] {
  const alike = new Map<string, Notice>();
  for (const notice of notices) {
    const key = JSON.stringify(typeof notice === "string" ? notice : notice.pieces);
    alike.set(key, added(notice, alike.get(key)));
  }
  return [...alike.values()].flatMap(worded);
}
