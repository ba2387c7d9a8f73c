import { expect, test } from "vitest";
import { dice } from "../../../test/support/dice.ts";
import { node, pod, TYPE } from "../../../test/support/objects.ts";
import { sharing } from "../../api/alike.ts";
import { machineCompactor, podCompactor } from "./compact.ts";

test("replicas share their containers, and keep their own names and nodes", () => {
  const compact = podCompactor();
  const [a, b] = ["a", "b"].map((name) => compact(pod(name, { cpu: "1", nodeName: `on-${name}` })));
  expect(b.spec.containers).toBe(a.spec.containers);
  expect([a, b].map(({ metadata, spec }) => `${metadata.name} ${spec.nodeName}`)).toEqual([
    "a on-a",
    "b on-b",
  ]);
});

test("nodes of one type share their sizes, and keep their own labels", () => {
  const compact = machineCompactor();
  const given = ["a", "b"].map((name) => node(name, { labels: { [TYPE]: "M", rack: name } }));
  const kept = structuredClone(given).map(compact);
  expect(kept).toEqual(given);
  expect(kept[1].status.allocatable).toBe(kept[0].status.allocatable);
});

test("sharing changes neither of two values, however alike they are", () => {
  const { pick, times, upTo } = dice(1);
  const valueOf = (depth) => {
    const kind = depth === 0 ? "plain" : pick("plain", "list", "record", "record");
    if (kind === "plain") return pick(0, "0", null, undefined);
    if (kind === "list") return times(upTo(2), () => valueOf(depth - 1));
    return Object.fromEntries(times(upTo(2), () => [pick("0", "toString"), valueOf(depth - 1)]));
  };
  for (const [own, other] of times(2000, () => [valueOf(2), valueOf(2)])) {
    const copy = structuredClone(other);
    expect(sharing(structuredClone(own), copy)).toStrictEqual(own);
    expect(copy).toStrictEqual(other);
    expect(sharing(structuredClone(other), copy)).toBe(copy);
  }
});
