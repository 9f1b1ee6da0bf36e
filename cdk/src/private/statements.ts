import { ArnFormat, Stack, aws_iam as iam } from 'aws-cdk-lib';

const TAG_PREFIX = 'capacity-providers:';

// `ForAllValues` alone is also true of a request that names no keys.
const ONLY_OUR_TAG_KEYS = {
  'ForAllValues:StringLike': { 'aws:TagKeys': [`${TAG_PREFIX}*`] },
  Null: { 'aws:TagKeys': 'false' },
};

function onlyIfTagged(key: string): Record<string, unknown> {
  return { Null: { [`aws:ResourceTag/${TAG_PREFIX}${key}`]: 'false' } };
}

function ecsArn(stack: Stack, resource: string, resourceName = '*'): string {
  return stack.formatArn({ service: 'ecs', resource, resourceName });
}

/** What every resource type needs: to read providers and to keep claims on them. */
export function providerStatements(stack: Stack): iam.PolicyStatement[] {
  return [
    new iam.PolicyStatement({ actions: ['ecs:DescribeCapacityProviders'], resources: ['*'] }),
    new iam.PolicyStatement({
      actions: ['ecs:TagResource', 'ecs:UntagResource'],
      resources: [ecsArn(stack, 'capacity-provider')],
      conditions: ONLY_OUR_TAG_KEYS,
    }),
  ];
}

export function tuningStatements(stack: Stack): iam.PolicyStatement[] {
  return [
    new iam.PolicyStatement({
      actions: ['ecs:UpdateCapacityProvider'],
      resources: [ecsArn(stack, 'capacity-provider')],
      conditions: onlyIfTagged('tuned'),
    }),
  ];
}

/** Groups are matched by tag, because cleanup drains a group that the template no longer names. */
export function drainingStatements(stack: Stack): iam.PolicyStatement[] {
  const anyGroup = stack.formatArn({
    service: 'autoscaling',
    resource: 'autoScalingGroup',
    resourceName: '*:autoScalingGroupName/*',
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
  return [
    // IAM has no resource type for these.
    new iam.PolicyStatement({
      actions: [
        'autoscaling:DescribeAutoScalingGroups',
        'autoscaling:DescribeWarmPool',
        'ecs:ListClusters',
      ],
      resources: ['*'],
    }),
    // An instance that serves another cluster is left running, so every cluster is searched.
    new iam.PolicyStatement({
      actions: ['ecs:ListContainerInstances', 'ecs:DescribeContainerInstances'],
      resources: [ecsArn(stack, 'cluster'), ecsArn(stack, 'container-instance')],
    }),
    new iam.PolicyStatement({
      actions: ['autoscaling:CreateOrUpdateTags', 'autoscaling:DeleteTags'],
      resources: [anyGroup],
      conditions: ONLY_OUR_TAG_KEYS,
    }),
    new iam.PolicyStatement({
      actions: [
        'autoscaling:CompleteLifecycleAction',
        'autoscaling:DeleteWarmPool',
        'autoscaling:ResumeProcesses',
        'autoscaling:SetInstanceProtection',
        'autoscaling:SuspendProcesses',
        'autoscaling:TerminateInstanceInAutoScalingGroup',
        'autoscaling:UpdateAutoScalingGroup',
      ],
      resources: [anyGroup],
      conditions: onlyIfTagged('sizes'),
    }),
  ];
}

export function clusterStatements(stack: Stack, namePatterns: string[]): iam.PolicyStatement[] {
  const clusters = namePatterns.map((name) => ecsArn(stack, 'cluster', name));
  const services = namePatterns.map((name) => ecsArn(stack, 'service', `${name}/*`));
  // Older service, task and instance ARNs don't hold the cluster's name, so a condition does.
  const inTheseClusters = { ArnLike: { 'ecs:cluster': clusters } };
  return [
    new iam.PolicyStatement({
      actions: [
        'ecs:DeregisterContainerInstance',
        'ecs:DescribeClusters',
        'ecs:PutClusterCapacityProviders',
      ],
      resources: clusters,
    }),
    new iam.PolicyStatement({
      actions: ['ecs:ListServices', 'ecs:ListTasks'],
      resources: ['*'],
      conditions: inTheseClusters,
    }),
    new iam.PolicyStatement({
      actions: [
        'ecs:DescribeServices',
        'ecs:DescribeTasks',
        'ecs:StopTask',
        'ecs:UpdateContainerInstancesState',
        'ecs:UpdateService',
      ],
      resources: ['container-instance', 'service', 'task'].map((kind) => ecsArn(stack, kind)),
      conditions: inTheseClusters,
    }),
    new iam.PolicyStatement({
      actions: ['ecs:TagResource', 'ecs:UntagResource'],
      resources: [...clusters, ...services],
      conditions: ONLY_OUR_TAG_KEYS,
    }),
  ];
}

export function batchStatements(stack: Stack, environmentName: string): iam.PolicyStatement[] {
  return [
    new iam.PolicyStatement({ actions: ['batch:DescribeComputeEnvironments'], resources: ['*'] }),
    // Batch names the cluster in one of two ways, each ending in a UUID. The UUID's shape keeps
    // environment `jobs` from matching the cluster of `jobs-large`.
    ...clusterStatements(stack, [
      `${environmentName}_Batch_*`,
      `AWSBatch-${environmentName}-????????-????-????-????-????????????`,
    ]),
  ];
}
