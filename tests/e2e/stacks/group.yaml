AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  The resource and a group. MiniStack's group has no instances, so tests make one of the same name
  in moto, with its provider, and give it this stack's tags.

Parameters:
  Keep:
    Type: String
    AllowedValues: ["no", "yes"]

Conditions:
  Keeps: !Equals [!Ref Keep, "yes"]
  Deletes: !Not [!Condition Keeps]

Resources:
  Group:
    Type: AWS::AutoScaling::AutoScalingGroup
    Condition: Deletes
    Properties:
      AutoScalingGroupName: blue
      MinSize: "2"
      MaxSize: "4"
      AvailabilityZones: !GetAZs ""
      LaunchConfigurationName: unused

  KeptGroup:
    Type: AWS::AutoScaling::AutoScalingGroup
    Condition: Keeps
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      AutoScalingGroupName: blue
      MinSize: "2"
      MaxSize: "4"
      AvailabilityZones: !GetAZs ""
      LaunchConfigurationName: unused

  Providers:
    Type: Custom::ClusterCapacityProviders
    Properties:
      ServiceToken: !ImportValue capacity-providers-ServiceToken
      ServiceTimeout: 180
      Cluster: demo
      # The provider has its group's name.
      CapacityProviders: [!If [Keeps, !Ref KeptGroup, !Ref Group]]
