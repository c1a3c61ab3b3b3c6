import jsep from "jsep";
import { InputError } from "../../tensor/errors.ts";
import { quote } from "../errors.ts";

/** Operators are calls, named by their symbol. A name may have dots, as in "jet.pt". */
export type Expression = Readonly<
  | { kind: "number"; value: number }
  | { kind: "text"; text: string }
  | { kind: "name"; name: string }
  | { kind: "call"; name: string; operands: readonly Expression[] }
>;

const [maxLength, maxDepth] = [2 ** 14, 500];
const synonyms: Readonly<Record<string, string>> = { and: "&&", or: "||", "===": "==", "!==": "!=" };
const orderings = ["<", "<=", ">", ">="];

jsep.addBinaryOp("or", jsep.binary_ops["||"]);
jsep.addBinaryOp("and", jsep.binary_ops["&&"]);
jsep.addUnaryOp("not");

type Refuse = (reason: string, remedy: string) => never;

function call(name: string, ...operands: readonly Expression[]): Expression {
  return { kind: "call", name, operands };
}

function isCall(
  expression: Expression,
  ...names: readonly string[]
): expression is Expression & { kind: "call" } {
  return expression.kind === "call" && names.includes(expression.name);
}

/** Physicists write both C and Python, so what those two read differently is refused. */
function binary(name: string, left: Expression, right: Expression, refuse: Refuse): Expression {
  if (name === "^")
    refuse("^ could be a power or an exclusive or", "Write ** for a power, or != for the other.");
  if (name === "**" && isCall(left, "negate"))
    refuse("the minus could apply before or after the power", "Write -(x ** 2) or pow(-x, 2).");
  if ([...orderings, "==", "!="].includes(name) && isCall(left, "!"))
    refuse("the negation could apply before or after the comparison", "Write !(a > b).");
  if (orderings.includes(name) && isCall(left, ...orderings, "chain"))
    return call("chain", left, call(name, lastCompared(left), right));
  return call(name, left, right);
}

/** The 30 of "10 < pt < 30". */
function lastCompared(comparison: Expression & { kind: "call" }): Expression {
  const last = comparison.operands[1];
  return comparison.name === "chain" && last.kind === "call" ? last.operands[1] : last;
}

function convert(parsed: jsep.Expression, refuse: Refuse, depth: number): Expression {
  if (depth > maxDepth) refuse(`it is nested more than ${maxDepth} deep`, 'Name its parts in "define".');
  const inner = (child: jsep.Expression): Expression => convert(child, refuse, depth + 1);
  const node = parsed as jsep.CoreExpression;
  switch (node.type) {
    case "Literal":
      if (typeof node.value === "string") return { kind: "text", text: node.value };
      return { kind: "number", value: node.value === null ? NaN : Number(node.value) };
    case "Identifier":
      return { kind: "name", name: node.name };
    case "MemberExpression": {
      const [object, property] = [inner(node.object), inner(node.property)];
      if (node.computed) return call("[]", object, property);
      if (object.kind !== "name" || property.kind !== "name")
        return refuse("a dot must stand between two names", "Write jet.pt[0] for the first jet's pt.");
      return { kind: "name", name: `${object.name}.${property.name}` };
    }
    case "UnaryExpression": {
      if (node.operator === "+") return inner(node.argument);
      return call(node.operator === "-" ? "negate" : node.operator === "~" ? "~" : "!", inner(node.argument));
    }
    case "BinaryExpression":
      return binary(synonyms[node.operator] ?? node.operator, inner(node.left), inner(node.right), refuse);
    case "ConditionalExpression":
      return call("where", inner(node.test), inner(node.consequent), inner(node.alternate));
    case "CallExpression": {
      const [callee, operands] = [inner(node.callee), node.arguments.map(inner)];
      if (callee.kind !== "name") return refuse("only functions can be called", "Write * to multiply.");
      const isColumn = callee.name === "column" && operands.length === 1 && operands[0].kind === "text";
      return isColumn
        ? { kind: "name", name: (operands[0] as { text: string }).text }
        : call(callee.name, ...operands);
    }
    default:
      return refuse(
        "it is not one expression",
        'Put an operator between values, and write a name that has spaces as column("jet pt").',
      );
  }
}

/** Only parses: no text from a user is ever run. */
export function parseExpression(text: string, place: string): Expression {
  const refuse: Refuse = (reason, remedy) => {
    throw new InputError(`${place}, in ${quote(text)}`, reason, remedy);
  };
  if (text.length > maxLength) refuse(`it has over ${maxLength} characters`, 'Name its parts in "define".');
  let parsed: jsep.Expression;
  try {
    // Text that is pasted from a page has spaces that do not break.
    parsed = jsep(text.replace(/"[^"]*"|'[^']*'|\s/g, (part) => (part.length > 1 ? part : " ")));
  } catch (error) {
    const reason = error instanceof RangeError ? "it is nested too deeply" : (error as Error).message;
    return refuse(reason, "Write an expression such as pt > 20 && abs(eta) < 2.4.");
  }
  return convert(parsed, refuse, 0);
}
