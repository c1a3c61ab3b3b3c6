/** The notation of MLPF's description, on plain float64 arrays. Nothing in this folder shares code with the product. */

export type Vector = number[];
export type Matrix = number[][];

/** The weights whose names start with a prefix. */
export class Store {
  constructor(
    readonly all: Record<string, ArrayLike<number>>,
    readonly prefix = "",
  ) {}

  in(name: string) {
    return new Store(this.all, `${this.prefix}${name}.`);
  }

  get(name: string) {
    const values = this.all[this.prefix + name];
    if (!values) throw new Error(`no weights named ${this.prefix}${name}`);
    return values;
  }
}

export const range = (length: number) => [...new Array(length).keys()];
export const sum = (values: Vector) => values.reduce((total, value) => total + value, 0);
export const dot = (left: Vector, right: Vector) => sum(left.map((value, at) => value * right[at]));
export const map = (x: Matrix, f: (value: number, row: number, column: number) => number) =>
  x.map((row, i) => row.map((value, j) => f(value, i, j)));
export const add = (x: Matrix, y: Matrix) => map(x, (value, i, j) => value + y[i][j]);
export const zeroPadding = (x: Matrix, mask: boolean[]) => map(x, (value, i) => (mask[i] ? value : 0));
export const sideBySide = (parts: Matrix[]) => parts[0].map((_, i) => parts.flatMap((part) => part[i]));
export const head = (x: Matrix, index: number, heads: number) =>
  x.map((row) => row.slice((index * row.length) / heads, ((index + 1) * row.length) / heads));
export const squaredDistance = (a: Vector, b: Vector) => sum(a.map((value, at) => (value - b[at]) ** 2));
export const product = (a: Matrix, b: Matrix) =>
  a.map((row) => b[0].map((_, j) => row.reduce((total, value, k) => total + value * b[k][j], 0)));

export const sigmoid = (x: number) => 1 / (1 + Math.exp(-x));
export const silu = (x: number) => x * sigmoid(x);
export const elu = (x: number) => (x > 0 ? x : Math.expm1(x));

/** By the power series of the normal distribution's integral. */
export function gelu(x: number) {
  if (Math.abs(x) > 8) return Math.max(x, 0);
  let [term, series] = [x, 0];
  for (let n = 1; Math.abs(term) > 1e-17; n++) {
    series += term;
    term *= (x * x) / (2 * n + 1);
  }
  return x * (0.5 + (series * Math.exp((-x * x) / 2)) / Math.sqrt(2 * Math.PI));
}

export const activations = {
  elu,
  gelu,
  relu: (x: number) => Math.max(x, 0),
  relu6: (x: number) => Math.min(Math.max(x, 0), 6),
  leakyrelu: (x: number) => (x > 0 ? x : 0.01 * x),
};

export function linear(w: Store, x: Matrix, hasBias = true): Matrix {
  const weights = w.get("weights");
  const bias = hasBias ? w.get("bias") : undefined;
  return x.map((row) => {
    const outputs = weights.length / row.length;
    return range(outputs).map((j) =>
      row.reduce((total, value, i) => total + value * weights[i * outputs + j], bias?.[j] ?? 0),
    );
  });
}

export function layerNorm(w: Store, x: Matrix): Matrix {
  const [gamma, beta] = [w.get("gamma"), w.get("beta")];
  return x.map((row) => {
    const mean = sum(row) / row.length;
    const variance = sum(row.map((value) => (value - mean) ** 2)) / row.length;
    return row.map((value, j) => (gamma[j] * (value - mean)) / Math.sqrt(variance + 1e-5) + beta[j]);
  });
}

export function rms(w: Store, x: Matrix): Matrix {
  const gain = w.get("gamma");
  return x.map((row) => {
    const size = Math.sqrt(dot(row, row) / row.length + 1e-6);
    return row.map((value, j) => (gain[j] * value) / size);
  });
}

export function swiGlu(w: Store, x: Matrix): Matrix {
  const [gate, hidden] = [linear(w.in("gate"), x, false), linear(w.in("hidden"), x, false)];
  return linear(
    w.in("output"),
    map(gate, (value, i, j) => silu(value) * hidden[i][j]),
    false,
  );
}

/** x + act(Linear(act(Linear(LN x)))). */
export function feedForward(w: Store, x: Matrix, act: (value: number) => number): Matrix {
  const hidden = map(linear(w.in("hidden"), layerNorm(w.in("norm"), x)), act);
  return add(x, map(linear(w.in("output"), hidden), act));
}

export type Sees = (query: number, key: number) => boolean;

/** The whole matrix of exp(q.k / sqrt(size)), with 0 where a key is hidden. */
export function softmaxTerms(q: Matrix, k: Matrix, sees: Sees): Matrix {
  return q.map((query, i) =>
    k.map((key, j) => (sees(i, j) ? Math.exp(dot(query, key) / Math.sqrt(key.length)) : 0)),
  );
}

export function normalized(terms: Matrix): Matrix {
  return terms.map((row) => {
    const total = sum(row) || 1;
    return row.map((term) => term / total);
  });
}

type HeadMap = (x: Matrix, role: string) => Matrix;

/** `prepare` acts on each head's queries and keys. */
export function mha(
  w: Store,
  queries: Matrix,
  context: Matrix,
  heads: number,
  sees: Sees,
  prepare: HeadMap = (x) => x,
): Matrix {
  const [q, k, v] = [
    linear(w.in("query"), queries),
    linear(w.in("key"), context),
    linear(w.in("value"), context),
  ];
  const mixed = range(heads).map((h) => {
    const terms = softmaxTerms(prepare(head(q, h, heads), "query"), prepare(head(k, h, heads), "key"), sees);
    return product(normalized(terms), head(v, h, heads));
  });
  return linear(w.in("output"), sideBySide(mixed));
}

/** Each entry's place in a stable sort, with padding last. */
export function places(keys: Vector, mask: boolean[]): Vector {
  const order = range(keys.length).sort((a, b) => Number(mask[b]) - Number(mask[a]) || keys[a] - keys[b]);
  return range(keys.length).map((at) => order.indexOf(at));
}
