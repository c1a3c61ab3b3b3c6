import { InputError } from "../../tensor/errors.ts";
import { isText } from "../columns.ts";
import { quote } from "../errors.ts";
import type { ColumnReference, FileColumns } from "../file-columns.ts";
import { applyFunction } from "./calls.ts";
import { constants } from "./functions.ts";
import { Objects } from "./objects.ts";
import type { Features } from "./schema.ts";
import { type Expression, parseExpression } from "./syntax.ts";
import { columnValue, constantValue, step, type Value } from "./values.ts";

/**
 * Where an expression stands. Among `objects`, a bare name may be one of their fields: of all that are stored
 * within their own rule, and of those `selected` elsewhere. A name that is being defined means its column.
 */
export type Scope = Readonly<{
  place: string;
  objects?: Objects | undefined;
  selected?: boolean;
  defining?: string;
}>;

/** What a name stands for. Fields have the `objects` that they belong to, and say whether those are `selected`. */
type Meaning = Readonly<
  { objects?: Objects; selected?: boolean } & (
    | { column: ColumnReference }
    | { key: string; text: string; scope: Scope }
    | { special: "rank" | "mask" | "object" }
    | { constant: number }
  )
>;

const [maxDefinitionDepth, maxTotalDepth] = [100, 600];

function own<Item>(record: Readonly<Record<string, Item>> | undefined, key: string): Item | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}

/** Turns the expressions of a features file into steps over one file's columns. Only what is used is read. */
export class Compiler {
  readonly objects: ReadonlyMap<string, Objects>;
  private readonly columns: FileColumns;
  private readonly features: Features;
  private readonly values = new Map<string | Expression, Value>();
  private readonly underway: string[] = [];
  private depth = 0;

  constructor(columns: FileColumns, features: Features) {
    this.columns = columns;
    this.features = features;
    this.objects = new Map(
      Object.entries(features.objects ?? {}).map(([name, rule]) => [name, new Objects(name, rule, columns)]),
    );
  }

  /** A whole text that is a name is taken as one, whatever characters it has. */
  compile(text: string, scope: Scope): Value {
    const inner = { ...scope, place: `${scope.place}, in ${quote(text)}` };
    if (this.lookUp(text, scope) || /^[\p{L}_][\p{L}\d_ ]*$/u.test(text.replace(/\b(and|or|not)\b/, "&")))
      return this.named(text, scope);
    return this.evaluate(parseExpression(text, scope.place), inner);
  }

  /** All of the cuts together. */
  condition(cuts: string | readonly string[] | undefined, scope: Scope): Value {
    // In halves, since a chain of thousands would be read as deep as it is long.
    const joined = (parts: readonly Value[], middle = parts.length >> 1): Value =>
      parts.length <= 1
        ? (parts[0] ?? constantValue(1))
        : applyFunction("&&", [joined(parts.slice(0, middle)), joined(parts.slice(middle))], scope.place);
    return joined([cuts ?? []].flat().map((text) => this.compile(text, scope)));
  }

  /** The column that a name stands for unchanged, through any renaming. */
  plainColumn(name: string, scope: Scope, depth = 0): (Meaning & { column: ColumnReference }) | undefined {
    const meaning = this.lookUp(name, scope);
    if (!meaning || "column" in meaning) return meaning;
    if (!("text" in meaning) || depth > maxDefinitionDepth) return undefined;
    const renamed = this.lookUp(meaning.text, meaning.scope)
      ? ({ kind: "name", name: meaning.text } as const)
      : parseExpression(meaning.text, meaning.scope.place);
    const plain =
      renamed.kind === "name" ? this.plainColumn(renamed.name, meaning.scope, depth + 1) : undefined;
    if (!plain || !meaning.objects) return plain;
    return plain.selected ? undefined : { ...plain, objects: meaning.objects, selected: meaning.selected };
  }

  /** The objects whose mask this is. */
  maskOf(name: string, scope: Scope): Objects | undefined {
    const meaning = this.lookUp(name, scope);
    return meaning && "special" in meaning && meaning.special === "mask" ? meaning.objects : undefined;
  }

  select(objects: Objects): void {
    if (objects.isUsed) return;
    const { name, rule } = objects;
    this.guard(`the selection of ${name}`, () => {
      const [cutScope, sortScope] = ["cut", "sortBy"].map((key) => ({
        place: this.placeOf(`objects.${name}.${key}`),
        objects,
      }));
      const cut = objects.adopt(this.condition(rule.cut, cutScope), cutScope.place);
      const key = rule.sortBy
        ? objects.adopt(this.compile(rule.sortBy, sortScope), sortScope.place)
        : undefined;
      objects.setSelection(cut, key);
    });
  }

  seal(): void {
    for (const objects of this.objects.values())
      if (objects.isUsed)
        objects.seal((field) => this.named(field, { place: this.placeOf("objects"), objects }));
  }

  placeOf(key: string): string {
    return `${this.columns.file}, features ${key}`;
  }

  private guard<Result>(key: string, work: () => Result): Result {
    if (this.underway.includes(key) || this.underway.length > maxDefinitionDepth)
      throw new InputError(
        this.placeOf("define"),
        this.underway.includes(key)
          ? `${key} depends on itself: ${[...this.underway.slice(this.underway.indexOf(key)), key].join(" needs ")}`
          : `definitions are nested more than ${maxDefinitionDepth} deep`,
        "Define one of them from the file's columns.",
      );
    this.underway.push(key);
    const result = work();
    this.underway.pop();
    return result;
  }

  private once(key: string | Expression, work: () => Value): Value {
    const value = this.values.get(key) ?? work();
    this.values.set(key, value);
    return value;
  }

