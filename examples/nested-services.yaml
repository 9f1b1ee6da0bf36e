# The nested stack of nested.yaml. The provider comes as a parameter: an import could not change while
# it is in use, and so would stop every roll.
AWSTemplateFormatVersion: "2010-09-09"
Description: A service on a capacity provider that the parent stack replaces.

Parameters:
  Cluster:
    Type: String
    Description: The cluster's name.
  Provider:
    Type: String
    Description: The name of an attached capacity provider.

Resources:
  Service:
    Type: AWS::ECS::Service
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
