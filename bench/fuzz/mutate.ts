/** Ways to damage bytes, text and trees of values. */

import type { Random } from "../../src/tensor/random.ts";

export type Mutation = (bytes: Uint8Array, random: Random) => Uint8Array | Promise<Uint8Array>;

const edges = [
  0,
  1,
  2,
  127,
  128,
  255,
  256,
  2 ** 15,
  2 ** 16 - 1,
  2 ** 24,
  2 ** 27,
  2 ** 30,
  2 ** 31 - 1,
  2 ** 31,
  2 ** 32 - 1,
];
const numbers = [...edges, -1, -2, 3, 33, 64, 1000, 100_000, -(2 ** 31), 2 ** 53, 0.5, 1e-30, 1e30, -1e308];
const words = [
  "",
  " ",
  "0",
  "-1",
  "1e999",
  "NaN",
  "__proto__",
  "constructor",
  "toString",
  "../x",
  "é\u0000",
  "a".repeat(5000),
];
const marks = [
  ..."\"',;\t\n\r#()[]{}<>=.-+*/\\?:!&|e \u0000\ufeff",
  "**",
  "..",
  "1e999",
  "99999999999999999999",
];

export const encode = (text: string): Uint8Array => new TextEncoder().encode(text);
const decode = (bytes: Uint8Array): string => new TextDecoder().decode(bytes);

/** Headers and footers say the most. */
function placeIn({ length }: ArrayLike<unknown>, random: Random): number {
  const near = Math.floor(length * random.uniform() ** 3);
  return random.choice([near, Math.max(0, length - 1 - near), Math.floor(length * random.uniform())]);
}

function integerBytes(random: Random): number[] {
  let value = BigInt(random.choice(numbers.filter(Number.isInteger))) & (2n ** 64n - 1n);
  const bytes: number[] = [];
  const width = random.choice([0, 1, 2, 4, 4, 8]);
  if (width === 0) {
    for (; value > 127n; value >>= 7n) bytes.push(Number(value & 127n) | 128);
    return [...bytes, Number(value)];
  }
  for (; bytes.length < width; value >>= 8n) bytes.push(Number(value & 255n));
  return random.choice([bytes, bytes.toReversed()]);
}

/** Keeps the length: flips a bit, counts a byte up or down, or writes what may be a length or a count. */
export function overwrite(original: Uint8Array, random: Random): Uint8Array {
  const bytes = Uint8Array.from(original);
  for (let left = random.choice([1, 1, 1, 2, 4]); left > 0; left--) {
    const at = placeIn(bytes, random);
    const written = random.choice([
      [bytes[at] ^ (1 << random.integer(0, 7))],
      [bytes[at] + random.choice([-2, -1, 1, 2])],
      integerBytes(random),
    ]);
    bytes.set(written.slice(0, bytes.length - at), at);
  }
  return bytes;
}

/** Cuts the end off, or drops, repeats or clears a stretch. */
export function splice(bytes: Uint8Array, random: Random): Uint8Array {
  const start = placeIn(bytes, random);
  const end = start + random.choice([1, 2, 8, 64, 512]);
  const [head, stretch, tail] = [bytes.subarray(0, start), bytes.subarray(start, end), bytes.subarray(end)];
  return Buffer.concat(
    random.choice([
      [head],
      [head, tail],
      [head, stretch, stretch, tail],
      [head, new Uint8Array(stretch.length), tail],
    ]),
  );
}

export function changeString(text: string, random: Random): string {
  const at = placeIn(text, random);
  const [head, tail, many] = [text.slice(0, at), text.slice(at), random.choice([2, 100, 30_000])];
  return random.choice([
    () => head + random.choice(marks) + tail.slice(random.integer(0, 1)),
    () => head + random.choice(marks).repeat(many) + tail,
    () => head + tail.slice(random.integer(1, 5)),
    () => head + tail.replace(/\d+(\.\d+)?/, String(random.choice(numbers))),
    () => head + tail.replace(/[a-z_]+/i, random.choice([...words, ...(text.match(/[a-z_]+/gi) ?? [])])),
    () => head + tail.replace(/\w+/, (word) => "(".repeat(many) + word + ")".repeat(many)),
    () => head + tail.replace(/\w+/, (word) => word + `+${word}`.repeat(many)),
  ])();
}

export const changeText: Mutation = (bytes, random) => encode(changeString(decode(bytes), random));

type Holder = Record<string, unknown>;
type Slot = readonly [holder: Holder, key: string];

/** Slots by their path without indices, so that a long list of weights gets no more turns than a setting. */
function slotsOf(holder: Holder, path = "", slots = new Map<string, Slot[]>()): Map<string, Slot[]> {
  for (const [key, value] of Object.entries(holder)) {
    if (key === "$typeName") continue;
    const place = `${path}/${Array.isArray(holder) ? "" : key}`;
    if (!slots.get(place)?.push([holder, key])) slots.set(place, [[holder, key]]);
    if (typeof value === "object" && value && !ArrayBuffer.isView(value))
      slotsOf(value as Holder, place, slots);
  }
  return slots;
}

function ofSameType(value: unknown, random: Random): unknown {
  const [number, step] = [random.choice(numbers), random.choice([-1, 1])];
  if (typeof value === "number") return random.choice([number, number, value + step, -value]);
  if (typeof value === "bigint")
    return random.choice([BigInt.asIntN(64, BigInt(Math.trunc(number))), value + BigInt(step)]);
  if (typeof value === "string")
    return random.choice([random.choice(words), changeString(value, random), changeString(value, random)]);
  if (typeof value === "boolean") return !value;
  if (value instanceof Uint8Array) return random.choice([overwrite, splice])(value, random);
  if (!Array.isArray(value)) return value;
  const many = Array.from(
    { length: JSON.stringify(value, (_, part) => String(part)).length > 40 ? 3 : 3000 },
    () => value,
  );
  return random.choice([
    [],
    value.slice(1),
    value.slice(0, -1),
    [...value, ...value.slice(-1)],
    value.toReversed(),
    many.flat(),
  ]);
}

/** Stands for nesting that JSON.stringify could not write. */
const deep = "deeply nested";

/** Changes one or two values in place. A file of typed fields keeps their types. */
export function changeTree(root: object, random: Random, keepsTypes: boolean): void {
  const kinds = [...slotsOf(root as Holder).values()];
  for (let left = random.choice([1, 1, 2]); left > 0; left--) {
    const alike = random.choice(kinds);
    const [[holder, key], [other, otherKey]] = [random.choice(alike), random.choice(alike)];
    const value = holder[key];
    const choice = random.integer(0, keepsTypes ? 5 : 8);
    if (choice <= 3) holder[key] = ofSameType(value, random);
    else if (choice <= 5) holder[key] = structuredClone(other[otherKey]);
    else if (choice === 6) delete holder[key];
    else
      holder[key] = random.choice([
        null,
        true,
        {},
        [],
        [value],
        { value },
        deep,
        random.choice(numbers),
        random.choice(words),
      ]);
  }
}

export const changeJson: Mutation = (bytes, random) => {
  const root = { content: JSON.parse(decode(bytes).replace(/\b(NaN|Infinity)\b(?!")/g, "0")) };
  changeTree(root, random, false);
  const [open, close] = random.choice([
    ["[", "]"],
    ['{"a":', "}"],
  ]);
  const nested = `${open.repeat(20_000)}1${close.repeat(20_000)}`;
  return encode(JSON.stringify(root.content ?? null).replaceAll(`"${deep}"`, nested));
};
