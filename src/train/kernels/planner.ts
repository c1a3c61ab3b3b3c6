import { alongAxes, compose, identityMap, resolve } from "../graph/index-map.ts";
import {
  type Combination,
  type Extent,
  type IndexMap,
  identities,
  longAxes,
  rowsIn,
  type Tensor,
} from "../graph/tensor.ts";
import type { Layouts } from "./layouts.ts";
import type { Access, Argument, Expression, Layout, Loop, Step } from "./steps.ts";

/** A step's loops, and how they move along the axes of a tensor. */
type Space = Readonly<{ loops: readonly Loop[]; map: IndexMap }>;

/** Loops over `axes`, less those of length 1. There is always one loop. */
function spaceOf(shape: Extent, axes: readonly number[] = [...shape.keys()]): Space {
  const long = axes.filter((axis) => shape[axis] !== 1);
  if (long.length === 0) return { loops: [{ count: 1 }], map: alongAxes([undefined], shape.length) };
  const loops = long
    .map((axis) => shape[axis])
    .map((length) => (typeof length === "number" ? { count: length } : { count: 1, rows: length }));
  return { loops, map: alongAxes(long, shape.length) };
}

function linear(
  { moves, offsets }: IndexMap,
  strides: readonly number[],
): Pick<Access, "offset" | "strides"> {
  return {
    offset: offsets.reduce((total, offset, axis) => total + offset * strides[axis], 0),
    strides: moves.map((move) => (move ? move.step * strides[move.axis] : 0)),
  };
}

/** Writes the steps for stored tensors, which must be added oldest first. */
export class Planner {
  readonly steps: Step[] = [];
  readonly placed = new Map<Tensor, Layout>();
  readonly #layouts: Layouts;
  readonly #results = new Map<Tensor, readonly Layout[]>();
  #expressions = new Map<string, Expression>();

  constructor(layouts: Layouts) {
    this.#layouts = layouts;
  }

