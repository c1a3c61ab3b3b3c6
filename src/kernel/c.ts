import { preludeFor } from "./c-prelude.ts";
import {
  type Address,
  bytesOf,
  type Element,
  type Instruction,
  type InstructionOf,
  isFloat,
  type Kernel,
  type KernelFunction,
  maskOf,
  type Operator,
  type Register,
  type Target,
} from "./types.ts";

type Apply = InstructionOf<"apply">;
type OperatorSymbols = Partial<Record<Operator, string>>;

const infix: OperatorSymbols = {
  add: "+",
  subtract: "-",
  multiply: "*",
  divide: "/",
  and: "&",
  or: "|",
  xor: "^",
  shiftLeft: "<<",
  shiftRight: ">>",
};
const comparisons: OperatorSymbols = { less: "<", lessOrEqual: "<=", equal: "==" };
const builtins: OperatorSymbols = {
  absolute: "fabs",
  squareRoot: "sqrt",
  floor: "floor",
  nearest: "rint",
  popCount: "popcount",
};

const nameOf = ({ id }: Register): string => `r${id}`;
const typeOf = ({ element, vector }: Register): string => (vector ? `v${element}` : element);

function literal(element: Element, value: number | bigint): string {
  if (!isFloat(element)) return `(${element})${BigInt.asUintN(8 * bytesOf(element), BigInt(value))}ull`;
  const number = Number(value);
  if (Number.isNaN(number)) return `(${element})__builtin_nan("")`;
  const sign = number < 0 || Object.is(number, -0) ? "-" : "";
  return `(${element})${sign}${Number.isFinite(number) ? Math.abs(number).toExponential() : "__builtin_inf()"}`;
}

function place(type: string, { base, offset }: Address): string {
  return `*(${type} *)(memory + ${base ? `${nameOf(base)} + ` : ""}${offset})`;
}

function listOf(length: number, item: (lane: number) => string | number): string {
  return Array.from({ length }, (_, lane) => item(lane)).join(", ");
}

function splat(result: Register, scalar: string, lanes: number): string {
  const count = (4 * lanes) / bytesOf(result.element);
  return `({ ${result.element} s = ${scalar}; (${typeOf(result)}){${listOf(count, () => "s")}}; })`;
}

function scalarExpression({ operator, result, operands }: Apply): string {
  const [a, b, c] = operands.map(nameOf);
  switch (operator) {
    case "minimum":
    case "maximum":
      return `${a} ${operator === "minimum" ? "<" : ">"} ${b} ? ${a} : ${b}`;
    case "select":
      return `${a} ? ${b} : ${c}`;
    case "multiplyAdd":
      return `${a} * ${b} + ${c}`;
    case "convert":
      return `(${result.element})${a}`;
    case "bitCast":
      return `*(${result.element} *)&${a}`;
    default:
      if (!builtins[operator]) throw new TypeError(`no ${operator} for scalars`);
      return `__builtin_${builtins[operator]}(${a})`;
  }
}

function vectorExpression({ operator, result, operands }: Apply, lanes: number): string {
  const names = operands.map(nameOf);
  const [a, b] = names;
  const type = typeOf(result);
  switch (operator) {
    case "splat":
      return splat(result, a, lanes);
    case "bitCast":
      return `(${type})${a}`;
    case "select":
      return `SELECT(${type}, v${maskOf(result.element)}, ${names.join(", ")})`;
    case "convert":
      return `__builtin_convertvector(${a}, ${type})`;
    case "widenLow":
    case "widenHigh": {
      const half = `(halves_${operands[0].element}){${a}}.half[${operator === "widenLow" ? 0 : 1}]`;
      return `__builtin_convertvector(${half}, ${type})`;
    }
    case "narrow":
      if (result.element === "i32")
        return `SHUFFLE((vi32)${a}, (vi32)${b}, ${listOf(lanes, (lane) => 2 * lane)})`;
      return `(halves_f32){.half = {${names.map((name) => `__builtin_convertvector(${name}, hf32)`).join(", ")}}}.whole`;
    case "zipLow":
    case "zipHigh": {
      const first = operator === "zipLow" ? 0 : lanes / 2;
      return `SHUFFLE(${a}, ${b}, ${listOf(lanes, (lane) => first + (lane >> 1) + (lane & 1) * lanes)})`;
    }
    default:
      return `${operator}_${type}(${names.join(", ")})`;
  }
}

