{{- /* Helm's crds folder cannot be made optional. Like those, these are installed if missing and never removed. */ -}}
{{- if and .Values.settings.serveAlphaApi (not .Values.shadow) }}
{{- range rest (splitList "---\n" (.Files.Get "files/alpha-crds.yaml")) }}
{{- $crd := fromYaml . }}
{{- if not (lookup $crd.apiVersion $crd.kind "" $crd.metadata.name) }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
