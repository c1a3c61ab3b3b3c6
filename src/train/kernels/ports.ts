import type { KernelBuilder } from "../../kernel/builder.ts";
import { bytesOf, type Element } from "../../kernel/types.ts";
import { type Shape, sizeOf } from "../../tensor/shape.ts";
import { type Extent, rowsIn, type Tensor } from "../graph/tensor.ts";
import type { Feed, Link, Variable } from "../network-graph.ts";
import type { Layouts } from "./layouts.ts";
import type { Layout, Storage } from "./steps.ts";
import { type Arenas, settingNames } from "./update.ts";

/** A tensor as the host sees it: lines of `width` elements, `pitch` apart. */
export type Place = Readonly<{ address: number; width: number; pitch: number; shape: Extent }>;

/** Hands out the memory that the host reads or writes. */
export class Ports {
  readonly arenas: Arenas;
  readonly variables = new Map<Variable, Place>();
  readonly sources = new Map<Feed | Link, Storage>();
  readonly #builder: KernelBuilder;
  readonly #layouts: Layouts;
  readonly #element: Element;
  readonly #unplaced: Storage[] = [];

  constructor(
    builder: KernelBuilder,
    layouts: Layouts,
    { element, optimizer }: Readonly<{ element: Element; optimizer?: object | undefined }>,
    variables: readonly Variable[],
  ) {
    [this.#builder, this.#layouts, this.#element] = [builder, layouts, element];
    let elements = 0;
    for (const variable of variables) {
      const { shape } = variable;
      const [width, pitch] = [layouts.width(shape), layouts.paddedPitch(shape)];
      this.variables.set(variable, { address: elements * bytesOf(element), width, pitch, shape });
      elements += layouts.elements(shape, pitch);
    }
    const reserve = (count: number): number => builder.memory.reserve(count * bytesOf(element));
    const moments = optimizer ? elements : 0;
    this.arenas = {
      values: reserve(elements),
      changes: reserve(elements),
      first: reserve(moments),
      second: reserve(moments),
      inUse: builder.memory.table(element, optimizer ? this.#inUse(elements) : []),
      settings: reserve(settingNames.length),
      norm: reserve(layouts.lanes),
    };
  }

  inArena(arena: "values" | "changes", variable: Variable): Layout {
    const { address, pitch, shape } = this.variables.get(variable) as Place;
    return this.#at(this.arenas[arena] + address, shape, pitch);
  }

  /** A tensor with rows gets its address from `placeRows`. */
  reserve(shape: Extent, pitch = this.#layouts.paddedPitch(shape)): Layout {
    const layout = this.#at(0, shape, pitch);
    if (rowsIn(shape)) this.#unplaced.push(layout.storage);
    else this.#place(layout.storage);
    return layout;
  }

  /** Where a tensor is that no step computes. */
  ofLeaf(tensor: Tensor): Layout | undefined {
    const { shape } = tensor;
    const pitch = this.#layouts.pitchOf(tensor);
    if (tensor.op === "variable") return this.inArena("values", tensor.variable);
    if (tensor.op === "table") {
      const element = tensor.isIndex ? "i32" : this.#element;
      return this.#at(
        this.#builder.memory.table(element, tensor.values, this.#layouts.elements(shape, pitch)),
        shape,
        pitch,
      );
    }
    if (tensor.op !== "feed" && tensor.op !== "link") return undefined;
    const source = tensor.op === "feed" ? tensor.feed : tensor.link;
    const storage = this.sources.get(source) ?? this.reserve(shape, pitch).storage;
    this.sources.set(source, storage);
    return { storage, pitch };
  }

  placeRows(): void {
    for (const storage of this.#unplaced) this.#place(storage);
  }

  #place(storage: Storage): void {
    storage.address = this.#builder.memory.reserve(storage.elements * bytesOf(this.#element));
  }

  #inUse(elements: number): Uint8Array {
    const marks = new Uint8Array(elements);
    for (const { address, width, pitch, shape } of this.variables.values()) {
      const [start, lines] = [address / bytesOf(this.#element), sizeOf(shape as Shape) / width];
      for (let line = 0; line < lines; line++)
        marks.fill(1, start + line * pitch, start + line * pitch + width);
    }
    return marks;
  }

  #at(address: number, shape: Extent, pitch: number): Layout {
    return {
      storage: { address, elements: this.#layouts.elements(shape, pitch), isTemporary: false },
      pitch,
    };
  }
}
