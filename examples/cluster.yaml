# A complete ECS-on-EC2 stack that deletes cleanly and replaces its fleet under a running service.
#
#   aws cloudformation deploy --stack-name demo --template-file examples/cluster.yaml \
#     --capabilities CAPABILITY_IAM
#
# The cluster takes the stack's name, which the function's Clusters parameter must allow.
# That name can't start with aws, ecs or fargate, because the provider's name is made from it.
#
# Deploy again whenever there is a new image, or with another InstanceType. CloudFormation makes a
# new group and provider, Providers brings up their hosts beside the old ones, and the service
# moves. The old group drains only in the cleanup, so a bad image rolls back and costs no task.
AWSTemplateFormatVersion: "2010-09-09"
Description: An ECS cluster with one Auto Scaling capacity provider and a service.

Parameters:
  FunctionStack:
    Type: String
    Description: The stack that template.yaml was deployed as.
    Default: capacity-providers
  InstanceType:
    Type: String
    Default: t3.small
  ImageId:
    Type: AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>
    Default: /aws/service/ecs/optimized-ami/amazon-linux-2023/recommended/image_id

Resources:
  Cluster:
    Type: AWS::ECS::Cluster
    Properties:
      ClusterName: !Ref AWS::StackName

  Providers:
    Type: Custom::ClusterCapacityProviders
    # Agents report stopped tasks over these routes, so they must outlast the drain.
    DependsOn: [InternetRoute, SubnetRoutes]
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${FunctionStack}-ServiceToken
      Cluster: !Ref Cluster
      CapacityProviders: [!Ref Provider]
      DefaultCapacityProviderStrategy:
        - CapacityProvider: !Ref Provider
          Weight: 1

  Service:
    Type: AWS::ECS::Service
    # The provider must be attached before the service uses it, and drain only after it has gone.
    DependsOn: Providers
    Properties:
      Cluster: !Ref Cluster
      TaskDefinition: !Ref TaskDefinition
      DesiredCount: 2
      CapacityProviderStrategy:
        - CapacityProvider: !Ref Provider
          Weight: 1
      DeploymentConfiguration:
        DeploymentCircuitBreaker:
          Enable: true
          Rollback: true

  TaskDefinition:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ContainerDefinitions:
        - Name: web
          Image: public.ecr.aws/docker/library/nginx:stable-alpine
          Memory: 128

  Provider:
    Type: AWS::ECS::CapacityProvider
    Properties:
      # It has no Name, so that it can be replaced with its group.
      AutoScalingGroupProvider:
        AutoScalingGroupArn: !Ref Group
        ManagedScaling:
          Status: ENABLED
          TargetCapacity: 100
        ManagedTerminationProtection: ENABLED

  Group:
    Type: AWS::AutoScaling::AutoScalingGroup
    DependsOn: [InternetRoute, SubnetRoutes]
    # A new version of the launch template replaces the group, which must have no name for that.
    UpdatePolicy:
      AutoScalingReplacingUpdate:
        WillReplace: true
    Properties:
      # A host that registers before its provider exists may not be tied to it, so AWS advises
      # starting empty. Managed scaling launches the first hosts, and Providers those of a roll.
      MinSize: "0"
      MaxSize: "4"
      NewInstancesProtectedFromScaleIn: true
      VPCZoneIdentifier: [!Ref Subnet]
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
            echo ECS_CLUSTER=${Cluster} >> /etc/ecs/ecs.config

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

  # The smallest network in which hosts reach ECS. The default security group lets no outsider in.
  Vpc:
    Type: AWS::EC2::VPC
    Properties:
      CidrBlock: 10.0.0.0/16

  Subnet:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 10.0.0.0/24
      AvailabilityZone: !Select [0, !GetAZs ""]
      MapPublicIpOnLaunch: true

  Gateway:
    Type: AWS::EC2::InternetGateway

  GatewayAttachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties:
      VpcId: !Ref Vpc
      InternetGatewayId: !Ref Gateway

  RouteTable:
    Type: AWS::EC2::RouteTable
    Properties:
      VpcId: !Ref Vpc

  InternetRoute:
    Type: AWS::EC2::Route
    DependsOn: GatewayAttachment
    Properties:
      RouteTableId: !Ref RouteTable
      DestinationCidrBlock: 0.0.0.0/0
      GatewayId: !Ref Gateway

  SubnetRoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties:
      SubnetId: !Ref Subnet
      RouteTableId: !Ref RouteTable

Outputs:
  ClusterName:
    Value: !GetAtt Providers.ClusterName
  ProviderName:
    Value: !Ref Provider
  GroupName:
    Value: !Ref Group
