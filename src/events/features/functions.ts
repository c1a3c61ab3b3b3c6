/** Fills `out` from operands that are at least as long. A condition is 1 or 0, and NaN is a missing value. */
export type Elementwise = Readonly<{
  arity: number;
  isCondition?: boolean;
  run(out: Float64Array, ...operands: readonly Float64Array[]): void;
}>;

/** Fills `out` with one value for each list. */
export type Reduction = (out: Float64Array, values: Float64Array, offsets: Int32Array) => void;

export function isTrue(value: number): boolean {
  return Math.abs(value) > 0;
}

/** From -pi up to, but not including, pi. */
export function deltaPhi(left: number, right: number): number {
  const difference = left - right;
  return difference - 2 * Math.PI * Math.floor(difference / (2 * Math.PI) + 0.5);
}

/** The same direction, from -π up to π. */
export function wrapPhi(phi: number): number {
  return phi >= -Math.PI && phi < Math.PI ? phi : deltaPhi(phi, 0);
}

export function deltaR(eta1: number, phi1: number, eta2: number, phi2: number): number {
  return Math.sqrt((eta1 - eta2) ** 2 + deltaPhi(phi1, phi2) ** 2);
}

function unary(compute: (value: number) => number): Elementwise {
  return {
    arity: 1,
    run(out, a) {
      for (let i = 0; i < out.length; i++) out[i] = compute(a[i]);
    },
  };
}

function binary(compute: (left: number, right: number) => number): Elementwise {
  return {
    arity: 2,
    run(out, a, b) {
      for (let i = 0; i < out.length; i++) out[i] = compute(a[i], b[i]);
    },
  };
}

/** JavaScript's own bit operators cut to 32 bits. */
function bitwise(compute: (left: number, right: number) => number): Elementwise {
  const high = (value: number): number => Math.floor(value / 2 ** 32);
  return binary((a, b) =>
    Number.isInteger(a) && Number.isInteger(b)
      ? compute(high(a), high(b)) * 2 ** 32 + (compute(a, b) >>> 0)
      : NaN,
  );
}

const loop = (arity: number, run: Elementwise["run"]): Elementwise => ({ arity, run });
const test = (arity: number, run: Elementwise["run"]): Elementwise => ({ arity, run, isCondition: true });

const mathNames = ["log2", "log10", "log1p", "exp", "floor", "ceil", "sign", "sin", "cos", "tan"] as const;
const moreMathNames = ["asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"] as const;

// The common operations have loops of their own: a call inside a shared loop is not inlined, and costs five times more.
export const elementwise: ReadonlyMap<string, Elementwise> = new Map(
  Object.entries({
    "+": loop(2, (out, a, b) => {
      for (let i = 0; i < out.length; i++) out[i] = a[i] + b[i];
    }),
    "-": loop(2, (out, a, b) => {
      for (let i = 0; i < out.length; i++) out[i] = a[i] - b[i];
    }),
    "*": loop(2, (out, a, b) => {
      for (let i = 0; i < out.length; i++) out[i] = a[i] * b[i];
    }),
    "/": loop(2, (out, a, b) => {
      for (let i = 0; i < out.length; i++) out[i] = a[i] / b[i];
    }),
    negate: loop(1, (out, a) => {
      for (let i = 0; i < out.length; i++) out[i] = -a[i];
    }),
    abs: loop(1, (out, a) => {
      for (let i = 0; i < out.length; i++) out[i] = Math.abs(a[i]);
    }),
    sqrt: loop(1, (out, a) => {
      for (let i = 0; i < out.length; i++) out[i] = Math.sqrt(a[i]);
    }),
    log: loop(1, (out, a) => {
      for (let i = 0; i < out.length; i++) out[i] = Math.log(a[i]);
    }),
    "<": test(2, (out, a, b) => {
      for (let i = 0; i < out.length; i++) out[i] = +(a[i] < b[i]);
    }),
    "<=": test(2, (out, a, b) => {
      for (let i = 0; i < out.length; i++) out[i] = +(a[i] <= b[i]);
    }),
    ">": test(2, (out, a, b) => {
      for (let i = 0; i < out.length; i++) out[i] = +(a[i] > b[i]);
    }),
    ">=": test(2, (out, a, b) => {
      for (let i = 0; i < out.length; i++) out[i] = +(a[i] >= b[i]);
    }),
    "==": test(2, (out, a, b) => {
      for (let i = 0; i < out.length; i++) out[i] = +(a[i] === b[i]);
    }),
    "!=": test(2, (out, a, b) => {
      for (let i = 0; i < out.length; i++) out[i] = +(a[i] !== b[i]);
    }),
    "&&": test(2, (out, a, b) => {
      for (let i = 0; i < out.length; i++) out[i] = +isTrue(a[i]) & +isTrue(b[i]);
    }),
    "||": test(2, (out, a, b) => {
      for (let i = 0; i < out.length; i++) out[i] = +isTrue(a[i]) | +isTrue(b[i]);
    }),
    "!": test(1, (out, a) => {
      for (let i = 0; i < out.length; i++) out[i] = +!isTrue(a[i]);
    }),
    isFinite: test(1, (out, a) => {
      for (let i = 0; i < out.length; i++) out[i] = +Number.isFinite(a[i]);
    }),
    where: loop(3, (out, a, b, c) => {
      for (let i = 0; i < out.length; i++) out[i] = isTrue(a[i]) ? b[i] : c[i];
    }),
    fill: loop(2, (out, a, b) => {
      for (let i = 0; i < out.length; i++) out[i] = Number.isFinite(a[i]) ? a[i] : b[i];
    }),
    clip: loop(3, (out, a, low, high) => {
      for (let i = 0; i < out.length; i++) out[i] = Math.min(Math.max(a[i], low[i]), high[i]);
    }),
    deltaPhi: loop(2, (out, a, b) => {
      for (let i = 0; i < out.length; i++) out[i] = deltaPhi(a[i], b[i]);
    }),
    deltaR: loop(4, (out, eta1, phi1, eta2, phi2) => {
      for (let i = 0; i < out.length; i++) out[i] = deltaR(eta1[i], phi1[i], eta2[i], phi2[i]);
    }),
    "%": binary((a, b) => (a % b !== 0 && a < 0 !== b < 0 ? (a % b) + b : a % b)),
    "**": binary(Math.pow),
    "&": bitwise((a, b) => a & b),
    "|": bitwise((a, b) => a | b),
    "<<": binary((a, b) => a * 2 ** b),
    ">>": binary((a, b) => Math.floor(a / 2 ** b)),
    pow: binary(Math.pow),
    min: binary(Math.min),
    max: binary(Math.max),
    atan2: binary(Math.atan2),
    hypot: binary(Math.hypot),
    round: unary((value) => (Math.abs(value % 1) === 0.5 ? 2 * Math.round(value / 2) : Math.round(value))),
    ...Object.fromEntries([...mathNames, ...moreMathNames].map((name) => [name, unary(Math[name])])),
  }),
);

