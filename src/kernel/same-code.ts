import type { KernelFunction } from "./types.ts";

/** Plain data, with -0 apart from 0 and NaN equal to itself. */
function areSame(left: unknown, right: unknown): boolean {
  if (typeof left !== "object" || typeof right !== "object" || !left || !right) return Object.is(left, right);
  if (Array.isArray(left) && Array.isArray(right))
    return left.length === right.length && left.every((item, at) => areSame(item, right[at]));
  const [own, other] = [left, right] as Record<string, unknown>[];
  for (const key in own) if (!areSame(own[key], other[key])) return false;
  return true;
}

export function haveSameCode(left: KernelFunction, right: KernelFunction): boolean {
  return left.registers.length === right.registers.length && areSame(left.body, right.body);
}
