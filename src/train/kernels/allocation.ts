import type { Chain } from "./chains.ts";
import { accessesOf, type Step, type Storage } from "./steps.ts";

type Block = Readonly<{ address: number; bytes: number }>;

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

/**
 * Gives temporary tensors their addresses. With `reuses`, each takes over the block that was freed last
 * of those that suit it, which is the likeliest to be in the cache.
 */
export function allocate(
  chains: readonly Chain[],
  elementBytes: number,
  reserve: (bytes: number) => number,
  reuses: boolean,
): void {
  const used = usesInOrder(chains);
  const lastUse = new Map(used.flatMap((storages, at) => [...storages].map((storage) => [storage, at])));
  const blocks = new Map<Storage, Block>();
  const free: Block[] = [];
  used.forEach((storages, at) => {
    for (const storage of storages) {
      if (blocks.has(storage)) continue;
      const bytes = storage.elements * elementBytes;
      const found = free.findLastIndex((block) => block.bytes >= bytes && block.bytes <= 2 * bytes);
      const block = found < 0 ? { address: reserve(bytes), bytes } : free.splice(found, 1)[0];
      blocks.set(storage, block);
      storage.address = block.address;
    }
    for (const storage of storages)
      if (reuses && lastUse.get(storage) === at) free.push(blocks.get(storage) as Block);
  });
}
