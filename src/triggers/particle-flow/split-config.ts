import { z } from "zod";

export const splitFields = {
  validation_share: z
    .number()
    .min(0)
    .max(0.45)
    .default(0.125)
    .describe("Of each file of a study, before its test events."),
  test_share: z
    .number()
    .positive()
    .max(0.5)
    .default(0.125)
    .describe("Of each file of a study, taken from its end."),
};
