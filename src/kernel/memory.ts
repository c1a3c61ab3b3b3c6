import { InputError } from "../tensor/errors.ts";
import type { Element, Kernel } from "./types.ts";

export type Numbers = ArrayLike<number | bigint>;
export type ElementArray = Int32Array | BigInt64Array | Float32Array | Float64Array;

export const arrayTypes = { i32: Int32Array, i64: BigInt64Array, f32: Float32Array, f64: Float64Array };

export const alignment = 64;
/** Vector loads may read this far past the last thing reserved. */
const slackBytes = 256;
const pageBytes = 65536;
/** Addresses are signed 32-bit numbers. */
const maxBytes = 2 ** 31 - pageBytes;

/** Integers that do not fit keep their low bits. */
function arrayOf(element: Element, values: Numbers): ElementArray {
  const array = new arrayTypes[element](values.length);
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    if (element === "i64") array[index] = BigInt(value);
    else if (typeof value === "number") array[index] = value;
    else array[index] = Number(element === "i32" ? BigInt.asIntN(32, value) : value);
  }
  return array;
}

/** Hands out the addresses of a kernel's memory. */
export class MemoryPlan {
  readonly tables: { address: number; bytes: Uint8Array }[] = [];
  #end = 0;

  get bytes(): number {
    return this.#end + slackBytes;
  }

  reserve(bytes: number): number {
    const address = this.#end;
    this.#end += Math.ceil(bytes / alignment) * alignment;
    if (this.bytes <= maxBytes) return address;
    const reason = "its tensors need more than 2 GiB of working memory";
    throw new InputError("the design", reason, "Make its largest layers smaller, or run it in parts.");
  }

  /** Zeros fill the table up to `length`. */
  table(element: Element, values: Numbers, length = values.length): number {
    const address = this.reserve(length * arrayTypes[element].BYTES_PER_ELEMENT);
    this.fill(address, element, values);
    return address;
  }

  /** Says what reserved memory holds at the start. */
  fill(address: number, element: Element, values: Numbers): void {
    this.tables.push({ address, bytes: new Uint8Array(arrayOf(element, values).buffer) });
  }
}

/** Native code uses a WebAssembly memory too, because it is aligned and never moves. */
export function createMemory(kernel: Kernel, shared: boolean): WebAssembly.Memory {
  const pages = Math.ceil(kernel.memoryBytes / pageBytes);
  const memory = new WebAssembly.Memory({ initial: pages, maximum: pages, shared });
  const view = new Uint8Array(memory.buffer);
  for (const { address, bytes } of kernel.tables) view.set(bytes, address);
  return memory;
}
