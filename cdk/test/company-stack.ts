import { importedCluster, newStack } from './support';
import {
  Stack,
  aws_batch as batch,
  aws_ecs as ecs,
  aws_events as events,
  aws_kms as kms,
  aws_sns as sns,
} from 'aws-cdk-lib';
import {
  CapacityProviderSettings,
  ClusterCapacityProviders,
  ServiceCapacityProviderStrategy,
} from 'cdk-cluster-capacity-providers';

/** Every kind of policy and alarm, with imports around them, so that each resource is one of ours. */
export function companyStack(stack: Stack = newStack()): Stack {
  const arn = (service: string, resource: string, resourceName?: string): string =>
    stack.formatArn({ service, resource, resourceName });
  const cluster = importedCluster(stack);
  new ClusterCapacityProviders(stack, 'Providers', {
    cluster,
    capacityProviders: ['spot'],
    functionOptions: {
      vpc: cluster.vpc,
      encryptionKey: kms.Key.fromKeyArn(
        stack,
        'Key',
        arn('kms', 'key', '1234abcd-12ab-34cd-56ef-1234567890ab'),
      ),
      alarmTopic: sns.Topic.fromTopicArn(stack, 'Topic', arn('sns', 'alerts')),
      checkSchedule: events.Schedule.expression('rate(1 hour)'),
    },
  });
  new CapacityProviderSettings(stack, 'Settings', {
    capacityProvider: 'spot',
    targetCapacityPercent: 90,
  });
  new ServiceCapacityProviderStrategy(stack, 'Strategy', {
    service: ecs.Ec2Service.fromEc2ServiceAttributes(stack, 'Web', { cluster, serviceName: 'web' }),
  });
  new ClusterCapacityProviders(stack, 'Batch', {
    computeEnvironment: batch.UnmanagedComputeEnvironment.fromUnmanagedComputeEnvironmentArn(
      stack,
      'Jobs',
      arn('batch', 'compute-environment', 'jobs'),
    ),
  });
  return stack;
}
