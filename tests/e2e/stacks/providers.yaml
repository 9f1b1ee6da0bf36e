AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  The resource alone. MiniStack can't make capacity providers, so tests make them beforehand.

Parameters:
  Cluster:
    Type: String
  Provider:
    Type: String
  Weight:
    Type: Number
    Default: 1
  OnDelete:
    Type: String
    Default: ""
  Break:
    Type: String
    Description: Fails the deploy once Providers has succeeded, so that the stack rolls back.
    Default: "no"
    AllowedValues: ["no", "yes"]

Conditions:
  Breaks: !Equals [!Ref Break, "yes"]
  HasDefaultOnDelete: !Equals [!Ref OnDelete, ""]

Resources:
  Providers:
    Type: Custom::ClusterCapacityProviders
    Properties:
      ServiceToken: !ImportValue capacity-providers-ServiceToken
      ServiceTimeout: 180
      Cluster: !Ref Cluster
      CapacityProviders: [!Ref Provider]
      DefaultCapacityProviderStrategy:
        - CapacityProvider: !Ref Provider
          Weight: !Ref Weight
      OnDelete: !If [HasDefaultOnDelete, !Ref AWS::NoValue, !Ref OnDelete]

  Broken:
    Type: Custom::ClusterCapacityProviders
    Condition: Breaks
    DependsOn: Providers
    Properties:
      ServiceToken: !ImportValue capacity-providers-ServiceToken
      ServiceTimeout: 180
      Cluster: !Ref Cluster
      OnDelete: Explode

Outputs:
  ClusterName:
    Value: !GetAtt Providers.ClusterName
  ClusterArn:
    Value: !GetAtt Providers.ClusterArn
