import { InputError } from "../../tensor/errors.ts";
import { chunkBytes } from "../records.ts";
import type { ByteSource } from "../types.ts";

const [tab, lineFeed, carriageReturn, space, quoteMark] = [9, 10, 13, 32, 34];
const [maxRecordBytes, maxCells] = [2 ** 26, 2 ** 20];

/** A byte of the file and its line, counted from 1. */
export type TextPosition = Readonly<{ byte: number; line: number }>;

/**
 * Splits delimited text into records and cells, without making strings. It follows RFC 4180, and also takes any
 * line end and blanks around cells. A space as separator stands for any run of blanks.
 */
export class Scanner {
  /** The cells of the current record lie in `bytes`, without their quotes. */
  bytes: Uint8Array = new Uint8Array(0);
  starts: Int32Array = new Int32Array(64);
  ends: Int32Array = new Int32Array(64);
  count = 0;
  /** The line on which the current record starts. */
  line = 0;

  private readonly source: ByteSource;
  private readonly separator: number;
  private bytesStart: number;
  private recordStart = 0;
  private cursor = 0;
  private nextLine: number;
  private blockText: string | undefined;

  constructor(source: ByteSource, separator: string, start: TextPosition) {
    this.source = source;
    this.separator = separator.charCodeAt(0);
    this.bytesStart = start.byte;
    this.nextLine = start.line;
  }

  get position(): TextPosition {
    return { byte: this.bytesStart + this.recordStart, line: this.line };
  }

  /** Moves to the next record, if there is one. */
  next(): boolean {
    if (this.bytesStart + this.cursor >= this.source.size) return false;
    while (!this.scanRecord()) this.refill();
    return true;
  }

  startsWithQuote(): boolean {
    return this.bytes[this.recordStart] === quoteMark;
  }

  text(cell: number, decoder: TextDecoder): string {
    const text = decoder.decode(this.bytes.subarray(this.starts[cell], this.ends[cell]));
    return this.bytes[this.starts[cell] - 1] === quoteMark ? text.replaceAll('""', '"') : text;
  }

  /** Quicker than `text`, for a cell that is known to be ASCII. */
  ascii(cell: number): string {
    this.blockText ??= new TextDecoder("latin1").decode(this.bytes);
    return this.blockText.slice(this.starts[cell], this.ends[cell]);
  }

  /** Whether all cells from this one on are empty. */
  isEmptyFrom(cell: number): boolean {
    for (let index = cell; index < this.count; index++)
      if (this.ends[index] > this.starts[index]) return false;
    return true;
  }

  private fail(reason: string, remedy: string): InputError {
    return new InputError(`${this.source.name}, line ${this.nextLine}`, reason, remedy);
  }

  private refill(): void {
    const held = this.bytes.length - this.cursor;
    if (held >= maxRecordBytes)
      throw this.fail("the row is longer than 64 MiB", "Look for a quote that is never closed.");
    this.bytesStart += this.cursor;
    const left = this.source.size - this.bytesStart;
    const length = Math.min(left, Math.max(chunkBytes, 2 * held));
    // A last line feed is added, so that no loop has to look for the end of the file.
    const total = length === left ? length + 1 : length;
    if (this.bytes.length !== total) this.bytes = new Uint8Array(total);
    this.source.readInto(this.bytes.subarray(0, length), this.bytesStart);
    if (length === left) this.bytes[length] = lineFeed;
    this.cursor = 0;
    this.blockText = undefined;
  }

  private get holdsEnd(): boolean {
    return this.bytesStart + this.bytes.length > this.source.size;
  }

  private makeRoom(): void {
    if (this.count >= maxCells)
      throw this.fail(`the row has more than ${maxCells} cells`, "Put each event on a line of its own.");
    [this.starts, this.ends] = [this.starts, this.ends].map((old) => {
      const grown = new Int32Array(2 * old.length);
      grown.set(old);
      return grown;
    });
  }

  private addCell(start: number, end: number): void {
    if (this.count === this.starts.length) this.makeRoom();
    this.starts[this.count] = start;
    this.ends[this.count++] = end;
  }

  private isBlank(byte: number): boolean {
    return byte === space || (byte === tab && this.separator !== tab);
  }

  /** Gives false if the record runs past the bytes held. */
  private scanRecord(): boolean {
    const { bytes, separator } = this;
    const { length } = bytes;
    const otherSeparator = separator === space ? tab : separator;
    let [at, lines] = [this.cursor, 1];
    this.count = 0;
    for (; ; at++) {
      while (at < length && this.isBlank(bytes[at])) at++;
      const start = at;
      const close = at < length && bytes[at] === quoteMark ? this.closingQuote(at) : -1;
      if (close >= 0) at = close + 1;
      let byte = 0;
      for (; at < length; at++) {
        byte = bytes[at];
        if (byte === separator || byte === lineFeed || byte === carriageReturn || byte === otherSeparator)
          break;
      }
      if (at >= length || (byte === carriageReturn && at + 1 === length)) return false;
      let end = at;
      while (end > start && this.isBlank(bytes[end - 1])) end--;
      if (close >= 0) lines += this.lineEndsIn(start, close);
      if (close >= 0 && end === close + 1) this.addCell(start + 1, close);
      else if (end > start || separator !== space) this.addCell(start, end);
      if (byte === lineFeed || byte === carriageReturn) break;
    }
    this.recordStart = this.cursor;
    this.cursor = at + (bytes[at] === carriageReturn && bytes[at + 1] === lineFeed ? 2 : 1);
    this.line = this.nextLine;
    this.nextLine += lines;
    return true;
  }

  private closingQuote(open: number): number {
    const { bytes } = this;
    for (let at = open + 1; at + 1 < bytes.length; at++)
      if (bytes[at] === quoteMark && bytes[++at] !== quoteMark) return at - 1;
    if (this.holdsEnd) throw this.fail("a quote is opened and never closed", "Close it, or remove it.");
    return bytes.length;
  }

  private lineEndsIn(start: number, end: number): number {
    const { bytes } = this;
    let count = 0;
    for (let at = start; at < end; at++)
      if (bytes[at] === lineFeed || (bytes[at] === carriageReturn && bytes[at + 1] !== lineFeed)) count++;
    return count;
  }
}
