import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // One more than there are cores, as the end-to-end tests mostly wait.
    maxWorkers: availableParallelism() + 1,
    projects: [
      {
        test: {
          name: "unit",
          include: ["src/**/*.test.ts", "test/*.test.ts", "test/simulated/*.test.ts"],
          testTimeout: 60_000,
        },
      },
      {
        test: {
          name: "e2e",
          include: ["test/e2e/*.test.ts"],
          globalSetup: [
            "test/support/install-control-plane.ts",
            "test/support/helm.ts",
            "test/support/prometheus.ts",
          ],
          testTimeout: 240_000,
          hookTimeout: 120_000,
          maxConcurrency: 20,
        },
      },
      {
        test: {
          name: "aws",
          include: ["test/aws/*.test.ts"],
          globalSetup: [
            "test/support/install-control-plane.ts",
            "test/support/helm.ts",
            "test/support/aws-tools.ts",
          ],
          testTimeout: 240_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
});
