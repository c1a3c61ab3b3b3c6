/** What the manual says outside its examples: links, commands in the prose, and names of scripts and benchmarks. */

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { createCommands } from "../../src/cli/commands.ts";
import { listTriggers } from "../../src/triggers/catalog.ts";
import { inPackage } from "../support/command.ts";
import { isFile, linesOf, pages, wordsOf } from "./pages.ts";

const { scripts, exports } = JSON.parse(readFileSync(inPackage("package.json"), "utf8"));
const { commands } = createCommands();
const pageAt = (path: string) => pages.find((page) => page.path === path);
const benchmarks = readdirSync(inPackage("bench"))
  .filter((file) => file.endsWith(".ts") && !["main.ts", "support.ts"].includes(file))
  .map((file) => file.slice(0, -".ts".length));

/** Those of one command. `submit` passes on the options of the command that it wraps. */
const optionsOf = (name: string) =>
  commands
    .filter((command) => name === "submit" || command.name() === name)
    .flatMap(({ options }) => options.map(({ long }) => long))
    .concat("--help");
const optionsIn = (span: string) => span.match(/(?<=^|[\s[])--[a-z][a-z-]*/g) ?? [];

describe.each(pages)("$name", ({ path, prose, blocks, spans, links }) => {
  test("every block is run, compared, or used by one that is run", () => {
    expect(prose).not.toMatch(/```|~~~/);
    for (const block of blocks) {
      const { language, mark, code } = block;
      const isUsed = isFile(block) && blocks.some((other) => !isFile(other) && other.code.includes(mark));
      const isRun = ["sh", "ts", "python", "text"].includes(language) && !mark;
      const isMarked = mark?.startsWith("output=") || (language === "sh" && mark === "slow");
      expect(Boolean(isUsed || isRun || isMarked), code).toBe(true);
    }
  });

  test("links and anchors lead somewhere", () => {
    const isBroken = (link: string) => {
      const [file, anchor] = link.split("#");
      const target = file ? join(dirname(path), file) : path;
      return !existsSync(inPackage(target)) || (anchor && !pageAt(target)?.anchors.includes(anchor));
    };
    expect(links.filter((link) => !link.startsWith("https://")).filter(isBroken)).toEqual([]);
  });

  test("the commands, options, scripts and benchmarks that it names exist", () => {
    const names = commands.map((command) => command.name());
    for (const span of [...spans, ...blocks.filter(({ language }) => language === "sh").flatMap(linesOf)]) {
      const words = wordsOf(span);
      const [name] = words[0] === "trigsmith" ? words.slice(1) : words;
      if (words[0] === "trigsmith" && /^[a-z]/.test(name ?? "")) expect(names, span).toContain(name);
      if (names.includes(name) || name?.startsWith("--"))
        for (const option of optionsIn(span))
          expect(optionsOf(names.includes(name) ? name : "submit"), span).toContain(option);
      for (const [, script] of span.matchAll(/npm run (\w+)/g)) expect(scripts, span).toHaveProperty(script);
      for (const [, benchmark] of span.matchAll(/npm run bench -- ([a-z-]+)/g))
        expect(benchmarks, span).toContain(benchmark);
    }
  });
});

test.each([
  ["README.md", pages.slice(1).map(({ path }) => `](${path})`)],
  ["docs/benchmarks.md", benchmarks.map((name) => `| \`${name}`)],
  ["docs/commands.md", commands.map((command) => `\`${command.name()}`)],
  [
    "docs/library.md",
    Object.keys(exports).flatMap((entry) => (/\/\w+$/.test(entry) ? `\`trigsmith${entry.slice(1)}\`` : [])),
  ],
  ["docs/triggers.md", listTriggers().map(({ name }) => `](${name}.md)`)],
  [
    "docs/architecture.md",
    readdirSync(inPackage("src")).flatMap((name) => (name.includes(".") ? [] : `\`${name}\``)),
  ],
])("%s lists them all", (path, entries) => {
  expect(entries.filter((entry) => !pageAt(path).prose.includes(entry))).toEqual([]);
});
