import type { Dataset, File, Module } from "h5wasm";
import { InputError } from "../../tensor/errors.ts";
import { damaged } from "../errors.ts";
import type { ByteSource } from "../types.ts";

export type Hdf5File = Readonly<{ file: File; library: typeof Module; close(): void }>;
export type Hdf5Source = Pick<ByteSource, "name" | "size" | "readInto">;

/** The parts of an Emscripten file that have to change for it to read from elsewhere. */
type MemoryFile = { usedBytes: number; stream_ops: object };

/** Deflate, shuffle, Fletcher32, SZIP, N-bit and scale-offset. With any other, h5wasm gives garbage and no error. */
const lastBuiltInFilter = 6;
let mounted = 0;

/** What libhdf5 threw, as an error about the file. Its message is a stack whose last entry is the cause. */
export function hdf5Damage(place: string, error: unknown): InputError {
  if (error instanceof InputError) return error;
  const message = String((error as { message?: unknown }).message ?? error);
  const cause = [...message.matchAll(/\(\): (.*)/g)].at(-1)?.[1] ?? message;
  if (cause.includes("signature not found"))
    return new InputError(place, "this is not an HDF5 file", "Give it the extension of its real format.");
  return damaged(place, cause.slice(0, 120));
}

export function bytesAsSource(name: string, bytes: Uint8Array): Hdf5Source {
  return {
    name,
    size: bytes.length,
    readInto: (target, start) => target.set(bytes.subarray(start, start + target.length)),
  };
}

const heapSignature = "GCOL\x01\0\0\0";
const heapHeaderBytes = 16;

/** Texts and lists lie in heaps. The library walks one for ever if an entry in it takes no room. */
function isEndlessHeap(source: Hdf5Source, position: number, start: Uint8Array): boolean {
  if (String.fromCharCode(...start.subarray(0, heapSignature.length)) !== heapSignature) return false;
  const size = new DataView(start.buffer, start.byteOffset).getUint32(8, true);
  const heap = new DataView(new ArrayBuffer(Math.min(size, source.size - position)));
  source.readInto(new Uint8Array(heap.buffer), position);
  for (let at = heapHeaderBytes; at + heapHeaderBytes <= heap.byteLength; ) {
    const [isFreeSpace, length] = [heap.getUint16(at, true) === 0, heap.getUint32(at + 8, true)];
    // The library counts in 32 bits.
    const room = (isFreeSpace ? length : heapHeaderBytes + 8 * Math.ceil(length / 8)) % 2 ** 32;
    if (room === 0) return true;
    at += room;
  }
  return false;
}

/** The library sees only this one file, so links in it cannot reach others. Pass what it throws to `hdf5Damage`. */
export async function openHdf5(source: Hdf5Source): Promise<Hdf5File> {
  const h5 = await import("h5wasm");
  const library = await h5.ready;
  library.activate_throwing_error_handler();
  const path = `/mounted${mounted++}`;
  library.FS.writeFile(path, "");
  const node = library.FS.lookupPath(path, {}).node as unknown as MemoryFile;
  node.usedBytes = source.size;
  node.stream_ops = {
    ...node.stream_ops,
    read(_: unknown, heap: Int8Array, offset: number, wanted: number, position: number): number {
      const length = Math.max(0, Math.min(wanted, source.size - position));
      const target = new Uint8Array(heap.buffer, heap.byteOffset + offset, length);
      if (length > 0) source.readInto(target, position);
      // Without its signature the library refuses it, and stays in order, as it would not if this threw.
      if (isEndlessHeap(source, position, target)) target.fill(0);
      return length;
    },
  };
  try {
    const file = new h5.File(path, "r");
    const close = (): void => {
      file.close();
      library.FS.unlink(path);
    };
    return { file, library, close };
  } catch (error) {
    library.FS.unlink(path);
    throw hdf5Damage(source.name, error);
  }
}

/** Names what would make the library give wrong values without complaint, as in "it is ...". */
export function whyUnreadable(dataset: Dataset): string | undefined {
  if (dataset.metadata.virtual_sources) return "a virtual dataset, with its values in other files";
  const filter = dataset.filters.find(({ id }) => id > lastBuiltInFilter);
  return (
    filter &&
    `a dataset compressed with ${filter.name.split(/[;:]/)[0] || `filter ${filter.id}`} rather than gzip`
  );
}
