/** The input's storage, with what its workloads need and it lacks. Every new volume waits for its first pod. */
import * as kinds from "../../api/kinds.ts";
import { keyOf } from "../../api/kinds.ts";
import type { PodTemplate } from "../../api/kubernetes/pod.ts";
import type { VolumeClaim } from "../../api/kubernetes/storage.ts";
import { HOSTNAME } from "../../api/names.ts";
import type { Manifests } from "../../manifests/manifests.ts";
import { EBS_DRIVER } from "../../model/nodes/attach-limits.ts";

const IS_DEFAULT = "storageclass.kubernetes.io/is-default-class";

interface User {
  readonly namespace: string;
  readonly template: PodTemplate;
  readonly claimTemplates?: readonly VolumeClaim[];
}

export function storageOf(manifests: Manifests, users: readonly User[]) {
  // The input's nodes have other names here, so a disk of one of them is made again.
  const volumes = manifests
    .objects(kinds.Volumes)
    .filter(({ spec }) => !JSON.stringify(spec.nodeAffinity ?? {}).includes(`"${HOSTNAME}"`));
  const names = new Set(volumes.map(keyOf));
  const claims = new Map(
    manifests.objects(kinds.VolumeClaims).map(({ metadata: { name, namespace }, spec }) => [
      `${namespace}/${name}`,
      {
        metadata: { name, namespace },
        spec: {
          ...spec,
          volumeName: names.has(spec.volumeName ?? "") ? spec.volumeName : undefined,
        },
      },
    ]),
  );
  for (const { namespace, template } of users)
    for (const { persistentVolumeClaim: { claimName: name } = {} } of template.spec.volumes ?? [])
      if (name && !claims.has(`${namespace}/${name}`))
        claims.set(`${namespace}/${name}`, {
          metadata: { name, namespace },
          // Nothing says that its pods must share a node.
          spec: { accessModes: ["ReadWriteMany"], volumeName: undefined },
        });

  const given = manifests.objects(kinds.StorageClasses);
  const wanted = new Set(
    [...claims.values(), ...users.flatMap(({ claimTemplates = [] }) => claimTemplates)].map(
      ({ spec }) => spec.storageClassName,
    ),
  );
  if (given.some(({ metadata }) => metadata.annotations?.[IS_DEFAULT] === "true"))
    wanted.delete(undefined);
  for (const each of given) wanted.delete(keyOf(each));
  const missing = Array.from(wanted, (name) => ({
    metadata: {
      name: name ?? "simulated-default",
      annotations: { [IS_DEFAULT]: String(name === undefined) },
    },
    provisioner: EBS_DRIVER,
  }));
  const classes = [...given, ...missing].map(({ provisioner, ...each }) => ({
    ...each,
    provisioner: provisioner.endsWith("no-provisioner") ? EBS_DRIVER : provisioner,
    volumeBindingMode: "WaitForFirstConsumer",
  }));
  return { classes, volumes, claims: [...claims.values()] };
}
