export function getOrCreate<K, V>(
  map: { get(key: K): V | undefined; set(key: K, value: V): unknown },
  key: K,
  create: () => V,
): V {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = create()));
  return value;
}

export function groupBy<T, K>(values: Iterable<T>, keyOf: (value: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const value of values) getOrCreate(groups, keyOf(value), (): T[] => []).push(value);
  return groups;
}

export function increment<K>(counts: Map<K, number>, key: K, by = 1): void {
  counts.set(key, (counts.get(key) ?? 0) + by);
}

export function sumOf<T>(values: Iterable<T>, amountOf: (value: T) => number): number {
  let sum = 0;
  for (const value of values) sum += amountOf(value);
  return sum;
}

/** The first value with the lowest score. */
export function minBy<T>(values: Iterable<T>, scoreOf: (value: T) => number): T | undefined {
  let best: T | undefined;
  let lowest = Infinity;
  for (const value of values) {
    const score = scoreOf(value);
    if (best === undefined || score < lowest) [best, lowest] = [value, score];
  }
  return best;
}
