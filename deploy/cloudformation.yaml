AWSTemplateFormatVersion: "2010-09-09"
Description: What Joiner needs in an AWS account, for one EKS cluster.

Parameters:
  ClusterName:
    Type: String
    Description: The EKS cluster.
    AllowedPattern: "[0-9A-Za-z][A-Za-z0-9_-]{0,44}"
  QueueName:
    Type: String
    Default: ""
    Description: The interruption queue. If empty, it is Joiner- and the cluster's name, since Karpenter's stack takes the name itself.
    AllowedPattern: "[A-Za-z0-9_-]{0,80}"
  Namespace:
    Type: String
    Default: kube-system
  ServiceAccount:
    Type: String
    Default: joiner
  OidcIssuer:
    Type: String
    Default: ""
    Description: For IRSA, the cluster's OIDC issuer without https://. Leave it empty for Pod Identity.
    AllowedPattern: "[A-Za-z0-9./-]*"
  OwnLaunchTemplateId:
    Type: String
    Default: ""
    Description: A launch template of your own that a class may name, or * for any.
    AllowedPattern: "(lt-[0-9a-f]+|[*])?"
  HyperPodClusterArn:
    Type: String
    Default: ""
    Description: A SageMaker HyperPod cluster whose nodes Joiner may add and delete.
    AllowedPattern: "(arn:[a-z-]+:sagemaker:[a-z0-9-]+:[0-9]{12}:cluster/[a-z0-9]{12})?"
  CommitmentDiscovery:
    Type: String
    Default: "false"
    Description: Whether Joiner may read the account's Reserved Instances and Savings Plans, and their use.
    AllowedValues: ["true", "false"]

Conditions:
  HasCommitmentDiscovery: !Equals [!Ref CommitmentDiscovery, "true"]
  HasQueueName: !Not [!Equals [!Ref QueueName, ""]]
  HasHyperPod: !Not [!Equals [!Ref HyperPodClusterArn, ""]]
  UsesPodIdentity: !Equals [!Ref OidcIssuer, ""]
  HasOwnLaunchTemplate: !Not [!Equals [!Ref OwnLaunchTemplateId, ""]]

