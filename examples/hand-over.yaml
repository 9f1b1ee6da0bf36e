# Hands a deployed stack over from AWS::ECS::ClusterCapacityProviderAssociations, with no moment
# at which the providers are detached. Make the same changes in your own template, keeping your
# association's logical id, and deploy each Stage in turn:
#
#   Retain  The native resource gains its two Retain policies, and nothing else changes. Check
#           that `aws cloudformation get-template` shows them before you go on.
#   Adopt   The native resource leaves (its event must read DELETE_SKIPPED), and ours takes over the
#           same list and strategy. Deleting ours, as a rollback would, leaves them in place.
#   Auto    Ours now treats the providers as if it had attached them. It empties a group that
#           CloudFormation is deleting, and terminates no instance of a group that stays.
#
# Never skip Retain: deleting the native resource empties the cluster's list. At Adopt, point your
# services' DependsOn at Providers. Afterwards, remove the native resource and the stages.
AWSTemplateFormatVersion: "2010-09-09"
Description: Moves a cluster's providers from the native association to the custom resource.

Parameters:
  FunctionStack:
    Type: String
    Description: The stack that template.yaml was deployed as.
    Default: capacity-providers
  Stage:
    Type: String
    AllowedValues: [Retain, Adopt, Auto]
  Cluster:
    Type: String
    Description: Stands for your template's cluster.
  Provider:
    Type: String
    Description: Stands for your template's capacity provider.

Conditions:
  IsNative: !Equals [!Ref Stage, Retain]
  IsHandedOver: !Not [!Condition IsNative]
  IsDone: !Equals [!Ref Stage, Auto]

Resources:
  NativeAssociation:
    Type: AWS::ECS::ClusterCapacityProviderAssociations
    Condition: IsNative
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Cluster: !Ref Cluster
      CapacityProviders: [!Ref Provider]
      DefaultCapacityProviderStrategy:
        - CapacityProvider: !Ref Provider
          Weight: 1

  Providers:
    Type: Custom::ClusterCapacityProviders
    Condition: IsHandedOver
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${FunctionStack}-ServiceToken
      Cluster: !Ref Cluster
      CapacityProviders: [!Ref Provider]
      DefaultCapacityProviderStrategy:
        - CapacityProvider: !Ref Provider
          Weight: 1
      Adopt: true
      OnDelete: !If [IsDone, Auto, Retain]
