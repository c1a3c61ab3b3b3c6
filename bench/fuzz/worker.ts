/** Runs the cases of one target in a process that may crash or hang, and prints a line of JSON for each. */

import { writeFileSync } from "node:fs";
import { meaningOf, runCase, type Verdict } from "./case.ts";
import { targets } from "./targets.ts";

const mostSeconds = 5;
const mostMegabytes = 1024;

const [name, folder, first, seconds] = process.argv.slice(2);
const cpuSeconds = (): number => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;
// A pipe of its own, which blocks: a line on standard output could still be waiting when the next case hangs.
const tell = (message: object): void => writeFileSync(3, `${JSON.stringify(message)}\n`);

const specimens = await targets[name](folder);
for (const specimen of specimens) await meaningOf(specimen);
const endSeconds = cpuSeconds() + Number(seconds);
let number = Number(first);
tell({ isReady: true });
do {
  const startSeconds = cpuSeconds();
  const verdict = await runCase(specimens, number++, Number(seconds) === 0);
  const [spent, megabytes] = [cpuSeconds() - startSeconds, process.resourceUsage().maxRSS / 1024];
  const detail = `${spent.toFixed(1)} s, ${megabytes.toFixed(0)} MB. ${verdict.detail?.slice(0, 300) ?? "Accepted."}`;
  const excess: Verdict["outcome"] | undefined =
    megabytes > mostMegabytes ? "memory" : spent > mostSeconds ? "slow" : undefined;
  tell({ ...verdict, ...(excess && { outcome: excess, detail }), spent });
  // The peak never falls again.
  if (excess === "memory") break;
} while (cpuSeconds() < endSeconds);
process.exit(0);
