import type { Port } from "../../program/types.ts";
import { sizeOf } from "../../tensor/shape.ts";
import { nameDesign } from "../identifiers.ts";
import { portWidth, type Timed } from "../rtl/design.ts";
import { textOf } from "../text.ts";

/** The integer codes of one event, as [port][element]. */
export type Codes = readonly (readonly bigint[])[];

/** Runs events in order, starting from the state after a reset. */
export type Emulate = (events: readonly Codes[]) => readonly Codes[];

export type BenchPort = Readonly<{ name: string; width: number; elementBits: number; isScalar: boolean }>;

/** A module under test. Its clock is `clk`, which is not listed. */
export type Unit = Readonly<{ module: string; inputs: readonly BenchPort[]; outputs: readonly BenchPort[] }>;

/** One flat word for each port. An output with no expected word may hold anything. */
export type Cycle = Readonly<{
  inputs: readonly bigint[];
  expected: readonly (bigint | undefined)[];
  /** What is happening, for the message when the outputs differ. */
  context: string;
}>;

/** `got` is in binary, and may hold the digits of unknown levels. */
export type Mismatch = Readonly<{ row: number; output: number; element: number; got: string }>;

export function flag(name: string): BenchPort {
  return { name, width: 1, elementBits: 1, isScalar: true };
}

export function topUnit({ program }: Timed): Unit {
  const { top, inputPorts, outputPorts } = nameDesign(program);
  const benchPort = (name: string, port: Port): BenchPort => {
    const elementBits = port.bits * sizeOf(port.shape) === 0 ? 1 : port.bits;
    return { name, width: portWidth(port), elementBits, isScalar: false };
  };
  return {
    module: top,
    inputs: [
      flag("rst"),
      flag("in_valid"),
      ...program.inputs.map((port, index) => benchPort(inputPorts[index], port)),
    ],
    outputs: [
      flag("out_valid"),
      ...program.outputs.map((port, index) => benchPort(outputPorts[index], port)),
    ],
  };
}

/** Element 0 goes into the lowest bits. Halving keeps the work near linear for very wide ports. */
function packCodes(codes: readonly bigint[], bits: number, start = 0, end = codes.length): bigint {
  if (end - start <= 1) return BigInt.asUintN(bits, codes[start] ?? 0n);
  const middle = (start + end) >> 1;
  return (
    packCodes(codes, bits, start, middle) |
    (packCodes(codes, bits, middle, end) << BigInt(bits * (middle - start)))
  );
}

export function packEvent(event: Codes, ports: readonly Port[]): bigint[] {
  return ports.map((port, index) => packCodes(event[index], port.bits));
}

export type Field = BenchPort & Readonly<{ low: number; high: number }>;

/** From the lowest bit up, a row holds the expected outputs, the inputs, a check bit for each output and a 1. */
export type RowLayout = Readonly<{
  outputs: Field[];
  inputs: Field[];
  outputWidth: number;
  firstCheck: number;
  marker: number;
  width: number;
}>;

export function layOutRow(unit: Unit): RowLayout {
  let next = 0;
  const place = (port: BenchPort): Field => {
    next += port.width;
    return { ...port, low: next - port.width, high: next - 1 };
  };
  const outputs = unit.outputs.map(place);
  const outputWidth = next;
  const inputs = unit.inputs.map(place);
  const marker = next + outputs.length;
  return { outputs, inputs, outputWidth, firstCheck: next, marker, width: 4 * Math.ceil((marker + 1) / 4) };
}

/** One hexadecimal row for each clock cycle. */
export function printVectors(unit: Unit, cycles: readonly Cycle[]): string {
  const { outputs, inputs, firstCheck, marker } = layOutRow(unit);
  const rows = cycles.map((cycle) => {
    let row = 1n << BigInt(marker);
    for (const [index, { low }] of inputs.entries()) row |= cycle.inputs[index] << BigInt(low);
    for (const [index, word] of cycle.expected.entries()) {
      if (word !== undefined)
        row |= (word << BigInt(outputs[index].low)) | (1n << BigInt(firstCheck + index));
    }
    return row.toString(16);
  });
  return textOf(rows);
}

/** Every bench ends by printing either this, or a line that `readMismatch` understands. */
export function passLine(rows: number): string {
  return `PASSED ${rows} rows`;
}

export function readMismatch(output: string): Mismatch | undefined {
  const match = /MISMATCH row (\d+) output (\d+) \w+ element (\d+) got (\S+)/.exec(output);
  return match
    ? { row: Number(match[1]), output: Number(match[2]), element: Number(match[3]), got: match[4] }
    : undefined;
}
