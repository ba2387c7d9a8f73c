{{- $settings := include "joiner.settings" . | fromYaml }}
{{- $controller := .Values.controller }}
{{- if and (contains "aws" $settings.provider) (not $settings.clusterName) (not .Values.shadow) }}
{{- fail "Set settings.clusterName to the EKS cluster's name." }}
{{- end }}
{{- $gates := list }}
{{- range $name, $isOn := .Values.settings.featureGates }}
{{- $gates = append $gates (printf "%s=%t" (title $name) $isOn) }}
{{- end }}
{{- $variables := merge (dict "featureGates" (join "," $gates) "logLevel" .Values.logLevel "metricsPort" $controller.metrics.port "healthProbePort" $controller.healthProbe.port) $settings }}
{{- $spread := deepCopy .Values.topologySpreadConstraints }}
{{- include "joiner.selecting" (dict "root" . "terms" $spread) }}
{{- $hasFiles := and .Values.shadow .Values.shadowManifests }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "joiner.metadata" . | nindent 2 }}
spec:
  replicas: {{ ternary (min 1 .Values.replicas) .Values.replicas .Values.shadow }}
  # With two nodes to run on, a third pod would have nowhere to start.
  strategy: { rollingUpdate: { maxUnavailable: 1 } }
  selector:
    matchLabels:
      {{- include "joiner.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "joiner.selector" . | fromYaml) .Values.podLabels | toJson }}
      annotations: {{ merge (ternary (dict "checksum/manifests" (sha256sum .Values.shadowManifests)) dict (not (empty $hasFiles))) .Values.podAnnotations | toJson }}
    spec:
      serviceAccountName: {{ include "joiner.account" . }}
      {{- pick .Values "priorityClassName" "hostNetwork" "dnsPolicy" "nodeSelector" "tolerations" "imagePullSecrets" | toYaml | nindent 6 }}
      affinity:
        {{- include "joiner.affinity" . | nindent 8 }}
      topologySpreadConstraints: {{ toJson $spread }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: controller
          image: "{{ $controller.image.repository }}:{{ $controller.image.tag | default .Chart.AppVersion }}{{ with $controller.image.digest }}@{{ . }}{{ end }}"
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - run
            {{- if .Values.shadow }}
            - --shadow
            {{- end }}
            {{- if $hasFiles }}
            - --filename=/etc/joiner/manifests.yaml
            {{- end }}
          env:
            - name: SYSTEM_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            {{- range $name, $value := $variables }}
            {{- if or $value (kindIs "float64" $value) (kindIs "int64" $value) }}
            - name: {{ regexReplaceAll "([A-Z]+)([A-Z][a-z])" (regexReplaceAll "([a-z])([A-Z])" (replace "ENIs" "Enis" $name) "${1}_${2}") "${1}_${2}" | upper }}
              value: {{ quote $value }}
            {{- end }}
            {{- end }}
            {{- range $controller.env }}
            - {{ toJson . }}
            {{- end }}
          envFrom: {{ toJson $controller.envFrom }}
          ports:
            - { name: http-metrics, containerPort: {{ $controller.metrics.port }} }
            - { name: http, containerPort: {{ $controller.healthProbe.port }} }
          livenessProbe: { httpGet: { path: /healthz, port: http }, initialDelaySeconds: 30, timeoutSeconds: 10 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 10 }
          resources: {{ toJson $controller.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          {{- if $hasFiles }}
          volumeMounts: [{ name: manifests, mountPath: /etc/joiner }]
      volumes: [{ name: manifests, configMap: { name: {{ include "joiner.name" . }} } }]
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "joiner.metadata" . | nindent 2 }}
data:
  manifests.yaml: {{ toJson .Values.shadowManifests }}
          {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "joiner.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "joiner.selector" . | nindent 6 }}