function applied(instruction: Apply, lanes: number): string {
  const { operator, result, operands } = instruction;
  const [a, b, c] = operands.map(nameOf);
  const type = typeOf(result);
  if (operator === "copy") return a;
  if (infix[operator]) return `${a} ${infix[operator]} ${b}`;
  if (comparisons[operator])
    return `${result.vector ? "" : "-"}(${type})(${a} ${comparisons[operator]} ${b})`;
  if (operator === "multiplyAdd" && !isFloat(result.element)) return `${a} * ${b} + ${c}`;
  if (operator === "shiftRightUnsigned") return `(${type})((${type.replace("i", "ui")})${a} >> ${b})`;
  return result.vector ? vectorExpression(instruction, lanes) : scalarExpression(instruction);
}

function expression(instruction: Extract<Instruction, { result: Register }>, lanes: number): string {
  const { result } = instruction;
  switch (instruction.op) {
    case "constant": {
      const value = literal(result.element, instruction.value);
      return result.vector ? splat(result, value, lanes) : value;
    }
    case "apply":
      return applied(instruction, lanes);
    case "load":
      return place(typeOf(result), instruction.address);
    case "loadSplat":
      return splat(result, place(result.element, instruction.address), lanes);
    case "gather": {
      const { addresses, offset } = instruction;
      const lane = (index: number): string =>
        `*(${result.element} *)(memory + ${nameOf(addresses)}[${index}] + ${offset})`;
      return `(${typeOf(result)}){${listOf(lanes, lane)}}`;
    }
    case "library": {
      const operands = instruction.operands.slice(0, instruction.name === "pow" ? 2 : 1);
      return `__builtin_${instruction.name}(${operands.map(nameOf).join(", ")})`;
    }
  }
}

function statement(instruction: Instruction, lanes: number): string {
  switch (instruction.op) {
    case "store":
      return `${place(typeOf(instruction.value), instruction.address)} = ${nameOf(instruction.value)};`;
    case "prefetch":
      return `__builtin_prefetch(&${place("char", instruction.address)}, 0, 2);`;
    case "call":
      return `part${instruction.callee}(memory);`;
    case "loop": {
      const counter = nameOf(instruction.counter);
      const body = instruction.body.map((inner) => statement(inner, lanes)).join("\n");
      return `for (; ${counter} < ${nameOf(instruction.end)}; ${counter} += ${instruction.step}) {\n${body}\n}`;
    }
    default:
      return `${nameOf(instruction.result)} = ${expression(instruction, lanes)};`;
  }
}

function printFunction(
  { name, parameters, registers, body }: KernelFunction,
  index: number,
  lanes: number,
): string {
  const declarations = registers.map((register) => `${typeOf(register)} ${nameOf(register)}`);
  const head =
    name === undefined ? `static __attribute__((noinline)) void part${index}` : `void ${symbolOf(name)}`;
  return [
    `${head}(${["char *memory", ...declarations.slice(0, parameters)].join(", ")}) {`,
    ...declarations.slice(parameters).map((declaration) => `${declaration};`),
    ...body.map((instruction) => statement(instruction, lanes)),
    "}\n",
  ].join("\n");
}

export function symbolOf(entry: string): string {
  return `trigsmith_${entry}`;
}

/** Each named function takes the kernel's memory as its first argument. The text holds no weights. */
export function printC({ functions }: Kernel, target: Target): string {
  return (
    preludeFor(target) +
    functions.map((definition, index) => printFunction(definition, index, target.lanes)).join("")
  );
}
