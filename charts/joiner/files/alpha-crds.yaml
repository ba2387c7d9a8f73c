---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: provisioners.karpenter.sh
spec:
  group: karpenter.sh
  scope: Cluster
  names:
    kind: Provisioner
    listKind: ProvisionerList
    plural: provisioners
    singular: provisioner
    categories:
      - karpenter
  versions:
    - name: v1alpha5
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: Karpenter's alpha form of a NodePool.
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
                labels:
                  type: object
                  additionalProperties:
                    type: string
                annotations:
                  type: object
                  additionalProperties:
                    type: string
                taints:
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[/])?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      value:
                        type: string
                      effect:
                        type: string
                        enum:
                          - ""
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                    required:
                      - key
                startupTaints:
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[/])?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      value:
                        type: string
                      effect:
                        type: string
                        enum:
                          - ""
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                    required:
                      - key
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
                      minValues:
                        type: integer
                        minimum: 1
                        maximum: 50
                        format: int32
                    required:
                      - key
                      - operator
                kubeletConfiguration:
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
                        x-kubernetes-int-or-string: true
                        anyOf:
                          - type: integer
                          - type: string
                        pattern: ^([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                    systemReserved:
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                        anyOf:
                          - type: integer
                          - type: string
                        pattern: ^([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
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
                    containerRuntime:
                      type: string
                provider:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                    subnetSelector:
                      type: object
                      additionalProperties:
                        type: string
                    securityGroupSelector:
                      type: object
                      additionalProperties:
                        type: string
                    amiSelector:
                      type: object
                      additionalProperties:
                        type: string
                    launchTemplate:
                      type: string
                    amiFamily:
                      type: string
                      enum:
                        - AL2
                        - AL2023
                        - Bottlerocket
                        - Ubuntu
                        - Windows2019
                        - Windows2022
                        - Custom
                    instanceProfile:
                      type: string
                    tags:
                      type: object
                      additionalProperties:
                        type: string
                    context:
                      type: string
                    userData:
                      type: string
                    detailedMonitoring:
                      type: boolean
                    metadataOptions:
                      type: object
                      properties:
                        httpEndpoint:
                          type: string
                        httpProtocolIPv6:
                          type: string
                        httpPutResponseHopLimit:
                          type: integer
                          format: int64
                        httpTokens:
                          type: string
                    blockDeviceMappings:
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
                                x-kubernetes-int-or-string: true
                                anyOf:
                                  - type: integer
                                  - type: string
                                pattern: ^([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                              volumeInitializationRate:
                                type: integer
                                minimum: 100
                                maximum: 300
                                format: int32
                providerRef:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                    kind:
                      type: string
                    apiVersion:
                      type: string
                  required:
                    - name
                ttlSecondsUntilExpired:
                  type: integer
                  minimum: 0
                  format: int64
                ttlSecondsAfterEmpty:
                  type: integer
                  minimum: 0
                  format: int64
                consolidation:
                  type: object
                  properties:
                    enabled:
                      type: boolean
                limits:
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
                weight:
                  type: integer
                  minimum: 1
                  maximum: 100
                  format: int32
              x-kubernetes-validations:
                - rule: "!has(self.provider) || !has(self.providerRef)"
                  message: provider and providerRef cannot both be set
                - rule: "!has(self.ttlSecondsAfterEmpty) || !has(self.consolidation) || !has(self.consolidation.enabled) || !self.consolidation.enabled"
                  message: ttlSecondsAfterEmpty cannot be set with consolidation on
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
        - name: Template
          type: string
          jsonPath: .spec.providerRef.name
        - name: Nodes
          type: string
          jsonPath: .status.resources.nodes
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
  name: awsnodetemplates.karpenter.k8s.aws
spec:
  group: karpenter.k8s.aws
  scope: Cluster
  names:
    kind: AWSNodeTemplate
    listKind: AWSNodeTemplateList
    plural: awsnodetemplates
    singular: awsnodetemplate
    categories:
      - karpenter
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: Karpenter's alpha form of an EC2NodeClass.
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
                apiVersion:
                  type: string
                kind:
                  type: string
                subnetSelector:
                  type: object
                  additionalProperties:
                    type: string
                securityGroupSelector:
                  type: object
                  additionalProperties:
                    type: string
                amiSelector:
                  type: object
                  additionalProperties:
                    type: string
                launchTemplate:
                  type: string
                amiFamily:
                  type: string
                  enum:
                    - AL2
                    - AL2023
                    - Bottlerocket
                    - Ubuntu
                    - Windows2019
                    - Windows2022
                    - Custom
                instanceProfile:
                  type: string
                tags:
                  type: object
                  additionalProperties:
                    type: string
                context:
                  type: string
                userData:
                  type: string
                detailedMonitoring:
                  type: boolean
                metadataOptions:
                  type: object
                  properties:
                    httpEndpoint:
                      type: string
                    httpProtocolIPv6:
                      type: string
                    httpPutResponseHopLimit:
                      type: integer
                      format: int64
                    httpTokens:
                      type: string
                blockDeviceMappings:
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
                            x-kubernetes-int-or-string: true
                            anyOf:
                              - type: integer
                              - type: string
                            pattern: ^([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          volumeInitializationRate:
                            type: integer
                            minimum: 100
                            maximum: 300
                            format: int32
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
