/**
 * Runs neighbouring steps on a block of rows at a time. What one hands to the next then stays in the cache,
 * and needs room for one block only.
 */

import { events, type Rows } from "../network-graph.ts";
import type { Layouts } from "./layouts.ts";
import { type Access, accessesOf, type Step, type Storage } from "./steps.ts";

/** `local` tensors hold only the block at hand. */
export type Blocks = Readonly<{ rows: Rows; size: number; local: ReadonlySet<Storage> }>;
/** Without `blocks`, its steps run once. */
export type Chain = Readonly<{ steps: readonly Step[]; blocks?: Blocks }>;

/** About the most elements of one tensor in a block: a few such, and the weights, fit in the second cache. */
const blockElements = 48 * 1024;
/** Whole tiles of the usual heights, and whole vectors. */
const rowUnit = 48;
/** Fewer rows would not repay reading the weights again. */
const leastRows = 2 * rowUnit;

function rowsOf({ loops }: Step): Rows | undefined {
  return loops.find((loop) => loop.rows)?.rows;
}

/** 0 if the access does not stay with the row that the step is at, as in a sum over rows or along a link. */
export function rowStride({ loops }: Step, { strides }: Access): number {
  return strides[loops.findIndex((loop) => loop.rows)] ?? 0;
}

/** A last vector may run over into later rows. So these must be the outermost axis, which is written in order. */
function canRunInBlocks(step: Step, layouts: Layouts): boolean {
  const [rows, stride] = [rowsOf(step), rowStride(step, step.destination)];
  if (!rows) return false;
  return stride === 0 || step.destination.storage.elements < stride * layouts.room(rows) + 2 * layouts.lanes;
}

/** Collects steps as long as each reads, of what the others write, only its own row. */
class OpenChain {
  readonly steps: Step[] = [];
  /** Whether a tensor is written row by row. */
  readonly #written = new Map<Storage, boolean>();

  get rows(): Rows | undefined {
    return this.steps.length > 0 ? rowsOf(this.steps[0]) : undefined;
  }

  feeds(step: Step): boolean {
    return accessesOf(step).some(({ storage }) => this.#written.has(storage));
  }

  admits(step: Step): boolean {
    const isReady = (access: Access): boolean => {
      const isByRow = this.#written.get(access.storage);
      return isByRow === undefined || (isByRow && rowStride(step, access) !== 0);
    };
    return rowsOf(step) === this.rows && accessesOf(step).every(isReady);
  }

  add(step: Step): void {
    this.steps.push(step);
    this.#written.set(step.destination.storage, rowStride(step, step.destination) !== 0);
  }
}

function blockSize(steps: readonly Step[]): number {
  const widest = Math.max(
    1,
    ...steps.flatMap((step) => accessesOf(step).map((each) => rowStride(step, each))),
  );
  const rows = blockElements / widest;
  // A row that is itself a matrix repays the weights alone.
  if (rows < rowUnit / 4) return Math.ceil(rows);
  return Math.max(leastRows, rowUnit * Math.floor(rows / rowUnit));
}

/** `uses` counts the accesses to each tensor in the whole kernel. Local ones are cut to the size of a block. */
function inBlocks(steps: readonly Step[], uses: ReadonlyMap<Storage, number>, layouts: Layouts): Chain {
  const [rows, size, own] = [rowsOf(steps[0]) as Rows, blockSize(steps), countUses(steps)];
  const local = new Set<Storage>();
  for (const step of steps) {
    const [{ storage }, stride] = [step.destination, rowStride(step, step.destination)];
    if (!storage.isTemporary || stride === 0 || own.get(storage) !== uses.get(storage)) continue;
    local.add(storage);
    storage.elements = Math.min(storage.elements, size * stride + layouts.lanes);
  }
  return { steps, blocks: { rows, size, local } };
}

export function countUses(steps: readonly Step[]): Map<Storage, number> {
  const uses = new Map<Storage, number>();
  for (const { storage } of steps.flatMap(accessesOf)) uses.set(storage, (uses.get(storage) ?? 0) + 1);
  return uses;
}

/** Small steps that need nothing of a chain, such as those on weights, move ahead of it rather than cut it. */
export function intoChains(
  steps: readonly Step[],
  uses: ReadonlyMap<Storage, number>,
  layouts: Layouts,
): Chain[] {
  const groups: Readonly<{ steps: readonly Step[]; hasBlocks: boolean }>[] = [];
  let open = new OpenChain();
  const close = (): void => {
    if (open.rows) groups.push({ steps: open.steps, hasBlocks: true });
    open = new OpenChain();
  };
  for (const step of steps) {
    const isSmall = !step.call && (rowsOf(step) ?? events) === events;
    const canJoin = canRunInBlocks(step, layouts);
    if (canJoin && open.admits(step)) open.add(step);
    else if (open.rows && isSmall && !open.feeds(step)) groups.push({ steps: [step], hasBlocks: false });
    else {
      close();
      if (canJoin) open.add(step);
      else groups.push({ steps: [step], hasBlocks: false });
    }
  }
  close();
  return groups.map((group) =>
    group.hasBlocks ? inBlocks(group.steps, uses, layouts) : { steps: group.steps },
  );
}
