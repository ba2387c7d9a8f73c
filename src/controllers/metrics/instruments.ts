import { Counter, Gauge, Histogram, Summary, type Registry } from "prom-client";

/** From a millisecond to ten minutes, as both calls and drains are timed. */
const SECONDS = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600];

/** Makers of metrics. Label names are separated by spaces. */
export function instruments(registry: Registry) {
  const describe = (name: string, help: string, labels = "") => ({
    name,
    help,
    labelNames: labels.split(" ").filter(Boolean),
    registers: [registry],
  });
  return {
    counter: (name: string, help: string, labels?: string) =>
      new Counter(describe(name, help, labels)),
    gauge: (name: string, help: string, labels?: string) => new Gauge(describe(name, help, labels)),
    histogram: (name: string, help: string, labels?: string, buckets = SECONDS) =>
      new Histogram({ ...describe(name, help, labels), buckets }),
    summary: (name: string, help: string, labels?: string) =>
      new Summary({
        ...describe(name, help, labels),
        percentiles: [0, 0.5, 0.9, 0.99, 1],
        maxAgeSeconds: 600,
        ageBuckets: 5,
      }),
  };
}
