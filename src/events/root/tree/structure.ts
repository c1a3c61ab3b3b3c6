import { sizeOf } from "../../../tensor/shape.ts";
import { arrayTypes } from "../../columns.ts";
import type { NumericType } from "../../types.ts";
import type { Key, RootFile } from "../file.ts";
import { type Basket, readEmbeddedBasket } from "./baskets.ts";
import { type ClassLayouts, type Member, numberTypes, typeCodes } from "./class-layouts.ts";
import { ObjectReader, type StoredObject } from "./object-reader.ts";

// The members of ROOT's classes that reading needs, under ROOT's names.

export type Leaf = Readonly<{
  className: string;
  fName: string;
  fTitle: string;
  fLen: number;
  fIsUnsigned: number;
  fLeafCount?: Leaf;
}>;

export type Branch = Readonly<{
  className: string;
  fName: string;
  fEntries: number;
  fTotBytes: number;
  fFileName: string;
  fBranches: readonly Branch[];
  fLeaves: readonly Leaf[];
  /** The number of baskets stored as records of their own. Any later one is in `fBaskets`. */
  fWriteBasket: number;
  /** The first entry of each basket. */
  fBasketEntry: readonly number[];
  fBasketSeek: readonly number[];
  fBasketBytes: readonly number[];
  fBaskets: readonly (Readonly<{ basket?: Basket }> | undefined)[];
  /** Only branches of C++ objects have the rest. `fID` counts the members of the class, and is negative for all of it. */
  fClassName?: string;
  fClassVersion?: number;
  fCheckSum?: number;
  fID?: number;
  fType?: number;
  fStreamerType?: number;
}>;

export type Tree = Readonly<{ fEntries: number; fBranches: readonly Branch[] }>;

const neededClass = /^T(Tree|NtupleD?|Branch\w*)$/;

function readNumber(reader: ObjectReader, type: NumericType): number {
  if (type === "float32" || type === "float64") return reader[type]();
  const width = arrayTypes[type].BYTES_PER_ELEMENT;
  if (width <= 2) return width === 1 ? reader.uint8() : reader.uint16();
  return width === 4 ? reader.int32() : reader.int64();
}

function readValue(
  reader: ObjectReader,
  { name, code, typeName, shape, counter }: Member,
  object: StoredObject,
): unknown {
  if (code === typeCodes.text) return reader.shortText();
  if (typeName === "TObjArray") return reader.collection(typeName);
  if (code === typeCodes.pointer) return reader.pointer();
  if (code >= typeCodes.object) return reader.versioned(() => undefined);
  const type = numberTypes[code % typeCodes.fixedArray];
  if (!type) throw new Error(`the member ${name} of ${object.className} has the unknown type ${typeName}`);
  if (code < typeCodes.fixedArray) return readNumber(reader, type);
  if (counter === undefined) return reader.list(sizeOf(shape), () => readNumber(reader, type));
  const marker = reader.uint8();
  // Geant4 writes the branches of ROOT 3, which mark 64-bit positions this way.
  return reader.list(marker === 0 ? 0 : Number(object[counter]), () =>
    readNumber(reader, marker === 2 ? "int64" : type),
  );
}

/** What every class of leaf starts with. It has never changed, and some writers leave out its description. */
function readLeaf(reader: ObjectReader): Readonly<Record<string, unknown>> {
  return reader.versioned(() => {
    const [names, fLen, _width, _offset] = [reader.named(), reader.int32(), reader.int32(), reader.int32()];
    const [_isCounter, fIsUnsigned] = [reader.uint8(), reader.uint8()];
    return { ...names, fLen, fIsUnsigned, fLeafCount: reader.pointer() };
  });
}

function readClass(
  reader: ObjectReader,
  layouts: ClassLayouts,
  className: string,
  object: StoredObject,
): void {
  if (className === "TObject") reader.skipTObject();
  else if (className === "TNamed") Object.assign(object, reader.named());
  else if (className === "TBasket") object.basket = readEmbeddedBasket(reader);
  else if (/^TLeaf./.test(className)) reader.versioned(() => Object.assign(object, readLeaf(reader)));
  else
    reader.versioned(
      (version) => neededClass.test(className) && readMembers(reader, layouts, className, version, object),
    );
}

function readMembers(
  reader: ObjectReader,
  layouts: ClassLayouts,
  className: string,
  version: number,
  object: StoredObject,
): void {
  const layout = layouts.get(className)?.find((candidate) => candidate.version === version);
  if (!layout) throw new Error(`it does not describe version ${version} of the class ${className}`);
  for (const member of layout.members) {
    if (member.isBase) readClass(reader, layouts, member.name, object);
    else object[member.name] = readValue(reader, member, object);
    // What follows is indices, friends and users' own objects.
    if (className === "TTree" && member.name === "fBranches") return;
  }
}

/** Follows the file's own description of each class, so that every release of ROOT reads alike. */
export async function readTree(file: RootFile, key: Key, layouts: ClassLayouts): Promise<Tree> {
  const reader = new ObjectReader(await file.readObject(key), key.headerBytes, (inner, object) =>
    readClass(inner, layouts, object.className, object),
  );
  const tree = { className: key.className };
  readClass(reader, layouts, key.className, tree);
  return tree as unknown as Tree;
}
