import { expect, test } from "vitest";
import { dice } from "../../../test/support/dice.ts";
import { node, pod } from "../../../test/support/objects.ts";
import { pairUp, withPods } from "../../model/nodes/members.ts";
import { ClusterState } from "./cluster-state.ts";

let version = 0;
const put = (store, object) =>
  store.put({
    ...object,
    metadata: {
      ...object.metadata,
      uid: store.get(keyIn(object))?.metadata.uid ?? `${version}`,
      resourceVersion: `${++version}`,
      generation: version,
    },
  });
const keyIn = ({ metadata }) => [metadata.namespace, metadata.name].filter(Boolean).join("/");
const claim = (name, providerID) => ({ metadata: { name }, spec: {}, status: { providerID } });
const nodeWith = (name, providerID) => ({ ...node(name), spec: { providerID } });
const emptyCluster = () =>
  new ClusterState({ clock: { nowMs: () => 0 } }, { classKinds: [], served: [] });

test("after any changes, the members are what pairing all claims and nodes afresh gives", () => {
  const { pick, chance } = dice(1);
  const cluster = emptyCluster();
  const { claims, nodes, pods, assumed } = cluster;
  const anyName = () => pick("a", "b", "c", "d");
  const removeAny = (store) => store.size > 0 && store.remove(pick(...store.all()));
  const pending = () => pods.all().filter((each) => !each.spec.nodeName);
  const changes = [
    () => put(claims, claim(anyName(), pick(undefined, `${anyName()}1`, `${anyName()}2`))),
    (name) => put(nodes, nodeWith(name, pick(undefined, `${name}1`, `${name}2`))),
    (name) => put(pods, pod(name, { nodeName: pick(undefined, anyName()) })),
    (name) => pending().map((each) => assumed.has(keyIn(each)) || assumed.add(each, name)),
    () => pending().map((each) => assumed.forget(each)),
    () => removeAny(pick(claims, nodes, pods)),
    () => claims.retell(),
  ];
  for (let step = 0; step < 3000; step++) {
    pick(...changes)(anyName());
    if (chance(0.5)) continue;
    const afresh = pairUp(claims.all(), nodes.all());
    expect(cluster.members()).toEqual(
      afresh.map((member) => withPods(member, (name) => cluster.podsOn(name))),
    );
  }
});

test("a member stays the same object while only others change", () => {
  const cluster = emptyCluster();
  for (const name of ["a", "b"]) {
    put(cluster.claims, claim(name, name));
    put(cluster.nodes, nodeWith(name, name));
  }
  const before = cluster.members();
  put(cluster.pods, pod("web", { nodeName: "b" }));
  expect(cluster.members().map((member, index) => member === before[index])).toEqual([true, false]);
  expect(before[1].pods).toEqual([]);
});
