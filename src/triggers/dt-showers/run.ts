import { inChunks, type Notice, tallied, writingTask } from "../../toolkit.ts";
import { refuseKeep, writeRows } from "../output.ts";
import type { RunRequest, ShardOutcome } from "../types.ts";
import { openChain } from "./chain.ts";
import type { DtConfig } from "./config.ts";
import { barrel } from "./geometry.ts";
import { readHits } from "./hit-files.ts";
import { runTables } from "./tables.ts";

/** Enough at a time for the emulators to be quick, and few enough to take little memory. */
const batchHits = 20_000;

export function lossNotices(dropped: number, tooLate: number): Notice[] {
  return [
    tallied`Full links dropped ${[dropped, "hit"]}, as the front end would.`,
    tallied`A backlog on the link made ${[tooLate, "shower"]} close after the event had ended. There is no row for those.`,
  ];
}

export async function runDt(request: RunRequest<DtConfig>): Promise<ShardOutcome> {
  const { config, data, out, options } = request;
  refuseKeep(request, "a row of the output stands for many hits");
  const table = await readHits(data, options);
  const chain = await openChain(barrel, config, { engine: options.engine, only: config.output });
  const layout = runTables[config.output];
  let [done, hot, dropped] = [0, 0, 0];
  function* rows(): Iterable<number[][]> {
    for (const events of inChunks(table.events(), batchHits, ({ hits }) => hits.length + 1)) {
      const decisions = chain.decide(events.map(({ hits }) => hits));
      for (const transfer of decisions.flatMap(({ transfers }) => transfers)) {
        hot += transfer.hot.length;
        dropped += transfer.dropped.length;
      }
      done += events.length;
      options.onProgress?.({ task: writingTask, share: done / table.eventCount });
      yield decisions.flatMap((decision, at) =>
        layout.rowsOf(decision).map((row) => [events[at].event, ...row]),
      );
    }
  }
  const written = await writeRows(out, layout, rows(), [data].flat()).finally(chain.close);
  return {
    counts: {
      events: table.eventCount,
      "hits read": table.hitCount,
      "refused by hot wires": hot,
      "dropped by full queues": dropped,
      [`${config.output} written`]: written,
    },
    warnings: [...table.warnings, ...lossNotices(dropped, chain.finder.tooLate)],
  };
}
