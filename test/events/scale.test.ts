/** The mechanisms behind `npm run bench -- scale`, without its gigabytes. */

import { appendFileSync, readdirSync, truncateSync } from "node:fs";
import { expect, test } from "vitest";
import { formatHeader } from "../../src/events/numpy/header.ts";
import { readZip, writeZip } from "../../src/events/numpy/zip.ts";
import { openSample } from "../../src/host/events.ts";
import { saved } from "./support.ts";

test("an archive has members, and places of members, past 4 GiB", async () => {
  const [zeros, zlib] = [new Uint8Array(2 ** 24), { crc32: () => 0 }];
  const written = new Map<number, Uint8Array>();
  let size = 0;
  const write = (bytes) => {
    if (bytes !== zeros) written.set(size, bytes);
    size += bytes.length;
  };
  const members = new Map([
    ["large", new Array(257).fill(zeros)],
    ["after", [Uint8Array.of(1, 2, 3)]],
  ]);
  writeZip({ write, overwrite: (bytes, position) => written.set(position, bytes) }, members, zlib);
  const readInto = (target, position) => {
    for (const [start, bytes] of written)
      for (const [at, byte] of bytes.entries()) target[start + at - position] = byte;
    return target;
  };
  const read = (position, length) => readInto(new Uint8Array(length), position);
  const found = readZip({ name: "large.npz", size, read, readInto }, zlib);
  expect(found.get("large").size).toBe(2 ** 32 + 2 ** 24);
  const after = new Uint8Array(3);
  await found.get("after").open().fill(after);
  expect([...after]).toEqual([1, 2, 3]);
});

test("a shard goes straight to rows past 2^32, and numbers them", async () => {
  const rows = 2 ** 32 + 5;
  const header = formatHeader("|u1", rows, []);
  // The writer puts the final header in place of one for no rows.
  expect(header).toHaveLength(formatHeader("|u1", 0, []).length);
  const path = saved("sparse.npy", header);
  truncateSync(path, header.length + rows - 1);
  appendFileSync(path, Uint8Array.of(9));
  const shard = { index: 99_999, count: 100_000 };
  const sample = await openSample(path, { inputs: [], extra: ["array"], shard });
  let last = [];
  for await (const { events, extra, eventOf, placeOf } of sample.batches())
    last = [extra[0][events - 1], eventOf(events - 1), placeOf(events - 1)];
  expect(last).toEqual([9, rows - 1, `${path}, row ${rows - 1} (counting from 0)`]);
  expect(sample.counts.rows).toBe(42_950);
});

test.runIf(process.platform === "linux")("a sample of many files holds one open at a time", async () => {
  const files = Array.from({ length: 200 }, (_, at) => saved(`${at}.csv`, `x\n${at}\n`));
  const descriptors = () => readdirSync("/proc/self/fd").length;
  const before = descriptors();
  const sample = await openSample(files, { inputs: [], keep: ["x"] });
  for await (const _ of sample.batches()) expect(descriptors()).toBeLessThan(before + 5);
  expect(sample.counts.rows).toBe(200);
});
