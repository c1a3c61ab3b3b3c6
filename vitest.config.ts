import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** The manual's tests are the longest file. Started late, they would leave the other cores idle at the end. */
class ManualFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isManual = ({ moduleId }: TestSpecification): number => Number(moduleId.includes("test/docs/"));
    return (await super.sort(files)).sort((left, right) => isManual(right) - isManual(left));
  }
}

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    testTimeout: 180_000,
    hookTimeout: 180_000,
    // Vitest would leave one core idle, which is half of a small machine.
    maxWorkers: "100%",
    sequence: { sequencer: ManualFirst },
  },
});
