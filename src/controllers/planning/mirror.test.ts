import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { pod, TYPE } from "../../../test/support/objects.ts";
import { podClassOf } from "../../model/pods/pods.ts";
import { Receiver, Sender } from "./mirror.ts";

const podClass = podClassOf(pod("web"));
const host = (name, more = {}) => ({
  name,
  claim: `claim-${name}`,
  labels: { [TYPE]: "M", rack: name },
  taints: [],
  allocatable: { cpu: 4000 },
  residents: [{ podClass, count: 2 }],
  reserved: new Map(),
  state: "running",
  ...more,
});

test("hosts reach a thread whole, and those of one type share what is equal", () => {
  const [sender, receiver] = [new Sender(), new Receiver()];
  const taints = [{ key: "busy", effect: "NoSchedule" }];
  const given = [host("a"), host("b", { taints, reserved: new Map([[podClass.key, 1]]) })];
  const numbers = given.map((each) => sender.host(each));
  for (const delta of sender.deltas()) receiver.take(structuredClone(delta));

  const [a, b] = numbers.map((number) => receiver.hosts.get(number));
  expect([a, b]).toEqual(given);
  expect(b.allocatable).toBe(a.allocatable);
});

test("a thread loads none of the API's schemas, which would double its memory", () => {
  const built = readFileSync("dist/controllers/planning/planner-worker.js", "utf8");
  const imported = Array.from(built.matchAll(/^import .*"(.+)";$/gm), ([, name]) => name);
  expect(imported).toContain("node:worker_threads");
  expect(imported).not.toContain("zod");
});
