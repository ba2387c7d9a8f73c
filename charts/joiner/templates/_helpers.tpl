{{- define "joiner.name" -}}
{{- .Values.fullnameOverride | default (ternary .Release.Name (printf "%s-joiner" .Release.Name) (contains "joiner" .Release.Name)) | trunc 56 | trimSuffix "-" -}}
{{- end -}}

{{/* Whether the object is there and is not this release's. */}}
{{- define "joiner.isTaken" -}}
{{- $found := lookup .apiVersion .kind .root.Release.Namespace .name -}}
{{- if and $found (ne (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found) .root.Release.Name) }}true{{ end -}}
{{- end -}}

{{/* Karpenter's account goes with its release, so Joiner makes its own, and keeps to it afterwards. */}}
{{- define "joiner.account" -}}
{{- $own := include "joiner.name" . -}}
{{- $given := .Values.serviceAccount.name | default $own -}}
{{- $wasTaken := eq $given (lookup "v1" "ServiceAccount" .Release.Namespace $own | dig "metadata" "annotations" "joiner.sh/in-place-of" "") -}}
{{- $isTaken := include "joiner.isTaken" (dict "root" . "apiVersion" "v1" "kind" "ServiceAccount" "name" $given) -}}
{{- if and .Values.serviceAccount.create (or $isTaken $wasTaken) }}{{ $own }}{{ else }}{{ $given }}{{ end -}}
{{- end -}}

{{- define "joiner.budgetName" -}}
{{- $given := .Values.podDisruptionBudget.name -}}
{{- if and $given (not (include "joiner.isTaken" (dict "root" . "apiVersion" "policy/v1" "kind" "PodDisruptionBudget" "name" $given))) }}{{ $given }}{{ else }}{{ include "joiner.name" . }}{{ end -}}
{{- end -}}

{{- define "joiner.selector" -}}
app.kubernetes.io/name: joiner
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* It takes the root, and any name, namespace, labels and annotations of the object's own. */}}
{{- define "joiner.metadata" -}}
{{- $values := .root.Values -}}
{{- $labels := merge (include "joiner.selector" .root | fromYaml) (.labels | default dict) ($values.additionalLabels | default dict) -}}
{{- $annotations := merge dict (.annotations | default dict) ($values.additionalAnnotations | default dict) -}}
{{- $defaults := dict "name" (include "joiner.name" .root) "namespace" .root.Release.Namespace "labels" $labels "annotations" $annotations -}}
{{- range $key, $value := pick . "name" "namespace" }}{{ $_ := set $defaults $key $value }}{{ end -}}
{{- toJson $defaults -}}
{{- end -}}

{{/* A quantity of CPU or memory as a number. */}}
{{- define "joiner.amount" -}}
{{- $text := toString . -}}
{{- $units := dict "m" 0.001 "k" 1e3 "M" 1e6 "G" 1e9 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 -}}
{{- mulf (regexFind "^[0-9.]+" $text | float64) (get $units (regexFind "[a-zA-Z]+$" $text) | default 1) -}}
{{- end -}}

{{/* Karpenter's chart has no default resources, so a user's own may be at odds with Joiner's, which then give way. */}}
{{- define "joiner.resources" -}}
{{- $resources := deepCopy (.Values.controller.resources | default dict) -}}
{{- range $name, $usual := dict "cpu" "1" "memory" "1Gi" -}}
{{- $request := dig "requests" $name nil $resources -}}
{{- $limit := dig "limits" $name nil $resources -}}
{{- if and $request $limit (gt (include "joiner.amount" $request | float64) (include "joiner.amount" $limit | float64)) -}}
{{- if eq (toString $request) $usual }}{{ $_ := set $resources.requests $name $limit }}
{{- else if eq (toString $limit) "2Gi" }}{{ $_ := set $resources.limits $name $request }}{{ end -}}
{{- end -}}
{{- end -}}
{{- toJson $resources -}}
{{- end -}}

{{/* The settings, with those of Karpenter's older charts under today's names. */}}
{{- define "joiner.settings" -}}
{{- $aws := .Values.settings.aws | default dict -}}
{{- $older := pick $aws "clusterName" "clusterEndpoint" "clusterCABundle" "defaultInstanceProfile" "isolatedVPC" "vmMemoryOverheadPercent" "reservedENIs" -}}
{{- $_ := set $older "interruptionQueue" $aws.interruptionQueueName -}}
{{- $oldest := merge (pick .Values "clusterName" "clusterEndpoint") (pick (.Values.aws | default dict) "defaultInstanceProfile") -}}
{{- merge (omit .Values.settings "aws" "featureGates" "awsFeatureGates") $older $oldest | toYaml -}}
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
{{- $metadata := include "joiner.metadata" (dict "root" .root "name" $name "namespace" (.namespace | default "")) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ $metadata }}
rules:
{{- range .rules }}
{{- $words := splitList " " . }}
{{- $rule := dict "verbs" (splitList "," (index $words 0)) "apiGroups" (list (index $words 1 | trimAll "-")) "resources" (splitList "," (index $words 2)) }}
{{- if gt (len $words) 3 }}{{ $_ := set $rule "resourceNames" (slice $words 3) }}{{ end }}
  - {{ toJson $rule }}
{{- end }}
{{- range .more }}
  - {{ toJson . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ $metadata }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ include "joiner.account" .root }}, namespace: {{ .root.Release.Namespace }} }
{{- end }}
