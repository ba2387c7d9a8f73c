# What the GPU examples share: a node class, and NVIDIA's device plugin with two configurations.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: gpu
spec:
  role: gpu-nodes
  amiSelectorTerms:
    - alias: al2023@latest
  subnetSelectorTerms:
    - tags: { karpenter.sh/discovery: lab }
  securityGroupSelectorTerms:
    - tags: { karpenter.sh/discovery: lab }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpu-configs
  namespace: kube-system
data:
  exclusive: |
    version: v1
  four-way: |
    version: v1
    sharing:
      timeSlicing:
        failRequestsGreaterThanOne: true
        resources:
          - { name: nvidia.com/gpu, replicas: 4 }
---
# Cut down to what Joiner reads. On a real cluster, the plugin's chart or the GPU Operator makes it.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nvidia-device-plugin
  namespace: kube-system
spec:
  selector:
    matchLabels: { app: nvidia-device-plugin }
  template:
    metadata:
      labels: { app: nvidia-device-plugin }
    spec:
      tolerations:
        - operator: Exists
      containers:
        - name: plugin
          image: example.com/nvidia-device-plugin
          env:
            - { name: DEFAULT_CONFIG, value: exclusive }
      volumes:
        - name: configs
          configMap: { name: gpu-configs }
