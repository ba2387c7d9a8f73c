{{- /* Karpenter's values that cannot take effect. The schema refuses those that neither chart has. */ -}}
{{- $values := .Values }}
{{- $settings := include "joiner.settings" . | fromYaml }}
{{- $why := list }}

{{- if and (contains "aws" $settings.provider) (not $settings.clusterName) (not $values.shadow) }}
{{- $why = append $why "Set settings.clusterName to the EKS cluster's name." }}
{{- end }}
{{- with $values.controller.image }}
{{- if and (not .isJoiner) (regexMatch "karpenter/controller$" .repository) }}
{{- $why = append $why "controller.image.repository is Karpenter's image. Set it to Joiner's." }}
{{- end }}
{{- if and (not .isJoiner) (ne (.tag | default "") $.Chart.AppVersion) (regexMatch "^v?(0[.][1-3][0-9]|1[.][0-9]+)[.][0-9]+$" (.tag | default "")) }}
{{- $why = append $why "controller.image.tag is a version of Karpenter. Remove it and controller.image.digest, or set controller.image.isJoiner=true if it is your build of Joiner." }}
{{- end }}
{{- end }}
{{- if $values.nameOverride }}
{{- $why = append $why "nameOverride would change the labels by which the Deployment selects its pods. Use fullnameOverride." }}
{{- end }}
{{- if include "joiner.isTaken" (dict "root" . "apiVersion" "apps/v1" "kind" "Deployment" "name" (include "joiner.name" .)) }}
{{- $why = append $why (printf "The Deployment %s is not this release's. Remove fullnameOverride, or give the release another name." (include "joiner.name" .)) }}
{{- end }}
{{- if without ($values.logErrorOutputPaths | default list) "stderr" }}
{{- $why = append $why "logErrorOutputPaths can only be stderr, where Joiner tells of its own failures. The log goes to logOutputPaths." }}
{{- end }}
{{- range $name, $reason := dict "webhook" "Joiner has no webhook" "logConfig" "Joiner logs JSON, by logLevel and logOutputPaths" }}
{{- if (get $values $name | default dict).enabled }}
{{- $why = append $why (printf "%s.enabled cannot be true, as %s." $name $reason) }}
{{- end }}
{{- end }}
{{- if $values.postInstallHook }}
{{- $why = append $why "postInstallHook sets up a conversion webhook, and Joiner has none. Remove it." }}
{{- end }}
{{- range $name, $value := omit ($values.settings.aws | default dict) "clusterName" "clusterEndpoint" "clusterCABundle" "defaultInstanceProfile" "isolatedVPC" "vmMemoryOverheadPercent" "reservedENIs" "interruptionQueueName" }}
{{- if $value }}
{{- $why = append $why (printf "settings.aws.%s is no longer a setting in Karpenter v1, and Joiner has none like it. Remove it." $name) }}
{{- end }}
{{- end }}
{{- range $name, $isOn := $values.settings.awsFeatureGates }}
{{- if $isOn }}
{{- $why = append $why (printf "settings.awsFeatureGates.%s cannot be true, as Joiner does not have that feature." $name) }}
{{- end }}
{{- end }}
{{- range $name, $isOn := $values.settings.featureGates }}
{{- if has (lower $name) (list "drift" "driftenabled") }}
{{- if not $isOn }}
{{- $why = append $why (printf "settings.featureGates.%s cannot be false. To stop drift, give the NodePools a budget of 0 for the reason Drifted." $name) }}
{{- end }}
{{- else if and $isOn (not (has (title $name) (list "CapacityBuffer" "NodeOverlay" "NodeRepair" "ReservedCapacity" "SpotToSpotConsolidation" "StaticCapacity"))) }}
{{- $why = append $why (printf "settings.featureGates.%s cannot be true, as Joiner does not have that feature." $name) }}
{{- end }}
{{- end }}
{{- range $values.controller.env }}
{{- if and $.Release.IsInstall (eq (upper .name) "HTTPS_PROXY") }}
{{- $why = append $why (printf "controller.env has %s, and Joiner uses no proxy. It needs a route to AWS, or VPC endpoints." .name) }}
{{- end }}
{{- end }}

{{- if not $values.shadow }}
{{- $isBeside := not (empty $settings.besideKarpenter) }}
{{- if and $isBeside (dig "capacityBuffer" false $values.settings.featureGates) }}
{{- $why = append $why "settings.featureGates.capacityBuffer cannot be true beside Karpenter, as both would launch nodes for each buffer." }}
{{- end }}
{{- range (ternary (lookup "apps/v1" "Deployment" "" "") dict $isBeside).items }}
{{- $queue := dict "name" "INTERRUPTION_QUEUE" "value" $settings.interruptionQueue }}
{{- if and (eq (dig "metadata" "labels" "app.kubernetes.io/name" "" .) "karpenter") (has $queue ((first .spec.template.spec.containers).env | default list)) }}
{{- $why = append $why "settings.interruptionQueue is Karpenter's, and each would take the other's messages. Give Joiner a queue of its own." }}
{{- end }}
{{- end }}
{{- with lookup "apps/v1" "Deployment" .Release.Namespace (include "joiner.name" .) }}
{{- $wasBeside := false }}
{{- range .spec.template.spec.containers }}{{ $wasBeside = or $wasBeside (has (dict "name" "BESIDE_KARPENTER" "value" "true") (.env | default list)) }}{{ end }}
{{- if and (ne $wasBeside $isBeside) (dig "status" "replicas" 0 .) }}
{{- $why = append $why "settings.besideKarpenter changes the Lease, so an old and a new pod could both lead. Scale Joiner to zero first." }}
{{- end }}
{{- end }}
{{- end }}

{{- if $why }}{{ fail (join "\n" $why) }}{{ end }}
