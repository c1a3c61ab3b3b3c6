import type { Network } from "../../train.ts";
import { encode } from "./encoder.ts";
import type { StructureConfig } from "./structure-config.ts";
import type { Elements, Embeddings } from "./types.ts";

export function embed(net: Network, elements: Elements, config: StructureConfig): Embeddings {
  const encoded = encode(net, elements, config);
  return { identity: encoded, kinematics: encoded };
}
