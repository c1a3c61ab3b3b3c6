/** Reads the manual. docs/architecture.md says how its examples are marked. */

import { readdirSync, readFileSync } from "node:fs";
import { inPackage } from "../support/command.ts";

/** `mark` is what follows the language on the fence: a file's name, `output=FILE` or `slow`. */
export type Block = { language: string; mark?: string; code: string };
export type Page = ReturnType<typeof readPage>;

const fence = /^```(\S*) ?(\S*)\n(.*?)^```$/gms;

export const isFile = ({ mark }: Block) => mark !== undefined && /^[\w-]+\.\w+$/.test(mark);

/** The commands of a shell block, one to a line. */
export const linesOf = ({ code }: Block) =>
  code
    .replaceAll(/\\\n\s*/g, "")
    .split("\n")
    .map((line) => line.replace(/(^|\s+)# .*/, ""))
    .filter(Boolean);

/** Enough of the shell's rules for the manual, which quotes only with apostrophes. */
export const wordsOf = (line: string) =>
  (line.match(/(?:[^\s']|'[^']*')+/g) ?? []).map((word) => word.replaceAll("'", ""));

/** The blocks of one file, or without a name those of one language, joined. */
export const joined = (blocks: Block[], { language, mark }: Omit<Block, "code">) =>
  blocks
    .filter((block) => block.language === language && block.mark === mark)
    .map(({ code }) => code)
    .join("\n");

/** As GitHub makes it. */
const anchorOf = (heading: string) =>
  heading
    .toLowerCase()
    .replaceAll(/[^\p{L}\p{N} _-]/gu, "")
    .replaceAll(" ", "-");

function readPage(path: string) {
  const text = readFileSync(inPackage(path), "utf8");
  const prose = text.replaceAll(fence, "");
  const groups = (pattern: RegExp) => [...prose.matchAll(pattern)].map(([, group]) => group);
  return {
    path,
    name: path.replace(/^docs\/|\.md$/g, ""),
    prose,
    blocks: [...text.matchAll(fence)].map(
      ([, language, mark, code]): Block => ({ language, mark: mark || undefined, code }),
    ),
    spans: groups(/`([^`]+)`/g).map((span) => span.replaceAll(/\s+/g, " ").replaceAll("\\|", "|")),
    links: groups(/\]\(([^)\s]+)\)/g),
    anchors: groups(/^#+ (.*)/gm).map(anchorOf),
  };
}

const inDocs = readdirSync(inPackage("docs")).filter((name) => name.endsWith(".md"));
export const pages = ["README.md", ...inDocs.map((name) => `docs/${name}`)].map(readPage);