function sum(out: Float64Array, values: Float64Array, offsets: Int32Array): void {
  for (let event = 0; event < out.length; event++) {
    let total = 0;
    for (let i = offsets[event], end = offsets[event + 1]; i < end; i++) total += values[i];
    out[event] = total;
  }
}

/** `sign` is 1 for the greatest and -1 for the least. The first of equal values wins, and any NaN. */
function extreme(sign: number, wanted: "value" | "index"): Reduction {
  return (out, values, offsets) => {
    for (let event = 0; event < out.length; event++) {
      const start = offsets[event];
      const end = offsets[event + 1];
      let best = start;
      for (let i = start + 1; i < end; i++)
        if (sign * values[i] > sign * values[best] || Number.isNaN(values[i])) best = i;
      if (start === end || Number.isNaN(values[best])) out[event] = NaN;
      else out[event] = wanted === "value" ? values[best] : best - start;
    }
  };
}

function countTrue(finish: (passing: number, length: number) => number): Reduction {
  return (out, values, offsets) => {
    for (let event = 0; event < out.length; event++) {
      let passing = 0;
      for (let i = offsets[event], end = offsets[event + 1]; i < end; i++) passing += +isTrue(values[i]);
      out[event] = finish(passing, offsets[event + 1] - offsets[event]);
    }
  };
}

export const reductions: ReadonlyMap<string, Reduction> = new Map(
  Object.entries<Reduction>({
    sum,
    mean(out, values, offsets) {
      sum(out, values, offsets);
      for (let event = 0; event < out.length; event++) out[event] /= offsets[event + 1] - offsets[event];
    },
    min: extreme(-1, "value"),
    max: extreme(1, "value"),
    argmin: extreme(-1, "index"),
    argmax: extreme(1, "index"),
    any: countTrue((passing) => +(passing > 0)),
    all: countTrue((passing, length) => +(passing === length)),
  }),
);

/** Energies are in GeV, lengths in millimetres, times in nanoseconds and angles in radians. */
export const constants: ReadonlyMap<string, number> = new Map(
  Object.entries({
    pi: Math.PI,
    inf: Infinity,
    nan: NaN,
    True: 1,
    False: 0,
    keV: 1e-6,
    MeV: 1e-3,
    GeV: 1,
    TeV: 1e3,
    um: 1e-3,
    mm: 1,
    cm: 10,
    ps: 1e-3,
    ns: 1,
    mrad: 1e-3,
    rad: 1,
    deg: Math.PI / 180,
  }),
);
