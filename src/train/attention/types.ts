import type { Rows } from "../network-graph.ts";

/** What the kernels must know of one call of `attend`. */
export type Problem = Readonly<{
  queryRows: Rows;
  keyRows: Rows;
  tables: number;
  heads: number;
  keySize: number;
  valueSize: number;
  scale: number;
  blockSize: number | undefined;
  hasGroups: boolean;
  /** The queries and the keys have the same ranks. */
  hasOneOrder: boolean;
}>;

/** Far enough below any score to weigh exactly nothing. Unlike an infinity, it keeps an empty event finite. */
export const hiddenScore = -1e30;
