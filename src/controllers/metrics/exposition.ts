/** Gauges with a series for each object are written straight from the cache. A registry would hold them twice. */
export type Sample = readonly [labels: Labels | string, value: number];

type Labels = Readonly<Record<string, string | boolean | undefined>>;

/** For labels that many samples share. It is empty or ends in a comma, so that more can be added. */
export function labelText(labels: Labels): string {
  const pairs: string[] = [];
  for (const key in labels) {
    const text = String(labels[key] ?? "");
    if (text) pairs.push(`${key}="${/["\\\n]/.test(text) ? escaped(text) : text}",`);
  }
  return pairs.join("");
}

const escaped = (text: string) => text.replaceAll(/["\\]/g, "\\$&").replaceAll("\n", "\\n");

export function* gaugeLines(
  name: string,
  help: string,
  samples: Iterable<Sample>,
): Iterable<string> {
  yield `\n# HELP ${name} ${help}\n# TYPE ${name} gauge\n`;
  for (const [labels, value] of samples) {
    const pairs = typeof labels === "string" ? labels : labelText(labels);
    yield `${name}${pairs && `{${pairs.slice(0, -1)}}`} ${value}\n`;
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
