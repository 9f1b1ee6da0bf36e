// A small custom resource, behind the least that can pass for Lambda's runtime client.
import http from 'node:http';
import process from 'node:process';
import { json } from 'node:stream/consumers';
import { AutoScalingClient, UpdateAutoScalingGroupCommand } from '@aws-sdk/client-auto-scaling';
import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import {
  DescribeCapacityProvidersCommand,
  DescribeClustersCommand,
  ECSClient,
  PutClusterCapacityProvidersCommand,
} from '@aws-sdk/client-ecs';

const cloudFormation = new CloudFormationClient();
const ecs = new ECSClient();
const scaling = new AutoScalingClient();

/** @param {{ Cluster: string, CapacityProviders: string[] }} properties */
async function attach({ Cluster: name, CapacityProviders: providers }) {
  const { clusters } = await ecs.send(new DescribeClustersCommand({ clusters: [name] }));
  await ecs.send(
    new PutClusterCapacityProvidersCommand({
      cluster: name,
      capacityProviders: [...new Set([...clusters[0].capacityProviders, ...providers])],
      defaultCapacityProviderStrategy: clusters[0].defaultCapacityProviderStrategy,
    }),
  );
}

/** @param {{ CapacityProviders: string[] }} properties */
async function scaleToZero({ CapacityProviders: names }) {
  const reply = await ecs.send(new DescribeCapacityProvidersCommand({ capacityProviders: names }));
  for (const provider of reply.capacityProviders) {
    const group = provider.autoScalingGroupProvider.autoScalingGroupArn.split('/').at(-1);
    await scaling.send(
      new UpdateAutoScalingGroupCommand({ AutoScalingGroupName: group, MinSize: 0, MaxSize: 0 }),
    );
  }
}

/**
 * @param {{ RequestType: string, ResponseURL: string, StackId: string, ResourceProperties: object }} event
 */
async function handle(event) {
  const reply = await cloudFormation.send(new DescribeStacksCommand({ StackName: event.StackId }));
  if (!reply.Stacks[0].StackStatus.endsWith('_IN_PROGRESS')) return;
  await (event.RequestType === 'Delete' ? scaleToZero : attach)(event.ResourceProperties);
  const body = JSON.stringify({ ...event, Status: 'SUCCESS', PhysicalResourceId: 'providers' });
  await globalThis.fetch(event.ResponseURL, { method: 'PUT', body });
}

const next = `http://${process.env.AWS_LAMBDA_RUNTIME_API}/2018-06-01/runtime/invocation/next`;
http.get(next, (response) => json(response).then(handle));
