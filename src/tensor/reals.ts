/** What `Math` lacks. */

export function clamped(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}

/** The remainder with the sign of the period. */
export function modulo(value: number, period: number): number {
  return ((value % period) + period) % period;
}

export function sigmoid(logit: number): number {
  return 1 / (1 + Math.exp(-logit));
}
