---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.karpenter.sh
spec:
  group: karpenter.sh
  scope: Cluster
  names:
    kind: NodePool
    listKind: NodePoolList
    plural: nodepools
    singular: nodepool
    categories:
      - karpenter
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A set of nodes that may be launched for pending pods, and the rules for removing them.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                template:
                  type: object
                  properties:
                    metadata:
                      type: object
                      properties:
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                          maxProperties: 100
                          x-kubernetes-map-type: atomic
                          x-kubernetes-validations:
                            - rule: self.all(key, key != 'kubernetes.io/hostname' && (key in ["karpenter.sh/capacity-type","karpenter.k8s.aws/ec2nodeclass","karpenter.k8s.aws/instance-category","karpenter.k8s.aws/instance-family","karpenter.k8s.aws/instance-generation","karpenter.k8s.aws/instance-size","karpenter.k8s.aws/instance-capability-flex","karpenter.k8s.aws/instance-cpu","karpenter.k8s.aws/instance-cpu-manufacturer","karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz","karpenter.k8s.aws/instance-memory","karpenter.k8s.aws/instance-hypervisor","karpenter.k8s.aws/instance-encryption-in-transit-supported","karpenter.k8s.aws/instance-local-nvme","karpenter.k8s.aws/instance-ebs-bandwidth","karpenter.k8s.aws/instance-network-bandwidth","karpenter.k8s.aws/instance-gpu-name","karpenter.k8s.aws/instance-gpu-manufacturer","karpenter.k8s.aws/instance-gpu-count","karpenter.k8s.aws/instance-gpu-memory","karpenter.k8s.aws/instance-accelerator-name","karpenter.k8s.aws/instance-accelerator-manufacturer","karpenter.k8s.aws/instance-accelerator-count","karpenter.k8s.aws/instance-tenancy","karpenter.k8s.aws/capacity-reservation-id","karpenter.k8s.aws/capacity-reservation-type","karpenter.k8s.aws/capacity-reservation-interruptible","karpenter.k8s.aws/placement-group-id","karpenter.k8s.aws/placement-group-partition"] || !key.matches('^[^/]*karpenter[.](sh|k8s[.]aws)(/|$)')))
                              message: must not use kubernetes.io/hostname, or a key under karpenter.sh or karpenter.k8s.aws that is not a well-known label
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
                    spec:
                      type: object
                      properties:
                        nodeClassRef:
                          type: object
                          properties:
                            group:
                              type: string
                              minLength: 1
                              pattern: ^[^/]*$
                            kind:
                              type: string
                              minLength: 1
                            name:
                              type: string
                              minLength: 1
                          required:
                            - group
                            - kind
                            - name
                          description: The cloud settings of the nodes.
                          x-kubernetes-validations:
                            - rule: self.group == oldSelf.group && self.kind == oldSelf.kind
                              message: group and kind cannot be changed
                        requirements:
                          maxItems: 100
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                maxLength: 316
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[/])?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                                x-kubernetes-validations:
                                  - rule: self != 'kubernetes.io/hostname' && (self in ["karpenter.sh/capacity-type","karpenter.k8s.aws/ec2nodeclass","karpenter.k8s.aws/instance-category","karpenter.k8s.aws/instance-family","karpenter.k8s.aws/instance-generation","karpenter.k8s.aws/instance-size","karpenter.k8s.aws/instance-capability-flex","karpenter.k8s.aws/instance-cpu","karpenter.k8s.aws/instance-cpu-manufacturer","karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz","karpenter.k8s.aws/instance-memory","karpenter.k8s.aws/instance-hypervisor","karpenter.k8s.aws/instance-encryption-in-transit-supported","karpenter.k8s.aws/instance-local-nvme","karpenter.k8s.aws/instance-ebs-bandwidth","karpenter.k8s.aws/instance-network-bandwidth","karpenter.k8s.aws/instance-gpu-name","karpenter.k8s.aws/instance-gpu-manufacturer","karpenter.k8s.aws/instance-gpu-count","karpenter.k8s.aws/instance-gpu-memory","karpenter.k8s.aws/instance-accelerator-name","karpenter.k8s.aws/instance-accelerator-manufacturer","karpenter.k8s.aws/instance-accelerator-count","karpenter.k8s.aws/instance-tenancy","karpenter.k8s.aws/capacity-reservation-id","karpenter.k8s.aws/capacity-reservation-type","karpenter.k8s.aws/capacity-reservation-interruptible","karpenter.k8s.aws/placement-group-id","karpenter.k8s.aws/placement-group-partition"] || !self.matches('^[^/]*karpenter[.](sh|k8s[.]aws)(/|$)'))
                                    message: must not use kubernetes.io/hostname, or a key under karpenter.sh or karpenter.k8s.aws that is not a well-known label
                              operator:
                                type: string
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  - Gt
                                  - Lt
                                  - Gte
                                  - Lte
                              values:
                                x-kubernetes-list-type: atomic
                                type: array
                                items:
                                  type: string
                              minValues:
                                type: integer
                                minimum: 1
                                maximum: 50
                                format: int32
                            required:
                              - key
                              - operator
                            x-kubernetes-validations:
                              - rule: self.operator != 'In' || (has(self.values) && size(self.values) > 0)
                                message: operator In needs at least one value
                              - rule: self.operator != 'In' || !has(self.minValues) || (has(self.values) && size(self.values) >= self.minValues)
                                message: operator In needs at least as many values as minValues
                              - rule: '!(self.operator in ["Gt","Lt","Gte","Lte"]) || (has(self.values) && size(self.values) == 1 && int(self.values[0]) >= 0)'
                                message: operators Gt, Lt, Gte and Lte need exactly one value, a whole number of 0 or more
                          description: Conditions that the node's labels must all meet.
                        taints:
                          description: Taints that pods must tolerate.
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[/])?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                              value:
                                type: string
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[/])?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                              effect:
                                type: string
                                enum:
                                  - NoSchedule
                                  - PreferNoSchedule
                                  - NoExecute
                              timeAdded:
                                type: string
                                format: date-time
                            required:
                              - key
                              - effect
                        startupTaints:
                          description: Taints that an agent removes once the node is set up. Pods need not tolerate them.
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[/])?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                              value:
                                type: string
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[/])?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                              effect:
                                type: string
                                enum:
                                  - NoSchedule
                                  - PreferNoSchedule
                                  - NoExecute
                              timeAdded:
                                type: string
                                format: date-time
                            required:
                              - key
                              - effect
                        expireAfter:
                          default: 720h
                          description: The longest life of the node.
                          type: string
                          pattern: ^(([0-9]+[smh])+|Never)$
                        terminationGracePeriod:
                          description: The longest time a drain may take.
                          type: string
                          pattern: ^([0-9]+[smh])+$
                      required:
                        - nodeClassRef
                        - requirements
                  required:
                    - spec
                  description: What every node of the pool has in common.
                disruption:
                  default:
                    consolidateAfter: 0s
                  type: object
                  properties:
                    consolidateAfter:
                      type: string
                      pattern: ^(([0-9]+[smh])+|Never)$
                      description: How long a node must be quiet before it may go.
                    consolidationPolicy:
                      default: WhenEmptyOrUnderutilized
                      type: string
                      enum:
                        - WhenEmpty
                        - WhenEmptyOrUnderutilized
                        - Balanced
                    budgets:
                      default:
                        - nodes: 10%
                      description: Caps on how many nodes may be leaving at once. The strictest active one applies.
                      maxItems: 50
                      type: array
                      items:
                        type: object
                        properties:
                          nodes:
                            default: 10%
                            type: string
                            pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                          reasons:
                            x-kubernetes-list-type: set
                            maxItems: 50
                            type: array
                            items:
                              type: string
                              enum:
                                - Underutilized
                                - Empty
                                - Drifted
                          schedule:
                            type: string
                            pattern: ^(@(annually|yearly|monthly|weekly|daily|midnight|hourly)|\s*\S+(\s+\S+){4,}\s*)$
                          duration:
                            type: string
                            pattern: ^([0-9]+h|[0-9]+m|[0-9]+h[0-9]+m)(0s)?$
                        x-kubernetes-validations:
                          - rule: has(self.schedule) == has(self.duration)
                            message: schedule and duration must be set together, or both left out
                  required:
                    - consolidateAfter
                limits:
                  description: Caps on the pool's total capacity, and on `nodes`.
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf:
                      - type: integer
                      - type: string
                    pattern: ^([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                weight:
                  description: Pools of higher weight are tried first.
                  type: integer
                  minimum: 1
                  maximum: 100
                  format: int32
                replicas:
                  description: A fixed number of nodes, whatever the pods need.
                  type: integer
                  minimum: 0
                  format: int64
              required:
                - template
              x-kubernetes-validations:
                - rule: has(self.replicas) == has(oldSelf.replicas)
                  message: replicas cannot be added to or removed from an existing pool
                - rule: "!has(self.replicas) || !has(self.weight)"
                  message: weight cannot be set together with replicas
                - rule: "!has(self.replicas) || !has(self.limits) || size(self.limits) == ('nodes' in self.limits ? 1 : 0)"
                  message: with replicas, limits may only hold nodes
            status:
              type: object
              properties:
                resources:
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf:
                      - type: integer
                      - type: string
                    pattern: ^([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                nodes:
                  default: 0
                  type: integer
                  format: int64
                nodeClassObservedGeneration:
                  type: integer
                  format: int64
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      observedGeneration:
                        type: integer
                        minimum: 0
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
                    required:
                      - type
                      - status
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.nodes
      additionalPrinterColumns:
        - name: NodeClass
          type: string
          jsonPath: .spec.template.spec.nodeClassRef.name
        - name: Nodes
          type: string
          jsonPath: .status.nodes
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Weight
          type: integer
          jsonPath: .spec.weight
          priority: 1
        - name: CPU
          type: string
          jsonPath: .status.resources.cpu
          priority: 1
        - name: Memory
          type: string
          jsonPath: .status.resources.memory
          priority: 1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeclaims.karpenter.sh
spec:
  group: karpenter.sh
  scope: Cluster
  names:
    kind: NodeClaim
    listKind: NodeClaimList
    plural: nodeclaims
    singular: nodeclaim
    categories:
      - karpenter
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: One machine, from the request to launch it until it is gone.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                nodeClassRef:
                  type: object
                  properties:
                    group:
                      type: string
                      minLength: 1
                      pattern: ^[^/]*$
                    kind:
                      type: string
                      minLength: 1
                    name:
                      type: string
                      minLength: 1
                  required:
                    - group
                    - kind
                    - name
                  description: The cloud settings of the node.
                requirements:
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        maxLength: 316
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[/])?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                        x-kubernetes-validations:
                          - rule: self != 'kubernetes.io/hostname' && (self in ["karpenter.sh/capacity-type","karpenter.k8s.aws/ec2nodeclass","karpenter.k8s.aws/instance-category","karpenter.k8s.aws/instance-family","karpenter.k8s.aws/instance-generation","karpenter.k8s.aws/instance-size","karpenter.k8s.aws/instance-capability-flex","karpenter.k8s.aws/instance-cpu","karpenter.k8s.aws/instance-cpu-manufacturer","karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz","karpenter.k8s.aws/instance-memory","karpenter.k8s.aws/instance-hypervisor","karpenter.k8s.aws/instance-encryption-in-transit-supported","karpenter.k8s.aws/instance-local-nvme","karpenter.k8s.aws/instance-ebs-bandwidth","karpenter.k8s.aws/instance-network-bandwidth","karpenter.k8s.aws/instance-gpu-name","karpenter.k8s.aws/instance-gpu-manufacturer","karpenter.k8s.aws/instance-gpu-count","karpenter.k8s.aws/instance-gpu-memory","karpenter.k8s.aws/instance-accelerator-name","karpenter.k8s.aws/instance-accelerator-manufacturer","karpenter.k8s.aws/instance-accelerator-count","karpenter.k8s.aws/instance-tenancy","karpenter.k8s.aws/capacity-reservation-id","karpenter.k8s.aws/capacity-reservation-type","karpenter.k8s.aws/capacity-reservation-interruptible","karpenter.k8s.aws/placement-group-id","karpenter.k8s.aws/placement-group-partition","karpenter.sh/nodepool"] || !self.matches('^[^/]*karpenter[.](sh|k8s[.]aws)(/|$)'))
                            message: must not use kubernetes.io/hostname, or a key under karpenter.sh or karpenter.k8s.aws that is not a well-known label
                      operator:
                        type: string
                        enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          - Gt
                          - Lt
                          - Gte
                          - Lte
                      values:
                        x-kubernetes-list-type: atomic
                        type: array
                        items:
                          type: string
                      minValues:
                        type: integer
                        minimum: 1
                        maximum: 50
                        format: int32
                    required:
                      - key
                      - operator
                    x-kubernetes-validations:
                      - rule: self.operator != 'In' || (has(self.values) && size(self.values) > 0)
                        message: operator In needs at least one value
                      - rule: self.operator != 'In' || !has(self.minValues) || (has(self.values) && size(self.values) >= self.minValues)
                        message: operator In needs at least as many values as minValues
                      - rule: '!(self.operator in ["Gt","Lt","Gte","Lte"]) || (has(self.values) && size(self.values) == 1 && int(self.values[0]) >= 0)'
                        message: operators Gt, Lt, Gte and Lte need exactly one value, a whole number of 0 or more
                  description: Conditions that the node's labels must all meet.
                taints:
                  description: Taints that pods must tolerate.
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[/])?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      value:
                        type: string
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[/])?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      effect:
                        type: string
                        enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                      timeAdded:
                        type: string
                        format: date-time
                    required:
                      - key
                      - effect
                startupTaints:
                  description: Taints that an agent removes once the node is set up. Pods need not tolerate them.
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[/])?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      value:
                        type: string
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[/])?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      effect:
                        type: string
                        enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                      timeAdded:
                        type: string
                        format: date-time
                    required:
                      - key
                      - effect
                expireAfter:
                  default: 720h
                  description: The longest life of the node.
                  type: string
                  pattern: ^(([0-9]+[smh])+|Never)$
                terminationGracePeriod:
                  description: The longest time a drain may take.
                  type: string
                  pattern: ^([0-9]+[smh])+$
                resources:
                  description: The least that the node must have room for.
                  type: object
                  properties:
                    requests:
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                        anyOf:
                          - type: integer
                          - type: string
                        pattern: ^([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
              required:
                - nodeClassRef
                - requirements
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: spec cannot be changed
            status:
              type: object
              properties:
                providerID:
                  type: string
                nodeName:
                  type: string
                imageID:
                  type: string
                capacity:
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf:
                      - type: integer
                      - type: string
                    pattern: ^([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                allocatable:
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf:
                      - type: integer
                      - type: string
                    pattern: ^([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                lastPodEventTime:
                  type: string
                  format: date-time
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      observedGeneration:
                        type: integer
                        minimum: 0
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
                    required:
                      - type
                      - status
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Type
          type: string
          jsonPath: .metadata.labels.node\.kubernetes\.io/instance-type
        - name: Capacity
          type: string
          jsonPath: .metadata.labels.karpenter\.sh/capacity-type
        - name: Zone
          type: string
          jsonPath: .metadata.labels.topology\.kubernetes\.io/zone
        - name: Node
          type: string
          jsonPath: .status.nodeName
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: ImageID
          type: string
          jsonPath: .status.imageID
          priority: 1
        - name: ID
          type: string
          jsonPath: .status.providerID
          priority: 1
        - name: NodePool
          type: string
          jsonPath: .metadata.labels.karpenter\.sh/nodepool
          priority: 1
        - name: NodeClass
          type: string
          jsonPath: .spec.nodeClassRef.name
          priority: 1
        - name: Drifted
          type: string
          jsonPath: .status.conditions[?(@.type=="Drifted")].status
          priority: 1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeoverlays.karpenter.sh
spec:
  group: karpenter.sh
  scope: Cluster
  names:
    kind: NodeOverlay
    listKind: NodeOverlayList
    plural: nodeoverlays
    singular: nodeoverlay
    shortNames:
      - overlays
    categories:
      - karpenter
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A correction to the prices or capacity that the cloud reports.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                requirements:
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        maxLength: 316
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[/])?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                        x-kubernetes-validations:
                          - rule: self != 'kubernetes.io/hostname' && (self in ["karpenter.sh/capacity-type","karpenter.k8s.aws/ec2nodeclass","karpenter.k8s.aws/instance-category","karpenter.k8s.aws/instance-family","karpenter.k8s.aws/instance-generation","karpenter.k8s.aws/instance-size","karpenter.k8s.aws/instance-capability-flex","karpenter.k8s.aws/instance-cpu","karpenter.k8s.aws/instance-cpu-manufacturer","karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz","karpenter.k8s.aws/instance-memory","karpenter.k8s.aws/instance-hypervisor","karpenter.k8s.aws/instance-encryption-in-transit-supported","karpenter.k8s.aws/instance-local-nvme","karpenter.k8s.aws/instance-ebs-bandwidth","karpenter.k8s.aws/instance-network-bandwidth","karpenter.k8s.aws/instance-gpu-name","karpenter.k8s.aws/instance-gpu-manufacturer","karpenter.k8s.aws/instance-gpu-count","karpenter.k8s.aws/instance-gpu-memory","karpenter.k8s.aws/instance-accelerator-name","karpenter.k8s.aws/instance-accelerator-manufacturer","karpenter.k8s.aws/instance-accelerator-count","karpenter.k8s.aws/instance-tenancy","karpenter.k8s.aws/capacity-reservation-id","karpenter.k8s.aws/capacity-reservation-type","karpenter.k8s.aws/capacity-reservation-interruptible","karpenter.k8s.aws/placement-group-id","karpenter.k8s.aws/placement-group-partition","karpenter.sh/nodepool"] || !self.matches('^[^/]*karpenter[.](sh|k8s[.]aws)(/|$)'))
                            message: must not use kubernetes.io/hostname, or a key under karpenter.sh or karpenter.k8s.aws that is not a well-known label
                      operator:
                        type: string
                        enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          - Gt
                          - Lt
                          - Gte
                          - Lte
                      values:
                        x-kubernetes-list-type: atomic
                        type: array
                        items:
                          type: string
                      minValues:
                        type: integer
                        minimum: 1
                        maximum: 50
                        format: int32
                    required:
                      - key
                      - operator
                    x-kubernetes-validations:
                      - rule: self.operator != 'In' || (has(self.values) && size(self.values) > 0)
                        message: operator In needs at least one value
                      - rule: self.operator != 'In' || !has(self.minValues) || (has(self.values) && size(self.values) >= self.minValues)
                        message: operator In needs at least as many values as minValues
                      - rule: '!(self.operator in ["Gt","Lt","Gte","Lte"]) || (has(self.values) && size(self.values) == 1 && int(self.values[0]) >= 0)'
                        message: operators Gt, Lt, Gte and Lte need exactly one value, a whole number of 0 or more
                  description: Which offerings the overlay applies to.
                  x-kubernetes-validations:
                    - rule: self.all(r, !has(r.minValues) && (r.operator != 'NotIn' || (has(r.values) && size(r.values) > 0)))
                      message: must not use minValues, or NotIn with no values
                    - rule: self.all(r, !r.key.matches('^karpenter[.]k8s[.]aws/(instance-tenancy|capacity-reservation-|placement-group-)'))
                      message: must not select on tenancy, capacity reservations or placement groups
                price:
                  type: string
                  pattern: ^[0-9]+([.][0-9]+)?$
                priceAdjustment:
                  type: string
                  pattern: ^([+-][0-9]*[.]?[0-9]+|[+][0-9]*[.]?[0-9]+%|-([0-9]{1,2}([.][0-9]+)?|100)%)$
                capacity:
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf:
                      - type: integer
                      - type: string
                    pattern: ^([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                  description: Extended resources that the nodes will advertise.
                  x-kubernetes-validations:
                    - rule: self.all(name, !(name in ["cpu","memory","ephemeral-storage","pods"]))
                      message: must not set cpu, memory, ephemeral-storage, pods
                weight:
                  description: Of overlapping overlays, the heaviest applies.
                  type: integer
                  minimum: 1
                  maximum: 10000
                  format: int32
              required:
                - requirements
              x-kubernetes-validations:
                - rule: "!has(self.price) || !has(self.priceAdjustment)"
                  message: price and priceAdjustment cannot be set together
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      observedGeneration:
                        type: integer
                        minimum: 0
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
                    required:
                      - type
                      - status
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Weight
          type: integer
          jsonPath: .spec.weight
          priority: 1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ec2nodeclasses.karpenter.k8s.aws
spec:
  group: karpenter.k8s.aws
  scope: Cluster
  names:
    kind: EC2NodeClass
    listKind: EC2NodeClassList
    plural: ec2nodeclasses
    singular: ec2nodeclass
    shortNames:
      - ec2nc
      - ec2ncs
    categories:
      - karpenter
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: "The AWS settings of a node: image, network, identity, disks and kubelet."
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                subnetSelectorTerms:
                  minItems: 1
                  maxItems: 30
                  type: array
                  items:
                    type: object
                    properties:
                      tags:
                        type: object
                        additionalProperties:
                          type: string
                        maxProperties: 20
                        x-kubernetes-validations:
                          - rule: self.all(key, key != '' && self[key] != '')
                            message: tag keys and values must not be empty
                      id:
                        type: string
                        pattern: subnet-[0-9a-z]+
                    x-kubernetes-validations:
                      - rule: "((has(self.tags) ? 1 : 0) + (has(self.id) ? 1 : 0)) > 0"
                        message: needs one of tags, id
                  x-kubernetes-validations:
                    - rule: "size(self) == 0 || self.exists(term, ((has(term.tags) ? 1 : 0) + (has(term.id) ? 1 : 0)) <= 1)"
                      message: a term must use only one of tags, id
                securityGroupSelectorTerms:
                  minItems: 1
                  maxItems: 30
                  type: array
                  items:
                    type: object
                    properties:
                      tags:
                        type: object
                        additionalProperties:
                          type: string
                        maxProperties: 20
                        x-kubernetes-validations:
                          - rule: self.all(key, key != '' && self[key] != '')
                            message: tag keys and values must not be empty
                      id:
                        type: string
                        pattern: sg-[0-9a-z]+
                      name:
                        type: string
                    x-kubernetes-validations:
                      - rule: "((has(self.tags) ? 1 : 0) + (has(self.id) ? 1 : 0) + (has(self.name) ? 1 : 0)) > 0"
                        message: needs one of tags, id, name
                  x-kubernetes-validations:
                    - rule: "size(self) == 0 || self.exists(term, ((has(term.tags) ? 1 : 0) + (has(term.id) ? 1 : 0) + (has(term.name) ? 1 : 0)) <= 1)"
                      message: a term must use only one of tags, id, name
                amiSelectorTerms:
                  minItems: 1
                  maxItems: 30
                  type: array
                  items:
                    type: object
                    properties:
                      alias:
                        type: string
                        maxLength: 30
                        pattern: ^((al2|al2023|bottlerocket)@.+|windows(2019|2022|2025)@latest)$
                      id:
                        type: string
                        pattern: ami-[0-9a-z]+
                      name:
                        type: string
                      owner:
                        type: string
                      ssmParameter:
                        type: string
                      tags:
                        type: object
                        additionalProperties:
                          type: string
                        maxProperties: 20
                        x-kubernetes-validations:
                          - rule: self.all(key, key != '' && self[key] != '')
                            message: tag keys and values must not be empty
                    x-kubernetes-validations:
                      - rule: "((has(self.alias) ? 1 : 0) + (has(self.id) ? 1 : 0) + (has(self.name) ? 1 : 0) + (has(self.tags) ? 1 : 0) + (has(self.ssmParameter) ? 1 : 0)) > 0"
                        message: needs one of alias, id, name, tags, ssmParameter
                      - rule: "!has(self.id) || ((has(self.alias) ? 1 : 0) + (has(self.name) ? 1 : 0) + (has(self.tags) ? 1 : 0) + (has(self.owner) ? 1 : 0)) == 0"
                        message: id cannot be combined with alias, name, tags, owner
                      - rule: "!has(self.alias) || ((has(self.id) ? 1 : 0) + (has(self.name) ? 1 : 0) + (has(self.tags) ? 1 : 0) + (has(self.owner) ? 1 : 0)) == 0"
                        message: alias cannot be combined with id, name, tags, owner
                  x-kubernetes-validations:
                    - rule: size(self) == 1 || self.all(term, !has(term.alias))
                      message: an alias must be the only term
                capacityReservationSelectorTerms:
                  maxItems: 30
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        pattern: cr-[0-9a-z]+
                      tags:
                        type: object
                        additionalProperties:
                          type: string
                        maxProperties: 20
                        x-kubernetes-validations:
                          - rule: self.all(key, key != '' && self[key] != '')
                            message: tag keys and values must not be empty
                      instanceMatchCriteria:
                        type: string
                        enum:
                          - open
                          - targeted
                      ownerID:
                        type: string
                        pattern: ^[0-9]{12}$
                    x-kubernetes-validations:
                      - rule: "((has(self.id) ? 1 : 0) + (has(self.tags) ? 1 : 0) + (has(self.instanceMatchCriteria) ? 1 : 0)) > 0"
                        message: needs one of id, tags, instanceMatchCriteria
                      - rule: "!has(self.id) || ((has(self.tags) ? 1 : 0) + (has(self.instanceMatchCriteria) ? 1 : 0) + (has(self.ownerID) ? 1 : 0)) == 0"
                        message: id cannot be combined with tags, instanceMatchCriteria, ownerID
                placementGroupSelector:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                    id:
                      type: string
                      pattern: pg-[0-9a-z]+
                  x-kubernetes-validations:
                    - rule: "((has(self.name) ? 1 : 0) + (has(self.id) ? 1 : 0)) > 0"
                      message: needs one of name, id
                    - rule: "!has(self.id) || ((has(self.name) ? 1 : 0)) == 0"
                      message: id cannot be combined with name
                amiFamily:
                  type: string
                  enum:
                    - AL2
                    - AL2023
                    - Bottlerocket
                    - Windows2019
                    - Windows2022
                    - Windows2025
                    - Custom
                role:
                  type: string
                  minLength: 1
                instanceProfile:
                  type: string
                  minLength: 1
                tags:
                  type: object
                  additionalProperties:
                    type: string
                  x-kubernetes-validations:
                    - rule: self.all(key, !(key in ["","eks:eks-cluster-name","karpenter.sh/nodepool","karpenter.sh/nodeclaim","karpenter.k8s.aws/ec2nodeclass"]) && !key.startsWith('kubernetes.io/cluster'))
                      message: keys must not be empty, start with kubernetes.io/cluster, or be eks:eks-cluster-name, karpenter.sh/nodepool, karpenter.sh/nodeclaim, karpenter.k8s.aws/ec2nodeclass
                userData:
                  type: string
                context:
                  type: string
                associatePublicIPAddress:
                  type: boolean
                detailedMonitoring:
                  type: boolean
                ipPrefixCount:
                  type: integer
                  minimum: 0
                  format: int32
                instanceStorePolicy:
                  type: string
                  enum:
                    - RAID0
                metadataOptions:
                  default: {}
                  type: object
                  properties:
                    httpEndpoint:
                      default: enabled
                      type: string
                      enum:
                        - enabled
                        - disabled
                    httpProtocolIPv6:
                      default: disabled
                      type: string
                      enum:
                        - enabled
                        - disabled
                    httpPutResponseHopLimit:
                      default: 1
                      type: integer
                      minimum: 1
                      maximum: 64
                      format: int64
                    httpTokens:
                      default: required
                      type: string
                      enum:
                        - required
                        - optional
                blockDeviceMappings:
                  maxItems: 50
                  type: array
                  items:
                    type: object
                    properties:
                      deviceName:
                        type: string
                      rootVolume:
                        type: boolean
                      ebs:
                        type: object
                        properties:
                          deleteOnTermination:
                            type: boolean
                          encrypted:
                            type: boolean
                          iops:
                            type: integer
                            format: int64
                          throughput:
                            type: integer
                            format: int64
                          kmsKeyID:
                            type: string
                          snapshotID:
                            type: string
                          volumeType:
                            type: string
                            enum:
                              - standard
                              - io1
                              - io2
                              - gp2
                              - gp3
                              - sc1
                              - st1
                          volumeSize:
                            type: string
                            maxLength: 8
                            pattern: ^[1-9][0-9]*[GT]i?$
                            x-kubernetes-validations:
                              - rule: (self.endsWith('Gi') && int(self.find('[0-9]+')) <= 59000) || (self.endsWith('G') && int(self.find('[0-9]+')) <= 64000) || (self.endsWith('Ti') && int(self.find('[0-9]+')) <= 58) || (self.endsWith('T') && int(self.find('[0-9]+')) <= 64)
                                message: must be at most 59000Gi, 64000G, 58Ti, 64T
                          volumeInitializationRate:
                            type: integer
                            minimum: 100
                            maximum: 300
                            format: int32
                        x-kubernetes-validations:
                          - rule: has(self.volumeSize) || has(self.snapshotID)
                            message: needs volumeSize or snapshotID
                          - rule: "!has(self.volumeInitializationRate) || (has(self.snapshotID) && self.snapshotID != '')"
                            message: volumeInitializationRate needs snapshotID
                  x-kubernetes-validations:
                    - rule: size(self.filter(disk, has(disk.rootVolume) && disk.rootVolume)) <= 1
                      message: at most one mapping can be the rootVolume
                networkInterfaces:
                  maxItems: 150
                  type: array
                  items:
                    type: object
                    properties:
                      networkCardIndex:
                        type: integer
                        minimum: 0
                        format: int32
                      deviceIndex:
                        type: integer
                        minimum: 0
                        format: int32
                      interfaceType:
                        type: string
                        enum:
                          - interface
                          - efa-only
                    required:
                      - networkCardIndex
                      - deviceIndex
                      - interfaceType
                  x-kubernetes-validations:
                    - rule: size(self) == 0 || self.exists(n, n.networkCardIndex == 0 && n.deviceIndex == 0 && n.interfaceType == 'interface')
                      message: "needs a primary interface: card 0, device 0, type interface"
                    - rule: self.all(a, self.exists_one(b, a.networkCardIndex == b.networkCardIndex && a.deviceIndex == b.deviceIndex))
                      message: each pair of networkCardIndex and deviceIndex can be used once
                    - rule: self.all(a, a.interfaceType != 'efa-only' || self.exists_one(b, b.interfaceType == 'efa-only' && a.networkCardIndex == b.networkCardIndex))
                      message: a network card can have at most one efa-only interface
                connectionTracking:
                  type: object
                  properties:
                    tcpEstablishedTimeout:
                      type: integer
                      minimum: 60
                      maximum: 432000
                      format: int32
                    udpStreamTimeout:
                      type: integer
                      minimum: 60
                      maximum: 180
                      format: int32
                    udpTimeout:
                      type: integer
                      minimum: 30
                      maximum: 60
                      format: int32
                  x-kubernetes-validations:
                    - rule: "((has(self.tcpEstablishedTimeout) ? 1 : 0) + (has(self.udpStreamTimeout) ? 1 : 0) + (has(self.udpTimeout) ? 1 : 0)) > 0"
                      message: needs at least one timeout
                cpuOptions:
                  type: object
                  properties:
                    nestedVirtualization:
                      type: string
                      enum:
                        - enabled
                        - disabled
                kubelet:
                  type: object
                  properties:
                    clusterDNS:
                      type: array
                      items:
                        type: string
                    maxPods:
                      type: integer
                      minimum: 0
                      format: int32
                    podsPerCore:
                      type: integer
                      minimum: 0
                      format: int32
                    kubeReserved:
                      type: object
                      additionalProperties:
                        type: string
                        pattern: ^([+]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                      x-kubernetes-validations:
                        - rule: self.all(key, key in ["cpu","memory","ephemeral-storage","pid"])
                          message: keys must be among cpu, memory, ephemeral-storage, pid
                    systemReserved:
                      type: object
                      additionalProperties:
                        type: string
                        pattern: ^([+]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                      x-kubernetes-validations:
                        - rule: self.all(key, key in ["cpu","memory","ephemeral-storage","pid"])
                          message: keys must be among cpu, memory, ephemeral-storage, pid
                    evictionHard:
                      type: object
                      additionalProperties:
                        type: string
                        pattern: ^(([0-9]{1,2}([.][0-9]+)?|100([.]0+)?)%|([+]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?)$
                      x-kubernetes-validations:
                        - rule: self.all(key, key in ["memory.available","pid.available","nodefs.available","nodefs.inodesFree","imagefs.available","imagefs.inodesFree"])
                          message: keys must be among memory.available, pid.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree
                    evictionSoft:
                      type: object
                      additionalProperties:
                        type: string
                        pattern: ^(([0-9]{1,2}([.][0-9]+)?|100([.]0+)?)%|([+]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?)$
                      x-kubernetes-validations:
                        - rule: self.all(key, key in ["memory.available","pid.available","nodefs.available","nodefs.inodesFree","imagefs.available","imagefs.inodesFree"])
                          message: keys must be among memory.available, pid.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree
                    evictionSoftGracePeriod:
                      type: object
                      additionalProperties:
                        type: string
                      x-kubernetes-validations:
                        - rule: self.all(key, key in ["memory.available","pid.available","nodefs.available","nodefs.inodesFree","imagefs.available","imagefs.inodesFree"])
                          message: keys must be among memory.available, pid.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree
                    evictionMaxPodGracePeriod:
                      type: integer
                      format: int32
                    imageGCHighThresholdPercent:
                      type: integer
                      minimum: 0
                      maximum: 100
                      format: int32
                    imageGCLowThresholdPercent:
                      type: integer
                      minimum: 0
                      maximum: 100
                      format: int32
                    cpuCFSQuota:
                      type: boolean
                  x-kubernetes-validations:
                    - rule: (!has(self.evictionSoft) || self.evictionSoft.all(key, has(self.evictionSoftGracePeriod) && key in self.evictionSoftGracePeriod)) && (!has(self.evictionSoftGracePeriod) || self.evictionSoftGracePeriod.all(key, has(self.evictionSoft) && key in self.evictionSoft))
                      message: evictionSoft and evictionSoftGracePeriod must have the same keys
                    - rule: "!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent) || self.imageGCHighThresholdPercent > self.imageGCLowThresholdPercent"
                      message: imageGCHighThresholdPercent must be above imageGCLowThresholdPercent
              required:
                - subnetSelectorTerms
                - securityGroupSelectorTerms
                - amiSelectorTerms
              x-kubernetes-validations:
                - rule: has(self.role) != has(self.instanceProfile)
                  message: needs exactly one of role and instanceProfile
                - rule: has(self.amiFamily) || self.amiSelectorTerms.exists(term, has(term.alias))
                  message: amiFamily is needed when amiSelectorTerms has no alias
                - rule: "!has(self.amiFamily) || self.amiFamily == 'Custom' || self.amiSelectorTerms.all(term, !has(term.alias) || term.alias.startsWith(self.amiFamily.lowerAscii() + '@'))"
                  message: amiFamily must be the alias's own family, or Custom
            status:
              type: object
              properties:
                subnets:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                      zone:
                        type: string
                      zoneID:
                        type: string
                    required:
                      - id
                      - zone
                securityGroups:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                      name:
                        type: string
                    required:
                      - id
                amis:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                      name:
                        type: string
                      deprecated:
                        type: boolean
                      requirements:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              type: string
                              maxLength: 316
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[/])?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                            operator:
                              type: string
                              enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                - Gt
                                - Lt
                                - Gte
                                - Lte
                            values:
                              x-kubernetes-list-type: atomic
                              type: array
                              items:
                                type: string
                          required:
                            - key
                            - operator
                    required:
                      - id
                      - requirements
                capacityReservations:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                      availabilityZone:
                        type: string
                      instanceType:
                        type: string
                      instanceMatchCriteria:
                        type: string
                        enum:
                          - open
                          - targeted
                      ownerID:
                        type: string
                        pattern: ^[0-9]{12}$
                      endTime:
                        type: string
                        format: date-time
                      interruptible:
                        type: boolean
                      reservationType:
                        default: default
                        type: string
                        enum:
                          - default
                          - capacity-block
                      state:
                        default: active
                        type: string
                        enum:
                          - active
                          - expiring
                    required:
                      - id
                      - availabilityZone
                      - instanceType
                      - instanceMatchCriteria
                      - ownerID
                instanceProfile:
                  type: string
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      observedGeneration:
                        type: integer
                        minimum: 0
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
                    required:
                      - type
                      - status
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Role
          type: string
          jsonPath: .spec.role
          priority: 1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: joinernodeclasses.joiner.sh
spec:
  group: joiner.sh
  scope: Cluster
  names:
    kind: JoinerNodeClass
    listKind: JoinerNodeClassList
    plural: joinernodeclasses
    singular: joinernodeclass
    categories:
      - karpenter
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: An EC2NodeClass whose pools Joiner serves, and Karpenter does not.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                subnetSelectorTerms:
                  minItems: 1
                  maxItems: 30
                  type: array
                  items:
                    type: object
                    properties:
                      tags:
                        type: object
                        additionalProperties:
                          type: string
                        maxProperties: 20
                        x-kubernetes-validations:
                          - rule: self.all(key, key != '' && self[key] != '')
                            message: tag keys and values must not be empty
                      id:
                        type: string
                        pattern: subnet-[0-9a-z]+
                    x-kubernetes-validations:
                      - rule: "((has(self.tags) ? 1 : 0) + (has(self.id) ? 1 : 0)) > 0"
                        message: needs one of tags, id
                  x-kubernetes-validations:
                    - rule: "size(self) == 0 || self.exists(term, ((has(term.tags) ? 1 : 0) + (has(term.id) ? 1 : 0)) <= 1)"
                      message: a term must use only one of tags, id
                securityGroupSelectorTerms:
                  minItems: 1
                  maxItems: 30
                  type: array
                  items:
                    type: object
                    properties:
                      tags:
                        type: object
                        additionalProperties:
                          type: string
                        maxProperties: 20
                        x-kubernetes-validations:
                          - rule: self.all(key, key != '' && self[key] != '')
                            message: tag keys and values must not be empty
                      id:
                        type: string
                        pattern: sg-[0-9a-z]+
                      name:
                        type: string
                    x-kubernetes-validations:
                      - rule: "((has(self.tags) ? 1 : 0) + (has(self.id) ? 1 : 0) + (has(self.name) ? 1 : 0)) > 0"
                        message: needs one of tags, id, name
                  x-kubernetes-validations:
                    - rule: "size(self) == 0 || self.exists(term, ((has(term.tags) ? 1 : 0) + (has(term.id) ? 1 : 0) + (has(term.name) ? 1 : 0)) <= 1)"
                      message: a term must use only one of tags, id, name
                amiSelectorTerms:
                  minItems: 1
                  maxItems: 30
                  type: array
                  items:
                    type: object
                    properties:
                      alias:
                        type: string
                        maxLength: 30
                        pattern: ^((al2|al2023|bottlerocket)@.+|windows(2019|2022|2025)@latest)$
                      id:
                        type: string
                        pattern: ami-[0-9a-z]+
                      name:
                        type: string
                      owner:
                        type: string
                      ssmParameter:
                        type: string
                      tags:
                        type: object
                        additionalProperties:
                          type: string
                        maxProperties: 20
                        x-kubernetes-validations:
                          - rule: self.all(key, key != '' && self[key] != '')
                            message: tag keys and values must not be empty
                    x-kubernetes-validations:
                      - rule: "((has(self.alias) ? 1 : 0) + (has(self.id) ? 1 : 0) + (has(self.name) ? 1 : 0) + (has(self.tags) ? 1 : 0) + (has(self.ssmParameter) ? 1 : 0)) > 0"
                        message: needs one of alias, id, name, tags, ssmParameter
                      - rule: "!has(self.id) || ((has(self.alias) ? 1 : 0) + (has(self.name) ? 1 : 0) + (has(self.tags) ? 1 : 0) + (has(self.owner) ? 1 : 0)) == 0"
                        message: id cannot be combined with alias, name, tags, owner
                      - rule: "!has(self.alias) || ((has(self.id) ? 1 : 0) + (has(self.name) ? 1 : 0) + (has(self.tags) ? 1 : 0) + (has(self.owner) ? 1 : 0)) == 0"
                        message: alias cannot be combined with id, name, tags, owner
                  x-kubernetes-validations:
                    - rule: size(self) == 1 || self.all(term, !has(term.alias))
                      message: an alias must be the only term
                capacityReservationSelectorTerms:
                  maxItems: 30
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        pattern: cr-[0-9a-z]+
                      tags:
                        type: object
                        additionalProperties:
                          type: string
                        maxProperties: 20
                        x-kubernetes-validations:
                          - rule: self.all(key, key != '' && self[key] != '')
                            message: tag keys and values must not be empty
                      instanceMatchCriteria:
                        type: string
                        enum:
                          - open
                          - targeted
                      ownerID:
                        type: string
                        pattern: ^[0-9]{12}$
                    x-kubernetes-validations:
                      - rule: "((has(self.id) ? 1 : 0) + (has(self.tags) ? 1 : 0) + (has(self.instanceMatchCriteria) ? 1 : 0)) > 0"
                        message: needs one of id, tags, instanceMatchCriteria
                      - rule: "!has(self.id) || ((has(self.tags) ? 1 : 0) + (has(self.instanceMatchCriteria) ? 1 : 0) + (has(self.ownerID) ? 1 : 0)) == 0"
                        message: id cannot be combined with tags, instanceMatchCriteria, ownerID
                placementGroupSelector:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                    id:
                      type: string
                      pattern: pg-[0-9a-z]+
                  x-kubernetes-validations:
                    - rule: "((has(self.name) ? 1 : 0) + (has(self.id) ? 1 : 0)) > 0"
                      message: needs one of name, id
                    - rule: "!has(self.id) || ((has(self.name) ? 1 : 0)) == 0"
                      message: id cannot be combined with name
                amiFamily:
                  type: string
                  enum:
                    - AL2
                    - AL2023
                    - Bottlerocket
                    - Windows2019
                    - Windows2022
                    - Windows2025
                    - Custom
                role:
                  type: string
                  minLength: 1
                instanceProfile:
                  type: string
                  minLength: 1
                tags:
                  type: object
                  additionalProperties:
                    type: string
                  x-kubernetes-validations:
                    - rule: self.all(key, !(key in ["","eks:eks-cluster-name","karpenter.sh/nodepool","karpenter.sh/nodeclaim","karpenter.k8s.aws/ec2nodeclass"]) && !key.startsWith('kubernetes.io/cluster'))
                      message: keys must not be empty, start with kubernetes.io/cluster, or be eks:eks-cluster-name, karpenter.sh/nodepool, karpenter.sh/nodeclaim, karpenter.k8s.aws/ec2nodeclass
                userData:
                  type: string
                context:
                  type: string
                associatePublicIPAddress:
                  type: boolean
                detailedMonitoring:
                  type: boolean
                ipPrefixCount:
                  type: integer
                  minimum: 0
                  format: int32
                instanceStorePolicy:
                  type: string
                  enum:
                    - RAID0
                metadataOptions:
                  default: {}
                  type: object
                  properties:
                    httpEndpoint:
                      default: enabled
                      type: string
                      enum:
                        - enabled
                        - disabled
                    httpProtocolIPv6:
                      default: disabled
                      type: string
                      enum:
                        - enabled
                        - disabled
                    httpPutResponseHopLimit:
                      default: 1
                      type: integer
                      minimum: 1
                      maximum: 64
                      format: int64
                    httpTokens:
                      default: required
                      type: string
                      enum:
                        - required
                        - optional
                blockDeviceMappings:
                  maxItems: 50
                  type: array
                  items:
                    type: object
                    properties:
                      deviceName:
                        type: string
                      rootVolume:
                        type: boolean
                      ebs:
                        type: object
                        properties:
                          deleteOnTermination:
                            type: boolean
                          encrypted:
                            type: boolean
                          iops:
                            type: integer
                            format: int64
                          throughput:
                            type: integer
                            format: int64
                          kmsKeyID:
                            type: string
                          snapshotID:
                            type: string
                          volumeType:
                            type: string
                            enum:
                              - standard
                              - io1
                              - io2
                              - gp2
                              - gp3
                              - sc1
                              - st1
                          volumeSize:
                            type: string
                            maxLength: 8
                            pattern: ^[1-9][0-9]*[GT]i?$
                            x-kubernetes-validations:
                              - rule: (self.endsWith('Gi') && int(self.find('[0-9]+')) <= 59000) || (self.endsWith('G') && int(self.find('[0-9]+')) <= 64000) || (self.endsWith('Ti') && int(self.find('[0-9]+')) <= 58) || (self.endsWith('T') && int(self.find('[0-9]+')) <= 64)
                                message: must be at most 59000Gi, 64000G, 58Ti, 64T
                          volumeInitializationRate:
                            type: integer
                            minimum: 100
                            maximum: 300
                            format: int32
                        x-kubernetes-validations:
                          - rule: has(self.volumeSize) || has(self.snapshotID)
                            message: needs volumeSize or snapshotID
                          - rule: "!has(self.volumeInitializationRate) || (has(self.snapshotID) && self.snapshotID != '')"
                            message: volumeInitializationRate needs snapshotID
                  x-kubernetes-validations:
                    - rule: size(self.filter(disk, has(disk.rootVolume) && disk.rootVolume)) <= 1
                      message: at most one mapping can be the rootVolume
                networkInterfaces:
                  maxItems: 150
                  type: array
                  items:
                    type: object
                    properties:
                      networkCardIndex:
                        type: integer
                        minimum: 0
                        format: int32
                      deviceIndex:
                        type: integer
                        minimum: 0
                        format: int32
                      interfaceType:
                        type: string
                        enum:
                          - interface
                          - efa-only
                    required:
                      - networkCardIndex
                      - deviceIndex
                      - interfaceType
                  x-kubernetes-validations:
                    - rule: size(self) == 0 || self.exists(n, n.networkCardIndex == 0 && n.deviceIndex == 0 && n.interfaceType == 'interface')
                      message: "needs a primary interface: card 0, device 0, type interface"
                    - rule: self.all(a, self.exists_one(b, a.networkCardIndex == b.networkCardIndex && a.deviceIndex == b.deviceIndex))
                      message: each pair of networkCardIndex and deviceIndex can be used once
                    - rule: self.all(a, a.interfaceType != 'efa-only' || self.exists_one(b, b.interfaceType == 'efa-only' && a.networkCardIndex == b.networkCardIndex))
                      message: a network card can have at most one efa-only interface
                connectionTracking:
                  type: object
                  properties:
                    tcpEstablishedTimeout:
                      type: integer
                      minimum: 60
                      maximum: 432000
                      format: int32
                    udpStreamTimeout:
                      type: integer
                      minimum: 60
                      maximum: 180
                      format: int32
                    udpTimeout:
                      type: integer
                      minimum: 30
                      maximum: 60
                      format: int32
                  x-kubernetes-validations:
                    - rule: "((has(self.tcpEstablishedTimeout) ? 1 : 0) + (has(self.udpStreamTimeout) ? 1 : 0) + (has(self.udpTimeout) ? 1 : 0)) > 0"
                      message: needs at least one timeout
                cpuOptions:
                  type: object
                  properties:
                    nestedVirtualization:
                      type: string
                      enum:
                        - enabled
                        - disabled
                kubelet:
                  type: object
                  properties:
                    clusterDNS:
                      type: array
                      items:
                        type: string
                    maxPods:
                      type: integer
                      minimum: 0
                      format: int32
                    podsPerCore:
                      type: integer
                      minimum: 0
                      format: int32
                    kubeReserved:
                      type: object
                      additionalProperties:
                        type: string
                        pattern: ^([+]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                      x-kubernetes-validations:
                        - rule: self.all(key, key in ["cpu","memory","ephemeral-storage","pid"])
                          message: keys must be among cpu, memory, ephemeral-storage, pid
                    systemReserved:
                      type: object
                      additionalProperties:
                        type: string
                        pattern: ^([+]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                      x-kubernetes-validations:
                        - rule: self.all(key, key in ["cpu","memory","ephemeral-storage","pid"])
                          message: keys must be among cpu, memory, ephemeral-storage, pid
                    evictionHard:
                      type: object
                      additionalProperties:
                        type: string
                        pattern: ^(([0-9]{1,2}([.][0-9]+)?|100([.]0+)?)%|([+]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?)$
                      x-kubernetes-validations:
                        - rule: self.all(key, key in ["memory.available","pid.available","nodefs.available","nodefs.inodesFree","imagefs.available","imagefs.inodesFree"])
                          message: keys must be among memory.available, pid.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree
                    evictionSoft:
                      type: object
                      additionalProperties:
                        type: string
                        pattern: ^(([0-9]{1,2}([.][0-9]+)?|100([.]0+)?)%|([+]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?)$
                      x-kubernetes-validations:
                        - rule: self.all(key, key in ["memory.available","pid.available","nodefs.available","nodefs.inodesFree","imagefs.available","imagefs.inodesFree"])
                          message: keys must be among memory.available, pid.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree
                    evictionSoftGracePeriod:
                      type: object
                      additionalProperties:
                        type: string
                      x-kubernetes-validations:
                        - rule: self.all(key, key in ["memory.available","pid.available","nodefs.available","nodefs.inodesFree","imagefs.available","imagefs.inodesFree"])
                          message: keys must be among memory.available, pid.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree
                    evictionMaxPodGracePeriod:
                      type: integer
                      format: int32
                    imageGCHighThresholdPercent:
                      type: integer
                      minimum: 0
                      maximum: 100
                      format: int32
                    imageGCLowThresholdPercent:
                      type: integer
                      minimum: 0
                      maximum: 100
                      format: int32
                    cpuCFSQuota:
                      type: boolean
                  x-kubernetes-validations:
                    - rule: (!has(self.evictionSoft) || self.evictionSoft.all(key, has(self.evictionSoftGracePeriod) && key in self.evictionSoftGracePeriod)) && (!has(self.evictionSoftGracePeriod) || self.evictionSoftGracePeriod.all(key, has(self.evictionSoft) && key in self.evictionSoft))
                      message: evictionSoft and evictionSoftGracePeriod must have the same keys
                    - rule: "!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent) || self.imageGCHighThresholdPercent > self.imageGCLowThresholdPercent"
                      message: imageGCHighThresholdPercent must be above imageGCLowThresholdPercent
              required:
                - subnetSelectorTerms
                - securityGroupSelectorTerms
                - amiSelectorTerms
              x-kubernetes-validations:
                - rule: has(self.role) != has(self.instanceProfile)
                  message: needs exactly one of role and instanceProfile
                - rule: has(self.amiFamily) || self.amiSelectorTerms.exists(term, has(term.alias))
                  message: amiFamily is needed when amiSelectorTerms has no alias
                - rule: "!has(self.amiFamily) || self.amiFamily == 'Custom' || self.amiSelectorTerms.all(term, !has(term.alias) || term.alias.startsWith(self.amiFamily.lowerAscii() + '@'))"
                  message: amiFamily must be the alias's own family, or Custom
            status:
              type: object
              properties:
                subnets:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                      zone:
                        type: string
                      zoneID:
                        type: string
                    required:
                      - id
                      - zone
                securityGroups:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                      name:
                        type: string
                    required:
                      - id
                amis:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                      name:
                        type: string
                      deprecated:
                        type: boolean
                      requirements:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              type: string
                              maxLength: 316
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[/])?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                            operator:
                              type: string
                              enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                - Gt
                                - Lt
                                - Gte
                                - Lte
                            values:
                              x-kubernetes-list-type: atomic
                              type: array
                              items:
                                type: string
                          required:
                            - key
                            - operator
                    required:
                      - id
                      - requirements
                capacityReservations:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                      availabilityZone:
                        type: string
                      instanceType:
                        type: string
                      instanceMatchCriteria:
                        type: string
                        enum:
                          - open
                          - targeted
                      ownerID:
                        type: string
                        pattern: ^[0-9]{12}$
                      endTime:
                        type: string
                        format: date-time
                      interruptible:
                        type: boolean
                      reservationType:
                        default: default
                        type: string
                        enum:
                          - default
                          - capacity-block
                      state:
                        default: active
                        type: string
                        enum:
                          - active
                          - expiring
                    required:
                      - id
                      - availabilityZone
                      - instanceType
                      - instanceMatchCriteria
                      - ownerID
                instanceProfile:
                  type: string
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      observedGeneration:
                        type: integer
                        minimum: 0
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
                    required:
                      - type
                      - status
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Role
          type: string
          jsonPath: .spec.role
          priority: 1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hyperpodnodeclasses.karpenter.sagemaker.amazonaws.com
spec:
  group: karpenter.sagemaker.amazonaws.com
  scope: Cluster
  names:
    kind: HyperpodNodeClass
    listKind: HyperpodNodeClassList
    plural: hyperpodnodeclasses
    singular: hyperpodnodeclass
    categories:
      - karpenter
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: The instance groups of a SageMaker HyperPod cluster that nodes may be added to.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                instanceGroups:
                  maxItems: 10
                  type: array
                  items:
                    type: string
                    minLength: 1
              required:
                - instanceGroups
            status:
              type: object
              properties:
                instanceGroups:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      instanceTypes:
                        type: array
                        items:
                          type: string
                      subnets:
                        type: array
                        items:
                          type: object
                          properties:
                            id:
                              type: string
                            zone:
                              type: string
                            zoneId:
                              type: string
                          required:
                            - zone
                      desiredLabels:
                        x-kubernetes-preserve-unknown-fields: true
                      desiredTaints:
                        x-kubernetes-preserve-unknown-fields: true
                      capacities:
                        x-kubernetes-preserve-unknown-fields: true
                      threadsPerCore:
                        type: integer
                    required:
                      - name
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      observedGeneration:
                        type: integer
                        minimum: 0
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
                    required:
                      - type
                      - status
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: warmpools.joiner.sh
spec:
  group: joiner.sh
  scope: Cluster
  names:
    kind: WarmPool
    listKind: WarmPoolList
    plural: warmpools
    singular: warmpool
    categories:
      - karpenter
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: Room on running nodes, with images pulled, for pods that must start at once.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                nodePool:
                  type: string
                  minLength: 1
                slot:
                  type: object
                  properties:
                    requests:
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                        anyOf:
                          - type: integer
                          - type: string
                        pattern: ^([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                    from:
                      description: Where to take the requests, node rules and images from.
                      type: object
                      properties:
                        kind:
                          type: string
                          enum:
                            - Deployment
                            - PodTemplate
                            - WorkspaceTemplate
                        namespace:
                          default: default
                          type: string
                          minLength: 1
                        name:
                          type: string
                          minLength: 1
                      required:
                        - kind
                        - name
                    nodeSelector:
                      type: object
                      additionalProperties:
                        type: string
                    onePerNode:
                      type: boolean
                  x-kubernetes-validations:
                    - rule: "((has(self.requests) ? 1 : 0) + (has(self.from) ? 1 : 0)) == 1"
                      message: must have exactly one of requests, from
                  description: The pod that each slot keeps room for.
                images:
                  description: A slot is warm once its node has these.
                  maxItems: 20
                  type: array
                  items:
                    type: string
                    minLength: 1
                imagePullSecrets:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                    required:
                      - name
                size:
                  type: object
                  properties:
                    fixed:
                      type: integer
                      minimum: 0
                      maximum: 1000
                      format: int32
                    linear:
                      description: A slot for so many of the pool's busy nodes or their cores, whichever gives more.
                      type: object
                      properties:
                        nodesPerSlot:
                          type: number
                          minimum: 0.001
                        coresPerSlot:
                          type: number
                          minimum: 0.001
                    ladder:
                      description: The slots of the highest rung that the pool's busy nodes or their cores reach.
                      type: object
                      properties:
                        nodes:
                          maxItems: 100
                          type: array
                          items:
                            type: object
                            properties:
                              from:
                                type: integer
                                minimum: 0
                                format: int32
                              slots:
                                type: integer
                                minimum: 0
                                maximum: 1000
                                format: int32
                            required:
                              - from
                              - slots
                        cores:
                          maxItems: 100
                          type: array
                          items:
                            type: object
                            properties:
                              from:
                                type: integer
                                minimum: 0
                                format: int32
                              slots:
                                type: integer
                                minimum: 0
                                maximum: 1000
                                format: int32
                            required:
                              - from
                              - slots
                    min:
                      type: integer
                      minimum: 0
                      maximum: 1000
                      format: int32
                    max:
                      type: integer
                      minimum: 0
                      maximum: 1000
                      format: int32
                  x-kubernetes-validations:
                    - rule: "((has(self.fixed) ? 1 : 0) + (has(self.linear) ? 1 : 0) + (has(self.ladder) ? 1 : 0)) == 1"
                      message: must have exactly one of fixed, linear, ladder
                    - rule: "!has(self.min) || !has(self.max) || self.min <= self.max"
                      message: min must not be above max
                perZone:
                  description: Whether the size holds for each of the pool's zones.
                  type: boolean
                schedules:
                  description: The first that is active sets the size.
                  maxItems: 20
                  type: array
                  items:
                    type: object
                    properties:
                      schedule:
                        type: string
                        minLength: 1
                        description: When it begins, as five cron fields.
                      duration:
                        type: string
                        pattern: ^([0-9]+h|[0-9]+m|[0-9]+h[0-9]+m)$
                      size:
                        type: object
                        properties:
                          fixed:
                            type: integer
                            minimum: 0
                            maximum: 1000
                            format: int32
                          linear:
                            description: A slot for so many of the pool's busy nodes or their cores, whichever gives more.
                            type: object
                            properties:
                              nodesPerSlot:
                                type: number
                                minimum: 0.001
                              coresPerSlot:
                                type: number
                                minimum: 0.001
                          ladder:
                            description: The slots of the highest rung that the pool's busy nodes or their cores reach.
                            type: object
                            properties:
                              nodes:
                                maxItems: 100
                                type: array
                                items:
                                  type: object
                                  properties:
                                    from:
                                      type: integer
                                      minimum: 0
                                      format: int32
                                    slots:
                                      type: integer
                                      minimum: 0
                                      maximum: 1000
                                      format: int32
                                  required:
                                    - from
                                    - slots
                              cores:
                                maxItems: 100
                                type: array
                                items:
                                  type: object
                                  properties:
                                    from:
                                      type: integer
                                      minimum: 0
                                      format: int32
                                    slots:
                                      type: integer
                                      minimum: 0
                                      maximum: 1000
                                      format: int32
                                  required:
                                    - from
                                    - slots
                          min:
                            type: integer
                            minimum: 0
                            maximum: 1000
                            format: int32
                          max:
                            type: integer
                            minimum: 0
                            maximum: 1000
                            format: int32
                        x-kubernetes-validations:
                          - rule: "((has(self.fixed) ? 1 : 0) + (has(self.linear) ? 1 : 0) + (has(self.ladder) ? 1 : 0)) == 1"
                            message: must have exactly one of fixed, linear, ladder
                          - rule: "!has(self.min) || !has(self.max) || self.min <= self.max"
                            message: min must not be above max
                    required:
                      - schedule
                      - duration
                      - size
                timeZone:
                  default: UTC
                  type: string
                  minLength: 1
                namespace:
                  default: joiner-warm
                  description: Where the placeholder pods run. It is created if need be.
                  type: string
                  pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                pauseImage:
                  default: registry.k8s.io/pause:3.10
                  type: string
                  minLength: 1
              required:
                - nodePool
                - slot
                - size
            status:
              type: object
              properties:
                wanted:
                  type: integer
                  format: int32
                warming:
                  type: integer
                  format: int32
                warm:
                  type: integer
                  format: int32
                costPerHour:
                  type: string
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      observedGeneration:
                        type: integer
                        minimum: 0
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
                    required:
                      - type
                      - status
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: NodePool
          type: string
          jsonPath: .spec.nodePool
        - name: Wanted
          type: integer
          jsonPath: .status.wanted
        - name: Warming
          type: integer
          jsonPath: .status.warming
        - name: Warm
          type: integer
          jsonPath: .status.warm
        - name: $/hour
          type: string
          jsonPath: .status.costPerHour
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: commitments.joiner.sh
spec:
  group: joiner.sh
  scope: Cluster
  names:
    kind: Commitment
    listKind: CommitmentList
    plural: commitments
    singular: commitment
    categories:
      - karpenter
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: Reserved Instances or a Savings Plan, which are paid for whether or not they are used.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                id:
                  description: AWS's id. Discovery leaves out what is stated with its id.
                  type: string
                  minLength: 1
                region:
                  description: By default, the cluster's.
                  type: string
                  pattern: ^[a-z0-9-]+$
                start:
                  type: string
                  format: date-time
                end:
                  type: string
                  format: date-time
                reservedInstances:
                  type: object
                  properties:
                    instanceType:
                      type: string
                      pattern: ^[a-z0-9-]+\.[a-z0-9-]+$
                    count:
                      type: number
                      minimum: 0
                      maximum: 100000
                      description: How many this cluster may use.
                    pricePerHour:
                      type: number
                      minimum: 0
                      maximum: 1000000
                      description: Of each, with any upfront payment spread over the term.
                    zone:
                      description: For zonal Reserved Instances.
                      type: string
                      pattern: ^[a-z0-9-]+$
                    os:
                      default: linux
                      type: string
                      enum:
                        - linux
                        - windows
                    tenancy:
                      default: default
                      type: string
                      enum:
                        - default
                        - dedicated
                  required:
                    - instanceType
                    - count
                    - pricePerHour
                savingsPlan:
                  type: object
                  properties:
                    type:
                      type: string
                      enum:
                        - Compute
                        - EC2Instance
                    instanceFamily:
                      type: string
                      pattern: ^[a-z0-9-]+$
                    dollarsPerHour:
                      type: number
                      minimum: 0
                      maximum: 1000000
                      description: The part of the hourly commitment that this cluster may use.
                    discountPercent:
                      type: number
                      minimum: 1
                      maximum: 99
                      description: How far its rates are below the on-demand prices.
                    discounts:
                      description: Other percentages, by instance family or type.
                      type: object
                      additionalProperties:
                        type: number
                        minimum: 1
                        maximum: 99
                  required:
                    - type
                    - dollarsPerHour
                    - discountPercent
                  x-kubernetes-validations:
                    - rule: has(self.instanceFamily) == (self.type == 'EC2Instance')
                      message: instanceFamily must be set for the type EC2Instance, and only for that
                discovery:
                  description: Read the account's Reserved Instances and Savings Plans from AWS.
                  type: object
                  properties:
                    sharePercent:
                      default: 100
                      description: How much this cluster may use of what nothing else uses.
                      type: number
                      minimum: 1
                      maximum: 100
              x-kubernetes-validations:
                - rule: "((has(self.reservedInstances) ? 1 : 0) + (has(self.savingsPlan) ? 1 : 0) + (has(self.discovery) ? 1 : 0)) == 1"
                  message: must have exactly one of reservedInstances, savingsPlan, discovery
            status:
              type: object
              properties:
                discovered:
                  description: Each with the part that this cluster may use.
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        description: AWS's id. Discovery leaves out what is stated with its id.
                        type: string
                        minLength: 1
                      region:
                        description: By default, the cluster's.
                        type: string
                        pattern: ^[a-z0-9-]+$
                      start:
                        type: string
                        format: date-time
                      end:
                        type: string
                        format: date-time
                      reservedInstances:
                        type: object
                        properties:
                          instanceType:
                            type: string
                            pattern: ^[a-z0-9-]+\.[a-z0-9-]+$
                          count:
                            type: number
                            minimum: 0
                            maximum: 100000
                            description: How many this cluster may use.
                          pricePerHour:
                            type: number
                            minimum: 0
                            maximum: 1000000
                            description: Of each, with any upfront payment spread over the term.
                          zone:
                            description: For zonal Reserved Instances.
                            type: string
                            pattern: ^[a-z0-9-]+$
                          os:
                            default: linux
                            type: string
                            enum:
                              - linux
                              - windows
                          tenancy:
                            default: default
                            type: string
                            enum:
                              - default
                              - dedicated
                        required:
                          - instanceType
                          - count
                          - pricePerHour
                      savingsPlan:
                        type: object
                        properties:
                          type:
                            type: string
                            enum:
                              - Compute
                              - EC2Instance
                          instanceFamily:
                            type: string
                            pattern: ^[a-z0-9-]+$
                          dollarsPerHour:
                            type: number
                            minimum: 0
                            maximum: 1000000
                            description: The part of the hourly commitment that this cluster may use.
                          discountPercent:
                            type: number
                            minimum: 1
                            maximum: 99
                            description: How far its rates are below the on-demand prices.
                          discounts:
                            description: Other percentages, by instance family or type.
                            type: object
                            additionalProperties:
                              type: number
                              minimum: 1
                              maximum: 99
                        required:
                          - type
                          - dollarsPerHour
                          - discountPercent
                        x-kubernetes-validations:
                          - rule: has(self.instanceFamily) == (self.type == 'EC2Instance')
                            message: instanceFamily must be set for the type EC2Instance, and only for that
                discoveredAt:
                  type: string
                  format: date-time
                discoveredGeneration:
                  type: integer
                  format: int64
                computePlans:
                  type: object
                  properties:
                    askedAt:
                      description: When Cost Explorer was last asked.
                      type: string
                      format: date-time
                    day:
                      description: The day, in UTC, that outsidePerHour is of.
                      type: string
                    outsidePerHour:
                      description: The mean demand of everything but this cluster, in dollars at the plans' rates.
                      type: number
                    problem:
                      description: Why Cost Explorer gave no figures.
                      type: string
                    demand:
                      description: Hourly samples of this cluster's own demand, at the plans' rates.
                      type: array
                      items:
                        type: object
                        properties:
                          at:
                            type: string
                            format: date-time
                          dollarsPerHour:
                            type: number
                        required:
                          - at
                          - dollarsPerHour
                usedPercent:
                  type: integer
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      observedGeneration:
                        type: integer
                        minimum: 0
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
                    required:
                      - type
                      - status
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Used %
          type: integer
          jsonPath: .status.usedPercent
        - name: End
          type: string
          jsonPath: .spec.end
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capacitybuffers.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  scope: Namespaced
  names:
    kind: CapacityBuffer
    listKind: CapacityBufferList
    plural: capacitybuffers
    singular: capacitybuffer
    shortNames:
      - cb
    categories:
      - autoscaling
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: Spare room to keep for pods of a given shape.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                provisioningStrategy:
                  default: buffer.x-k8s.io/active-capacity
                  type: string
                podTemplateRef:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                  required:
                    - name
                scalableRef:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                    apiGroup:
                      type: string
                    kind:
                      type: string
                      minLength: 1
                  required:
                    - name
                    - kind
                replicas:
                  type: integer
                  minimum: 0
                  format: int32
                percentage:
                  description: Of the replicas of scalableRef.
                  type: integer
                  minimum: 0
                  format: int32
                limits:
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf:
                      - type: integer
                      - type: string
                    pattern: ^([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
              x-kubernetes-validations:
                - rule: "((has(self.podTemplateRef) ? 1 : 0) + (has(self.scalableRef) ? 1 : 0)) < 2"
                  message: podTemplateRef and scalableRef cannot be set together
                - rule: "!has(self.podTemplateRef) || has(self.replicas) || has(self.limits)"
                  message: podTemplateRef needs replicas or limits
            status:
              type: object
              properties:
                podTemplateRef:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                  required:
                    - name
                podTemplateGeneration:
                  type: integer
                  format: int64
                replicas:
                  type: integer
                  format: int32
                provisioningStrategy:
                  type: string
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      observedGeneration:
                        type: integer
                        minimum: 0
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
                    required:
                      - type
                      - status
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Strategy
          type: string
          jsonPath: .spec.provisioningStrategy
        - name: PodTemplate
          type: string
          jsonPath: .status.podTemplateRef.name
        - name: Replicas
          type: integer
          jsonPath: .status.replicas
        - name: ConditionsType
          type: string
          jsonPath: .status.conditions[*].type
        - name: ConditionsStatus
          type: string
          jsonPath: .status.conditions[*].status
        - name: ConditionsReason
          type: string
          jsonPath: .status.conditions[*].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: provisioningrequests.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  scope: Namespaced
  names:
    kind: ProvisioningRequest
    listKind: ProvisioningRequestList
    plural: provisioningrequests
    singular: provisioningrequest
    shortNames:
      - provreq
      - provreqs
    categories:
      - autoscaling
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: "A request for room for a group of pods: for all of them, or for none."
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                provisioningClassName:
                  type: string
                  minLength: 1
                  maxLength: 253
                podSets:
                  minItems: 1
                  maxItems: 32
                  type: array
                  items:
                    type: object
                    properties:
                      podTemplateRef:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                        required:
                          - name
                      count:
                        type: integer
                        minimum: 1
                        format: int32
                    required:
                      - podTemplateRef
                      - count
                parameters:
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 255
                  maxProperties: 100
              required:
                - provisioningClassName
                - podSets
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: cannot be changed
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      observedGeneration:
                        type: integer
                        minimum: 0
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
                    required:
                      - type
                      - status
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                provisioningClassDetails:
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 32768
                  maxProperties: 64
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Accepted
          type: string
          jsonPath: .status.conditions[?(@.type=="Accepted")].status
        - name: Provisioned
          type: string
          jsonPath: .status.conditions[?(@.type=="Provisioned")].status
        - name: Failed
          type: string
          jsonPath: .status.conditions[?(@.type=="Failed")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
