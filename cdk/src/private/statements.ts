import { ArnFormat, Aws, ScopedAws, Stack, aws_iam as iam } from 'aws-cdk-lib';
import { topLevelStackOf } from './tree';

const TAG_PREFIX = 'capacity-providers:';

// CloudFormation shortens a long stack name when it names a nested stack after it.
const SURELY_KEPT_NAME_LENGTH = 32;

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

function stackArn(stack: Stack, namePattern: string): string {
  return stack.formatArn({
    service: 'cloudformation',
    resource: 'stack',
    resourceName: `${namePattern}/*`,
  });
}

function onlyInRegion(stack: Stack): Record<string, unknown> {
  return { StringEquals: { 'aws:RequestedRegion': stack.region } };
}

/** Every resource type checks that its stack is waiting for the request. */
export function ownStackStatements(): iam.PolicyStatement[] {
  return [
    new iam.PolicyStatement({
      actions: ['cloudformation:DescribeStackResources', 'cloudformation:DescribeStacks'],
      resources: [Aws.STACK_ID],
    }),
  ];
}

/** Any stack may declare a service, a group or a cluster. */
export function stackLookupStatements(stack: Stack): iam.PolicyStatement[] {
  return [
    // A lookup by physical id names no stack.
    new iam.PolicyStatement({
      actions: ['cloudformation:DescribeStackResources'],
      resources: ['*'],
      conditions: onlyInRegion(stack),
    }),
    new iam.PolicyStatement({
      actions: ['cloudformation:DescribeStacks'],
      resources: [stackArn(stack, '*')],
    }),
  ];
}

/** Templates are read only in the root stack and its nested stacks, whose names start with its. */
export function deploymentStatements(stack: Stack): iam.PolicyStatement[] {
  const root = topLevelStackOf(stack);
  const deployedName = new ScopedAws(root).stackName;
  const names = [deployedName, `${deployedName}-*`];
  if (root.stackName.length > SURELY_KEPT_NAME_LENGTH) {
    names.push(`${root.stackName.slice(0, SURELY_KEPT_NAME_LENGTH)}*`);
  }
  return [
    new iam.PolicyStatement({
      actions: [
        'cloudformation:DescribeChangeSet',
        'cloudformation:DescribeStackEvents',
        'cloudformation:GetTemplate',
        'cloudformation:ListStackResources',
      ],
      resources: names.map((name) => stackArn(stack, name)),
    }),
  ];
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

/** What Lambda does in the role's name for a function in a VPC. */
export function networkStatements(): iam.PolicyStatement[] {
  return [
    new iam.PolicyStatement({
      actions: [
        'ec2:AssignPrivateIpAddresses',
        'ec2:CreateNetworkInterface',
        'ec2:DeleteNetworkInterface',
        'ec2:DescribeNetworkInterfaces',
        'ec2:DescribeSubnets',
        'ec2:UnassignPrivateIpAddresses',
      ],
      resources: ['*'],
    }),
  ];
}

/** Only calls by a function's own code carry this key, so Lambda can still use the grant above. */
export function denyNetworkToCode(): iam.PolicyStatement {
  return new iam.PolicyStatement({
    effect: iam.Effect.DENY,
    actions: ['ec2:*'],
    resources: ['*'],
    conditions: { Null: { 'lambda:SourceFunctionArn': 'false' } },
  });
}

/** What a scheduled check reads beyond its clusters. IAM has no resource type for these. */
export function checkStatements(stack: Stack): iam.PolicyStatement[] {
  return [
    new iam.PolicyStatement({
      actions: [
        'autoscaling:DescribeAutoScalingGroups',
        'cloudformation:ListStacks',
        'ecs:ListClusters',
      ],
      resources: ['*'],
      conditions: onlyInRegion(stack),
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

/** A service that is short of tasks is given longer while a group is launching hosts for it. */
export function steeringStatements(): iam.PolicyStatement[] {
  return [
    new iam.PolicyStatement({
      actions: ['autoscaling:DescribeAutoScalingGroups', 'autoscaling:DescribeWarmPool'],
      resources: ['*'],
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
        'autoscaling:DescribeScalingActivities',
        'autoscaling:DescribeWarmPool',
        'ecs:ListClusters',
      ],
      resources: ['*'],
    }),
    // It has none for this either, which tells how much room a displaced service needs.
    new iam.PolicyStatement({
      actions: ['ecs:DescribeTaskDefinition'],
      resources: ['*'],
      conditions: onlyInRegion(stack),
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
        'autoscaling:PutWarmPool',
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
        'ecs:GetTaskProtection',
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
