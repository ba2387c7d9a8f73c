{{- define "joiner.name" -}}
{{- .Values.fullnameOverride | default (ternary .Release.Name (printf "%s-joiner" .Release.Name) (contains "joiner" .Release.Name)) | trunc 56 | trimSuffix "-" -}}
{{- end -}}

{{- define "joiner.account" -}}
{{- .Values.serviceAccount.name | default (include "joiner.name" .) -}}
{{- end -}}

{{- define "joiner.selector" -}}
app.kubernetes.io/name: joiner
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "joiner.metadata" -}}
name: {{ include "joiner.name" . }}
namespace: {{ .Release.Namespace }}
labels:
  {{- include "joiner.selector" . | nindent 2 }}
{{- end -}}

{{/* The settings, with those of Karpenter's older charts under today's names. */}}
{{- define "joiner.settings" -}}
{{- $aws := .Values.settings.aws | default dict -}}
{{- $older := pick $aws "clusterName" "clusterEndpoint" "clusterCABundle" "defaultInstanceProfile" "isolatedVPC" "vmMemoryOverheadPercent" "reservedENIs" -}}
{{- $_ := set $older "interruptionQueue" $aws.interruptionQueueName -}}
{{- $oldest := merge (pick .Values "clusterName" "clusterEndpoint") (pick (.Values.aws | default dict) "defaultInstanceProfile") -}}
{{- merge (omit .Values.settings "aws" "featureGates") $older $oldest | toYaml -}}
{{- end -}}

{{/* A term with no selector of its own is about these pods. */}}
{{- define "joiner.selecting" -}}
{{- range .terms -}}
{{- $_ := set . "labelSelector" (.labelSelector | default (dict "matchLabels" (include "joiner.selector" $.root | fromYaml))) -}}
{{- end -}}
{{- end -}}

{{/* A controller that removed its own node would leave nobody to launch the next. */}}
{{- define "joiner.affinity" -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) -}}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" -}}
{{- include "joiner.selecting" (dict "root" . "terms" (dig "podAntiAffinity" $required list $affinity)) -}}
{{- $terms := dig "nodeAffinity" $required "nodeSelectorTerms" (list dict) $affinity -}}
{{- range $terms -}}
{{- $_ := set . "matchExpressions" (append (.matchExpressions | default list) (dict "key" "karpenter.sh/nodepool" "operator" "DoesNotExist") | uniq) -}}
{{- end -}}
{{- $_ := set $affinity "nodeAffinity" (set ($affinity.nodeAffinity | default dict) $required (dict "nodeSelectorTerms" $terms)) -}}
{{- toYaml $affinity -}}
{{- end -}}

{{/* A role and its binding. With no namespace they are the cluster's. */}}
{{- define "joiner.role" }}
{{- $kind := ternary "Role" "ClusterRole" (not (empty .namespace)) }}
{{- $name := printf "%s%s" (include "joiner.name" .root) (.suffix | default "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ dict "name" $name "namespace" (.namespace | default "") | toJson }}
rules:
{{- range .rules }}
{{- $words := splitList " " . }}
{{- $rule := dict "verbs" (splitList "," (index $words 0)) "apiGroups" (list (index $words 1 | trimAll "-")) "resources" (splitList "," (index $words 2)) }}
{{- if gt (len $words) 3 }}{{ $_ := set $rule "resourceNames" (slice $words 3) }}{{ end }}
  - {{ toJson $rule }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ dict "name" $name "namespace" (.namespace | default "") | toJson }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ include "joiner.account" .root }}, namespace: {{ .root.Release.Namespace }} }
{{- end }}
