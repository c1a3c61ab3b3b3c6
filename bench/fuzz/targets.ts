import type { Target } from "./case.ts";
import { eventTargets } from "./event-targets.ts";
import { modelTargets } from "./model-targets.ts";
import { studyTargets } from "./study-targets.ts";

export const targets: Readonly<Record<string, Target>> = {
  ...eventTargets,
  ...modelTargets,
  ...studyTargets,
};
