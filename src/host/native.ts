import { type ChildProcess, spawn } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { printC, symbolOf } from "../kernel/c.ts";
import { compilerFlags, type Flavour, flavours } from "../kernel/c-prelude.ts";
import type { Kernel, LoadedKernel } from "../kernel/types.ts";
import { InputError } from "../tensor/errors.ts";
import { writeFileAtomically } from "./files.ts";
import { isSealed, kernelCacheFolder, pruneKernelCache, sealBytes } from "./native-cache.ts";

const require = createRequire(import.meta.url);
const otherEngines = "or use the wasm or auto engine, which give the same results.";

/** The instruction sets that this processor runs, fastest first. Only Linux is asked for its features. */
export function supportedFlavours(): Flavour[] {
  const description =
    process.platform === "linux" && process.arch === "x64" ? readFileSync("/proc/cpuinfo", "utf8") : "";
  const features = new Set(/^flags\s*:(.*)$/m.exec(description)?.[1].split(" "));
  return flavours.filter((flavour) => flavour.features.every((feature) => features.has(feature)));
}

export function koffiPath(): string {
  try {
    return require.resolve("koffi");
  } catch {
    throw new InputError(
      "the native engine",
      'the optional package "koffi" is not installed',
      `Run "npm install koffi", ${otherEngines}`,
    );
  }
}

export function declarationOf(entry: string, parameters: number): string {
  return `void ${symbolOf(entry)}(void *${", int".repeat(parameters)})`;
}

// The shell finishes the job by itself, so that a caller deep in a loop, or one that has exited, still gains the kernel.
// A library gets its name only when whole and sealed. Paths arrive as arguments and are never read as commands.
const compileAndRename = `draft=$1; library=$2; shift 2
\${CC:-cc} "$@" -o "$draft.so" "$draft.c" -lm &&
  sum=$(cksum < "$draft.so") && printf '%${sealBytes}s' "$sum" >> "$draft.so" && mv -f "$draft.so" "$library"
status=$?; rm -f "$draft.c" "$draft.so"; exit $status`;

/** A kernel's shared library in the user's cache, named by the hash of all that it is made from. */
export class NativeBuild {
  readonly library: string;
  readonly #source: string;
  readonly #flags: readonly string[];
  readonly #folder = kernelCacheFolder();

  constructor(kernel: Kernel, flavour: Flavour) {
    koffiPath();
    this.#source = printC(kernel, flavour.target);
    this.#flags = [...compilerFlags, ...flavour.flags, "-shared", "-fPIC"];
    const identity = [process.platform, process.arch, ...this.#flags, this.#source].join("\n");
    this.library = join(
      this.#folder,
      `${createHash("sha256").update(identity).digest("hex").slice(0, 40)}.so`,
    );
  }

  isCached(): boolean {
    return isSealed(this.library);
  }

  compileInBackground(): void {
    this.#spawn("ignore")
      .on("error", () => {})
      .unref();
  }

  async compile(): Promise<void> {
    const compiler = this.#spawn("pipe");
    let messages = "";
    compiler.stderr?.on("data", (text) => {
      messages += text;
    });
    const status = await new Promise((resolve) =>
      compiler.on("close", resolve).on("error", () => resolve(127)),
    );
    if (status === 0) return;
    if (/no space left|quota exceeded/i.test(messages))
      throw new InputError(
        this.#folder,
        "the disk is full, so no kernel can be compiled",
        `Free some space there and in TMPDIR, ${otherEngines}`,
      );
    const name = process.env.CC || "cc";
    const complaint = messages.split("\n").find((line) => line.includes("error")) ?? `status ${status}`;
    const reason =
      status === 127 ? `no C compiler "${name}" was found` : `the C compiler "${name}" failed (${complaint})`;
    throw new InputError(
      "the native engine",
      reason,
      `Install GCC 9 or later or Clang and name it in CC, ${otherEngines}`,
    );
  }

  #spawn(stderr: "pipe" | "ignore"): ChildProcess {
    pruneKernelCache(this.#folder);
    const draft = join(this.#folder, `draft-${randomUUID()}`);
    writeFileAtomically(`${draft}.c`, this.#source);
    return spawn("/bin/sh", ["-c", compileAndRename, "sh", draft, this.library, ...this.#flags], {
      stdio: ["ignore", "ignore", stderr],
    });
  }
}

export function loadNative(path: string, { buffer }: WebAssembly.Memory): LoadedKernel {
  const koffi: typeof import("koffi") = require(koffiPath());
  const memory = new Uint8Array(buffer);
  try {
    const library = koffi.load(path);
    const entry: LoadedKernel["entry"] = (name, parameters) =>
      library.func(declarationOf(name, parameters)).bind(undefined, memory);
    entry("advise", 1)(buffer.byteLength);
    return { memory: buffer, entry };
  } catch (error) {
    throw new InputError(
      path,
      `this cached kernel cannot be loaded (${(error as Error).message})`,
      `Delete it, ${otherEngines}`,
    );
  }
}
