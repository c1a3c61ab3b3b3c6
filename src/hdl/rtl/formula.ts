import type { TruthTable } from "../../hardware/netlist/types.ts";
import { upTo } from "../../tensor/lists.ts";

export type Gate = "and" | "or" | "xor";

/** A function of a LUT's inputs, by their places. */
export type Formula = Readonly<
  | { op: "constant"; isHigh: boolean }
  | { op: "input"; place: number; isInverted: boolean }
  | { op: Gate; left: Formula; right: Formula }
  | { op: "choice"; select: Formula; high: Formula; low: Formula }
>;

/** Rows of a truth table as "0" and "1", over the inputs that are left. */
type Rows = Readonly<{ places: readonly number[]; levels: string }>;

function cofactor({ places, levels }: Rows, index: number, level: number): Rows {
  const kept = [...levels].filter((_, row) => ((row >> index) & 1) === level);
  return { places: places.toSpliced(index, 1), levels: kept.join("") };
}

function peel(rows: Rows, index: number): Formula | undefined {
  const [low, high] = [cofactor(rows, index, 0), cofactor(rows, index, 1)];
  const input = (isInverted: boolean): Formula => ({ op: "input", place: rows.places[index], isInverted });
  const gate = (op: Gate, isInverted: boolean, rest: Rows): Formula | undefined => {
    const right = decompose(rest);
    if (right?.op !== "constant") return right && { op, left: input(isInverted), right };
    return input(low.levels[0] === "1");
  };
  if (low.levels === high.levels) return decompose(low);
  if (!low.levels.includes("1")) return gate("and", false, high);
  if (!high.levels.includes("1")) return gate("and", true, low);
  if (!high.levels.includes("0")) return gate("or", false, low);
  if (!low.levels.includes("0")) return gate("or", true, high);
  return [...low.levels].every((level, row) => level !== high.levels[row])
    ? gate("xor", false, low)
    : undefined;
}

function choose(rows: Rows, index: number): Formula | undefined {
  const [low, high] = [0, 1].map((level) => decompose(cofactor(rows, index, level)));
  if (!low || !high || (low.op !== "input" && high.op !== "input")) return undefined;
  return { op: "choice", select: { op: "input", place: rows.places[index], isInverted: false }, high, low };
}

function decompose(rows: Rows): Formula | undefined {
  if (!/01|10/.test(rows.levels)) return { op: "constant", isHigh: rows.levels[0] === "1" };
  for (const split of rows.places.length <= 4 ? [peel, choose] : [peel]) {
    for (let index = 0; index < rows.places.length; index++) {
      const formula = split(rows, index);
      if (formula) return formula;
    }
  }
  return undefined;
}

/** Short formulas for the truth tables of one module. Tables that have none are named, to be indexed. */
export class TruthTables {
  readonly named: { name: string; rows: number; table: TruthTable }[] = [];
  readonly #known = new Map<string, Formula | string>();
  readonly #fresh: (wanted: string) => string;

  constructor(fresh: (wanted: string) => string) {
    this.#fresh = fresh;
  }

  /** A formula, or else the name of the table. */
  express(inputCount: number, table: TruthTable): Formula | string {
    const rows = 2 ** inputCount;
    const digits = table.toString(2).padStart(rows, "0");
    let known = this.#known.get(digits);
    if (known !== undefined) return known;
    const places = upTo(inputCount);
    known =
      decompose({ places, levels: [...digits].reverse().join("") }) ??
      this.#fresh(`truth${this.named.length}`);
    if (typeof known === "string") this.named.push({ name: known, rows, table });
    this.#known.set(digits, known);
    return known;
  }
}