Resources:
  NodeRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub JoinerNode-${ClusterName}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {
              Effect: Allow,
              Action: sts:AssumeRole,
              Principal: { Service: !Sub "ec2.${AWS::URLSuffix}" },
            }
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEKSWorkerNodePolicy
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEKS_CNI_Policy
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEC2ContainerRegistryPullOnly

  NodeAccess:
    Type: AWS::EKS::AccessEntry
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt NodeRole.Arn
      Type: EC2_LINUX

  ControllerRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub JoinerController-${ClusterName}
      # As text, because the issuer is part of a key.
      AssumeRolePolicyDocument: !If
        - UsesPodIdentity
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [sts:AssumeRole, sts:TagSession]
              Principal: { Service: pods.eks.amazonaws.com }
              Condition:
                StringEquals:
                  aws:RequestTag/eks-cluster-name: !Ref ClusterName
                  aws:RequestTag/kubernetes-namespace: !Ref Namespace
                  aws:RequestTag/kubernetes-service-account: !Ref ServiceAccount
        - !Sub |
          {"Version": "2012-10-17", "Statement": [{
            "Effect": "Allow", "Action": "sts:AssumeRoleWithWebIdentity",
            "Principal": {"Federated": "arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/${OidcIssuer}"},
            "Condition": {"StringEquals": {
              "${OidcIssuer}:aud": "sts.amazonaws.com",
              "${OidcIssuer}:sub": "system:serviceaccount:${Namespace}:${ServiceAccount}"}}}]}

  PodIdentity:
    Type: AWS::EKS::PodIdentityAssociation
    Condition: UsesPodIdentity
    Properties:
      ClusterName: !Ref ClusterName
      Namespace: !Ref Namespace
      ServiceAccount: !Ref ServiceAccount
      RoleArn: !GetAtt ControllerRole.Arn

  # Everything that is made, changed or deleted must carry this cluster's name in a tag.
  ControllerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Roles: [!Ref ControllerRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: ReadTheRegion
            Effect: Allow
            Action:
              - ec2:DescribeCapacityReservations
              - ec2:DescribeImages
              - ec2:DescribeInstances
              - ec2:DescribeInstanceStatus
              - ec2:DescribeInstanceTypeOfferings
              - ec2:DescribeInstanceTypes
              - ec2:DescribeLaunchTemplates
              - ec2:DescribePlacementGroups
              - ec2:DescribeSecurityGroups
              - ec2:DescribeSpotPriceHistory
              - ec2:DescribeSubnets
            Resource: "*"
            Condition: { StringEquals: { aws:RequestedRegion: !Ref AWS::Region } }
          - Sid: ReadPricesAndProfiles
            Effect: Allow
            Action: [pricing:GetProducts, iam:GetInstanceProfile, iam:ListInstanceProfiles]
            Resource: "*"
          - Sid: ReadPublicImageIds
            Effect: Allow
            Action: ssm:GetParameter
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}::parameter/aws/service/*
          - Sid: ReadTheCluster
            Effect: Allow
            Action: eks:DescribeCluster
            Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
          - Sid: ReadZonalShifts
            Effect: Allow
            Action: arc-zonal-shift:GetManagedResource
            Resource: "*"
            Condition:
              StringEquals:
                arc-zonal-shift:ResourceIdentifier: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
          - Sid: ReadTheQueue
            Effect: Allow
            Action: [sqs:GetQueueUrl, sqs:ReceiveMessage, sqs:DeleteMessage]
            Resource: !GetAtt Queue.Arn
          - Sid: LaunchFrom
            Effect: Allow
            Action: [ec2:CreateFleet, ec2:RunInstances]
            Resource:
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::image/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::snapshot/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:*:capacity-reservation/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:*:placement-group/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:*:security-group/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:*:subnet/*
          - Sid: MakeTagged
            Effect: Allow
            Action: [ec2:CreateFleet, ec2:RunInstances, ec2:CreateLaunchTemplate]
            Resource:
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:fleet/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
            Condition:
              StringEquals: { aws:RequestTag/eks:eks-cluster-name: !Ref ClusterName }
              "Null": { aws:RequestTag/karpenter.sh/nodepool: "false" }
          - Sid: TagWhileMaking
            Effect: Allow
            Action: ec2:CreateTags
            Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:*/*
            Condition:
              StringEquals:
                aws:RequestTag/eks:eks-cluster-name: !Ref ClusterName
                ec2:CreateAction: [CreateFleet, RunInstances, CreateLaunchTemplate]
          - Sid: UseAndDeleteOwnTemplates
            Effect: Allow
            Action: [ec2:CreateFleet, ec2:RunInstances, ec2:DeleteLaunchTemplate]
            Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringEquals: { aws:ResourceTag/eks:eks-cluster-name: !Ref ClusterName }
              "Null": { aws:ResourceTag/karpenter.sh/nodepool: "false" }
          - Sid: NameAndTerminateOwnInstances
            Effect: Allow
            Action: [ec2:CreateTags, ec2:TerminateInstances]
            Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
            Condition:
              StringEquals: { aws:ResourceTag/eks:eks-cluster-name: !Ref ClusterName }
              "Null": { aws:ResourceTag/karpenter.sh/nodepool: "false" }
              ForAllValues:StringEquals: { aws:TagKeys: [Name, karpenter.sh/nodeclaim] }
          - Sid: ManageOwnProfiles
            Effect: Allow
            Action:
              - iam:AddRoleToInstanceProfile
              - iam:CreateInstanceProfile
              - iam:DeleteInstanceProfile
              - iam:RemoveRoleFromInstanceProfile
              - iam:TagInstanceProfile
            Resource:
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/karpenter/${AWS::Region}/${ClusterName}/*
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/joiner/${AWS::Region}/${ClusterName}/*
          - Sid: HandOutTheNodeRole
            Effect: Allow
            Action: iam:PassRole
            Resource: !GetAtt NodeRole.Arn
            Condition: { StringEquals: { iam:PassedToService: !Sub "ec2.${AWS::URLSuffix}" } }

  OwnLaunchTemplatePolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasOwnLaunchTemplate
    Properties:
      Roles: [!Ref ControllerRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: ec2:DescribeLaunchTemplateVersions, Resource: "*" }
          - Effect: Allow
            Action: [ec2:CreateFleet, ec2:RunInstances]
            Resource:
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/${OwnLaunchTemplateId}
              # Such a template may use a key pair, and need not tag what only a template can tag.
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:key-pair/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*

  HyperPodPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasHyperPod
    Properties:
      Roles: [!Ref ControllerRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - sagemaker:BatchAddClusterNodes
              - sagemaker:BatchDeleteClusterNodes
              - sagemaker:DescribeCluster
              - sagemaker:DescribeClusterNode
              - sagemaker:ListClusterNodes
            Resource: !Ref HyperPodClusterArn

  CommitmentDiscoveryPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasCommitmentDiscovery
    Properties:
      Roles: [!Ref ControllerRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ec2:DescribeReservedInstances
            Resource: "*"
            Condition: { StringEquals: { aws:RequestedRegion: !Ref AWS::Region } }
          - Effect: Allow
            Action:
              - ce:GetSavingsPlansCoverage
              - ce:GetSavingsPlansUtilization
              - savingsplans:DescribeSavingsPlanRates
              - savingsplans:DescribeSavingsPlans
            Resource: "*"

  # It is attached to nothing. With it and the controller's policies, `joiner doctor` and `joiner migrate` can read all that they need.
  DoctorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - autoscaling:DescribeAutoScalingGroups
              - autoscaling:DescribeLaunchConfigurations
              - eks:DescribeAddon
              - eks:DescribeNodegroup
              - eks:DescribePodIdentityAssociation
              - eks:ListAccessEntries
              - eks:ListNodegroups
              - eks:ListPodIdentityAssociations
              - iam:GetRole
              - iam:ListOpenIDConnectProviders
              - sts:GetCallerIdentity
            Resource: "*"

  # It is attached to nothing either. It has what `joiner selftest` needs.
  SelftestPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              [ec2:DescribeInstances, eks:ListAccessEntries, iam:GetInstanceProfile, iam:GetRole]
            Resource: "*"
          - Effect: Allow
            Action: ec2:GetConsoleOutput
            Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
            Condition: { StringLike: { aws:ResourceTag/karpenter.sh/nodepool: joiner-selftest-* } }
          - Effect: Allow
            Action: [sqs:GetQueueUrl, sqs:SendMessage]
            Resource: !GetAtt Queue.Arn

  Queue:
    Type: AWS::SQS::Queue
    UpdateReplacePolicy: Delete
    DeletionPolicy: Delete
    Properties:
      QueueName: !If [HasQueueName, !Ref QueueName, !Sub "Joiner-${ClusterName}"]
      # A notice is of no use for longer.
      MessageRetentionPeriod: 300
      SqsManagedSseEnabled: true

  # Whoever can write here can have nodes deleted, so of AWS's services only this stack's rules can.
  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sqs:SendMessage
            Principal: { Service: events.amazonaws.com }
            Resource: !GetAtt Queue.Arn
            Condition:
              {
                ArnEquals:
                  {
                    aws:SourceArn:
                      [!GetAtt WarningRule.Arn, !GetAtt StateRule.Arn, !GetAtt HealthRule.Arn],
                  },
              }
          - Effect: Deny
            Action: sqs:*
            Principal: "*"
            Resource: !GetAtt Queue.Arn
            Condition: { Bool: { aws:SecureTransport: "false" } }

  WarningRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type:
          - EC2 Spot Instance Interruption Warning
          - EC2 Instance Rebalance Recommendation
          - EC2 Capacity Reservation Instance Interruption Warning
      Targets: [{ Id: queue, Arn: !GetAtt Queue.Arn }]

  StateRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Instance State-change Notification]
        detail: { state: [stopping, stopped, shutting-down, terminated] }
      Targets: [{ Id: queue, Arn: !GetAtt Queue.Arn }]

  HealthRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.health]
        detail-type: [AWS Health Event]
        detail: { service: [EC2], eventTypeCategory: [scheduledChange] }
      Targets: [{ Id: queue, Arn: !GetAtt Queue.Arn }]

Outputs:
  ControllerRoleArn:
    Value: !GetAtt ControllerRole.Arn
  NodeRoleName:
    Value: !Ref NodeRole
  QueueName:
    Value: !GetAtt Queue.QueueName
