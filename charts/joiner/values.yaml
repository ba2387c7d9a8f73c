# Karpenter's common values have the same names here. docs/install.md has the rest.

replicas: 2
# Only report what would be launched and removed, with a role that can only read.
shadow: false
# For a shadow on a cluster with no NodePools: manifests to lay over it, as with --set-file.
shadowManifests: ""
logLevel: info

# Each becomes the variable of the flag with that name: see `joiner run --help`.
settings:
  provider: aws
  clusterName: ""
  interruptionQueue: ""
  # Karpenter's namespace, if that is not the release's, so that the two share one Lease.
  leaderElectionNamespace: ""
  serveAlphaApi: false
  featureGates: {}

controller:
  image:
    repository: joiner
    tag: "" # the chart's appVersion
    digest: ""
  resources:
    requests: { cpu: "1", memory: 1Gi }
    limits: { memory: 2Gi }
  env: []
  envFrom: []
  metrics: { port: 8080 }
  healthProbe: { port: 8081 }

serviceAccount:
  create: true
  name: ""
  annotations: {}

rbac:
  # The namespaces of WarmPools' placeholders. Joiner may create pods nowhere else.
  warmNamespaces: [joiner-warm]
  # GPU sharing lists the device plugin's ConfigMaps, which can be in any namespace.
  listConfigMaps: true

serviceMonitor:
  enabled: false
  additionalLabels: {}
  endpointConfig: {}
prometheusRule:
  enabled: false
grafanaDashboard:
  enabled: false

podDisruptionBudget:
  maxUnavailable: 1
imagePullPolicy: IfNotPresent
imagePullSecrets: []
podLabels: {}
podAnnotations: {}
hostNetwork: false
dnsPolicy: ClusterFirst
priorityClassName: system-cluster-critical
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - { key: CriticalAddonsOnly, operator: Exists }
# Whatever is set here, the pods also keep off Joiner's own nodes.
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
topologySpreadConstraints:
  - { maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway }
