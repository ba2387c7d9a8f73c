/** The commands that move a cluster from Karpenter to Joiner, and back. docs/migrate.md has the same. */
import { join } from "node:path";
import { quoted } from "../../runtime/shell.ts";
import type { Installed } from "./release.ts";
import { RELEASE } from "./values.ts";

export interface Step {
  readonly text: string;
  readonly commands: readonly string[];
}

export const step = (text: string, ...commands: string[]): Step => ({ text, commands });

export interface Route {
  /** The folder that has Joiner's chart and stack. */
  readonly home: string;
  readonly isBeside: boolean;
  readonly iamCommands: readonly string[];
  /** Beside Karpenter, the command that lets the role read Joiner's own queue. */
  readonly queueGrant: string | undefined;
}

export function stepsOf(installed: Installed, { home, isBeside, iamCommands, queueGrant }: Route) {
  const { name, namespace, deployment, replicas, crdReleases } = installed;
  const [cluster, inside] = [quoted(installed.clusterName), `-n ${namespace}`];
  const scale = (count: number) =>
    `kubectl ${inside} scale deployment ${deployment} --replicas=${count}`;
  const uninstall = step(
    "Uninstall Joiner. Its CRDs and nodes stay.",
    `helm uninstall ${RELEASE} ${inside} --wait`,
  );
  const trust = step("Let Joiner's service account use Karpenter's role.", ...iamCommands);
  const queue =
    queueGrant &&
    step(
      "Give Joiner an interruption queue of its own.",
      `aws cloudformation deploy --stack-name joiner --template-file ${quoted(join(home, "deploy/cloudformation.yaml"))} --capabilities CAPABILITY_NAMED_IAM --parameter-overrides ClusterName=${cluster} Namespace=${namespace} ServiceAccount=joiner-unused`,
      queueGrant,
    );
  const start = [
    ...(iamCommands.length > 0 ? [trust] : []),
    ...(queue ? [queue] : []),
    step(
      "Install Joiner. Its pods are Ready only once their credentials work.",
      `helm install ${RELEASE} ${quoted(join(home, "charts/joiner"))} ${inside} -f joiner-values.yaml`,
      `kubectl ${inside} rollout status deployment ${RELEASE}`,
    ),
  ];
  if (isBeside)
    return {
      there: [
        ...start,
        step(
          "Move a pool over, by the steps that this prints.",
          "joiner migrate --pool POOL --to joiner",
        ),
      ],
      back: [
        step(
          "Move each pool back, and wait until its nodes are replaced.",
          "joiner migrate --pool POOL --to karpenter",
        ),
        uninstall,
      ],
      removal: [],
    };
  const forget = step(
    "Make Helm forget the release of the CRDs. Uninstalling it would delete them, and so every node.",
    ...crdReleases.map(
      (each) => `kubectl -n ${each.namespace} delete secret -l owner=helm,name=${each.name}`,
    ),
  );
  return {
    there: [...start, step("Stop Karpenter. Joiner takes its Lease, and starts to act.", scale(0))],
    back: [
      step(
        "Start Karpenter. It waits for the Lease.",
        scale(replicas || 2),
        `kubectl ${inside} rollout status deployment ${deployment}`,
      ),
      uninstall,
    ],
    removal: [
      ...(crdReleases.length > 0 ? [forget] : []),
      step(
        "Save Karpenter's values, and uninstall it.",
        `helm get values ${name} ${inside} -o yaml > karpenter-values.yaml`,
        `helm uninstall ${name} ${inside}`,
      ),
    ],
  };
}
