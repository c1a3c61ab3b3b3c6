import type { Network } from "../../train.ts";
import { ffn } from "./blocks.ts";
import { type StructureConfig, sizesOf } from "./structure-config.ts";
import { channelsOf } from "./tensors.ts";
import type { Elements } from "./types.ts";

/** Each element's first embedding. Split encoding makes one for every type, and keeps the element's own. */
export function encode(net: Network, { features, type }: Elements, config: StructureConfig): number {
  const sizes = sizesOf(config);
  if (config.input_encoding === "joint") return ffn("encoder", sizes.embedding, sizes)(net, features);
  const types = channelsOf(net, type);
  const all = ffn("encoder", types * sizes.embedding, sizes)(net, features);
  return net.matMul(type, net.reshape(all, [types, sizes.embedding]));
}
