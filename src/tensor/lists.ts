/** What the language lacks for lists. */

/** 0, 1, ... up to but not including `count`. */
export function upTo(count: number): number[] {
  return Array.from({ length: count }, (_, at) => at);
}

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function byName<Name extends string, Value>(
  names: readonly Name[],
  make: (name: Name) => Value,
): Record<Name, Value> {
  return Object.fromEntries(names.map((name) => [name, make(name)])) as Record<Name, Value>;
}

/** Ends a chunk as soon as the sizes of its items add up to `size`. */
export function* inChunks<Item>(
  items: Iterable<Item>,
  size: number,
  sizeOf: (item: Item) => number = () => 1,
): Iterable<Item[]> {
  let [chunk, filled]: [Item[], number] = [[], 0];
  for (const item of items) {
    chunk.push(item);
    filled += sizeOf(item);
    if (filled < size) continue;
    yield chunk;
    [chunk, filled] = [[], 0];
  }
  if (chunk.length > 0) yield chunk;
}

/** The pieces end to end, in a new typed array of this kind. */
export function concatenated<List extends { set(values: ArrayLike<number>, at: number): void }>(
  kind: new (length: number) => List,
  pieces: readonly ArrayLike<number>[],
): List {
  const all = new kind(pieces.reduce((length, piece) => length + piece.length, 0));
  let at = 0;
  for (const piece of pieces) {
    all.set(piece, at);
    at += piece.length;
  }
  return all;
}

/** The least and the greatest, of more values than `Math.min` can take as arguments. */
export function extremesOf(values: Iterable<number>): [least: number, most: number] {
  let [least, most] = [Infinity, -Infinity];
  for (const value of values) {
    least = Math.min(least, value);
    most = Math.max(most, value);
  }
  return [least, most];
}
