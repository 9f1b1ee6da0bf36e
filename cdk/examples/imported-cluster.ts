// Attaches an existing provider to an existing cluster. Destroying the stack empties its group.
//
//   npx cdk deploy --app 'node build/examples/imported-cluster.js' -c cluster=NAME -c provider=NAME
//
// DEVELOPING.md lists the other context keys, and the settings for a run against a local emulator.
import { App, CfnOutput, CliCredentialsStackSynthesizer, Duration, Stack } from 'aws-cdk-lib';
import { Cluster } from 'aws-cdk-lib/aws-ecs';
import { ClusterCapacityProviders, OnDelete } from 'cdk-cluster-capacity-providers';

const app = new App();

function context(key: string, fallback?: string): string {
  const value = (app.node.tryGetContext(key) as string | undefined) ?? fallback;
  if (value === undefined) throw new Error(`Pass -c ${key}=NAME.`);
  return value;
}

const stack = new Stack(app, context('stackName', 'ImportedCluster'), {
  synthesizer: new CliCredentialsStackSynthesizer(),
});
const cluster = Cluster.fromClusterArn(
  stack,
  'Cluster',
  stack.formatArn({ service: 'ecs', resource: 'cluster', resourceName: context('cluster') }),
);

const providers = new ClusterCapacityProviders(stack, 'Providers', {
  cluster,
  capacityProviders: [context('provider')],
  // This stack doesn't delete the group, so the default would leave its instances running.
  onDelete: OnDelete.DRAIN,
  serviceTimeout: Duration.seconds(Number(context('serviceTimeout', '3600'))),
});

// For a local emulator: where the function finds ECS and Auto Scaling.
const endpoint = context('endpoint', '');
if (endpoint) {
  providers.handler?.addEnvironment('AWS_ENDPOINT_URL_ECS', endpoint);
  providers.handler?.addEnvironment('AWS_ENDPOINT_URL_AUTO_SCALING', endpoint);
}

new CfnOutput(stack, 'ClusterName', { value: providers.clusterName });
