# Hosts for an UNMANAGED AWS Batch compute environment, whose cluster Batch makes and names.
#
#   aws cloudformation deploy --stack-name jobs --template-file examples/batch.yaml \
#     --capabilities CAPABILITY_IAM --parameter-overrides Subnets=subnet-1,subnet-2
#
# The cluster's name isn't known beforehand, so the function's Clusters parameter needs a wildcard
# that matches it, such as *Batch*.
#
# Batch jobs don't drive managed scaling: a job waits in its queue until a host has room, so ECS
# never sees the demand. Set Hosts to as many as the jobs need.
AWSTemplateFormatVersion: "2010-09-09"
Description: An unmanaged Batch compute environment with an Auto Scaling capacity provider.

Parameters:
  FunctionStack:
    Type: String
    Description: The stack that template.yaml was deployed as.
    Default: capacity-providers
  Subnets:
    Type: List<AWS::EC2::Subnet::Id>
    Description: Subnets from which the hosts can reach ECS.
  Hosts:
    Type: Number
    Description: How many hosts run.
    Default: 1
    MinValue: 0
  InstanceType:
    Type: String
    Default: t3.small
  ImageId:
    Type: AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>
    Default: /aws/service/ecs/optimized-ami/amazon-linux-2023/recommended/image_id

Resources:
  Environment:
    Type: AWS::Batch::ComputeEnvironment
    Properties:
      Type: UNMANAGED
      ServiceRole: !GetAtt BatchRole.Arn

  BatchRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: batch.amazonaws.com
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSBatchServiceRole

  Queue:
    Type: AWS::Batch::JobQueue
    # Jobs can arrive only while there are hosts for them.
    DependsOn: Providers
    Properties:
      Priority: 1
      ComputeEnvironmentOrder:
        - ComputeEnvironment: !Ref Environment
          Order: 1

  # With no providers the resource only looks the cluster up. The launch template can't take the
  # name from Providers, which depends on it.
  BatchCluster:
    Type: Custom::ClusterCapacityProviders
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${FunctionStack}-ServiceToken
      Cluster: !Ref Environment

  Providers:
    Type: Custom::ClusterCapacityProviders
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${FunctionStack}-ServiceToken
      Cluster: !Ref Environment
      CapacityProviders: [!Ref Provider]
      DefaultCapacityProviderStrategy:
        - CapacityProvider: !Ref Provider
          Weight: 1

  Provider:
    Type: AWS::ECS::CapacityProvider
    Properties:
      # The name can't start with aws, ecs or fargate, as a stack's might.
      Name: !Sub hosts-${AWS::StackName}
      AutoScalingGroupProvider:
        AutoScalingGroupArn: !Ref Group
        ManagedScaling:
          Status: ENABLED
          TargetCapacity: 100
        ManagedTerminationProtection: ENABLED

  Group:
    Type: AWS::AutoScaling::AutoScalingGroup
    Properties:
      MinSize: !Ref Hosts
      MaxSize: !Ref Hosts
      NewInstancesProtectedFromScaleIn: true
      VPCZoneIdentifier: !Ref Subnets
      LaunchTemplate:
        LaunchTemplateId: !Ref LaunchTemplate
        Version: !GetAtt LaunchTemplate.LatestVersionNumber

  LaunchTemplate:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: !Ref ImageId
        InstanceType: !Ref InstanceType
        IamInstanceProfile:
          Arn: !GetAtt HostProfile.Arn
        MetadataOptions:
          HttpTokens: required
        UserData:
          Fn::Base64: !Sub |
            #!/bin/bash
            echo ECS_CLUSTER=${BatchCluster.ClusterName} >> /etc/ecs/ecs.config

  HostProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Roles: [!Ref HostRole]

  HostRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: !Sub ec2.${AWS::URLSuffix}
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AmazonEC2ContainerServiceforEC2Role

Outputs:
  QueueArn:
    Value: !Ref Queue
