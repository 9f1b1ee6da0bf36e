# A cluster and its hosts, with the services in a nested stack. A new image replaces the hosts, as in
# cluster.yaml, and the nested stack then moves its services to them.
#
#   aws cloudformation package --template-file examples/nested.yaml --s3-bucket BUCKET \
#     --output-template-file packaged.yaml
#   aws cloudformation deploy --stack-name demo --template-file packaged.yaml \
#     --capabilities CAPABILITY_IAM --parameter-overrides Subnets=subnet-1,subnet-2
#
# The cluster takes the stack's name, which the function's Clusters parameter must allow.
# That name can't start with aws, ecs or fargate, because the provider's name is made from it.
AWSTemplateFormatVersion: "2010-09-09"
Description: An ECS cluster whose services are in a nested stack.

Parameters:
  FunctionStack:
    Type: String
    Description: The stack that template.yaml was deployed as.
    Default: capacity-providers
  Subnets:
    Type: List<AWS::EC2::Subnet::Id>
    Description: Subnets from which the hosts can reach ECS.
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
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${FunctionStack}-ServiceToken
      Cluster: !Ref Cluster
      CapacityProviders: [!Ref Provider]
      DefaultCapacityProviderStrategy:
        - CapacityProvider: !Ref Provider
          Weight: 1

  Services:
    Type: AWS::CloudFormation::Stack
    # The new hosts must be up before the services move, and drain only after they have gone.
    DependsOn: Providers
    Metadata:
      cfn-lint:
        config:
          # `aws cloudformation package` turns the file's name into a URL.
          ignore_checks: [W3002]
    Properties:
      TemplateURL: nested-services.yaml
      Parameters:
        Cluster: !Ref Cluster
        Provider: !Ref Provider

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
