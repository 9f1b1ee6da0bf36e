// Prints the template of a stack with all three constructs, to compare its policies with real calls.
import '../offline';
import { parseArgs } from 'node:util';
import { App, Stack, aws_batch as batch, aws_ecs as ecs, aws_events as events } from 'aws-cdk-lib';
import {
  CapacityProviderSettings,
  ClusterCapacityProviders,
  ServiceCapacityProviderStrategy,
} from 'cdk-cluster-capacity-providers';

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    account: { type: 'string', default: '123456789012' },
    region: { type: 'string', default: 'us-east-1' },
    'compute-environment': { type: 'string' },
    check: { type: 'boolean' },
  },
});
if (positionals.length !== 3) {
  console.error(
    'Usage: print-template.js CLUSTER[,CLUSTER...] PROVIDER SERVICE\n' +
      '         [--compute-environment NAME] [--check] [--account ID] [--region REGION]',
  );
  process.exit(2);
}
const [clusterNames, provider, serviceName] = positionals;

// With the partition spelled out, the ECS and Auto Scaling ARNs in the policies are plain strings.
const app = new App({ context: { '@aws-cdk/core:enablePartitionLiterals': true } });
const stack = new Stack(app, 'Stack', {
  env: { account: options.account, region: options.region },
});
const arn = (service: string, resource: string, resourceName: string): string =>
  stack.formatArn({ service, resource, resourceName });

const functionOptions = options.check
  ? { checkSchedule: events.Schedule.expression('rate(1 hour)') }
  : undefined;

clusterNames.split(',').forEach((name, index) => {
  const service = ecs.BaseService.fromServiceArnWithCluster(
    stack,
    `Service${index}`,
    arn('ecs', 'service', `${name.trim()}/${serviceName}`),
  );
  new ClusterCapacityProviders(stack, `Providers${index}`, {
    cluster: service.cluster,
    capacityProviders: [provider],
    functionOptions,
  });
  new ServiceCapacityProviderStrategy(stack, `Strategy${index}`, { service });
});
new CapacityProviderSettings(stack, 'Settings', {
  capacityProvider: provider,
  targetCapacityPercent: 90,
});
if (options['compute-environment']) {
  new ClusterCapacityProviders(stack, 'BatchProviders', {
    computeEnvironment: batch.UnmanagedComputeEnvironment.fromUnmanagedComputeEnvironmentArn(
      stack,
      'Environment',
      arn('batch', 'compute-environment', options['compute-environment']),
    ),
  });
}

console.log(JSON.stringify(app.synth().getStackArtifact(stack.artifactId).template, null, 2));
