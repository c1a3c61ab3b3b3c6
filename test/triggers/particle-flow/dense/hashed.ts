/** The binned backbones, each as a whole matrix over one padded event. */

import {
  activations,
  add,
  dot,
  elu,
  feedForward,
  head,
  layerNorm,
  linear,
  type Matrix,
  map,
  mha,
  normalized,
  places,
  product,
  range,
  rms,
  type Store,
  sideBySide,
  sigmoid,
  silu,
  softmaxTerms,
  squaredDistance,
  sum,
  swiGlu,
  zeroPadding,
} from "./matrices.ts";

export type Padded = { raw: Matrix; mask: boolean[] };

/** The event's size, padded to whole bins. */
const paddedSize = (mask: boolean[], size: number) => Math.ceil(sum(mask.map(Number)) / size) * size;

function binsOf(w: Store, z: Matrix, mask: boolean[], partition: number, config) {
  const stored = Math.floor(config.max_num_bins / 2);
  const used = Math.min(stored, Math.floor(paddedSize(mask, config.bin_size) / config.bin_size / 2));
  const all = w.get("directions");
  const columns = all.length / config.distance_dim;
  const code = (point: number[], digit: number) => {
    const first = (partition * config.num_and_hashes + digit) * stored;
    const projections = range(used).map((at) =>
      sum(point.map((value, i) => value * all[i * columns + first + at])),
    );
    const both = [...projections, ...projections.map((value) => -value)];
    return both.indexOf(Math.max(...both));
  };
  const codes = z.map((point) =>
    sum(range(config.num_and_hashes).map((digit) => code(point, digit) * config.max_num_bins ** digit)),
  );
  return places(codes, mask).map((place) => Math.floor(place / config.bin_size));
}

/** One matrix for each head. */
function kernelsOf(w: Store, z: Matrix, sees, config): Matrix[] {
  if (config.kernel_type === "gaussian") {
    const weight = (a, b) => Math.exp(-0.1 * Math.sqrt(Math.min(Math.max(squaredDistance(a, b), 1e-6), 1e6)));
    return [z.map((a, i) => z.map((b, j) => (sees(i, j) ? weight(a, b) : 0)))];
  }
  const heads = config.num_attention_heads;
  return range(heads).map((h) => {
    const [q, k] = ["query", "key"].map((role) =>
      rms(w.in(`${role}_norm`), head(linear(w.in(role), z), h, heads)),
    );
    return normalized(softmaxTerms(q, k, sees));
  });
}

function betweenBins(w: Store, x: Matrix, bins: number[], mask: boolean[], heads: number): Matrix {
  const members = range(Math.max(...bins) + 1).map((bin) => x.filter((_, i) => mask[i] && bins[i] === bin));
  const means = members.map((rows) =>
    x[0].map((_, j) => sum(rows.map((row) => row[j])) / (rows.length || 1)),
  );
  const seen = mha(
    w,
    means,
    means,
    heads,
    (_, bin) => members[bin].length > 0,
    (part, role) => rms(w.in(`${role}_norm`), part),
  );
  const updated = rms(w.in("norm"), add(means, seen));
  return add(
    x,
    bins.map((bin) => updated[bin]),
  );
}

export function gnnlsh(w: Store, input: Matrix, { mask }: Padded, config): Matrix {
  const start = config.layernorm ? rms(w.in("norm"), input) : input;
  const z = swiGlu(w.in("swiglu"), start);
  const results = range(config.num_or_hashes).map((partition) => {
    const bins = binsOf(w, z, mask, partition, config);
    const kernels = kernelsOf(w, z, (i, j) => mask[j] && bins[i] === bins[j], config);
    let x = start;
    for (const round of range(config.num_node_messages)) {
      const m = w.in(`message_${round + 1}`);
      const [sent, own] = [linear(m.in("theta"), x, false), linear(m.in("own"), x, false)];
      const received = sideBySide(kernels.map((kernel, h) => product(kernel, head(sent, h, kernels.length))));
      x = map(map(linear(m.in("gate"), x), sigmoid), (g, i, j) =>
        elu(g * received[i][j] + (1 - g) * own[i][j]),
      );
    }
    return config.use_interbin_attention
      ? betweenBins(w.in("interbin"), x, bins, mask, config.num_interbin_heads)
      : x;
  });
  return zeroPadding(results.reduce(add), mask);
}

const coordinatesOf = (raw: Matrix) => raw.map((row) => [row[2], Math.atan2(row[3], row[4])]);

