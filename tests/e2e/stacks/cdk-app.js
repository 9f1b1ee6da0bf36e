// A team's stack: a cluster that it imports, and a provider that it knows by name.
/* global require, process */
const { App, Duration, Stack, aws_ecs: ecs } = require('aws-cdk-lib');
const { ClusterCapacityProviders } = require('cdk-cluster-capacity-providers');

const stack = new Stack(new App(), 'team');
new ClusterCapacityProviders(stack, 'Providers', {
  cluster: ecs.Cluster.fromClusterArn(stack, 'Cluster', process.env.CLUSTER_ARN),
  capacityProviders: ['blue'],
  serviceTimeout: Duration.minutes(3),
});
