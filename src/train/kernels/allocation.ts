import { alignment, type MemoryPlan } from "../../kernel/memory.ts";
import type { Chain } from "./chains.ts";
import { accessesOf, type Step, type Storage } from "./steps.ts";

type Stretch = Readonly<{ start: number; end: number }>;

const temporariesOf = (step: Step): Storage[] =>
  accessesOf(step).flatMap(({ storage }) => (storage.isTemporary ? [storage] : []));

/** The tensors in use at each moment. A chain runs many times, so all but its local ones last throughout. */
function usesInOrder(chains: readonly Chain[]): Set<Storage>[] {
  return chains.flatMap(({ steps, blocks }) => {
    const each = steps.map((step) => new Set(temporariesOf(step)));
    if (!blocks) return each;
    const lasting = new Set(steps.flatMap(temporariesOf).filter((storage) => !blocks.local.has(storage)));
    return [lasting, ...each, lasting];
  });
}

/** Hands out the lowest stretch that is free, so that little memory is touched and it stays in the cache. */
class Arena {
  bytes = 0;
  /** In order, and never adjoining. */
  readonly #free: Stretch[] = [{ start: 0, end: Infinity }];

  take(bytes: number): Stretch {
    const at = this.#free.findIndex(({ start, end }) => end - start >= bytes);
    const { start, end } = this.#free[at];
    this.#free.splice(at, 1, ...(start + bytes < end ? [{ start: start + bytes, end }] : []));
    this.bytes = Math.max(this.bytes, start + bytes);
    return { start, end: start + bytes };
  }

  release({ start, end }: Stretch): void {
    const at = this.#free.findIndex((free) => free.end >= start);
    const adjoining = this.#free.slice(at, at + 2).filter((free) => free.start <= end);
    this.#free.splice(at, adjoining.length, {
      start: Math.min(start, ...adjoining.map((free) => free.start)),
      end: Math.max(end, ...adjoining.map((free) => free.end)),
    });
  }
}

/** Gives temporary tensors their addresses. With `reuses`, those whose lives do not overlap may share memory. */
export function allocate(
  chains: readonly Chain[],
  elementBytes: number,
  memory: MemoryPlan,
  reuses: boolean,
): void {
  const used = usesInOrder(chains);
  const lastUse = new Map(used.flatMap((storages, at) => [...storages].map((storage) => [storage, at])));
  const [arena, stretches] = [new Arena(), new Map<Storage, Stretch>()];
  used.forEach((storages, at) => {
    for (const storage of storages)
      if (!stretches.has(storage))
        stretches.set(
          storage,
          arena.take(Math.ceil((storage.elements * elementBytes) / alignment) * alignment),
        );
    for (const storage of storages)
      if (reuses && lastUse.get(storage) === at) arena.release(stretches.get(storage) as Stretch);
  });
  const first = memory.reserve(arena.bytes);
  for (const [storage, { start }] of stretches) storage.address = first + start;
}
