# Brings a cluster, a provider and a service that were made by hand under CloudFormation, with all
# three resource types. None of them is imported or replaced.
#
#   aws cloudformation deploy --stack-name tuning --template-file examples/existing.yaml \
#     --parameter-overrides Cluster=demo Provider=demo-blue Service=web
#
# Deleting the stack puts the service's strategy and the provider's settings back as they were
# found. It leaves the provider attached, and touches no instance.
AWSTemplateFormatVersion: "2010-09-09"
Description: Attaches and tunes an existing capacity provider, and moves a service onto it.

Parameters:
  FunctionStack:
    Type: String
    Description: The stack that template.yaml was deployed as.
    Default: capacity-providers
  Cluster:
    Type: String
    Description: The name of the cluster.
  Provider:
    Type: String
    Description: The name of an Auto Scaling capacity provider, attached or not.
  Service:
    Type: String
    Description: The name of a service in the cluster.
  TargetCapacity:
    Type: Number
    Description: How full managed scaling keeps the hosts, in percent. It changes in place.
    Default: 80
    MinValue: 1
    MaxValue: 100

Resources:
  Providers:
    Type: Custom::ClusterCapacityProviders
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${FunctionStack}-ServiceToken
      Cluster: !Ref Cluster
      CapacityProviders: [!Ref Provider]
      # Without this, a provider that is already attached fails the Create.
      Adopt: true
      # Without this, Delete detaches a provider that wasn't attached yet, and drains its hosts if
      # no stack made their group.
      OnDelete: Retain

  Settings:
    Type: Custom::CapacityProviderSettings
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${FunctionStack}-ServiceToken
      CapacityProvider: !Ref Provider
      # The settings that aren't named keep their values.
      ManagedScaling:
        TargetCapacity: !Ref TargetCapacity

  ServiceStrategy:
    Type: Custom::ServiceCapacityProviderStrategy
    # The provider must be attached before the service moves to it, and until it has moved back.
    DependsOn: Providers
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${FunctionStack}-ServiceToken
      Cluster: !Ref Cluster
      Service: !Ref Service
      CapacityProviderStrategy:
        - CapacityProvider: !Ref Provider
          Weight: 1
