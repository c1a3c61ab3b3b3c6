import { InputError } from "../tensor/errors.ts";
import { checkNesting } from "../tensor/nesting.ts";

export type JsonObject = Readonly<Record<string, unknown>>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

const stringOrNonFinite = /"[^"\\]*(?:\\.[^"\\]*)*"?|Infinity|NaN/g;
const spellings: Readonly<Record<string, string>> = { Infinity: "1e999", NaN: "null" };

/** Parses JSON as Python writes it, with bare `Infinity` and `NaN`. NaN becomes null. */
export function parsePythonJson(source: Uint8Array | string, place: string): unknown {
  const text = typeof source === "string" ? source : new TextDecoder().decode(source);
  try {
    return checkNesting(
      JSON.parse(text.replace(stringOrNonFinite, (token) => spellings[token] ?? token)),
      place,
    );
  } catch (error) {
    if (error instanceof InputError) throw error;
    const reason = `it is not valid JSON (${(error as Error).message})`;
    throw new InputError(place, reason, "Check that the file is a whole model, or save it again.");
  }
}
