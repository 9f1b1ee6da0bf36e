# A cluster that several teams bring their own providers to, each with a stack of team.yaml.
#
#   aws cloudformation deploy --stack-name shared --template-file examples/shared-cluster.yaml
#
# This stack owns the default strategy. Don't give the cluster CapacityProviders of its own or a
# native association: both replace the whole list, which would drop the teams' providers.
AWSTemplateFormatVersion: "2010-09-09"
Description: An ECS cluster that other stacks share, with Fargate as its default.

Parameters:
  FunctionStack:
    Type: String
    Description: The stack that template.yaml was deployed as.
    Default: capacity-providers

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
      CapacityProviders: [FARGATE, FARGATE_SPOT]
      DefaultCapacityProviderStrategy:
        - CapacityProvider: FARGATE
          Weight: 1

Outputs:
  ClusterName:
    Value: !GetAtt Providers.ClusterName
