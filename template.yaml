AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: The function behind the cluster-capacity-providers custom resources.

Parameters:
  # No default: whoever deploys this decides whose fleets the function may drain.
  Clusters:
    Type: String
    Description: >-
      Names of the ECS clusters that the function may change, such as "prod,team-*".
      They need not exist yet. "*" allows every cluster in this Region.
    # A stray space or an ARN would make a policy that silently matches nothing. A longer list
    # would not fit in IAM's policies.
    AllowedPattern: "^[A-Za-z0-9_*?-]+(,[A-Za-z0-9_*?-]+){0,99}$"
    MaxLength: 2500
    ConstraintDescription: >-
      must be cluster names (not ARNs), separated by commas with no spaces: up to 100 names and
      2,500 characters, so use wildcards for more
  LogLevel:
    Type: String
    Description: The least severe level that is logged.
    Default: INFO
    AllowedValues: [TRACE, DEBUG, INFO, WARN, ERROR]
  LogRetentionDays:
    Type: Number
    Description: How long logs are kept, unless LogGroupName is given.
    Default: 90
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1827, 3653]
  LogGroupName:
    Type: String
    Description: An existing log group to write to. Empty makes one.
    Default: ""
    AllowedPattern: "[A-Za-z0-9._/#-]*"
    ConstraintDescription: must be a log group's name (not its ARN), or empty
  AlarmTopicArn:
    Type: String
    Description: An SNS topic to tell of failures, undone drains, notes and drift. Empty makes no alarms.
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:sns:[a-z0-9-]+:[0-9]{12}:[A-Za-z0-9_-]+)?"
    ConstraintDescription: must be the ARN of a standard SNS topic, or empty
  CheckSchedule:
    Type: String
    Description: When to check the clusters for drift, such as "rate(1 hour)". Empty never checks.
    Default: ""
    AllowedPattern: '((rate|cron)\(.+\))?'
    ConstraintDescription: must be like rate(1 hour) or cron(0 6 * * ? *), or empty
  Architecture:
    Type: String
    Description: The architecture that the code was built for. Give `sam build` the same value.
    Default: x86_64
    AllowedValues: [x86_64, arm64]
  SubnetIds:
    Type: String
    Description: Private subnets to run in, with a route to AWS's services. Empty runs outside any VPC.
    Default: ""
    AllowedPattern: "(subnet-[0-9a-f]+(,subnet-[0-9a-f]+){0,15})?"
    ConstraintDescription: must be up to 16 subnet ids, separated by commas with no spaces, or empty
  SecurityGroupIds:
    Type: String
    Description: Security groups that let HTTPS out. Give them with SubnetIds.
    Default: ""
    AllowedPattern: "(sg-[0-9a-f]+(,sg-[0-9a-f]+){0,4})?"
    ConstraintDescription: must be up to 5 security group ids, separated by commas with no spaces, or empty
  KmsKeyArn:
    Type: String
    Description: A KMS key for the function and its new log group. Empty uses AWS's own keys.
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/[A-Za-z0-9-]+)?"
    ConstraintDescription: must be the ARN of a KMS key (not of an alias), or empty
  RoleArn:
    Type: String
    Description: An existing role for the function. With one, this stack makes nothing in IAM.
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:iam::[0-9]{12}:role/[!-~]+)?"
    ConstraintDescription: must be the ARN of a role, or empty
  PermissionsBoundaryArn:
    Type: String
    Description: A permissions boundary for the role that this stack makes.
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:iam::([0-9]{12}|aws):policy/[!-~]+)?"
    ConstraintDescription: must be the ARN of a managed policy, or empty
  ExportName:
    Type: String
    Description: The name that the ServiceToken is exported as. Empty gives <stack name>-ServiceToken.
    Default: ""
    AllowedPattern: "[A-Za-z0-9:-]*"
    ConstraintDescription: must have only letters, digits, colons and hyphens

Rules:
  SubnetsNeedSecurityGroups:
    RuleCondition: !Not [!Equals [!Ref SubnetIds, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref SecurityGroupIds, ""]]
        AssertDescription: SubnetIds needs SecurityGroupIds
  SecurityGroupsNeedSubnets:
    RuleCondition: !Not [!Equals [!Ref SecurityGroupIds, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref SubnetIds, ""]]
        AssertDescription: SecurityGroupIds needs SubnetIds
  BoundaryNeedsANewRole:
    RuleCondition: !Not [!Equals [!Ref RoleArn, ""]]
    Assertions:
      - Assert: !Equals [!Ref PermissionsBoundaryArn, ""]
        AssertDescription: PermissionsBoundaryArn can't be used with RoleArn, so set it on that role

