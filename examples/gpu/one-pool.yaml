# One GPU node, to be shared by hand. docs/gpus.md has the steps.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: gpu
spec:
  template:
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
  name: inference
spec:
  replicas: 1
  selector:
    matchLabels: { app: inference }
  template:
    metadata:
      labels: { app: inference }
      annotations: { joiner.sh/simulated-gpu-utilization: "80" }
    spec:
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists }
      containers:
        - name: main
          image: example.com/inference
          resources:
            requests: { cpu: 250m, memory: 1Gi }
            limits: { nvidia.com/gpu: 1 }
