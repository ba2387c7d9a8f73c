import { expect, test } from "vitest";
import { storm } from "../support/faults/storm.ts";
import { seedsToRun } from "../support/random-fleet.ts";

/** A surge with no Ready pod, and a merge that a StatefulSet's late successor spoils each time. */
const RARE = process.env.JOINER_SEEDS ? [] : [22_265, 62_898];

test.each([...seedsToRun(200), ...RARE])(
  "seed %i breaks no rule under faults, and then comes to rest",
  async (seed) => {
    const { sim, terms } = await storm(seed);
    expect(sim.violations).toEqual([]);
    expect(terms).toBeGreaterThan(0);
  },
);
