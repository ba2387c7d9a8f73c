# Karpenter's values have the same names here. One that cannot take effect is refused, with the reason.

replicas: 2
# Only report what would be launched and removed, with a role that can only read.
shadow: false
# For a shadow on a cluster with no NodePools: manifests to lay over it, as with --set-file.
shadowManifests: ""
logLevel: info
logOutputPaths: []
# Deleting the CRDs would delete every node, so an admission policy denies it. It needs Kubernetes 1.30.
protectCRDs: true

# Each becomes the variable of the flag with that name: see `joiner run --help`.
settings:
  provider: aws
  clusterName: ""
  interruptionQueue: ""
  # Karpenter's namespace, if that is not the release's, so that the two share one Lease.
  leaderElectionNamespace: ""
  # Serve only the NodePools that have a JoinerNodeClass, while Karpenter serves the rest.
  besideKarpenter: false
  serveAlphaApi: false
  featureGates: {}

controller:
  containerName: controller
  image:
    repository: joiner
    tag: "" # the chart's appVersion
    digest: ""
    # Set this if your build of Joiner has a name or tag that looks like Karpenter's.
    isJoiner: false
  resources:
    requests: { cpu: "1", memory: 1Gi }
    limits: { memory: 2Gi }
  env: []
  envFrom: []
  # Any of appArmorProfile, seLinuxOptions and seccompProfile.
  securityContext: {}
  extraVolumeMounts: []
  # Each sidecar also gets extraVolumeMounts and sidecarVolumeMounts.
  sidecarContainer: []
  sidecarVolumeMounts: []
  metrics: { port: 8080 }
  healthProbe: { port: 8081 }

serviceAccount:
  create: true
  # If another release has an account of this name, Joiner's gets the release's name instead.
  name: ""
  annotations: {}

rbac:
  # The namespaces of WarmPools' placeholders. Joiner may create pods nowhere else.
  warmNamespaces: [joiner-warm]
  # GPU sharing lists the device plugin's ConfigMaps, which can be in any namespace.
  listConfigMaps: true
additionalClusterRoleRules: []

service:
  annotations: {}
serviceMonitor:
  enabled: false
  additionalLabels: {}
  relabelings: []
  metricRelabelings: []
  endpointConfig: {}
  sampleLimit: null
prometheusRule:
  enabled: false
grafanaDashboard:
  enabled: false

fullnameOverride: ""
additionalLabels: {}
additionalAnnotations: {}
revisionHistoryLimit: 10
strategy: {}
podDisruptionBudget:
  name: ""
  maxUnavailable: 1
imagePullPolicy: IfNotPresent
imagePullSecrets: []
podLabels: {}
podAnnotations: {}
podSecurityContext: {}
terminationGracePeriodSeconds: null
hostNetwork: false
dnsPolicy: ClusterFirst
dnsConfig: {}
schedulerName: ""
initContainers: null
extraVolumes: []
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
