import { distance } from "fastest-levenshtein";

/** For callers that act on a cause: the columns do not suit the file, it holds no model, or a checkpoint is of no use. */
export type ErrorKind = "columns" | "noModel" | "checkpoint";

/** Names come from files, and may be of any length. */
function shortened(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most / 2)} ... ${text.slice(-most / 2)}` : text;
}

/** A fault in what the user gave us. The CLI prints its message alone and exits with status 2. */
export class InputError extends Error {
  override readonly name: string = "InputError";
  readonly place: string;
  readonly reason: string;
  readonly remedy: string;
  readonly kind: ErrorKind | undefined;

  /** `reason` is a clause with no full stop; `remedy` is one or more whole sentences. */
  constructor(place: string, reason: string, remedy: string, kind?: ErrorKind) {
    super(`${shortened(place, 1000)}: ${shortened(reason, 5000)}. ${shortened(remedy, 1000)}`);
    this.place = place;
    this.reason = reason;
    this.remedy = remedy;
    this.kind = kind;
  }
}

/** Runs `work`, and puts `place` (usually a file) in front of any `InputError` that it throws. */
export function within<Result>(place: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(`${place}: ${error.place}`, error.reason, error.remedy, error.kind);
  }
}

/** The remedy for a wrong name: a sentence that offers the closest right ones. */
export function suggestNames(wrong: string, known: readonly string[]): string {
  if (known.length === 0) return "There are none to choose from.";
  const nearest = known
    .map((name) => shortened(name, 200))
    .map((name) => ({ name, gap: distance(shortened(wrong, 200).toLowerCase(), name.toLowerCase()) }))
    .sort((left, right) => left.gap - right.gap)
    .slice(0, 4);
  return `The nearest names are ${nearest.map(({ name }) => JSON.stringify(name)).join(", ")}.`;
}