  private lookUpField(objects: Objects, field: string, scope: Scope): Meaning | undefined {
    const selected = scope.objects !== objects || scope.selected;
    const key = `${objects.name}.${field}`;
    const text = scope.defining === key ? undefined : own(objects.rule.define, field);
    const place = this.placeOf(`objects.${objects.name}.define.${field}`);
    if (text) return { objects, selected, key, text, scope: { place, objects, defining: key } };
    const column = objects.findField(field);
    if (column) return { objects, selected, column };
    return selected && (field === "rank" || field === "mask")
      ? { objects, selected, special: field }
      : undefined;
  }

  private lookUp(name: string, scope: Scope): Meaning | undefined {
    const { objects, selected } = scope;
    const [, head, field] = /^([^.]+)\.(\w[\w.]*)$/.exec(name) ?? [];
    const owner = this.objects.get(head);
    const asField = owner
      ? this.lookUpField(owner, field, scope)
      : objects && this.lookUpField(objects, name, scope);
    if (asField) return asField;
    const text = scope.defining === name ? undefined : own(this.features.define, name);
    if (text) return { key: name, text, scope: { place: this.placeOf(`define.${name}`), defining: name } };
    const whole = this.objects.get(name);
    if (whole && !this.columns.has(name))
      return { objects: whole, selected: whole !== objects || selected, special: "object" };
    const constant = this.columns.has(name) ? undefined : constants.get(name);
    if (constant !== undefined) return { constant };
    const column = this.columns.find(name);
    if (column && objects?.fieldOf(column.spec.name) !== undefined) return { objects, selected, column };
    return column && { column };
  }

  private unknownName(name: string, { objects, place }: Scope): InputError {
    const known = [
      ...(objects?.fields ?? []),
      ...Object.keys(this.features.define ?? {}),
      ...[...this.objects.values()].flatMap((other) => other.fields.map((field) => `${other.name}.${field}`)),
    ];
    return this.columns.unknown(place, name, known);
  }

  private named(name: string, scope: Scope): Value {
    const meaning = this.lookUp(name, scope);
    if (!meaning) throw this.unknownName(name, scope);
    const { objects, selected } = meaning;
    if (objects && selected) this.select(objects);
    if ("constant" in meaning) return constantValue(meaning.constant);
    if ("special" in meaning) return special(meaning.special, objects as Objects, selected, scope.place);
    const key = "column" in meaning ? `column ${meaning.column.spec.name}` : meaning.key;
    const value = this.once(key, () =>
      "column" in meaning
        ? columnValue(meaning.column.spec, this.columns.use(meaning.column, "numeric"))
        : this.guard(key, () => this.compile(meaning.text, meaning.scope)),
    );
    // A column such as "Jet_rho" may hold one number for each event, and "from": "" makes every column a field.
    if (!objects || ("column" in meaning && !value.list) || value.list?.components) return value;
    const stored = this.once(`stored ${objects.name} ${key}`, () => objects.adopt(value, scope.place));
    return selected
      ? this.once(`selected ${objects.name} ${key}`, () => objects.pick(stored, scope.place))
      : stored;
  }

  /** The middle of "a < b < c" stands twice in its tree, and is compiled once. */
  private evaluate(expression: Expression, scope: Scope): Value {
    if (++this.depth > maxTotalDepth)
      throw new InputError(
        scope.place,
        `with what it uses, it is nested more than ${maxTotalDepth} deep`,
        "Simplify the definitions.",
      );
    const value = this.once(expression, () => this.evaluateAnew(expression, scope));
    this.depth--;
    return value;
  }

  private evaluateAnew(expression: Expression, scope: Scope): Value {
    if (expression.kind === "number") return constantValue(expression.value);
    if (expression.kind === "name") return this.named(expression.name, scope);
    if (expression.kind === "text") throw misplacedText(scope.place);
    const { name, operands } = expression;
    if ((name === "==" || name === "!=") && operands.some(({ kind }) => kind === "text"))
      return this.compareText(operands, name === "==", scope);
    return applyFunction(
      name,
      operands.map((operand) => this.evaluate(operand, scope)),
      scope.place,
    );
  }

  private compareText(operands: readonly Expression[], equal: boolean, scope: Scope): Value {
    const [left, right] = operands[0].kind === "text" ? operands.toReversed() : operands;
    if (left.kind === "name" && !this.lookUp(left.name, scope)) throw this.unknownName(left.name, scope);
    const reference = left.kind === "name" ? this.plainColumn(left.name, scope)?.column : undefined;
    if (
      right.kind !== "text" ||
      reference?.spec.type !== "string" ||
      reference.spec.ragged ||
      reference.spec.shape.length > 0
    )
      throw misplacedText(scope.place);
    const read = this.columns.use(reference, "any");
    const compared = step(undefined, (out, frame) => {
      const { values } = read(frame);
      if (!isText(values)) throw misplacedText(scope.place);
      for (let event = 0; event < out.length; event++)
        out[event] = +((values[event] === right.text) === equal);
    });
    return { ...compared, isCondition: true };
  }
}

function misplacedText(place: string): InputError {
  return new InputError(
    place,
    "a text can only be compared with a column of text",
    'Write process == "signal", or column("jet pt") for a name that has spaces.',
  );
}

function special(kind: string, objects: Objects, selected: boolean | undefined, place: string): Value {
  if (kind === "rank") return objects.ranks();
  if (kind === "object") return constantValue(1, selected ? objects.selected : objects.stored);
  throw new InputError(
    place,
    "a mask exists only once the objects are padded",
    `Give ${objects.name}.mask as an input by itself, or use count(${objects.name}).`,
  );
}
