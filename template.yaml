AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: The function behind the cluster-capacity-providers custom resources.

Parameters:
  # No default: whoever deploys this decides whose fleets the function may drain.
  Clusters:
    Type: CommaDelimitedList
    Description: >-
      Names of the ECS clusters that the function may change, such as "prod,team-*".
      They need not exist yet. "*" allows every cluster in this Region.
    # A stray space or an ARN would make a policy that silently matches nothing.
    AllowedPattern: "[A-Za-z0-9_*?-]+"
    ConstraintDescription: must be cluster names (not ARNs), separated by commas with no spaces
  LogLevel:
    Type: String
    Description: The least severe level that is logged.
    Default: INFO
    AllowedValues: [TRACE, DEBUG, INFO, WARN, ERROR]
  LogRetentionDays:
    Type: Number
    Description: How long logs are kept.
    Default: 90
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1827, 3653]

Resources:
  Function:
    Type: AWS::Serverless::Function
    Metadata:
      # The rest of the build is set under [package.metadata.lambda] in Cargo.toml.
      BuildMethod: rust-cargolambda
      BuildProperties:
        Binary: bootstrap
    Properties:
      Description: Attaches, swaps and drains ECS capacity providers for CloudFormation.
      CodeUri: .
      Handler: bootstrap
      Runtime: provided.al2023
      Architectures: [x86_64]
      MemorySize: 256
      Timeout: 900
      Role: !GetAtt Role.Arn
      LoggingConfig:
        LogGroup: !Ref LogGroup
        LogFormat: JSON
        ApplicationLogLevel: !Ref LogLevel

  LogGroup:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole

  # Apart from the role, because it names the function and the function names the role.
  #
  # Split and Join turn the cluster names into ARNs. Join takes only a literal delimiter, so those
  # ARNs can't name the Region, and aws:RequestedRegion does instead.
  Policy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: capacity-providers
      Roles: [!Ref Role]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # Attach and detach providers, and deregister instances that would block the cluster's
          # deletion. IAM checks these against the cluster itself.
          - Sid: ChangeNamedClusters
            Effect: Allow
            Action:
              - ecs:DeregisterContainerInstance
              - ecs:DescribeClusters
              - ecs:PutClusterCapacityProviders
            Resource: !Split
              - ","
              - !Sub
                - arn:*:ecs:*:*:cluster/${Names}
                - Names: !Join [",arn:*:ecs:*:*:cluster/", !Ref Clusters]
            Condition:
              StringEquals:
                aws:RequestedRegion: !Ref AWS::Region

          # Drain instances, wait for their tasks (or stop them, with OnDrainTimeout: StopTasks)
          # and move services. The list calls have no resource, so ecs:cluster is the limit.
          - Sid: DrainAndMoveInNamedClusters
            Effect: Allow
            Action:
              - ecs:DescribeServices
              - ecs:DescribeTasks
              - ecs:GetTaskProtection
              - ecs:ListServices
              - ecs:ListTasks
              - ecs:StopTask
              - ecs:UpdateContainerInstancesState
              - ecs:UpdateService
            Resource: "*"
            Condition:
              ArnLike:
                ecs:cluster: !Split
                  - ","
                  - !Sub
                    - arn:*:ecs:*:*:cluster/${Names}
                    - Names: !Join [",arn:*:ecs:*:*:cluster/", !Ref Clusters]
              StringEquals:
                aws:RequestedRegion: !Ref AWS::Region

          # Record claims, and what to put back, on the named clusters and their services.
          - Sid: ClaimNamedClustersAndServices
            Effect: Allow
            Action:
              - ecs:TagResource
              - ecs:UntagResource
            Resource: !Split
              - ","
              - !Sub
                - arn:*:ecs:*:*:cluster/${Names},arn:*:ecs:*:*:service/${Services}/*
                - Names: !Join [",arn:*:ecs:*:*:cluster/", !Ref Clusters]
                  Services: !Join ["/*,arn:*:ecs:*:*:service/", !Ref Clusters]
            Condition:
              ForAllValues:StringLike:
                aws:TagKeys: capacity-providers:*
              "Null":
                aws:TagKeys: "false"
              StringEquals:
                aws:RequestedRegion: !Ref AWS::Region

          # The same on providers and groups. IAM can't tell which cluster those belong to, and
          # cleanup must still reach the ones that a deploy has replaced.
          - Sid: ClaimProvidersAndGroups
            Effect: Allow
            Action:
              - autoscaling:CreateOrUpdateTags
              - autoscaling:DeleteTags
              - ecs:TagResource
              - ecs:UntagResource
            Resource:
              - !Sub arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/*
              - !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:capacity-provider/*
            Condition:
              ForAllValues:StringLike:
                aws:TagKeys: capacity-providers:*
              "Null":
                aws:TagKeys: "false"

          # Change a provider's settings, only once it is marked as tuned.
          - Sid: TuneClaimedProviders
            Effect: Allow
            Action: ecs:UpdateCapacityProvider
            Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:capacity-provider/*
            Condition:
              "Null":
                aws:ResourceTag/capacity-providers:tuned: "false"

          # Empty a group or put it back in service, only once its sizes are recorded.
          - Sid: EmptyClaimedGroups
            Effect: Allow
            Action:
              - autoscaling:CompleteLifecycleAction
              - autoscaling:DeleteWarmPool
              - autoscaling:PutWarmPool
              - autoscaling:ResumeProcesses
              - autoscaling:SetInstanceProtection
              - autoscaling:SuspendProcesses
              - autoscaling:TerminateInstanceInAutoScalingGroup
              - autoscaling:UpdateAutoScalingGroup
            Resource: !Sub arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/*
            Condition:
              "Null":
                aws:ResourceTag/capacity-providers:sizes: "false"

          # Before it terminates an instance, check that it doesn't serve some other cluster.
          - Sid: FindInstancesInAnyCluster
            Effect: Allow
            Action:
              - ecs:DescribeContainerInstances
              - ecs:ListContainerInstances
            Resource:
              - !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:cluster/*
              - !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:container-instance/*

          # Read the claims and state of every provider, other stacks' included. A Delete may
          # list them all, which names no resource.
          - Sid: ReadProviders
            Effect: Allow
            Action: ecs:DescribeCapacityProviders
            Resource: "*"

          # Read groups, find a Batch environment's cluster, and list the clusters for the check
          # above. IAM has no resources for these calls.
          - Sid: ReadGroupsAndFindClusters
            Effect: Allow
            Action:
              - autoscaling:DescribeAutoScalingGroups
              - autoscaling:DescribeWarmPool
              - batch:DescribeComputeEnvironments
              - ecs:ListClusters
            Resource: "*"

          # Learn why a request was sent, and whether a group or cluster is about to be deleted.
          # Any stack may use this function, so the policy can't name them.
          - Sid: ReadStacks
            Effect: Allow
            Action:
              - cloudformation:DescribeChangeSet
              - cloudformation:DescribeStackEvents
              - cloudformation:DescribeStacks
              - cloudformation:GetTemplate
              - cloudformation:ListStackResources
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*

          # Find the stack that declares a service, and the room that the service's tasks need.
          # A lookup by physical id names no stack, and IAM has no resource for the second call.
          - Sid: FindStacksAndReadTaskDefinitions
            Effect: Allow
            Action:
              - cloudformation:DescribeStackResources
              - ecs:DescribeTaskDefinition
            Resource: "*"
            Condition:
              StringEquals:
                aws:RequestedRegion: !Ref AWS::Region

          # Continue a drain that outlasts one invocation.
          - Sid: InvokeItself
            Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !GetAtt Function.Arn

          # No logs:CreateLogGroup, or a late log line would bring the deleted group back.
          - Sid: WriteLogs
            Effect: Allow
            Action:
              - logs:CreateLogStream
              - logs:PutLogEvents
            Resource: !GetAtt LogGroup.Arn

Outputs:
  ServiceToken:
    Description: The ServiceToken of all three resource types.
    Value: !GetAtt Function.Arn
    # CloudFormation won't delete this stack while another imports the token.
    Export:
      Name: !Sub ${AWS::StackName}-ServiceToken
  LogGroup:
    Description: Where the function logs.
    Value: !Ref LogGroup
