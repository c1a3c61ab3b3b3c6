/** A reader of the manual, who copies the examples into a folder for each page and does what the page says. */

import { fork, spawnSync } from "node:child_process";
import { once } from "node:events";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect } from "vitest";
import { bin, inPackage } from "../support/command.ts";
import { canShrink, checkConfig, isWholeCommand, parse, shrinkingWords } from "./commands.ts";
import { type Block, isFile, joined, linesOf, type Page, pages, wordsOf } from "./pages.ts";

const isVerbatim = Boolean(process.env.TRIGSMITH_SLOW);
/** `.ci/slurm start` makes this cluster. A site's own is never used. */
const slurmConfig = process.env.TRIGSMITH_SLURM_CONF;

const succeeds = (script: string) => spawnSync("bash", ["-c", script]).status === 0;
export const hasNumPy = succeeds("python3 -c 'import numpy'");
const optionalTools = ["iverilog", "ghdl", "g++", "chromium"];
export const missingTools = optionalTools.filter((tool) => !succeeds(`command -v ${tool}`));

/** Fits a line to this machine. Without the cluster, jobs run here, where requests for time and memory are refused. */
function adapted(line: string) {
  if (line.startsWith("trigsmith verify") && ["ghdl", "g++"].some((tool) => missingTools.includes(tool)))
    return `${line} --lang verilog`;
  if (slurmConfig || !line.startsWith("trigsmith submit") || line.includes("--scheduler")) return line;
  return `${line.replaceAll(/ --(time|memory) \S+/g, "")} --scheduler local`;
}

const programs = { ts: "snippets.ts", python: "snippets.py" };
const shims = {
  trigsmith: `exec "${process.execPath}" "${bin}" "$@"`,
  // Nobody here has Vivado, so all that can be checked is that its script is where the manual says.
  vivado: `test "$3" = -source && test -f "$4"`,
};

function prepareFolder({ blocks }: Page, folder: string) {
  mkdirSync(folder);
  for (const entry of readdirSync(inPackage("examples"), { withFileTypes: true }))
    if (entry.isDirectory()) cpSync(inPackage(`examples/${entry.name}`), folder, { recursive: true });
  for (const block of blocks) {
    const name = isFile(block) ? block.mark : programs[block.language];
    if (name) writeFileSync(join(folder, name), joined(blocks, block));
  }
}

export const pagesWithExamples = pages.filter(
  ({ blocks, spans }) => blocks.length > 0 || spans.some(isWholeCommand),
);

/** Lays out every page's folder under `root`, and compiles all the TypeScript against the built package's types. */
export function prepareFolders(root: string) {
  for (const name of ["bin", "node_modules"]) mkdirSync(join(root, name));
  symlinkSync(inPackage("."), join(root, "node_modules/trigsmith"));
  for (const [name, script] of Object.entries(shims))
    writeFileSync(join(root, "bin", name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  for (const page of pagesWithExamples) prepareFolder(page, join(root, page.name));
  const compilerOptions = { strict: true, module: "nodenext", target: "es2023", skipLibCheck: true };
  writeFileSync(join(root, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  writeFileSync(join(root, "package.json"), JSON.stringify({ type: "module" }));
  return spawnSync(inPackage("node_modules/.bin/tsc"), { cwd: root, encoding: "utf8" });
}

export class Reader {
  #env: NodeJS.ProcessEnv;
  #session: ReturnType<typeof fork>;
  #folder = "";
  /** Files that a page needs and this run lacks. What names one is parsed, and not run. */
  #absent: string[] = [];

  constructor(root: string) {
    const PATH = [join(root, "bin"), process.env.PATH].join(delimiter);
    // Without a C compiler, every kernel is WebAssembly.
    this.#env = { ...process.env, PATH, SLURM_CONF: slurmConfig, ...(!isVerbatim && { CC: "none" }) };
    this.#session = fork(inPackage("test/docs/session.js"), { env: this.#env, execArgv: [] });
    // This ends a wait for its answer, which would otherwise last until the timeout.
    this.#session.on("exit", (status, signal) => {
      if (status !== 0) this.#session.emit("error", new Error(`The session died of ${signal ?? status}`));
    });
  }

  close() {
    if (this.#session.connected) this.#session.disconnect();
  }

  /** Gives what the page's TypeScript and Python printed. */
  async follow({ blocks, spans }: Page, folder: string, absent: string[]) {
    [this.#folder, this.#absent] = [folder, [...absent]];
    let printed = "";
    for (const block of blocks) {
      const { language, mark } = block;
      if (language === "sh")
        for (const line of linesOf(block).map(adapted)) await this.#line(line, mark === "slow");
      else if (mark?.startsWith("output=")) expect(this.#read(mark.slice("output=".length))).toBe(block.code);
      else if (!mark && block === blocks.findLast((other) => other.language === language && !other.mark))
        printed += await this.#program(block);
    }
    for (const span of spans.filter(isWholeCommand)) await this.#line(span, false);
    return printed;
  }

  command(words: string[]) {
    return this.#inSession(bin, words);
  }

  #read = (name: string) => readFileSync(join(this.#folder, name), "utf8");

  #lacks = (words: string[]) =>
    words.some((word) => this.#absent.some((name) => word === name || word.startsWith(`${name}/`)));

  async #inSession(file: string, words: string[]) {
    this.#session.send({ folder: this.#folder, url: pathToFileURL(file).href, words });
    const [{ status, printed }] = await once(this.#session, "message");
    expect(status, `${words.join(" ") || file}\n${printed}`).toBe(0);
    return printed;
  }

  #inShell(line: string) {
    const settings = { cwd: this.#folder, env: this.#env, encoding: "utf8" } as const;
    const { status, stdout, stderr } = spawnSync("bash", ["-ec", line], settings);
    expect(status, `${line}\n${stdout}${stderr}`).toBe(0);
    return stdout;
  }

  async #program({ language }: Block) {
    if (language === "text") return "";
    const code = this.#read(programs[language]);
    if (this.#lacks(code.split(/["@]/)) || missingTools.some((tool) => code.includes(`"${tool}"`))) return "";
    if (language === "ts") return this.#inSession(join(this.#folder, "snippets.js"), []);
    return hasNumPy ? this.#inShell(`python3 ${programs.python}`) : "";
  }

  async #line(line: string, isSlow: boolean) {
    const [program, ...words] = wordsOf(line);
    // text.test.ts checks these: they would install into the checkout, or start these tests again.
    if (program === "npm") return;
    if (program === "cd") {
      this.#folder = join(this.#folder, words[0]);
      return;
    }
    const isLeft = (isSlow && !isVerbatim) || this.#lacks(words);
    if (program === "trigsmith") await this.#trigsmith(line, words, isLeft);
    else if (!isLeft && !missingTools.some((tool) => line.includes(`${tool} `))) this.#inShell(line);
  }

  async #trigsmith(line: string, words: string[], isLeft: boolean) {
    const call = parse(words);
    const { out } = call.options;
    if (isLeft || !(isVerbatim || canShrink(call))) {
      await checkConfig(call, this.#folder);
      if (out && !existsSync(join(this.#folder, out))) this.#absent.push(out);
    } else if (isVerbatim) this.#inShell(line);
    else await this.command([...words, ...shrinkingWords(call, this.#folder)]);
  }
}
