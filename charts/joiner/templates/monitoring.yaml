apiVersion: v1
kind: Service
metadata:
  {{- include "joiner.metadata" . | nindent 2 }}
spec:
  ports: [{ name: http-metrics, port: {{ .Values.controller.metrics.port }}, targetPort: http-metrics }]
  selector:
    {{- include "joiner.selector" . | nindent 4 }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "joiner.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.additionalLabels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  endpoints: [{{ merge (dict "port" "http-metrics") .Values.serviceMonitor.endpointConfig | toJson }}]
  selector:
    matchLabels:
      {{- include "joiner.selector" . | nindent 6 }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "joiner.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.additionalLabels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "joiner.name" . }}-grafana
  namespace: {{ .Release.Namespace }}
  labels: { grafana_dashboard: "1" }
data:
  joiner.json: {{ .Files.Get "files/grafana-dashboard.json" | toJson }}
{{- end }}
