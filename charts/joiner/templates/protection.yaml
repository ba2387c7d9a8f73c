{{- /* Karpenter's releases own objects that Joiner depends on, and uninstalling those would delete them. */ -}}
{{- $api := "admissionregistration.k8s.io/v1" }}
{{- $rules := list }}
{{- $names := list }}
{{- if ne .Values.protectCRDs false }}
{{- $names = list "nodepools.karpenter.sh" "nodeclaims.karpenter.sh" "ec2nodeclasses.karpenter.k8s.aws" "joinernodeclasses.joiner.sh" }}
{{- $rules = append $rules (dict "apiGroups" (list "apiextensions.k8s.io") "resources" (list "customresourcedefinitions")) }}
{{- end }}
{{- $account := include "joiner.account" . }}
{{- if and (not .Values.serviceAccount.create) (lookup "v1" "ServiceAccount" .Release.Namespace $account | dig "metadata" "labels" "app.kubernetes.io/name" "" | eq "karpenter") }}
{{- $names = append $names (printf "%s/%s" .Release.Namespace $account) }}
{{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "serviceaccounts")) }}
{{- end }}
{{- if and $rules (not .Values.shadow) (.Capabilities.APIVersions.Has (printf "%s/ValidatingAdmissionPolicy" $api)) }}
{{- $metadata := include "joiner.metadata" (dict "root" . "namespace" "") }}
apiVersion: {{ $api }}
kind: ValidatingAdmissionPolicy
metadata: {{ $metadata }}
spec:
  matchConstraints:
    resourceRules:
      {{- range $rules }}
      - {{ merge . (dict "apiVersions" (list "*") "operations" (list "DELETE")) | toJson }}
      {{- end }}
  validations:
    - expression: {{ printf "!((has(oldObject.metadata.namespace) ? oldObject.metadata.namespace + '/' : '') + oldObject.metadata.name in %s)" (toJson $names) | toJson }}
      message: Joiner depends on this object, and deleting one of its CRDs would delete nodes. To go on, uninstall Joiner first.
---
apiVersion: {{ $api }}
kind: ValidatingAdmissionPolicyBinding
metadata: {{ $metadata }}
spec: { policyName: {{ include "joiner.name" . }}, validationActions: [Deny] }
{{- end }}
