# The NodePool with which history.json was recorded.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: { name: general }
spec:
  template:
    spec:
      nodeClassRef: { group: karpenter.k8s.aws, kind: EC2NodeClass, name: default }
      requirements:
        - { key: karpenter.sh/capacity-type, operator: In, values: [on-demand] }
        - { key: kubernetes.io/arch, operator: In, values: [amd64] }
        - key: node.kubernetes.io/instance-type
          operator: In
          values: [m6i.4xlarge]
  disruption: { consolidationPolicy: WhenEmpty, consolidateAfter: 30m }
