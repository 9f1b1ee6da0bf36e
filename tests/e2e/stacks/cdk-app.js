// Two fleets on a cluster that the app imports, and a stack whose service runs on one of them.
/* global require, process */
const { App, Duration, Stack, aws_ecs: ecs, aws_sns: sns } = require('aws-cdk-lib');
const { ClusterCapacityProviders } = require('cdk-cluster-capacity-providers');

const app = new App();

for (const name of ['Cpu', 'Gpu']) {
  const stack = new Stack(app, name);
  new ClusterCapacityProviders(stack, 'Providers', {
    cluster: ecs.Cluster.fromClusterArn(stack, 'Cluster', process.env.CLUSTER_ARN),
    capacityProviders: [name.toLowerCase()],
    serviceTimeout: Duration.minutes(3),
    functionOptions: { alarmTopic: new sns.Topic(stack, 'Alerts') },
  });
}

const web = new Stack(app, 'Web');
const task = new ecs.CfnTaskDefinition(web, 'Task', {
  containerDefinitions: [{ name: 'web', image: 'web', memory: 128 }],
});
new ecs.CfnService(web, 'Service', {
  cluster: 'shared',
  taskDefinition: task.ref,
  desiredCount: 0,
  capacityProviderStrategy: [{ capacityProvider: 'cpu', weight: 1 }],
});
