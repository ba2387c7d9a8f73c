/** Gauges with a series for each object are written straight from the cache. A registry would hold them twice. */
export type Sample = readonly [
  labels: Readonly<Record<string, string | boolean | undefined>>,
  value: number,
];

export function* gaugeLines(
  name: string,
  help: string,
  samples: Iterable<Sample>,
): Iterable<string> {
  yield `\n# HELP ${name} ${help}\n# TYPE ${name} gauge\n`;
  for (const [labels, value] of samples) {
    const pairs = [];
    for (const key in labels) {
      const text = String(labels[key] ?? "");
      if (text) pairs.push(`${key}="${text.replaceAll(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`);
    }
    yield `${name}${pairs.length > 0 ? `{${pairs.join()}}` : ""} ${value}\n`;
  }
}

export function* each<T>(
  objects: Iterable<T>,
  samplesOf: (object: T) => Iterable<Sample>,
): Iterable<Sample> {
  for (const object of objects) yield* samplesOf(object);
}

/** Such as `ephemeral_storage` or `karpenter_sh_nodepool`. */
export const labelNameOf = (text: string) => text.replaceAll(/\W/g, "_");
