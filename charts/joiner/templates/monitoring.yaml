apiVersion: v1
kind: Service
metadata: {{ include "joiner.metadata" (dict "root" . "annotations" (.Values.service | default dict).annotations) }}
spec:
  ports: [{ name: http-metrics, port: {{ .Values.controller.metrics.port }}, targetPort: http-metrics }]
  selector:
    {{- include "joiner.selector" . | nindent 4 }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{ include "joiner.metadata" (dict "root" . "labels" .Values.serviceMonitor.additionalLabels) }}
spec:
  {{- with .Values.serviceMonitor }}
  endpoints: [{{ merge (dict "port" "http-metrics") .endpointConfig (pick . "relabelings" "metricRelabelings") | toJson }}]
  {{- with .sampleLimit }}
  sampleLimit: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "joiner.selector" . | nindent 6 }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ include "joiner.metadata" (dict "root" . "labels" .Values.serviceMonitor.additionalLabels) }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ include "joiner.metadata" (dict "root" . "name" (printf "%s-grafana" (include "joiner.name" .)) "labels" (dict "grafana_dashboard" "1")) }}
data:
  joiner.json: {{ .Files.Get "files/grafana-dashboard.json" | toJson }}
{{- end }}