Conditions:
  MakesLogGroup: !Equals [!Ref LogGroupName, ""]
  MakesRole: !Equals [!Ref RoleArn, ""]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundaryArn, ""]]
  HasKey: !Not [!Equals [!Ref KmsKeyArn, ""]]
  IsInVpc: !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]
  HasExportName: !Not [!Equals [!Ref ExportName, ""]]
  HasAlarms: !Not [!Equals [!Ref AlarmTopicArn, ""]]
  HasSchedule: !Not [!Equals [!Ref CheckSchedule, ""]]
  HasCheckAlarms: !And [!Condition HasAlarms, !Condition HasSchedule]
  MayNotAnswer: !Or [!Condition IsInVpc, !Condition HasKey, !Equals [!Ref Architecture, arm64]]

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
      Architectures: [!Ref Architecture]
      MemorySize: 256
      Timeout: 900
      Role: !If [MakesRole, !GetAtt Role.Arn, !Ref RoleArn]
      KmsKeyArn: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      VpcConfig: !If
        - IsInVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      LoggingConfig:
        LogGroup: !If [MakesLogGroup, !Ref LogGroup, !Ref LogGroupName]
        LogFormat: JSON
        ApplicationLogLevel: !Ref LogLevel

  # A function that can't start, or can't reach S3 to answer, would hang each stack that uses it for
  # an hour. This fails its own deploy in minutes instead.
  SelfTest:
    Type: Custom::CapacityProvidersSelfTest
    Condition: MayNotAnswer
    # There is nothing to delete, and a Delete that got no answer would fail the rollback.
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      ServiceToken: !GetAtt Function.Arn
      ServiceTimeout: 180
      RunsAgainWhenTheseChange: !Sub ${Architecture} ${SubnetIds} ${SecurityGroupIds} ${KmsKeyArn}

  LogGroup:
    Type: AWS::Logs::LogGroup
    Condition: MakesLogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  Role:
    Type: AWS::IAM::Role
    Condition: MakesRole
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole
      # Lambda makes the function's network interfaces with this role, before Policy can exist.
      Policies: !If
        - IsInVpc
        - - PolicyName: network-interfaces
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - Sid: LetLambdaJoinTheVpc
                  Effect: Allow
                  Action:
                    - ec2:AssignPrivateIpAddresses
                    - ec2:CreateNetworkInterface
                    - ec2:DeleteNetworkInterface
                    - ec2:DescribeNetworkInterfaces
                    - ec2:DescribeSubnets
                    - ec2:UnassignPrivateIpAddresses
                  Resource: "*"
                # Only calls from the function's own code carry this key.
                - Sid: KeepTheCodeOutOfEc2
                  Effect: Deny
                  Action: ec2:*
                  Resource: "*"
                  Condition:
                    "Null":
                      lambda:SourceFunctionArn: "false"
        - !Ref AWS::NoValue

  # Each of the next four policies lists the clusters once, because IAM limits a policy's size.
  # Split and Join turn the names into ARNs. Join takes only a literal delimiter, so those ARNs
  # can't name the Region, and aws:RequestedRegion does instead.

  # Attach and detach providers, and deregister instances that would block the cluster's deletion.
  # IAM checks these against the cluster itself.
  ClusterPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: MakesRole
    Properties:
      Roles: [!Ref Role]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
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
                - Names: !Join [",arn:*:ecs:*:*:cluster/", !Split [",", !Ref Clusters]]
            Condition:
              StringEquals:
                aws:RequestedRegion: !Ref AWS::Region

  # Drain instances, wait for their tasks (or stop them, with OnDrainTimeout: StopTasks) and move
  # services. The list calls have no resource, so ecs:cluster is the limit.
  DrainPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: MakesRole
    Properties:
      Roles: [!Ref Role]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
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
                    - Names: !Join [",arn:*:ecs:*:*:cluster/", !Split [",", !Ref Clusters]]
              StringEquals:
                aws:RequestedRegion: !Ref AWS::Region

  # Record claims, and what to put back, on the named clusters.
  ClusterTagPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: MakesRole
    Properties:
      Roles: [!Ref Role]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: ClaimNamedClusters
            Effect: Allow
            Action:
              - ecs:TagResource
              - ecs:UntagResource
            Resource: !Split
              - ","
              - !Sub
                - arn:*:ecs:*:*:cluster/${Names}
                - Names: !Join [",arn:*:ecs:*:*:cluster/", !Split [",", !Ref Clusters]]
            Condition:
              ForAllValues:StringLike:
                aws:TagKeys: capacity-providers:*
              "Null":
                aws:TagKeys: "false"
              StringEquals:
                aws:RequestedRegion: !Ref AWS::Region

  # The same on their services.
  ServiceTagPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: MakesRole
    Properties:
      Roles: [!Ref Role]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: ClaimServicesOfNamedClusters
            Effect: Allow
            Action:
              - ecs:TagResource
              - ecs:UntagResource
            Resource: !Split
              - ","
              - !Sub
                - arn:*:ecs:*:*:service/${Names}/*
                - Names: !Join ["/*,arn:*:ecs:*:*:service/", !Split [",", !Ref Clusters]]
            Condition:
              ForAllValues:StringLike:
                aws:TagKeys: capacity-providers:*
              "Null":
                aws:TagKeys: "false"
              StringEquals:
                aws:RequestedRegion: !Ref AWS::Region

  # Apart from the role, because it names the function and the function names the role.
  Policy:
    Type: AWS::IAM::Policy
    Condition: MakesRole
    # Whatever waits for this policy then has the whole role.
    DependsOn: [ClusterPolicy, DrainPolicy, ClusterTagPolicy, ServiceTagPolicy]
    Properties:
      PolicyName: capacity-providers
      Roles: [!Ref Role]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # Record claims on providers and groups. IAM can't tell which cluster those belong to,
          # and cleanup must still reach the ones that a deploy has replaced.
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

          # Grow a group, empty it or put it back in service, only once its sizes are recorded.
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
              - autoscaling:DescribeScalingActivities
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

          # Find the stack that declares a service, the stacks whose claims a check compares, and the
          # room that a service's tasks need. None of these calls names a resource that IAM knows.
          - Sid: FindStacksAndReadTaskDefinitions
            Effect: Allow
            Action:
              - cloudformation:DescribeStackResources
              - cloudformation:ListStacks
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
            Resource: !If
              - MakesLogGroup
              - !GetAtt LogGroup.Arn
              - !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:${LogGroupName}:*

  Schedule:
    Type: AWS::Events::Rule
    Condition: HasSchedule
    Metadata:
      # The first check can come at once. DependsOn can't name a resource that may be left out.
      After: !If [MakesRole, !Ref Policy, ""]
    Properties:
      Description: Checks the clusters' capacity providers for drift.
      ScheduleExpression: !Ref CheckSchedule
      Targets:
        - Id: Function
          Arn: !GetAtt Function.Arn
          Input: !Sub
            - '{"Check": {"Clusters": ["${Names}"]}}'
            - Names: !Join ['", "', !Split [",", !Ref Clusters]]

  SchedulePermission:
    Type: AWS::Lambda::Permission
    Condition: HasSchedule
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Function
      Principal: events.amazonaws.com
      SourceArn: !GetAtt Schedule.Arn

  FailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: >-
        A request failed. If it was an update's cleanup, the stack still reports success. Search the
        function's logs for Failed > 0.
      AlarmActions: [!Ref AlarmTopicArn]
      Namespace: ClusterCapacityProviders
      MetricName: Failed
      Dimensions: [{Name: FunctionName, Value: !Ref Function}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  UndoneDrainsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: >-
        A drain could not finish, and its hosts were put back in service. Search the function's logs
        for UndoneDrains > 0.
      AlarmActions: [!Ref AlarmTopicArn]
      Namespace: ClusterCapacityProviders
      MetricName: UndoneDrains
      Dimensions: [{Name: FunctionName, Value: !Ref Function}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  NotesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: >-
        A request succeeded with a note, which CloudFormation doesn't show. Search the function's
        logs for Notes > 0.
      AlarmActions: [!Ref AlarmTopicArn]
      Namespace: ClusterCapacityProviders
      MetricName: Notes
      Dimensions: [{Name: FunctionName, Value: !Ref Function}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  # A function that crashes or never runs writes no metric of its own.
  DroppedEventsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: >-
        Lambda gave up on an event, so a request may have had no answer. Look for crashes and
        throttling, and run `ecs-capacity check`.
      AlarmActions: [!Ref AlarmTopicArn]
      Namespace: AWS/Lambda
      MetricName: AsyncEventsDropped
      Dimensions: [{Name: FunctionName, Value: !Ref Function}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  # These two keep their state between checks, so each tells of a lasting problem once.
  DriftAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasCheckAlarms
    Properties:
      AlarmDescription: >-
        A cluster differs from what its stacks declare. `ecs-capacity check` shows how, and the
        mend.
      AlarmActions: [!Ref AlarmTopicArn]
      Namespace: ClusterCapacityProviders
      MetricName: Drift
      Dimensions: [{Name: FunctionName, Value: !Ref Function}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: ignore

  CheckFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasCheckAlarms
    Properties:
      AlarmDescription: >-
        The scheduled check could not read a cluster. Search the function's logs for CheckFailed >
        0.
      AlarmActions: [!Ref AlarmTopicArn]
      Namespace: ClusterCapacityProviders
      MetricName: CheckFailed
      Dimensions: [{Name: FunctionName, Value: !Ref Function}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: ignore

Outputs:
  ServiceToken:
    Description: The ServiceToken of all three resource types.
    Value: !GetAtt Function.Arn
    # CloudFormation won't delete this stack while another imports the token.
    Export:
      Name: !If [HasExportName, !Ref ExportName, !Sub "${AWS::StackName}-ServiceToken"]
  LogGroup:
    Description: Where the function logs.
    Value: !If [MakesLogGroup, !Ref LogGroup, !Ref LogGroupName]
