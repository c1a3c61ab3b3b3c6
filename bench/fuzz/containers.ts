/** Mutations that get past a format's checksums and compression, to the parser behind them. */

import { deflateSync, inflateSync } from "node:zlib";
import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { unzipSync, zipSync } from "fflate";
import { createXXHash3 } from "hash-wasm";
import { ModelProtoSchema } from "onnx-buf";
import { changeString, changeTree, type Mutation, overwrite } from "./mutate.ts";

const bufferOf = (bytes: Uint8Array): Buffer => Buffer.from(bytes);

export function inZip(member: RegExp, mutation: Mutation): Mutation {
  return async (bytes, random) => {
    const members: Record<string, Uint8Array> = unzipSync(bytes);
    const name = random.choice(Object.keys(members).filter((each) => member.test(each)));
    members[name] = await mutation(members[name], random);
    return zipSync(members, { level: random.choice([0, 1] as const), mtime: "2020-01-01" });
  };
}

export const changeNpyHeader: Mutation = (bytes, random) => {
  const file = bufferOf(bytes);
  const end = 10 + file.readUInt16LE(8);
  const header = Buffer.from(
    changeString(file.toString("latin1", 10, end).trim(), random).slice(0, 65_000),
    "latin1",
  );
  file.writeUInt16LE(header.length, 8);
  return Buffer.concat([file.subarray(0, 10), header, file.subarray(end)]);
};

export const changeOnnx: Mutation = (bytes, random) => {
  const model = fromBinary(ModelProtoSchema, bytes);
  changeTree(random.choice([model, model.graph?.node ?? model]), random, true);
  try {
    return toBinary(ModelProtoSchema, model);
  } catch {
    // The value does not fit its field.
    return overwrite(bytes, random);
  }
};

export const changeParquetFooter: Mutation = (bytes, random) => {
  const file = bufferOf(bytes);
  const footer = file.subarray(-8 - file.readUInt32LE(file.length - 8), -8);
  // The last third or so is Arrow's copy of the schema.
  const part = footer.subarray(0, random.choice([footer.length, footer.length >> 1]));
  part.set(overwrite(part, random));
  return file;
};

function placesOf(file: Buffer, mark: Buffer): number[] {
  const places: number[] = [];
  for (let at = file.indexOf(mark); at >= 0; at = file.indexOf(mark, at + 1)) places.push(at);
  return places;
}

/** ROOT's zlib blocks start with "ZL", a method and two sizes. The last few hold the tree's description. */
export const changeRootBlock: Mutation = (bytes, random) => {
  const file = bufferOf(bytes);
  const places = placesOf(file, Buffer.from("ZL\x08", "latin1"));
  const at = random.choice(random.choice([places, places.slice(-4)]));
  const block = file.subarray(at + 9, at + 9 + file.readUIntLE(at + 3, 3));
  const packed = deflateSync(overwrite(inflateSync(block), random), { level: 9 });
  if (packed.length <= block.length) block.fill(0).set(packed);
  return file;
};

/** An RNTuple envelope starts with its type and length, and ends in a hash, which later envelopes may repeat. */
export const changeEnvelope: Mutation = async (bytes, random) => {
  const [file, hasher] = [bufferOf(bytes), await createXXHash3()];
  const hashOf = (envelope: Buffer): Buffer =>
    bufferOf(hasher.init().update(envelope.subarray(0, -8)).digest("binary")).reverse();
  const envelopes = [1, 3, 2]
    .flatMap((type) => placesOf(file, Buffer.from([type, 0])))
    .filter(
      (at) =>
        at + 8 < file.length &&
        file.readUIntLE(at + 2, 6) > 16 &&
        at + file.readUIntLE(at + 2, 6) <= file.length,
    )
    .map((at) => file.subarray(at, at + file.readUIntLE(at + 2, 6)))
    .filter((envelope) => hashOf(envelope).equals(envelope.subarray(-8)));
  const content = random.choice(envelopes).subarray(8, -8);
  content.set(overwrite(content, random));
  for (const envelope of envelopes) {
    const hash = hashOf(envelope);
    for (const at of placesOf(file, bufferOf(envelope.subarray(-8)))) file.set(hash, at);
  }
  return file;
};
