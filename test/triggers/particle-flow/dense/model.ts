/** The encoder, the attention backbone and the readouts, on padded events with masks. */

import { gnnlsh, hept, heptv2, type Padded } from "./hashed.ts";
import { litept } from "./litept.ts";
import {
  activations,
  add,
  feedForward,
  layerNorm,
  linear,
  type Matrix,
  map,
  mha,
  range,
  Store,
  sideBySide,
  zeroPadding,
} from "./matrices.ts";

const sectionOf = (config) => config[config.conv_type];
const activationOf = (config) => activations[sectionOf(config).activation];

/** Types count from 1 to `types`. */
function encode(w: Store, { raw }: Padded, types: number, config): Matrix {
  const all = linear(
    w.in("output"),
    layerNorm(w.in("norm"), map(linear(w.in("hidden"), raw), activationOf(config))),
  );
  if (config.input_encoding === "joint") return all;
  const size = all[0].length / types;
  return all.map((row, i) => row.slice(Math.max(0, raw[i][0] - 1) * size).slice(0, size));
}

function attentionLayers(w: Store, encoded: Matrix, { raw, mask }: Padded, layers: number, config): Matrix[] {
  const { num_tracker_layers = 0, num_calo_layers = 0, num_common_layers = layers } = config.backbone;
  const stacks = [
    { weights: w.in("tracker"), count: num_tracker_layers, members: raw.map(([type]) => type === 1) },
    { weights: w.in("calorimeter"), count: num_calo_layers, members: raw.map(([type]) => type > 1) },
    { weights: w, count: num_common_layers, members: mask },
  ];
  let x = encoded;
  return stacks.flatMap(({ weights, count, members }) =>
    range(count).map((index) => {
      const layer = weights.in(`layer_${index + 1}`);
      const normed = layerNorm(layer.in("norm"), x);
      const queries = index === count - 1 ? encoded : normed;
      const seen = mha(
        layer.in("attention"),
        queries,
        normed,
        config.attention.num_heads,
        (_, key) => members[key],
      );
      const updated = feedForward(layer.in("feed"), add(x, seen), activationOf(config));
      x = x.map((row, i) => (members[i] ? updated[i] : row));
      return x;
    }),
  );
}

function represent(w: Store, events: Padded[], types: number, config, isTraining: boolean): Matrix[] {
  const section = sectionOf(config);
  const layers = config.backbone.num_convs ?? section.num_convs;
  const encoded = events.map((event) => encode(w.in("encoder"), event, types, config));
  let outputs: Matrix[][] = events.map(() => []);
  if (config.conv_type === "attention")
    outputs = events.map((event, at) => attentionLayers(w, encoded[at], event, layers, config));
  else
    for (const index of range(layers)) {
      const [layer, x] = [
        w.in(`layer_${index + 1}`),
        outputs.map((earlier, at) => earlier.at(-1) ?? encoded[at]),
      ];
      const next =
        config.conv_type === "litept"
          ? litept(layer, x, events, section, isTraining)
          : events.map((event, at) =>
              ({ gnnlsh, hept, heptv2 })[config.conv_type](layer, x[at], event, section),
            );
      outputs = outputs.map((earlier, at) => [...earlier, next[at]]);
    }
  if (layers === 0) return encoded;
  return outputs.map((all) =>
    config.learned_representation_mode === "concat" ? sideBySide(all) : all[layers - 1],
  );
}

function taskQuery(w: Store, x: Matrix, mask: boolean[], config): Matrix {
  const heads = sectionOf(config).num_heads ?? [8, 4, 2, 1].find((count) => x[0].length % count === 0);
  const query = layerNorm(w.in("query_norm"), [Array.from(w.get("task_query"))]);
  // A bias on the keys moves all scores alike, so any will do.
  const withBias = new Store(
    { ...w.all, [`${w.prefix}key.bias`]: x[0].map((_, at) => Math.sin(at)) },
    w.prefix,
  );
  const [summary] = mha(withBias, query, layerNorm(w.in("key_norm"), x), heads, (_, key) => mask[key]);
  return feedForward(
    w.in("feed"),
    add(
      x,
      x.map(() => summary),
    ),
    activationOf(config),
  );
}

/** For each task, each event's padded embeddings. A row of `raws` whose type is 0 is padding. */
export function denseEmbeddings(
  weights,
  raws: Matrix[],
  types: number,
  config,
  isTraining = false,
): Matrix[][] {
  const w = new Store(weights);
  const events = raws.map((raw) => ({ raw, mask: raw.map(([type]) => type !== 0) }));
  const shared =
    config.backbone.mode === "shared" && represent(w.in("backbone"), events, types, config, isTraining);
  return ["identity", "kinematics"].map((task) =>
    (shared || represent(w.in(task), events, types, config, isTraining)).map((x, at) => {
      const { mask } = events[at];
      const read = shared && config.task_queries !== false ? taskQuery(w.in(task), x, mask, config) : x;
      const hasNorm = config.conv_type === "attention" && config.attention.use_pre_layernorm;
      return zeroPadding(hasNorm ? layerNorm(w.in(`${task}.final_norm`), read) : read, mask);
    }),
  );
}
