export type Shape = readonly number[];

export function sizeOf(shape: Shape): number {
  return shape.reduce((size, length) => size * length, 1);
}

export function sameShape(left: Shape, right: Shape): boolean {
  return left.length === right.length && left.every((length, axis) => length === right[axis]);
}

export function describeShape(shape: Shape): string {
  return `[${shape.join(", ")}]`;
}

/** The length of a tensor's last axis, and 1 if it has no axes. */
export function lastAxis({ shape }: Readonly<{ shape: Shape }>): number {
  return shape.at(-1) ?? 1;
}
