import { expect, test } from "vitest";
import { Store } from "./store.ts";

const object = (name, group, version = 1) => ({
  metadata: { name, uid: name, resourceVersion: `${version}` },
  group,
});
const namesIn = (list) => list.map(({ metadata }) => metadata.name);

test("an index never changes a list that it has given out", () => {
  const store = new Store();
  const inGroup = store.index(({ group }) => group);
  for (const name of ["a", "b", "c"]) store.put(object(name, "x"));
  const before = inGroup("x");
  store.put(object("d", "y"));
  expect(inGroup("x")).toBe(before);

  store.put(object("a", "y", 2));
  store.remove(object("b"));
  store.put(object("e", "x"));
  expect([before, inGroup("x"), inGroup("y")].map(namesIn)).toEqual([
    ["a", "b", "c"],
    ["c", "e"],
    ["d", "a"],
  ]);
});

test("objects that are told of again reach listeners, and are not indexed twice", () => {
  const [store, heard] = [new Store(), []];
  const inGroup = store.index(({ group }) => group);
  store.put(object("a", "x"));
  store.onNews((_, next) => heard.push(next));
  store.retell();
  expect([heard, inGroup("x")].map(namesIn)).toEqual([["a"], ["a"]]);
});
