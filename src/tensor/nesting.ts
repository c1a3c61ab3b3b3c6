import { InputError } from "./errors.ts";

const mostLevels = 200;

function isTooDeep(value: unknown, levelsLeft: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  const items = Array.isArray(value) ? value : Object.values(value);
  return levelsLeft === 0 || items.some((item) => isTooDeep(item, levelsLeft - 1));
}

/** JSON.parse takes any depth, but whatever walks its result would overflow the stack. */
export function checkNesting(json: unknown, place: string): unknown {
  if (!isTooDeep(json, mostLevels)) return json;
  throw new InputError(
    place,
    `it is nested more than ${mostLevels} deep`,
    "Check that it is the right file.",
  );
}
