import { onceEach } from "../collections.ts";
import type { PodClass } from "../pods/pod-class.ts";
import type { Resident } from "../snapshot.ts";

const byCountOf = onceEach<PodClass, Resident[]>(() => []);

/** Thousands of nodes each have one or two pods of a class, and one object can say so for all of them. */
export function sharedResident(resident: Resident): Resident {
  const { podClass, count, terminating, departing } = resident;
  if (terminating || departing) return resident;
  return (byCountOf(podClass)[count] ??= resident);
}
