/** Seeded choices, so that any run can be replayed. */
export function dice(seed: number) {
  let state = (seed * 2_654_435_761) % 2_147_483_647 || 1;
  const roll = () => (state = (state * 16_807) % 2_147_483_647) / 2_147_483_647;
  const upTo = (most: number) => Math.floor(roll() * (most + 1));
  return {
    roll,
    upTo,
    chance: (probability: number) => roll() < probability,
    pick: (...options) => options[upTo(options.length - 1)],
    times: (count: number, make) => Array.from({ length: count }, (_, index) => make(index)),
    shuffled: (values) =>
      values
        .map((value) => ({ value, at: roll() }))
        .toSorted((a, b) => a.at - b.at)
        .map(({ value }) => value),
    /** Picks a key with a chance in proportion to its value. */
    weighted(weights: Record<string, number>) {
      let left = roll() * Object.values(weights).reduce((sum, weight) => sum + weight);
      return Object.keys(weights).find((key) => (left -= weights[key]) <= 0);
    },
  };
}
