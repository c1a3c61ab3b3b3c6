/** Each shard scores its events and stores the rows. The merge measures them in order, as an unsplit run does. */

import { join } from "node:path";
import { type Collection, collect } from "../api/evaluate/collect.ts";
import { checkFolder, finishEvaluation, prepareEvaluation } from "../api/evaluate/evaluate.ts";
import type { StoredCollection } from "../api/evaluate/merge.ts";
import { emptyShard } from "../events/shard.ts";
import { createAtomicFile, openFile } from "../host/files.ts";
import { whyOneStream } from "./designs.ts";
import type { Splitter } from "./jobs.ts";

const rowsFile = "rows";

export const evaluationSplitter: Splitter<"evaluate", Collection> = {
  whyWhole: ({ build }) => whyOneStream(build),
  async survey({ build, out, options }) {
    checkFolder(out);
    const prepared = await prepareEvaluation(build, out, options);
    await collect(prepared, () => {}, emptyShard);
    return { labelsAreClasses: prepared.plan.classes !== undefined };
  },
  async run({ build, out, options }, { folder, shard, survey, onProgress }) {
    const prepared = await prepareEvaluation(
      build,
      out,
      { ...options, onProgress },
      survey?.labelsAreClasses,
    );
    const file = createAtomicFile(join(folder, rowsFile));
    try {
      const collection = await collect(prepared, file.write, shard);
      file.commit();
      return collection;
    } finally {
      file.discard();
    }
  },
  async merge({ build, out, options }, { folders, resultOf, survey, onProgress }) {
    function* collections(): Iterable<StoredCollection> {
      for (const folder of folders)
        yield { ...resultOf(folder), open: () => openFile(join(folder, rowsFile)) };
    }
    const prepared = await prepareEvaluation(
      build,
      out,
      { ...options, onProgress },
      survey?.labelsAreClasses,
    );
    return finishEvaluation(prepared, collections());
  },
};
