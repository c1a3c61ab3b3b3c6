import { fixed, type Index, KernelBuilder, scalarInt, type Value } from "../../kernel/builder.ts";
import { bytesOf } from "../../kernel/types.ts";
import type { Port, Program, ProgramNode } from "../../program/types.ts";
import { boundsOf } from "../../tensor/integers.ts";
import { sizeOf } from "../../tensor/shape.ts";
import { chunkEvents, tileEvents } from "../lanes/graph.ts";
import { Tile } from "../lanes/tile.ts";
import { readEvents, writeEvents } from "../lanes/transpose.ts";
import { entryName, type Lowered, type Request } from "../types.ts";
import type { CodeLayout } from "./code-buffer.ts";
import { emitDecoder, type OutputBuffers } from "./decode.ts";
import { controlWords, emitEncoder, type InputBuffers } from "./encode.ts";
import type { ExactPorts } from "./exact-ports.ts";
import { lowerNodes } from "./nodes.ts";
import type { Stream } from "./state.ts";
import { lowerStream } from "./stream.ts";
import { elementFor, elementHolding } from "./widths.ts";

/**
 * The entry encodes the inputs that wait as real values. Unless one is in doubt, it then runs the events and
 * decodes their outputs. Every buffer holds one event after another.
 */
export type ProgramPlan = Lowered &
  Readonly<{
    inputs: readonly (InputBuffers & CodeLayout & Readonly<{ hasEncoder: boolean }>)[];
    outputs: readonly (OutputBuffers & CodeLayout)[];
    state: readonly CodeLayout[];
  }>;

/** Rearranged tensors take no memory of their own. */
function largestTensor(nodes: readonly ProgramNode[]): number {
  const sizeOfNode = (node: ProgramNode): number => {
    if (node.op === "rearrange" || node.op === "constant") return 0;
    return Math.max(sizeOf(node.shape), node.op === "map" ? largestTensor(node.body) : 0);
  };
  return nodes.reduce((most, node) => Math.max(most, sizeOfNode(node)), 1);
}

type Buffers = Readonly<{
  inputs: readonly InputBuffers[];
  outputs: readonly OutputBuffers[];
  stream: Stream;
}>;

/** Runs the tile of events that starts at `first`, of `count` in all. */
function emitTile(tile: Tile, program: Program, buffers: Buffers, first: Value, count: Value): void {
  const { builder } = tile;
  const codesOf = (port: Port, { codes, element }: InputBuffers | OutputBuffers): Index =>
    builder.scaled({ base: first, offset: 0 }, sizeOf(port.shape) * bytesOf(element), codes);
  const inputs = program.inputs.map((port, index) =>
    readEvents(tile, buffers.inputs[index].element, sizeOf(port.shape), codesOf(port, buffers.inputs[index])),
  );
  const roots = program.outputs.map(({ node }) => node);
  const results =
    program.state.length > 0
      ? lowerStream(tile, buffers.stream, program, inputs, builder.subtract(count, first))
      : lowerNodes(tile, program.nodes, roots, { inputs, state: [], kept: [] });
  program.outputs.forEach((port, index) => {
    writeEvents(tile, results[index], codesOf(port, buffers.outputs[index]));
  });
}

/** `program` is that of the `ports`, or its equal in limbs. */
export function lowerProgram(
  program: Program,
  { program: source, decodings }: ExactPorts,
  { target, chunkBytes }: Request,
): ProgramPlan {
  const builder = new KernelBuilder(target);
  const { memory } = builder;
  const events = tileEvents(target.lanes, largestTensor(program.nodes), chunkBytes);
  const tile = new Tile(builder, events);
  const capacity = chunkEvents(events, [...program.inputs, ...program.outputs], chunkBytes);
  const buffer = ({ shape }: Port, bytes: number): number =>
    memory.reserve((capacity * sizeOf(shape) + target.lanes) * bytes);
  const limbsOf = (kind: "inputs" | "outputs" | "state", index: number): number =>
    sizeOf(program[kind][index].shape) / sizeOf(source[kind][index].shape);
  const inputs = program.inputs.map((port, index) => {
    const element = elementHolding(boundsOf(port));
    return {
      element,
      limbs: limbsOf("inputs", index),
      reals: buffer(port, 8),
      codes: buffer(port, bytesOf(element)),
      doubts: buffer(port, 4),
      control: memory.reserve(4 * Object.keys(controlWords).length),
    };
  });
  const outputs = program.outputs.map((port, index) => {
    const element = elementFor(program.nodes[port.node].ranges);
    return {
      element,
      limbs: limbsOf("outputs", index),
      codes: buffer(port, bytesOf(element)),
      reals: buffer(port, 8),
    };
  });
  const single = new Tile(builder, 1);
  const state = program.state.map(({ ranges, shape }) => single.allocate(elementFor(ranges), sizeOf(shape)));
  const stream = { tile: single, state };
  let hasEncoder: boolean[] = [];
  builder.entry(entryName, (requested) => {
    hasEncoder = source.inputs.map(
      (port, index) => inputs[index].limbs === 1 && emitEncoder(builder, port, inputs[index]),
    );
    const count = inputs.reduce((total, { control }) => {
      const [doubtful, notFinite] = [controlWords.doubtful, controlWords.notFinite].map((word) =>
        builder.load(scalarInt, fixed(control + 4 * word)),
      );
      return builder.and(total, builder.compare("equal", builder.or(doubtful, notFinite), 0));
    }, requested);
    builder.loop(0, count, events, (first) =>
      emitTile(tile, program, { inputs, outputs, stream }, first, count),
    );
    outputs.forEach((buffers, index) => {
      emitDecoder(builder, decodings[index], buffers, count);
    });
  });
  return {
    kernel: builder.build(),
    capacity,
    tile: events,
    inputs: inputs.map((buffers, index) => ({ ...buffers, hasEncoder: hasEncoder[index] })),
    outputs,
    state: state.map(({ addresses, element }, slot) => ({
      codes: addresses[0],
      element,
      limbs: limbsOf("state", slot),
    })),
  };
}
