/**
 * Emits each step as a function that reads its addresses from a list. Equal layers then share their code,
 * and a kernel with room for more rows is the same text, which need not be compiled again.
 */

import { fixed, type Index, type KernelBuilder, scalarInt, type Value } from "../../kernel/builder.ts";
import { bytesOf, type Element } from "../../kernel/types.ts";
import type { Frame, KernelRoutine, Stored } from "../graph/routine.ts";
import type { Rows } from "../network-graph.ts";
import { type Blocks, type Chain, rowStride } from "./chains.ts";
import { emitElementwise, emitReduction } from "./elementwise.ts";
import { coalesced, Nest, type Position } from "./nest.ts";
import { emitProduct } from "./product.ts";
import { type Access, type Argument, accessesOf, type Call, type Step } from "./steps.ts";

/** Each kind of rows has three integers: how many the thread has, how many precede them, and where its starts are. */
export const rowFields = { count: 0, before: 1, starts: 2 } as const;

export class StepEmitter implements Frame {
  readonly builder: KernelBuilder;
  readonly element: Element;
  readonly rows: ReadonlyMap<Rows, number>;
  readonly noiseKey: number;
  /** These hold the address of the list, and of the running step's part of it. */
  readonly #list: Index;
  readonly #cursor: Index;
  /** These hold the first row of the block at hand, and its number of rows. */
  readonly #blockStart: Index;
  readonly #blockCount: Index;
  readonly #entries: (Access | number)[] = [];
  #first = 0;

  constructor(builder: KernelBuilder, element: Element, kinds: readonly Rows[]) {
    [this.builder, this.element] = [builder, element];
    this.rows = new Map(kinds.map((kind) => [kind, builder.memory.reserve(12)]));
    this.noiseKey = builder.memory.reserve(4);
    [this.#list, this.#cursor, this.#blockStart, this.#blockCount] = [4, 4, 4, 4].map((bytes) =>
      fixed(builder.memory.reserve(bytes)),
    );
  }

  readonly countOf = (rows: Rows): Value => this.#field(rows, "count");

  readonly rowsBefore = (rows: Rows): Value => this.#field(rows, "before");

  readonly startOf = (rows: Rows, event: Value): Value =>
    this.builder.load(scalarInt, {
      base: this.builder.multiplyAdd(event, 4, this.#field(rows, "starts")),
      offset: 0,
    });

  readonly noiseKeyWith = (salt: number): Value =>
    this.builder.add(this.builder.load(scalarInt, fixed(this.noiseKey)), this.#listed(salt));

  emitPhase(chains: readonly Chain[]): void {
    this.#moveCursor(this.#list, this.#entries.length);
    for (const { steps, blocks } of chains) {
      const emitSteps = (): void => {
        for (const step of steps) this.#emitFunction(() => this.#emitStep(step, blocks));
      };
      if (blocks) this.#eachBlock(blocks, emitSteps);
      else emitSteps();
    }
  }

  /** Call it once all tensors have their addresses. */
  writeList(): void {
    const { memory } = this.builder;
    const addressOf = (access: Access): number =>
      access.storage.address + access.offset * this.#bytesOf(access);
    const values = this.#entries.map((entry) => (typeof entry === "number" ? entry : addressOf(entry)));
    memory.fill(this.#list.offset, "i32", [memory.table("i32", values)]);
  }

  #moveCursor(from: Index, entries: number): void {
    this.builder.store(this.#cursor, this.builder.add(this.builder.load(scalarInt, from), 4 * entries));
  }

  #listed(entry: Access | number): Value {
    const known = this.#entries.indexOf(entry, this.#first);
    return this.#entryAt(known < 0 ? this.#entries.push(entry) - 1 : known);
  }

  #entryAt(place: number): Value {
    const base = this.builder.load(scalarInt, this.#cursor);
    return this.builder.load(scalarInt, { base, offset: 4 * (place - this.#first) });
  }

  #field(rows: Rows, name: keyof typeof rowFields): Value {
    const base = this.#listed(this.rows.get(rows) as number);
    return this.builder.load(scalarInt, { base, offset: 4 * rowFields[name] });
  }

  #emitFunction(emit: () => void): void {
    this.builder.outline(() => {
      this.#first = this.#entries.length;
      emit();
      this.#moveCursor(this.#cursor, this.#entries.length - this.#first);
    });
  }

  #eachBlock({ rows, size }: Blocks, emit: () => void): void {
    const { builder } = this;
    const count = builder.load(scalarInt, fixed((this.rows.get(rows) as number) + 4 * rowFields.count));
    builder.loop(0, count, size, (start) => {
      builder.store(this.#blockStart, start);
      builder.store(this.#blockCount, builder.arithmetic("minimum", builder.subtract(count, start), size));
      this.#moveCursor(this.#list, this.#entries.length);
      emit();
    });
    this.#moveCursor(this.#list, this.#entries.length);
  }

  /** Where an access starts in the block at hand. */
  #startIn({ local }: Blocks, step: Step, access: Access): Value {
    const { builder } = this;
    const [address, stride] = [this.#listed(access), rowStride(step, access) * this.#bytesOf(access)];
    if (stride === 0) return address;
    // Listed, so that steps share code whether or not their tensors are local.
    const moves = this.#entryAt(this.#entries.push(local.has(access.storage) ? 0 : stride) - 1);
    return builder.multiplyAdd(builder.load(scalarInt, this.#blockStart), moves, address);
  }

  #bytesOf({ isIndex }: Access): number {
    return isIndex ? 4 : bytesOf(this.element);
  }

  #emitStep(step: Step, blocks: Blocks | undefined): void {
    const start = new Map(
      accessesOf(step).map((access) => {
        const base = blocks ? this.#startIn(blocks, step, access) : this.#listed(access);
        return [access, { base, offset: 0 }];
      }),
    );
    if (step.call) {
      this.#emitCall(step.call as Call<KernelRoutine>, start);
      return;
    }
    const countOf = blocks ? (): Value => this.builder.load(scalarInt, this.#blockCount) : this.countOf;
    const nest = new Nest({ ...this, countOf }, coalesced(step), start);
    if (step.product) emitProduct(nest, step.product);
    else if (step.reduces) emitReduction(nest, step.reduces);
    else emitElementwise(nest);
  }

  #emitCall({ routine, operands, results, scratch }: Call<KernelRoutine>, start: Position): void {
    const stored = ({ access, shape }: Argument): Stored => ({
      address: start.get(access) as Index,
      shape,
      strides: access.strides,
    });
    routine.emit({
      ...this,
      operands: operands.map(stored),
      results: results.map(stored),
      scratch: scratch.map((access) => start.get(access) as Index),
    });
  }
}