  /** `given` is where the tensor must go, or where it already is if nothing computes it. */
  add(tensor: Tensor, given: Layout | undefined): void {
    if (tensor.op === "call") {
      this.steps.push(this.#callStep(tensor));
      return;
    }
    if (tensor.op === "result") {
      this.placed.set(tensor, (this.#results.get(tensor.operands[0]) as Layout[])[tensor.place]);
      return;
    }
    const [pitch, shared] = [this.#layouts.pitchOf(tensor), this.#layouts.sharedBy(tensor)];
    if (shared) {
      this.placed.set(tensor, { storage: this.#layoutOf(shared).storage, pitch });
      return;
    }
    const layout = given ?? this.#layouts.temporary(tensor.shape, pitch);
    this.steps.push(...this.#stepsOf(tensor, layout));
    this.placed.set(tensor, layout);
  }

  #callStep(tensor: Extract<Tensor, { op: "call" }>): Step {
    const [layouts, { routine, shapes }] = [this.#layouts, tensor];
    const isHost = "compute" in routine;
    const placed = shapes.map((shape) =>
      layouts.temporary(shape, isHost ? layouts.width(shape) : layouts.paddedPitch(shape)),
    );
    this.#results.set(tensor, placed);
    const results = placed.map(({ storage, pitch }, at): Argument => {
      const strides = layouts.strides(shapes[at], pitch);
      return {
        access: { storage, offset: 0, strides, isIndex: isHost && !!routine.isIndex },
        shape: shapes[at],
      };
    });
    const operands = tensor.operands.map((operand) => ({
      access: this.#access(operand, identityMap(operand.shape)),
      shape: operand.shape,
    }));
    const sizes = isHost ? [] : (routine.scratch?.((rows) => layouts.room(rows), layouts.lanes) ?? []);
    const scratch = sizes.map((size) => ({
      storage: layouts.temporary([size], size).storage,
      offset: 0,
      strides: [],
    }));
    return {
      tensor,
      loops: [],
      destination: results[0].access,
      value: { kind: "literal", value: 0 },
      call: { routine, operands, results, scratch },
    };
  }

  #stepsOf(tensor: Tensor, layout: Layout): Step[] {
    const [source] = tensor.operands;
    const strides = this.#layouts.strides(tensor.shape, layout.pitch);
    const into = (map: IndexMap, from = strides): Access => ({
      storage: layout.storage,
      ...linear(map, from),
    });
    const step = (
      of: Tensor,
      { loops, map }: Space,
      destination: Access,
      accumulates?: Combination,
    ): Step => {
      this.#expressions = new Map();
      return { tensor, loops, destination, value: this.#express(of, map), accumulates };
    };
    const clear = (combination: Combination): Step => {
      const { loops, map } = spaceOf(tensor.shape);
      return {
        tensor,
        loops,
        destination: into(map),
        value: { kind: "literal", value: identities[combination] },
      };
    };
    switch (tensor.op) {
      case "feed":
      case "link":
      case "variable":
      case "table":
        return [];
      case "reshape": {
        const space = spaceOf(source.shape);
        return [
          step(
            source,
            space,
            into(space.map, this.#layouts.strides(source.shape, this.#layouts.width(source.shape))),
          ),
        ];
      }
      case "reduce":
      case "contract": {
        const space = spaceOf(source.shape, [...new Set([...tensor.kept, ...source.shape.keys()])]);
        const destination = into(
          space.map,
          source.shape.map((_, axis) => strides[tensor.kept.indexOf(axis)] ?? 0),
        );
        const combination = tensor.op === "reduce" ? tensor.combination : "add";
        // Rows come a block at a time, so a sum over them builds up in its destination.
        const accumulates = rowsIn(source.shape) && !rowsIn(tensor.shape) ? combination : undefined;
        const first = accumulates ? [clear(accumulates)] : [];
        if (tensor.op === "reduce")
          return [...first, { ...step(source, space, destination, accumulates), reduces: combination }];
        const [scalars, vectors] = tensor.operands.map((operand) => this.#access(operand, space.map));
        const result: Expression = { kind: "load", access: destination };
        const product = { scalars, vectors, result };
        return [...first, { tensor, loops: space.loops, destination, value: result, accumulates, product }];
      }
      case "fold": {
        const parts = tensor.operands.map((part, at) => {
          const space = spaceOf(part.shape);
          return step(part, space, into(compose(space.map, tensor.maps[at])), tensor.combination);
        });
        return [clear(tensor.combination), ...parts];
      }
      case "scatter": {
        const space = spaceOf(source.shape);
        const destination = this.#indexed(layout, tensor.shape, space.map, tensor.axis, tensor.operands[1]);
        return [clear(tensor.combination), step(source, space, destination, tensor.combination)];
      }
      default: {
        const space = spaceOf(tensor.shape);
        return [step(tensor, space, into(space.map))];
      }
    }
  }

  #layoutOf(tensor: Tensor): Layout {
    return this.placed.get(tensor) as Layout;
  }

  #access(tensor: Tensor, seen: IndexMap): Access {
    const { base, map } = resolve(tensor, seen);
    const { storage, pitch } = this.#layoutOf(base);
    const call = base.op === "result" ? base.operands[0] : undefined;
    const isIndex = call?.op === "call" && "compute" in call.routine && !!call.routine.isIndex;
    return { storage, isIndex, ...linear(map, this.#layouts.strides(base.shape, pitch)) };
  }

  /** An access to `layout`, in which the position on `axis` goes through `index`. */
  #indexed(
    { storage, pitch }: Layout,
    shape: Extent,
    seen: IndexMap,
    axis: number,
    index: Tensor,
    within = identityMap(shape),
  ): Access {
    const { offset, strides } = linear(within, this.#layouts.strides(shape, pitch));
    const indexStrides = this.#layouts.strides(index.shape, this.#layoutOf(index).pitch);
    const direct = linear(seen, strides.toSpliced(axis, 1, ...indexStrides.map(() => 0)));
    const position = linear(seen, strides.map(() => 0).toSpliced(axis, 1, ...indexStrides));
    const lookup = {
      index: { storage: this.#layoutOf(index).storage, ...position, isIndex: true },
      stride: strides[axis],
    };
    return { storage, offset: offset + direct.offset, strides: direct.strides, lookup };
  }

  #express(tensor: Tensor, seen: IndexMap): Expression {
    const { base, map } = resolve(tensor, seen);
    const key = JSON.stringify([base.id, map]);
    const expression = this.#expressions.get(key) ?? this.#expressBase(base, map);
    this.#expressions.set(key, expression);
    return expression;
  }

  #expressBase(tensor: Tensor, map: IndexMap): Expression {
    if (tensor.op === "literal") return { kind: "literal", value: tensor.value };
    if (this.placed.has(tensor)) return { kind: "load", access: this.#access(tensor, map) };
    if (tensor.op === "map") {
      const operands = tensor.operands.map((operand) => this.#express(operand, map));
      return { kind: "apply", emit: tensor.emit, cost: tensor.cost, operands };
    }
    if (tensor.op === "take") {
      const { base, map: within } = resolve(tensor.operands[0]);
      return {
        kind: "load",
        access: this.#indexed(this.#layoutOf(base), base.shape, map, tensor.axis, tensor.operands[1], within),
      };
    }
    if (tensor.op !== "noise") throw new Error(`A ${tensor.op} was not stored`);
    const strides = this.#layouts.strides(tensor.shape, this.#layouts.width(tensor.shape));
    const access = { storage: { elements: 0, address: 0, isTemporary: false }, ...linear(map, strides) };
    return {
      kind: "noise",
      access,
      salt: tensor.salt,
      rows: rowsIn(tensor.shape),
      rowSize: strides[longAxes(tensor.shape)[0]],
    };
  }
}
