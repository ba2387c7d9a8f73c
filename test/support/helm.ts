/** The chart, installed on a test cluster. No kubelet runs its pod, so tests run the command in its place. */
import { execFile } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { condaPrograms } from "./conda.ts";

export const CHART = fileURLToPath(new URL("../../charts/joiner", import.meta.url));
const { install, pathOf } = condaPrograms("helm-4.2.0", ["kubernetes-helm=4.2.0"]);
export default install;
export const HELM = pathOf("helm");

export async function helm({ folder, kubeconfig }, args, values?) {
  install();
  const own = values ? ["--namespace=kube-system", "--values=-"] : [];
  const running = promisify(execFile)(pathOf("helm"), [...args, ...own], {
    env: { HOME: folder, KUBECONFIG: kubeconfig },
    maxBuffer: 2 ** 24,
  });
  running.child.stdin.end(JSON.stringify(values));
  return (await running).stdout;
}

/** A kubeconfig for a service account. */
export async function accountOf({ folder, kubeconfig, transport }, namespace, name) {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  const config = JSON.parse(await readFile(kubeconfig, "utf8"));
  config.users[0].user.token = (
    await transport.call({ method: "POST", path, body: { spec: { expirationSeconds: 86_400 } } })
  ).status.token;
  await writeFile(join(folder, `${name}.kubeconfig`), JSON.stringify(config));
  return join(folder, `${name}.kubeconfig`);
}

/** Returns the arguments and variables of the release's container, with its account as KUBECONFIG. */
export async function installChart(plane, release, values) {
  await helm(plane, ["upgrade", "--install", release, CHART], { replicas: 0, ...values });
  return podOf(plane, release);
}

export async function podOf(plane, release) {
  const path = `/apis/apps/v1/namespaces/kube-system/deployments/${release}`;
  const {
    serviceAccountName,
    containers: [{ args, env }],
  } = (await plane.transport.call({ method: "GET", path })).spec.template.spec;
  const variables = Object.fromEntries(env.map(({ name, value = "kube-system" }) => [name, value]));
  return {
    args,
    env: { ...variables, KUBECONFIG: await accountOf(plane, "kube-system", serviceAccountName) },
  };
}
