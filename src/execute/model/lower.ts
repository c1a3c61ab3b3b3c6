import { fixed, type Index, KernelBuilder, type Operand, type Value } from "../../kernel/builder.ts";
import { bytesOf, type Element } from "../../kernel/types.ts";
import type { Model, NamedTensor } from "../../model/types.ts";
import { sizeOf } from "../../tensor/shape.ts";
import { eachVector } from "../lanes/flat.ts";
import { chunkEvents, lowerGraph, tileEvents } from "../lanes/graph.ts";
import { constant } from "../lanes/tensor.ts";
import { Tile } from "../lanes/tile.ts";
import { readEvents, writeEvents } from "../lanes/transpose.ts";
import { entryName, type Lowered, type Request } from "../types.ts";
import { lowerModelNode } from "./nodes.ts";

/** Addresses of buffers that hold one event after another. A lane of `alarm` is set if an input is not finite. */
export type ModelPlan = Lowered &
  Readonly<{ inputs: readonly number[]; outputs: readonly number[]; alarm: number; lanes: number }>;

/** WebAssembly cannot fuse a product with a sum. If native code did, results would depend on the engine. */
class UnfusedBuilder extends KernelBuilder {
  override multiplyAdd(left: Value, right: Operand, addend: Operand): Value {
    return this.add(this.multiply(left, right), addend);
  }
}

function findNonFinite(
  builder: KernelBuilder,
  element: Element,
  buffer: number,
  count: Value,
  alarm: Value,
): void {
  eachVector(builder, count, 1, true, ({ at, valid }) => {
    const value = builder.load({ element, vector: true }, at(buffer, element));
    const isBad = builder.convert(builder.isNotFinite(value), "i32");
    builder.assign(alarm, builder.or(alarm, valid ? builder.and(isBad, valid) : isBad));
  });
}

/** The model's constants are already folded. */
export function lowerModel(model: Model, element: Element, { target, chunkBytes }: Request): ModelPlan {
  const builder = new UnfusedBuilder(target);
  const { nodes } = model;
  const largest = nodes.reduce(
    (most, { op, shape }) => (op === "constant" ? most : Math.max(most, sizeOf(shape))),
    1,
  );
  // A float64 vector takes two registers.
  const events = Math.min(
    tileEvents(target.lanes, largest, chunkBytes),
    (16 * target.lanes) / bytesOf(element),
  );
  const tile = new Tile(builder, events);
  const capacity = chunkEvents(events, [...model.inputs, ...model.outputs], chunkBytes);
  const eventBytes = ({ shape }: NamedTensor): number => sizeOf(shape) * bytesOf(element);
  const [inputs, outputs] = [model.inputs, model.outputs].map((ports) =>
    ports.map((port) => builder.memory.reserve(capacity * eventBytes(port) + 8 * target.lanes)),
  );
  const alarm = builder.memory.reserve(4 * target.lanes);

  const emitTile = (event: Index): void => {
    const ports = model.inputs.map((port, index) =>
      readEvents(tile, element, sizeOf(port.shape), builder.scaled(event, eventBytes(port), inputs[index])),
    );
    const results = lowerGraph(
      tile,
      nodes,
      model.outputs.map(({ node }) => node),
      ports,
      (node, operands) => {
        const shapes = node.operands.map((operand) => nodes[operand].shape);
        if (sizeOf(node.shape) === 0) return constant(element, [0], 0);
        return lowerModelNode(node, { tile, element, inputs: ports, shapes, operands });
      },
    );
    model.outputs.forEach((port, index) => {
      writeEvents(tile, results[index], builder.scaled(event, eventBytes(port), outputs[index]));
    });
  };

  builder.entry(entryName, (count) => {
    const found = builder.variable(builder.constant({ element: "i32", vector: true }, 0));
    model.inputs.forEach(({ shape }, index) => {
      findNonFinite(builder, element, inputs[index], builder.multiply(count, sizeOf(shape)), found);
    });
    builder.store(fixed(alarm), found);
    builder.loop(0, count, events, (base) => emitTile({ base, offset: 0 }));
  });
  return { kernel: builder.build(), capacity, tile: events, inputs, outputs, alarm, lanes: target.lanes };
}
