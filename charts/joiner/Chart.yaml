apiVersion: v2
name: joiner
description: A Kubernetes node autoscaler that speaks Karpenter's API and launches the cheapest nodes that fit
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
