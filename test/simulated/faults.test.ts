import { expect, test } from "vitest";
import { storm } from "../support/faults/storm.ts";
import { seedsToRun } from "../support/random-fleet.ts";

test.each(seedsToRun(200))(
  "seed %i breaks no rule under faults, and then comes to rest",
  async (seed) => {
    const { sim, terms } = await storm(seed);
    expect(sim.violations).toEqual([]);
    expect(terms).toBeGreaterThan(0);
  },
);
