import { z } from "zod";
import { real } from "../fields.ts";

export const splitFields = {
  validation_share: real(0.125, 0, 0.45, "Of each file of a study, before its test events."),
  test_share: z
    .number()
    .positive()
    .max(0.5)
    .default(0.125)
    .describe("Of each file of a study, taken from its end."),
};
