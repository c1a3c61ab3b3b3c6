import { InputError } from "../../index.ts";
import { type Notice, tallied } from "../../toolkit.ts";
import type { Findings, RunRequest } from "../types.ts";
import { inBatches, openChain } from "./chain.ts";
import type { DtConfig } from "./config.ts";
import { barrel } from "./geometry.ts";
import { readHits } from "./hit-files.ts";
import { runTables, writeRows } from "./tables.ts";

export function lossNotices(dropped: number, tooLate: number): Notice[] {
  return [
    tallied`Full links dropped ${[dropped, "hit"]}, as the front end would.`,
    tallied`A backlog on the link made ${[tooLate, "shower"]} close after the event had ended. There is no row for those.`,
  ];
}

export async function runDt({ config, data, out, options }: RunRequest<DtConfig>): Promise<Findings> {
  if (options.keep?.length)
    throw new InputError("--keep", "a row of the output stands for many hits", 'Join the tables on "event".');
  const table = await readHits(data, options);
  const chain = await openChain(barrel, config, { engine: options.engine, only: config.output });
  const layout = runTables[config.output];
  let [done, hot, dropped] = [0, 0, 0];
  function* rows(): Iterable<number[][]> {
    for (const events of inBatches(table.events())) {
      const decisions = chain.decide(events.map(({ hits }) => hits));
      for (const transfer of decisions.flatMap(({ transfers }) => transfers)) {
        hot += transfer.hot.length;
        dropped += transfer.dropped.length;
      }
      done += events.length;
      options.onProgress?.({ task: "Running events", share: done / table.eventCount });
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
