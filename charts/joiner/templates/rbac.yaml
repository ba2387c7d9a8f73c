{{- /* A rule is its verbs, its API group (- for the core one), its resources and any names. */ -}}
{{- $settings := include "joiner.settings" . | fromYaml }}
{{- $rules := list
  "get,list,watch - pods,nodes,namespaces,persistentvolumes,persistentvolumeclaims,limitranges,podtemplates"
  "list,watch apps daemonsets,deployments,statefulsets"
  "get,list,watch batch jobs"
  "get,list,watch policy poddisruptionbudgets"
  "list,watch storage.k8s.io storageclasses,csinodes,volumeattachments"
  "list,watch resource.k8s.io deviceclasses,resourceclaims,resourceclaimtemplates,resourceslices"
  "get,list,watch karpenter.sh nodepools,nodeclaims,nodeoverlays"
  "list,watch karpenter.k8s.aws ec2nodeclasses"
  "list,watch karpenter.sagemaker.amazonaws.com hyperpodnodeclasses"
  "list,watch joiner.sh warmpools,commitments,joinernodeclasses"
  "list,watch autoscaling.x-k8s.io capacitybuffers,provisioningrequests"
  "list nvidia.com clusterpolicies"
}}
{{- if .Values.rbac.listConfigMaps }}{{ $rules = append $rules "list - configmaps" }}{{ end }}

{{- if .Values.shadow }}
{{- $rules = concat $rules (list
  "list,watch node.k8s.io runtimeclasses"
  "list,watch scheduling.k8s.io priorityclasses"
  "list,watch workspace.jupyter.org workspacetemplates"
) }}
{{- else }}
{{- $rules = concat $rules (list
  "create,patch,delete karpenter.sh nodeclaims"
  "patch karpenter.sh nodepools,nodepools/status,nodeclaims/status,nodeoverlays/status"
  "update karpenter.sh nodepools/finalizers,nodeclaims/finalizers"
  "patch karpenter.k8s.aws ec2nodeclasses,ec2nodeclasses/status"
  "patch karpenter.sagemaker.amazonaws.com hyperpodnodeclasses,hyperpodnodeclasses/status"
  "patch joiner.sh warmpools/status,commitments/status,joinernodeclasses,joinernodeclasses/status"
  "update joiner.sh warmpools/finalizers"
  "patch autoscaling.x-k8s.io capacitybuffers/status,provisioningrequests/status"
  "patch,delete - nodes,pods"
  "create - pods/eviction,pods/binding,events"
  "get apps deployments,replicasets,statefulsets"
  "get workspace.jupyter.org workspacetemplates"
  "get - services kube-dns"
  "get,create scheduling.k8s.io priorityclasses"
) }}
{{- if $settings.serveAlphaApi }}
{{- $rules = concat $rules (list
  "list,watch karpenter.sh provisioners"
  "patch karpenter.sh provisioners/status"
  "update karpenter.sh provisioners/finalizers"
  "create karpenter.sh nodepools"
  "list,watch karpenter.k8s.aws awsnodetemplates"
  "update karpenter.k8s.aws awsnodetemplates/finalizers"
  "create karpenter.k8s.aws ec2nodeclasses"
) }}
{{- end }}

{{- /* A leader of an earlier release patches the Lease, and must be able to hand it over. */}}
{{- $lease := $settings.leaderElectionName | default (printf "%s-leader-election" (ternary "karpenter" "joiner" (empty $settings.besideKarpenter))) }}
{{- include "joiner.role" (dict "root" . "suffix" "-lease" "namespace" ($settings.leaderElectionNamespace | default .Release.Namespace) "rules" (list
  "create coordination.k8s.io leases"
  (printf "get,update,patch coordination.k8s.io leases %s" $lease)
)) }}

{{- include "joiner.role" (dict "root" . "suffix" "-history" "namespace" .Release.Namespace "rules" (list "get,patch - configmaps joiner-history")) }}
{{- if not (include "joiner.isTaken" (dict "root" . "apiVersion" "v1" "kind" "ConfigMap" "name" "joiner-history")) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ include "joiner.metadata" (dict "root" . "name" "joiner-history") }}
{{- end }}

{{- range .Values.rbac.warmNamespaces }}
{{- if not (lookup "v1" "Namespace" "" .) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ . }}
  annotations: { helm.sh/resource-policy: keep }
{{- end }}
{{- include "joiner.role" (dict "root" $ "suffix" "-warm" "namespace" . "rules" (list "create - pods" "create,delete policy poddisruptionbudgets")) }}
{{- end }}

{{- if eq $settings.provider "simulated" }}
{{- $rules = concat $rules (list "create - nodes" "patch - nodes/status,pods/status" "create resource.k8s.io resourceslices") }}
{{- include "joiner.role" (dict "root" . "suffix" "-cloud" "namespace" "kube-system" "rules" (list "get,list,watch,create,delete - configmaps")) }}
{{- include "joiner.role" (dict "root" . "suffix" "-nodes" "namespace" "kube-node-lease" "rules" (list "create,patch coordination.k8s.io leases")) }}
{{- end }}
{{- end }}

{{- include "joiner.role" (dict "root" . "rules" $rules "more" .Values.additionalClusterRoleRules) }}
{{- include "joiner.role" (dict "root" . "suffix" "-logs" "namespace" .Release.Namespace "rules" (list "list,watch - configmaps config-logging")) }}
{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
{{- $account := include "joiner.account" . }}
{{- $annotations := deepCopy (.Values.serviceAccount.annotations | default dict) }}
{{- if ne $account (.Values.serviceAccount.name | default $account) }}
{{- $_ := set $annotations "joiner.sh/in-place-of" .Values.serviceAccount.name }}
{{- end }}
metadata: {{ include "joiner.metadata" (dict "root" . "name" $account "annotations" $annotations) }}
{{- end }}
