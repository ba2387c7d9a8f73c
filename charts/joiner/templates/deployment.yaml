{{- $settings := include "joiner.settings" . | fromYaml }}
{{- $controller := .Values.controller }}
{{- $gates := list }}
{{- range $name, $isOn := .Values.settings.featureGates }}
{{- $gates = append $gates (printf "%s=%t" (title $name) $isOn) }}
{{- end }}
{{- $variables := merge (dict "featureGates" (join "," $gates) "logLevel" .Values.logLevel "logOutputPaths" (join "," .Values.logOutputPaths) "metricsPort" $controller.metrics.port "healthProbePort" $controller.healthProbe.port) $settings }}
{{- $spread := deepCopy .Values.topologySpreadConstraints }}
{{- include "joiner.selecting" (dict "root" . "terms" $spread) }}
{{- $hasFiles := and .Values.shadow .Values.shadowManifests }}
{{- $mounts := $controller.extraVolumeMounts | default list }}
apiVersion: apps/v1
kind: Deployment
metadata: {{ include "joiner.metadata" (dict "root" .) }}
spec:
  replicas: {{ ternary (min 1 .Values.replicas) .Values.replicas .Values.shadow }}
  # With two nodes to run on, a third pod would have nowhere to start.
  {{- $strategy := .Values.strategy | default dict }}
  strategy: {{ ternary (pick $strategy "type") (mergeOverwrite (dict "rollingUpdate" (dict "maxUnavailable" 1)) $strategy) (eq (toString $strategy.type) "Recreate") | toJson }}
  revisionHistoryLimit: {{ toJson .Values.revisionHistoryLimit }}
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
      {{- range $name, $value := pick .Values "schedulerName" "dnsConfig" "initContainers" }}
      {{- with $value }}
      {{ $name }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      terminationGracePeriodSeconds: {{ toJson .Values.terminationGracePeriodSeconds }}
      volumes:
        {{- if $hasFiles }}
        - { name: manifests, configMap: { name: {{ include "joiner.name" . }} } }
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
      affinity:
        {{- include "joiner.affinity" . | nindent 8 }}
      topologySpreadConstraints: {{ toJson $spread }}
      {{- $security := dict "runAsNonRoot" true "runAsUser" 65532 "runAsGroup" 65532 "fsGroup" 65532 "seccompProfile" (dict "type" "RuntimeDefault") }}
      securityContext: {{ mergeOverwrite $security (.Values.podSecurityContext | default dict) | toJson }}
      containers:
        - name: {{ $controller.containerName | default "controller" }}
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
            {{- if eq .name "AWS_CA_BUNDLE" }}
            # The AWS SDK for JavaScript takes its authorities from Node.js.
            - {{ merge (dict "name" "NODE_EXTRA_CA_CERTS") . | toJson }}
            {{- end }}
            {{- end }}
          envFrom: {{ toJson $controller.envFrom }}
          ports:
            - { name: http-metrics, containerPort: {{ $controller.metrics.port }} }
            - { name: http, containerPort: {{ $controller.healthProbe.port }} }
          livenessProbe: { httpGet: { path: /healthz, port: http }, initialDelaySeconds: 30, timeoutSeconds: 10 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 10 }
          resources: {{ include "joiner.resources" . }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            {{- range $name, $value := $controller.securityContext }}
            {{- with $value }}
            {{ $name }}: {{ toJson . }}
            {{- end }}
            {{- end }}
          volumeMounts: {{ concat $mounts (ternary (list (dict "name" "manifests" "mountPath" "/etc/joiner")) list (not (empty $hasFiles))) | toJson }}
        {{- range $controller.sidecarContainer }}
        - {{ set (deepCopy .) "volumeMounts" (concat (.volumeMounts | default list) $mounts ($controller.sidecarVolumeMounts | default list) | uniq) | toJson }}
        {{- end }}
{{- if $hasFiles }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ include "joiner.metadata" (dict "root" .) }}
data:
  manifests.yaml: {{ toJson .Values.shadowManifests }}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{ include "joiner.metadata" (dict "root" . "name" (include "joiner.budgetName" .)) }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "joiner.selector" . | nindent 6 }}
