import type { NodeOf, ProgramNode } from "../../program/types.ts";
import { lastAxis, sizeOf } from "../../tensor/shape.ts";
import { lowerGraph } from "../lanes/graph.ts";
import { largestPositions, reduce } from "../lanes/scan.ts";
import { constant, converted, type Tensor } from "../lanes/tensor.ts";
import type { Tile } from "../lanes/tile.ts";
import {
  lowerBinary,
  lowerLookup,
  lowerSelect,
  lowerShiftRight,
  lowerThresholds,
  lowerWrap,
} from "./elementwise.ts";
import { lowerScatter, lowerTake } from "./indexed.ts";
import { lowerMatrix } from "./matrix.ts";
import { elementFor, extremesOf } from "./widths.ts";

/** What the `input` and `state` nodes stand for, and any other tensors that must outlive the graph. */
export type Bindings = Readonly<{
  inputs: readonly Tensor[];
  state: readonly Tensor[];
  kept: readonly Tensor[];
}>;

type Context = Readonly<{
  tile: Tile;
  bindings: Bindings;
  sources: readonly ProgramNode[];
  operands: readonly Tensor[];
  live: () => Tensor[];
}>;

/** A loop whose body works on fixed memory, so that code and working set are those of one slice. */
function lowerMap({ body, shape, ranges }: NodeOf<"map">, { tile, operands, live }: Context): Tensor {
  const { builder } = tile;
  const element = elementFor(ranges);
  const result = tile.allocate(element, sizeOf(shape));
  const kept = [...live(), result];
  tile.stage(() =>
    builder.repeat(shape[0], (slice) => {
      const inputs = operands.map((operand) => {
        const rows = tile.allocate(operand.element, operand.size / shape[0]);
        const read = tile.reader(operand);
        builder.repeat(rows.size, (index) =>
          tile.write(rows, index, read(builder.scaled(slice, rows.size, index))),
        );
        return rows;
      });
      const [last] = lowerNodes(tile, body, [body.length - 1], { inputs, state: [], kept });
      const read = tile.reader(converted(last, element));
      builder.repeat(last.size, (index) =>
        tile.write(result, builder.scaled(slice, last.size, index), read(index)),
      );
    }),
  );
  return result;
}

function lowerOperation(node: ProgramNode, context: Context): Tensor {
  const { tile, bindings, sources, operands } = context;
  const element = elementFor(node.ranges);
  const [first, second, third] = operands;
  switch (node.op) {
    case "input":
      return bindings.inputs[node.port];
    case "state":
      return bindings.state[node.slot];
    case "constant":
      return constant(element, node.values);
    case "rearrange":
      return tile.rearranged(element, operands, node.indices);
    case "binary":
      return lowerBinary(node.kind, element, operands);
    case "select":
      return lowerSelect(element, operands);
    case "shiftRight":
      return lowerShiftRight(node, sources[0].ranges, first);
    case "wrap":
      return lowerWrap(node, first);
    case "matrix":
      return lowerMatrix(tile, node, sources[0], first);
    case "reduce": {
      const terms = node.kind === "add" ? converted(first, element) : first;
      return reduce(tile, terms, lastAxis(sources[0]), (total, value) =>
        tile.builder.arithmetic(node.kind, total, value),
      );
    }
    case "lookup":
      return lowerLookup(tile, node, first);
    case "thresholds":
      return lowerThresholds(tile, node, sources[0].ranges, first);
    case "take":
      return lowerTake(tile, first, { indices: second, length: lastAxis(sources[0]), count: lastAxis(node) });
    case "scatter":
      return lowerScatter(tile, node.kind, element, [first, third], {
        indices: second,
        length: lastAxis(node),
        count: lastAxis(sources[1]),
      });
    case "topK":
      return largestPositions(tile, first, lastAxis(sources[0]), lastAxis(node));
    case "map":
      return lowerMap(node, context);
  }
}

/** Emits the code for one step of `nodes`, and gives the tensors of `roots`. */
export function lowerNodes(
  tile: Tile,
  nodes: readonly ProgramNode[],
  roots: readonly number[],
  bindings: Bindings,
): Tensor[] {
  const kept = [...bindings.inputs, ...bindings.state, ...bindings.kept];
  return lowerGraph(tile, nodes, roots, kept, (node, operands, live) => {
    const element = elementFor(node.ranges);
    const { min, max } = extremesOf(node.ranges);
    if (min === max || operands.some(({ size }) => size === 0)) return constant(element, node.ranges.min);
    const sources = node.operands.map((operand) => nodes[operand]);
    return converted(lowerOperation(node, { tile, bindings, sources, operands, live }), element);
  });
}
