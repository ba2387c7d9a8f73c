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
  for (const value of values) {
    const key = keyOf(value);
    const group = groups.get(key);
    // A push to an empty array makes room for seventeen, and most groups have one member.
    if (group === undefined) groups.set(key, [value]);
    else group.push(value);
  }
  return groups;
}

export function increment<K>(counts: Map<K, number>, key: K, by = 1): void {
  counts.set(key, (counts.get(key) ?? 0) + by);
}

export function countBy<T, K>(values: Iterable<T>, keyOf: (value: T) => K): Map<K, number> {
  const counts = new Map<K, number>();
  for (const value of values) increment(counts, keyOf(value));
  return counts;
}

/** Of values with the same key, the last is kept, in the place of the first. */
export function distinctBy<T>(values: readonly T[], keyOf: (value: T) => string): T[] {
  return [...new Map(values.map((value) => [keyOf(value), value])).values()];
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

/** The least of the values above `limit`, or Infinity. */
export function firstAfter(limit: number, values: readonly number[]): number {
  return values.reduce((first, each) => (each > limit ? Math.min(first, each) : first), Infinity);
}

/** Returns a function that does the work once for each object. */
export function onceEach<K extends object, V>(work: (key: K) => V): (key: K) => V {
  const known = new WeakMap<K, V>();
  return (key) => {
    let value = known.get(key);
    if (value === undefined) known.set(key, (value = work(key)));
    return value;
  };
}

/** Remembers a few results for each object, by the other objects that they were worked out from. */
// oxlint-disable-next-line typescript/no-unnecessary-type-parameters -- K fixes the kind of key
export function memo<K extends object, V>(kept = 1) {
  const known = new WeakMap<K, { inputs: readonly unknown[]; value: V }[]>();
  return (key: K, inputs: readonly unknown[], work: () => V): V => {
    const entries = known.get(key);
    for (const entry of entries ?? []) if (areSame(entry.inputs, inputs)) return entry.value;
    const entry = { inputs, value: work() };
    if (entries === undefined) known.set(key, [entry]);
    else if (entries.unshift(entry) > kept) entries.pop();
    return entry.value;
  };
}

function areSame(a: readonly unknown[], b: readonly unknown[]): boolean {
  for (let index = 0; index < a.length; index++) if (a[index] !== b[index]) return false;
  return true;
}

/** Remembers results by a text that says all they depend on. When it is full it starts afresh. */
export function textMemo<V>(most: number) {
  const known = new Map<string, V>();
  return (key: string, work: () => V): V => {
    if (known.size >= most && !known.has(key)) known.clear();
    return getOrCreate(known, key, work);
  };
}
