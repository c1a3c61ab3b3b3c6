/**
 * MLPF writes a whole file as one row, in which each column is a list with an entry for each event. Without that
 * outermost list, it is an ordinary table.
 */

import type { Page } from "./pages.ts";
import type { Leaf } from "./schema.ts";

const elementColumn = /^X_(track|cluster|hit_tracker|hit_calo)$/;
/** Events, elements and features. */
const elementDepth = 3;

export function isOneRowLayout(leaves: readonly Leaf[], rows: number): boolean {
  return (
    rows === 1 &&
    leaves.every(({ lengths }) => lengths.length > 0) &&
    leaves.some(({ name, lengths }) => elementColumn.test(name) && lengths.length === elementDepth)
  );
}

export function withoutOuterList(leaf: Leaf): Leaf {
  return { ...leaf, itemDefinitions: leaf.itemDefinitions.slice(1), lengths: leaf.lengths.slice(1) };
}

/** Makes each item of the outermost list a row. */
export function* outerItemsAsRows(pages: Iterable<Page>): Generator<Page> {
  for (const page of pages) {
    const { repetitions } = page;
    for (let level = 0; level < repetitions.length; level++) repetitions[level] -= +(repetitions[level] > 0);
    yield page;
  }
}

export function countOuterItems(pages: Iterable<Page>, { itemDefinitions: [least] }: Leaf): number {
  let items = 0;
  for (const { repetitions, definitions } of pages)
    for (let level = 0; level < repetitions.length; level++)
      items += +(repetitions[level] <= 1 && (definitions?.[level] ?? least) >= least);
  return items;
}
