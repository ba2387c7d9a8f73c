import { DaemonSets, Nodes, Pods } from "../../src/api/kinds.ts";
import { recordOf, toConfigMap } from "../../src/cloud/simulated/instance-record.ts";
import { Kubelets } from "../../src/cloud/simulated/kubelets.ts";
import { Informer } from "../../src/kube/informer.ts";
import { Store } from "../../src/kube/store.ts";
import { stopSwitch } from "../../src/runtime/async.ts";
import { systemClock as clock } from "../../src/runtime/clock.ts";
import { createLog } from "../../src/runtime/log.ts";

/**
 * Plays a kubelet for each machine that a source lists. A source gives, by instance id, functions
 * that say what the kubelet registers with. Returns a function that stops them all.
 */
export function playKubelets(cluster, ...sources) {
  const stop = stopSwitch();
  const ports = { ...cluster, clock, log: createLog({ level: "error", outputPaths: ["stderr"] }) };
  const [nodes, pods, daemonSets] = [Nodes, Pods, DaemonSets].map(
    (kind) => new Informer(kind, ports),
  );
  const records = new Store();
  const kubelets = new Kubelets(records, { ...ports, nodes, pods, daemonSets });
  // A real kubelet registers once. Ours would bring back the Node of a machine that has ended
  // since the sources were last asked.
  nodes.onChange((previous, next) => {
    if (next !== undefined) return;
    for (const record of records.all())
      if (recordOf(record).providerId === previous.spec.providerID) records.remove(record);
  });
  for (const part of [nodes, pods, daemonSets, kubelets]) void part.run(stop.signal);
  void kubelets.beat(stop.signal);

  async function play() {
    const booted = new Map();
    for (; !stop.signal.aborted; await clock.sleep(500, stop.signal)) {
      const living = new Map((await Promise.all(sources.map((list) => list()))).flat());
      for (const [id, record] of booted)
        if (!living.has(id) && booted.delete(id)) records.remove(record);
      for (const [id, describe] of living) {
        if (booted.has(id)) continue;
        const common = {
          version: 1,
          token: id,
          imageId: "",
          launchedAtMs: Date.now(),
          bootMs: 500,
          faults: [],
        };
        const record = toConfigMap({ ...common, ...(await describe()) });
        booted.set(id, { ...record, metadata: { ...record.metadata, uid: id } });
        records.put(booted.get(id));
      }
    }
  }
  const playing = play();
  return () => (stop.abort(), playing);
}
