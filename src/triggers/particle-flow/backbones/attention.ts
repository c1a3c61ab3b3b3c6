/** The `attention` backbone, in which every element sees every other. */

import { layerNorm, type Network, type Rows, rowAttention } from "../../../train.ts";
import { addFeedForward, scoped } from "../blocks.ts";
import { trackType } from "../columns.ts";
import { type StructureConfig, sizesOf } from "../structure-config.ts";
import { equals, not } from "../tensors.ts";
import { type Elements, elementColumns } from "../types.ts";

/** With `groups`, a row sees only its own group. The last layer's queries come from `encoded`. */
type Stack = Readonly<{ start: number; encoded: number; layers: number; groups?: number }>;

function runStack(
  net: Network,
  { start, encoded, layers, groups }: Stack,
  config: StructureConfig,
): number[] {
  const outputs = [start];
  for (let index = 0; index < layers; index++)
    outputs.push(
      scoped(net, `layer_${index + 1}`, () => {
        const context = layerNorm({ name: "norm" })(net, outputs[index]);
        const attention = rowAttention(config.attention.num_heads, {
          name: "attention",
          context,
          ...(groups !== undefined && { groups: { queries: groups, keys: groups } }),
        });
        const seen = attention(net, index === layers - 1 ? encoded : context);
        return addFeedForward(net, net.add(outputs[index], seen), sizesOf(config));
      }),
    );
  return outputs.slice(1);
}

/** Runs a stack on the members alone. The other elements keep their values. */
function runOnMembers(net: Network, isMember: number, stack: Stack, config: StructureConfig): number[] {
  if (stack.layers === 0) return [];
  // Each member gets a row, and all others share one, so the cost follows the number of members.
  const key = net.where(isMember, net.positionOf(net.rowsOf(isMember) as Rows), net.scalar(-1));
  const { link } = net.groupRows(`${net.origin}.members`, net.reshape(key, [1]));
  const encoded = net.segment("mean", stack.encoded, link);
  const groups = net.segment("maximum", isMember, link);
  const outputs = runStack(net, { start: encoded, encoded, layers: stack.layers, groups }, config);
  return outputs.map((output) => net.where(isMember, net.take(output, link), stack.start));
}

/** The output of each layer: the tracker's first, then the calorimeter's, then those in common. */
export function attentionLayers(
  net: Network,
  encoded: number,
  elements: Elements,
  config: StructureConfig,
): number[] {
  const {
    num_tracker_layers = 0,
    num_calo_layers = 0,
    num_common_layers = sizesOf(config).layers,
  } = config.backbone;
  const type = net.reshape(net.gather(elements.raw, 0, [elementColumns.type]), []);
  const isTracker = equals(net, type, trackType);
  const outputs: number[] = [];
  const next = (layers: number): Stack => ({ start: outputs.at(-1) ?? encoded, encoded, layers });
  outputs.push(
    ...scoped(net, "tracker", () => runOnMembers(net, isTracker, next(num_tracker_layers), config)),
  );
  const isCalorimeter = not(net, isTracker);
  outputs.push(
    ...scoped(net, "calorimeter", () => runOnMembers(net, isCalorimeter, next(num_calo_layers), config)),
  );
  return [...outputs, ...runStack(net, next(num_common_layers), config)];
}
