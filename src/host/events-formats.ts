import { extname } from "node:path";
import { pipeline, Readable } from "node:stream";
import * as nodeZlib from "node:zlib";
import type { CreateWriter, OpenReader, Zlib } from "../events/types.ts";
import { InputError } from "../tensor/errors.ts";

/** Each format is loaded when first used, so that a job pays only for its own. */
type Format = Readonly<{
  reader(): Promise<OpenReader>;
  writer?(): Promise<CreateWriter>;
  writesLists?: boolean;
  /** Whether a file is a header and then rows, each of which stands alone. */
  isText?: boolean;
}>;

const textReader = async (): Promise<OpenReader> => (await import("../events/text/read.ts")).openText;

function textFormat(separator: string): Format {
  return {
    reader: textReader,
    writer: async () => (await import("../events/text/write.ts")).textWriter(separator),
    isText: true,
  };
}

const parquet: Format = {
  reader: async () => (await import("../events/parquet/read.ts")).openParquet,
  writer: async () => (await import("../events/parquet/write.ts")).createParquetWriter,
  writesLists: true,
};

const hdf5: Format = { reader: async () => (await import("../events/hdf5/read.ts")).openHdf5Events };

const formats: Readonly<Record<string, Format>> = {
  ".parquet": parquet,
  ".pq": parquet,
  ".h5": hdf5,
  ".hdf5": hdf5,
  ".hdf": hdf5,
  ".root": { reader: async () => (await import("../events/root/index.ts")).openRoot },
  ".npy": {
    reader: async () => (await import("../events/numpy/read.ts")).openNpy,
    writer: async () => (await import("../events/numpy/write.ts")).createNpyWriter,
  },
  ".npz": {
    reader: async () => (await import("../events/numpy/read.ts")).openNpz,
    writer: async () => (await import("../events/numpy/write.ts")).createNpzWriter,
  },
  ".csv": textFormat(","),
  ".tsv": textFormat("\t"),
  ".txt": { reader: textReader },
  ".dat": { reader: textReader },
};

/** Grid storage adds a number to the names of files, as in "events.root.1". */
function extensionOf(path: string): string {
  return extname(path.replace(/(?<=\.root)\.\d+$/i, "")).toLowerCase();
}

/** Judges by the extension alone. An HDF5 file may also be a Keras model. */
export function isEventFile(path: string): boolean {
  return extensionOf(path) in formats;
}

export function formatToRead(path: string): Format {
  const format = formats[extensionOf(path)];
  if (format) return format;
  const remedy = /\.(gz|bz2|xz|zst|zip)$/i.test(path)
    ? "Unpack it first."
    : "A list of files is given as @FILE.";
  throw new InputError(path, `the extension is none of ${Object.keys(formats).join(", ")}`, remedy);
}

export function formatToWrite(path: string): Required<Pick<Format, "writer">> & Format {
  const format = formats[extensionOf(path)];
  if (format?.writer) return { ...format, writer: format.writer };
  const choices = Object.keys(formats).filter((extension) => formats[extension].writer);
  throw new InputError(
    path,
    "the extension names no format that can be written",
    `Use one of ${choices.join(", ")}.`,
  );
}

export const zlib: Zlib = {
  inflate: (block, size) =>
    nodeZlib.unzipSync(block, { chunkSize: Math.max(size + 1, 64), maxOutputLength: Math.max(size, 1) }),
  // A failure reaches the reader through the stream that is returned.
  inflateStream: (pieces) =>
    pipeline(
      Readable.from(pieces, { highWaterMark: 1 }),
      nodeZlib.createInflateRaw({ chunkSize: 2 ** 18 }),
      () => {},
    ),
  crc32: (bytes, previous) => (bytes.length === 0 ? previous : nodeZlib.crc32(bytes, previous)),
};
