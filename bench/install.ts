/**
 * Installs the committed package outside the checkout, from `npm pack` and from a git URL, and uses it there.
 * `TRIGSMITH_NODES` lists further Node programs to try, separated as in PATH. With the argument `studies`, each
 * trigger's default study runs too, which takes several minutes for each setting.
 */

import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { listTriggers } from "../src/triggers/catalog.ts";
import { bestSeconds, inScratchFolder, printTable, rounded } from "./support.ts";

type Setting = Readonly<{ origin: string; app: string; node: string; hasCompiler: boolean }>;

const mainJob = [
  "compile electron.onnx --calibrate calibration.root --features features.json -o build",
  "emulate build signal.root -o scores.parquet",
  "verify build --events 100",
  "evaluate build --signal signal.root --background background.root --rate-khz 10 -o physics",
];

function execute(program: string, words: readonly string[], cwd: string, env = process.env): string {
  return execFileSync(program, words, { cwd, env, encoding: "utf8", stdio: "pipe" });
}

function install(app: string, specifier: string): string {
  mkdirSync(app);
  writeFileSync(join(app, "package.json"), '{"type": "module"}');
  execute("npm", ["install", "--omit=dev", specifier], app);
  cpSync(join(app, "node_modules/trigsmith/examples/electron"), app, { recursive: true });
  return app;
}

function describeInstall(origin: string, app: string): string {
  const megabytes = Number.parseInt(execute("du", ["-sm", "node_modules"], app), 10);
  const lock = JSON.parse(readFileSync(join(app, "package-lock.json"), "utf8"));
  const scripted = Object.keys(lock.packages).filter((name) => lock.packages[name].hasInstallScript);
  return `From ${origin}: ${megabytes} MB on disk. Install scripts: ${scripted.join(", ") || "none"}.`;
}

/** The published types must hold without the checkout's settings, and with no library check skipped. */
function compileConsumer(app: string): void {
  cpSync("test/support/consumer.ts", join(app, "consumer.ts"));
  const options = ["--noEmit", "--strict", "--module", "nodenext", "--target", "es2023"];
  execute(resolve("node_modules/.bin/tsc"), [...options, "consumer.ts"], app);
}

/** Without a compiler, the PATH holds nothing at all, so there is no simulator either. */
async function tryOut(
  { origin, app, node, hasCompiler }: Setting,
  studies: readonly string[],
): Promise<string[]> {
  const env = {
    HOME: app,
    XDG_CACHE_HOME: join(app, hasCompiler ? "cache" : "no-cache"),
    PATH: hasCompiler ? [dirname(node), process.env.PATH].join(delimiter) : join(app, "nothing"),
  };
  const trigsmith = (line: string): string =>
    execute(node, ["node_modules/.bin/trigsmith", ...line.split(" ")], app, env);
  const times = [
    await bestSeconds(10, () => trigsmith("--help")),
    await bestSeconds(1, () => mainJob.forEach(trigsmith)),
  ];
  for (const name of studies) times.push(await bestSeconds(1, () => trigsmith(`study ${name} -o ${name}`)));
  const row = [
    origin,
    execute(node, ["--version"], app).trim(),
    hasCompiler ? "yes" : "no",
    ...times.map(rounded),
  ];
  console.error(row.join("   "));
  return row;
}

export async function run(): Promise<void> {
  const studies = process.argv.includes("studies") ? listTriggers().map(({ name }) => name) : [];
  const nodes = [process.execPath, ...(process.env.TRIGSMITH_NODES?.split(delimiter) ?? [])];
  await inScratchFolder(async (folder) => {
    const clone = join(folder, "clone");
    execute("git", ["clone", "--quiet", process.cwd(), clone], folder);
    execute("npm", ["ci"], clone);
    const archive = execute("npm", ["pack", "--silent"], clone).trim().split("\n").at(-1) as string;
    const apps = Object.entries({
      "npm pack": install(join(folder, "packed"), join(clone, archive)),
      "a git URL": install(join(folder, "cloned"), `git+${pathToFileURL(clone)}`),
    });
    for (const [origin, app] of apps) {
      console.log(describeInstall(origin, app));
      compileConsumer(app);
    }
    // Each Node meets both origins, one with a compiler and one without.
    const settings = nodes.flatMap((node, turn) =>
      apps.map(([origin, app], at) => ({ origin, app, node, hasCompiler: (turn + at) % 2 === 0 })),
    );
    const rows = [
      ["from", "Node", "C compiler", "--help s", "main job s", ...studies.map((name) => `${name} s`)],
    ];
    for (const setting of settings) rows.push(await tryOut(setting, studies));
    console.log(printTable(rows));
  });
}
