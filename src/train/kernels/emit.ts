/** Emits each step as a function of its own. */

import { fixed, type Index, scalarInt, type Value } from "../../kernel/builder.ts";
import { bytesOf } from "../../kernel/types.ts";
import type { KernelRoutine, Stored } from "../graph/routine.ts";
import type { Rows } from "../network-graph.ts";
import { emitElementwise, emitReduction } from "./elementwise.ts";
import { coalesced, type Frame, Nest, type Position } from "./nest.ts";
import { emitProduct } from "./product.ts";
import { type Argument, accessesOf, type Call, type Step } from "./steps.ts";

export class StepEmitter {
  readonly #frame: Frame;

  constructor(frame: Frame) {
    this.#frame = frame;
  }

  emit(step: Step): void {
    this.#frame.builder.outline(() => {
      const start = this.#startOf(step);
      if (step.call) {
        this.#emitCall(step.call as Call<KernelRoutine>, start);
        return;
      }
      const nest = new Nest(this.#frame, coalesced(step), start);
      if (step.product) emitProduct(nest, step.product);
      else if (step.reduces) emitReduction(nest, step.reduces);
      else emitElementwise(nest);
    });
  }

  #startOf(step: Step): Position {
    const { element } = this.#frame;
    return new Map(
      accessesOf(step).map((access) => [
        access,
        fixed(access.storage.address + access.offset * (access.isIndex ? 4 : bytesOf(element))),
      ]),
    );
  }

  #emitCall({ routine, operands, results, scratch }: Call<KernelRoutine>, start: Position): void {
    const { builder, element, rows, cursor } = this.#frame;
    const stored = ({ access, shape }: Argument): Stored => ({
      address: start.get(access) as Index,
      shape,
      strides: access.strides,
    });
    const field = (kind: Rows, offset: number): Value =>
      builder.load(scalarInt, fixed((rows.get(kind) as number) + offset));
    routine.emit({
      builder,
      element,
      operands: operands.map(stored),
      results: results.map(stored),
      scratch: scratch.map((access) => start.get(access) as Index),
      cells: fixed(cursor + 64),
      countOf: (kind) => field(kind, 0),
      startOf: (kind, event) =>
        builder.load(scalarInt, { base: builder.multiplyAdd(event, 4, field(kind, 8)), offset: 0 }),
    });
  }
}
