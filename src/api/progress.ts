/** `share` runs from 0 to 1, where the task knows it. */
export type Progress = Readonly<{ task: string; share?: number }>;

export type ProgressOptions = Readonly<{ onProgress?: (progress: Progress) => void }>;

/** The task of every command that writes an event file. */
export const writingTask = "Running events";

const logEveryMs = 10_000;

/** For a log, which gets a line now and then, and none from a short job. */
export function logProgress(log: (line: string) => void): (progress: Progress) => void {
  let lastMs = performance.now();
  return ({ task, share }) => {
    if (performance.now() - lastMs < logEveryMs) return;
    lastMs = performance.now();
    log(share === undefined ? task : `${task}: ${Math.floor(100 * share)}%`);
  };
}
