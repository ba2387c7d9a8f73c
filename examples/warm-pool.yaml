# Notebooks that start at once. docs/warm-capacity.md has the steps.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: notebooks
spec:
  role: notebook-nodes
  amiSelectorTerms:
    - alias: al2023@latest
  subnetSelectorTerms:
    - tags: { karpenter.sh/discovery: lab }
  securityGroupSelectorTerms:
    - tags: { karpenter.sh/discovery: lab }
---
# Only the simulated provider reads this.
apiVersion: v1
kind: ConfigMap
metadata: { name: joiner-simulated-faults, namespace: kube-system }
data:
  faults.yaml: |
    - { fault: SlowPull, image: notebook, duration: 15s }
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: notebooks
spec:
  template:
    spec:
      nodeClassRef: { group: karpenter.k8s.aws, kind: EC2NodeClass, name: notebooks }
      requirements:
        - { key: node.kubernetes.io/instance-type, operator: In, values: [m6i.xlarge] }
        - { key: karpenter.sh/capacity-type, operator: In, values: [on-demand] }
      taints:
        - { key: notebooks, effect: NoSchedule }
  disruption:
    consolidateAfter: 10s
    budgets:
      - nodes: 100%
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: notebook
spec:
  replicas: 0
  selector:
    matchLabels: { app: notebook }
  template:
    metadata:
      labels: { app: notebook }
    spec:
      tolerations:
        - { key: notebooks, operator: Exists }
      containers:
        - name: main
          image: example.com/notebook
          resources:
            requests: { cpu: 3, memory: 8Gi }
---
apiVersion: joiner.sh/v1alpha1
kind: WarmPool
metadata:
  name: notebooks
spec:
  nodePool: notebooks
  slot:
    from: { kind: Deployment, name: notebook }
  size:
    linear: { nodesPerSlot: 1 }
    min: 1
    max: 3
