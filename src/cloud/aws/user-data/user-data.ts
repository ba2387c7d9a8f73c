/** The text that makes an instance a node. The user's own comes first, so that ours has the last word. */
import { isMap, parseAllDocuments, stringify } from "yaml";
import { DO_NOT_SYNC_TAINTS } from "../../../api/names.ts";
import type { Labels } from "../../../model/labels.ts";
import type { Taint } from "../../../model/taints.ts";
import { messageOf } from "../../../runtime/errors.ts";
import { multipart, part, partsOf, SCRIPT } from "../../ec2/mime.ts";
import { amiFamilyOf, type EC2NodeClass } from "../../ec2/node-class.ts";
import { LaunchError } from "../../provider.ts";
import type { ClusterFacts } from "../cluster-facts.ts";
import { kubeletFlags, pairs, plain, type Bootstrap } from "./bootstrap.ts";
import { bottlerocket } from "./bottlerocket.ts";

const MAX_BYTES = 16_384;
const NODE_CONFIG = "application/node.eks.aws";
/** A kubelet may not give itself these, so they are added at registration. */
const RESTRICTED_LABEL = /^([^/]*\.)?(kubernetes|k8s)\.io\//;

export interface NodeIdentity {
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  readonly maxPods: number;
}

export function userDataFor(
  nodeClass: EC2NodeClass,
  cluster: ClusterFacts,
  { labels, taints, maxPods }: NodeIdentity,
): string {
  const { userData = "", kubelet, instanceStorePolicy, amiSelectorTerms } = nodeClass.spec;
  const allowed = Object.entries(labels).filter(([key]) => !RESTRICTED_LABEL.test(key));
  const bootstrap: Bootstrap = {
    cluster,
    labels: { ...Object.fromEntries(allowed), [DO_NOT_SYNC_TAINTS]: "true" },
    taints: taints.map(({ key, value, effect }) => ({ key, value, effect })),
    kubelet: { maxPods, ...(cluster.dnsIp && { clusterDNS: [cluster.dnsIp] }), ...kubelet },
    usesRaid: instanceStorePolicy === "RAID0",
    custom: userData.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n"),
    imageVersion: amiSelectorTerms[0]?.alias?.split("@")[1],
  };
  const family = amiFamilyOf(nodeClass);
  const write = {
    AL2023: al2023,
    AL2: al2,
    Bottlerocket: bottlerocket,
    Windows2019: windows,
    Windows2022: windows,
    Windows2025: windows,
    Custom: () => userData,
  }[family];
  let text: string;
  try {
    text = write(bootstrap);
  } catch (error) {
    if (error instanceof LaunchError) throw error;
    throw new LaunchError(
      "UserDataInvalid",
      `Cannot make ${family} user data from the class: ${messageOf(error)}`,
    );
  }
  const bytes = Buffer.byteLength(text);
  if (bytes <= MAX_BYTES) return text;
  throw new LaunchError(
    "UserDataSizeLimitExceeded",
    `The user data comes to ${bytes} bytes, and EC2 takes ${MAX_BYTES}. Shorten spec.userData`,
  );
}

function al2023({ cluster, labels, taints, kubelet, usesRaid, custom }: Bootstrap): string {
  const { name, endpoint, caBundle, serviceCidr: cidr } = cluster;
  if (cidr === undefined)
    throw new LaunchError(
      "ClusterCIDRResolutionFailed",
      "AL2023 needs the cluster's service CIDR. Allow eks:DescribeCluster",
    );
  const spec = {
    cluster: { name, apiServerEndpoint: endpoint, certificateAuthority: caBundle, cidr },
    kubelet: {
      config: { ...kubelet, registerWithTaints: taints },
      flags: [`--node-labels="${plain("a label", pairs(labels))}"`],
    },
    instance: usesRaid ? { localStorage: { strategy: "RAID0" } } : undefined,
  };
  const config = stringify(
    { apiVersion: "node.eks.aws/v1alpha1", kind: "NodeConfig", spec },
    { compat: "yaml-1.1", lineWidth: 0 },
  );
  const typeOf = (text: string) => {
    // What is too long will be refused, and could take seconds to parse.
    const mayBeConfig = text.length <= MAX_BYTES && !text.trimStart().startsWith("#!");
    const [first] = mayBeConfig ? parseAllDocuments(text) : [];
    // nodeadm starts no kubelet if a part of this type is anything else.
    const isConfig =
      first?.errors.length === 0 &&
      isMap(first.contents) &&
      first.contents.items.some(({ key }) => /^(apiVersion|kind|spec)$/i.test(String(key)));
    return isConfig ? NODE_CONFIG : SCRIPT;
  };
  return multipart([...partsOf(custom, typeOf), part(NODE_CONFIG, config)]);
}

function al2(bootstrap: Bootstrap): string {
  const { cluster, kubelet, usesRaid, custom } = bootstrap;
  const quote = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;
  const dnsIp = kubelet.clusterDNS?.[0];
  const options = {
    "apiserver-endpoint": cluster.endpoint,
    "b64-cluster-ca": cluster.caBundle,
    "ip-family": dnsIp?.includes(":") ? "ipv6" : undefined,
    "service-ipv6-cidr": cluster.serviceCidr?.includes(":") ? cluster.serviceCidr : undefined,
    "dns-cluster-ip": dnsIp,
    "use-max-pods": "false",
    "kubelet-extra-args": kubeletFlags(bootstrap),
    "local-disks": usesRaid ? "raid0" : undefined,
  };
  const args = Object.entries(options).flatMap(([name, value]) =>
    value ? `--${name} ${quote(value)}` : [],
  );
  const script = `#!/bin/bash\nset -e\n${[`/etc/eks/bootstrap.sh ${quote(cluster.name)}`, ...args].join(" \\\n  ")}\n`;
  return multipart([...partsOf(custom, () => SCRIPT), part(SCRIPT, script)]);
}

function windows(bootstrap: Bootstrap): string {
  const { cluster, kubelet, custom } = bootstrap;
  const quote = (text: string) => {
    if (/<\/powershell>/i.test(text)) throw new Error(`a value would end the script: ${text}`);
    // PowerShell takes typographic quotes for plain ones.
    return `'${text.replaceAll(/['\u2018-\u201B]/g, "$&$&")}'`;
  };
  const options = {
    EKSClusterName: cluster.name,
    APIServerEndpoint: cluster.endpoint,
    Base64ClusterCA: cluster.caBundle,
    KubeletExtraArgs: kubeletFlags(bootstrap),
    DNSClusterIP: kubelet.clusterDNS?.[0],
    // The script would guess one of EKS's two default ranges. Windows has no IPv6 on EKS.
    ServiceCIDR: cluster.serviceCidr?.includes(":") ? undefined : cluster.serviceCidr,
  };
  const args = Object.entries(options).flatMap(([name, value]) =>
    value ? `-${name} ${quote(value)}` : [],
  );
  // Tags beside the script, such as <persist>, are the launch agent's. PowerShell cannot parse them.
  const [, before = "", script = custom, after = ""] =
    /^(<.*?>)??\s*<powershell>(.*)<\/powershell>\s*(<.*>)?$/is.exec(custom.trim()) ?? [];
  const own = script.replaceAll(/<\/?powershell>/gi, "").trim();
  const call = `& "$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1" ${args.join(" ")} 3>&1 4>&1 5>&1 6>&1`;
  return [before, "<powershell>", own, call, "</powershell>", after].filter(Boolean).join("\n");
}
