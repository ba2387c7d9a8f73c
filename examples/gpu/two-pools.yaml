# A pool of shared cards and a pool of whole ones. Four pods take one card, and the fifth another.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: gpu-shared
spec:
  template:
    metadata:
      labels: { nvidia.com/device-plugin.config: four-way, gpu-tier: shared }
    spec:
      nodeClassRef: { group: karpenter.k8s.aws, kind: EC2NodeClass, name: gpu }
      requirements:
        - { key: karpenter.k8s.aws/instance-family, operator: In, values: [g5, g6] }
        - { key: karpenter.k8s.aws/instance-gpu-count, operator: In, values: ["1"] }
        - { key: karpenter.sh/capacity-type, operator: In, values: [on-demand] }
      taints:
        - { key: nvidia.com/gpu, value: present, effect: NoSchedule }
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 10s
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: gpu-exclusive
spec:
  template:
    metadata:
      labels: { gpu-tier: exclusive }
    spec:
      nodeClassRef: { group: karpenter.k8s.aws, kind: EC2NodeClass, name: gpu }
      requirements:
        - { key: karpenter.k8s.aws/instance-family, operator: In, values: [g5, g6] }
        - { key: karpenter.k8s.aws/instance-gpu-count, operator: In, values: ["1"] }
        - { key: karpenter.sh/capacity-type, operator: In, values: [on-demand] }
      taints:
        - { key: nvidia.com/gpu, value: present, effect: NoSchedule }
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 10s
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: small-model
spec:
  replicas: 4
  selector:
    matchLabels: { app: small-model }
  template:
    metadata:
      labels: { app: small-model }
    spec:
      nodeSelector: { gpu-tier: shared }
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists }
      containers:
        - name: main
          image: example.com/small-model
          resources:
            requests: { cpu: 250m, memory: 1Gi }
            limits: { nvidia.com/gpu: 1 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: large-model
spec:
  replicas: 1
  selector:
    matchLabels: { app: large-model }
  template:
    metadata:
      labels: { app: large-model }
    spec:
      nodeSelector: { nvidia.com/gpu.product: NVIDIA-A10G }
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists }
      containers:
        - name: main
          image: example.com/large-model
          resources:
            requests: { cpu: 250m, memory: 1Gi }
            limits: { nvidia.com/gpu: 1 }
