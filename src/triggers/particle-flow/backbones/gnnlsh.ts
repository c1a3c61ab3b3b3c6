/** The `gnnlsh` backbone: messages within bins of elements that a hash of a learned space puts together. */

import { upTo } from "../../../toolkit.ts";
import { attend, dense, dropout, type Network, type Rows, rmsNorm } from "../../../train.ts";
import { inHeads, joinHeads, scoped, swiGlu } from "../blocks.ts";
import { asColumn, atLeast, channelsOf, counting, identityMatrix } from "../tensors.ts";
import type { GnnlshConfig } from "./config.ts";
import { blocksInEvent, type Step } from "./step.ts";

/** Below any projection or score. */
const never = -1e30;
const distanceFactor = 0.1;

/** Each element's place in each partition: [partitions]. */
function hashRanks(net: Network, space: number, binCount: number, config: GnnlshConfig): number {
  const { num_or_hashes: partitions, num_and_hashes: digits } = config;
  const most = Math.floor(config.max_num_bins / 2);
  const directions = net.state("directions", [config.distance_dim, partitions * digits * most], (random) =>
    random.normal(),
  );
  const projections = net.reshape(net.matMul(net.stopGradient(space), directions), [
    partitions,
    digits,
    most,
  ]);
  const isUsed = net.arithmetic("lessOrEqual", net.affine(counting(net, most), 2, 2), binCount);
  const sides = [projections, net.affine(projections, -1)].map((side) =>
    net.where(isUsed, side, net.scalar(never)),
  );
  const codes = net.reshape(net.argMax(net.concat(sides, -1), -1), [partitions, digits]);
  // The last code is the leading digit.
  return net.rankOf(net.gather(codes, 1, upTo(digits).reverse()));
}

/** The elements in each bin of each partition: [partitions, bin size], with -1 where the last bin has room left. */
function binMembers(net: Network, ranks: number, rows: Rows, places: number): number {
  const fromOne = net.affine(net.positionOf(rows), 1, 1);
  const marked = net.multiply(identityMatrix(net, channelsOf(net, ranks)), fromOne);
  const inOrder = net.scatterRows("sum", marked, ranks, rows);
  return net.affine(net.moveAxis(net.gatherRows(inOrder, places), 0, 1), 1, -1);
}

/** A projection in heads, with an RMS norm on each. */
function normedHeads(net: Network, name: string, value: number, heads: number): number {
  const projected = dense(channelsOf(net, value), { name })(net, value);
  return rmsNorm({ name: `${name}_norm` })(net, inHeads(net, projected, heads));
}

/** The kernels give [partitions, heads, receiver, sender]. `isFilled` is [partitions, 1, 1, sender]. */
function gaussianKernel(net: Network, space: number, members: number, isFilled: number): number {
  const [partitions, size] = net.shapeOf(members);
  const points = net.gatherRows(space, members);
  const lengths = net.reduce("sum", net.multiply(points, points), [-1]);
  const products = net.matMul(points, net.moveAxis(points, -1, -2));
  const squares = net.add(net.add(lengths, net.moveAxis(lengths, -1, -2)), net.affine(products, -2));
  // The root would magnify what rounding leaves of a point's distance from itself.
  const exact = net.where(identityMatrix(net, size), net.scalar(0), squares);
  const distances = net.apply("sqrt", net.clip(exact, 1e-6, 1e6));
  const weights = net.apply("exp", net.affine(distances, -distanceFactor));
  return net.multiply(net.reshape(weights, [partitions, 1, size, size]), isFilled);
}

function attentionKernel(
  net: Network,
  space: number,
  members: number,
  isFilled: number,
  heads: number,
): number {
  const [queries, keys] = ["query", "key"].map((name) =>
    net.gatherRows(normedHeads(net, name, space, heads), members),
  );
  const scores = net.matMul(net.moveAxis(queries, 1, 2), net.moveAxis(keys, 1, 3));
  const scaled = net.affine(scores, channelsOf(net, queries) ** -0.5);
  return net.softmax(net.where(isFilled, scaled, net.scalar(never)), -1);
}

/** `value` is [partitions, bin size, channels]. */
function passMessages(net: Network, value: number, kernel: number): number {
  const channels = channelsOf(net, value);
  const sent = inHeads(
    net,
    dense(channels, { name: "theta", bias: false })(net, value),
    net.shapeOf(kernel)[1],
  );
  const received = joinHeads(net, net.moveAxis(net.matMul(kernel, net.moveAxis(sent, 1, 2)), 1, 2));
  const own = dense(channels, { name: "own", bias: false })(net, value);
  const gate = dense(channels, { name: "gate", activation: "sigmoid" })(net, value);
  return net.apply("elu", net.add(own, net.multiply(gate, net.subtract(received, own))), 1);
}

/** `isFilled` is [partitions, bin size]. The partitions run as further heads. */
function addBetweenBins(net: Network, value: number, isFilled: number, heads: number): number {
  const [partitions, , channels] = net.shapeOf(value);
  const weights = asColumn(net, net.divide(isFilled, net.reduce("sum", isFilled, [-1])));
  const means = net.reduce("sum", net.multiply(value, weights), [1]);
  const [queries, keys, values] = [
    normedHeads(net, "query", means, heads),
    normedHeads(net, "key", means, heads),
    dense(channels, { name: "value" })(net, means),
  ].map((part) => net.reshape(part, [partitions * heads, channels / heads]));
  const seen = net.reshape(attend(net, queries, keys, values, {}).output, net.shapeOf(means));
  const updated = net.add(means, dense(channels, { name: "output" })(net, seen));
  return net.add(value, rmsNorm({ name: "norm" })(net, updated));
}

export function gnnlshStep(net: Network, rows: Rows, config: GnnlshConfig): Step {
  const binCount = blocksInEvent(net, rows, config.bin_size);
  const places = net.binRows("gnnlsh.bins", net.positionOf(rows), config.bin_size).members;
  return (input) => {
    const normed = config.layernorm ? rmsNorm({ name: "norm" })(net, input) : input;
    const space = dropout(config.dropout_ff)(
      net,
      swiGlu(net, normed, config.ffn_dist_hidden_dim, config.distance_dim),
    );
    const members = binMembers(net, hashRanks(net, space, binCount, config), rows, places);
    const isFilled = atLeast(net, members, 0);
    const isSender = net.reshape(isFilled, [config.num_or_hashes, 1, 1, config.bin_size]);
    const kernel =
      config.kernel_type === "gaussian"
        ? gaussianKernel(net, space, members, isSender)
        : attentionKernel(net, space, members, isSender, config.num_attention_heads);
    let value = net.gatherRows(normed, members);
    for (let round = 1; round <= config.num_node_messages; round++)
      value = scoped(net, `message_${round}`, () =>
        dropout(config.dropout_ff)(net, passMessages(net, value, kernel)),
      );
    if (config.use_interbin_attention)
      value = scoped(net, "interbin", () => addBetweenBins(net, value, isFilled, config.num_interbin_heads));
    return net.scatterRows("sum", value, members, rows);
  };
}
