/** Deep equality for JSON, several times quicker than Node's. */
export function areAlike(a: unknown, b: unknown, ignored?: ReadonlySet<string>): boolean {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return false;
  for (const key in a)
    if (!ignored?.has(key) && !areAlike(Reflect.get(a, key), Reflect.get(b, key))) return false;
  for (const key in b) if (!Object.hasOwn(a, key) && !ignored?.has(key)) return false;
  return true;
}

/** Gives `other` if `own` is alike. Otherwise it gives `own`, with the parts of `other` in place of those that are alike. */
export function sharing<T>(own: T, other: T): T {
  if (own === other) return other;
  if (typeof own !== "object" || typeof other !== "object" || own === null || other === null)
    return own;
  let isAlike = Array.isArray(own) === Array.isArray(other);
  for (const key in own) {
    const isInBoth = Object.hasOwn(other, key);
    if (isInBoth) Reflect.set(own, key, sharing(own[key], other[key]));
    isAlike &&= isInBoth && own[key] === other[key];
  }
  for (const key in other) isAlike &&= Object.hasOwn(own, key);
  return isAlike ? other : own;
}

const MOST_GROUPS = 20_000;

/** Returns a function that gives an object the parts of its group's last one that are equal. */
export function sharer<T>() {
  const lastOf = new Map<string, T>();
  return (own: T, group: string): T => {
    const shared = sharing(own, lastOf.get(group) ?? own);
    if (lastOf.size >= MOST_GROUPS) lastOf.clear();
    lastOf.set(group, shared);
    return shared;
  };
}