/** For a table and head, the block of each row of each of `vectors`. */
function blocksOf(w: Store, vectors: Matrix[], { raw, mask }: Padded, table: number, h: number, config) {
  const at = table * config.num_heads + h;
  const length = vectors[0][0].length;
  const alpha = range(length).map((i) => w.get("directions")[at * length + i]);
  const thirds = [0, 1].map((axis) => w.get("region_thirds")[2 * at + axis]);
  const [inEta, inPhi] = [0, 1].map((axis) => {
    const size = Math.ceil((3 * paddedSize(mask, config.block_size)) / thirds[axis]);
    return places(
      coordinatesOf(raw).map((c) => c[axis]),
      mask,
    ).map((place) => Math.floor(place / size) + 1);
  });
  const hashes = vectors.map((rows) => rows.map((row) => dot(alpha, row)));
  const valid = hashes.flatMap((values) => values.filter((_, i) => mask[i]));
  // Slightly wider than the span, since one region's last key would otherwise tie with the next one's first.
  const span = 1.001 * (Math.max(...valid) - Math.min(...valid));
  return hashes.map((values) => {
    const keys = values.map(
      (value, i) => value + span * (inEta[i] + inPhi[i] * (Math.ceil(thirds[0] / 3) + 1)),
    );
    return places(keys, mask).map((place) => Math.floor(place / config.block_size));
  });
}

export function hept(w: Store, input: Matrix, event: Padded, config): Matrix {
  const { num_heads: heads, num_w_per_dist: terms } = config;
  const c = coordinatesOf(event.raw);
  const x = config.pos ? add(input, linear(w.in("position"), c)) : input;
  const [q, k, v] = ["query", "key", "value"].map((role) =>
    linear(w.in(role), layerNorm(w.in("norm"), x), false),
  );
  const size = config.embedding_dim / heads;
  const outputs = range(heads).map((h) => {
    const exponent = (j) =>
      sum(range(size).map((i) => w.get("distance_weights")[(h * size + i) * terms + j]));
    const omega = sum(range(terms).map((j) => Math.exp(Math.min(50, exponent(j)))));
    const [queries, keys] = [q, k].map((part) =>
      sideBySide([head(part, h, heads), map(c, (value) => Math.sqrt(2 * omega) * value)]),
    );
    const tables = range(config.n_hashes).map((table) => {
      const [ofQuery, ofKey] = blocksOf(w, [queries, keys], event, table, h, config);
      return queries.map((query, i) =>
        keys.map((key, j) =>
          event.mask[j] && ofQuery[i] === ofKey[j] ? Math.exp(-squaredDistance(query, key) / 2) : 0,
        ),
      );
    });
    const weights = tables.reduce(add);
    return map(product(weights, head(v, h, heads)), (value, i) => value / (sum(weights[i]) + 1e-5));
  });
  const attended = add(x, linear(w.in("output"), sideBySide(outputs)));
  return zeroPadding(feedForward(w.in("feed"), attended, activations[config.activation]), event.mask);
}

function positionEncoding(w: Store, c: Matrix): Matrix {
  return linear(w.in("output"), map(layerNorm(w.in("norm"), linear(w.in("hidden"), c)), silu));
}

export function heptv2(w: Store, input: Matrix, event: Padded, config): Matrix {
  const heads = config.num_heads;
  const c = coordinatesOf(event.raw);
  const u = rms(
    w.in("norm"),
    config.pe_type === "none" ? input : add(input, positionEncoding(w.in("position"), c)),
  );
  const outputs = range(heads).map((h) => {
    const [q, k, v] = ["query", "key", "value"].map((role) => head(linear(w.in(role), u, false), h, heads));
    const tables = range(config.n_hashes).map((table) => {
      const [block] = blocksOf(w, [c], event, table, h, config);
      return softmaxTerms(
        rms(w.in("query_norm"), q),
        rms(w.in("key_norm"), k),
        (i, j) => event.mask[j] && block[i] === block[j],
      );
    });
    // The softmax of the tables' log-sum-exp is each one's share of all their terms.
    const shares = normalized(u.map((_, i) => tables.map((terms) => sum(terms[i]))));
    return tables
      .map((terms, table) => map(product(normalized(terms), v), (value, i) => value * shares[i][table]))
      .reduce(add);
  });
  const x = add(input, linear(w.in("output"), sideBySide(outputs)));
  return zeroPadding(add(x, swiGlu(w.in("swiglu"), rms(w.in("feed_norm"), x))), event.mask);
}
