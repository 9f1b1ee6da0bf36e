import './offline';
import assert from 'node:assert/strict';
import {
  App,
  AppProps,
  Aspects,
  CfnElement,
  CfnResource,
  RemovalPolicy,
  Stack,
  Stage,
  aws_autoscaling as autoscaling,
  aws_ec2 as ec2,
  aws_ecs as ecs,
  aws_iam as iam,
} from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { Construct, IConstruct } from 'constructs';

export const OURS = 'Custom::ClusterCapacityProviders';
export const NATIVE = 'AWS::ECS::ClusterCapacityProviderAssociations';
export const ENV = { account: '123456789012', region: 'us-east-1' };

export interface Resource {
  Type: string;
  Properties: Record<string, unknown>;
  DependsOn?: string[];
  DeletionPolicy?: string;
  UpdateReplacePolicy?: string;
  UpdatePolicy?: Record<string, unknown>;
}

export function newStack(appProps: AppProps = {}): Stack {
  const context = { '@aws-cdk/core:enablePartitionLiterals': true, ...appProps.context };
  return new Stack(new App({ ...appProps, context }), 'Stack', { env: ENV });
}

export function siblingOf(stack: Stack, id: string, env = ENV): Stack {
  return new Stack(Stage.of(stack), id, { env });
}

export function ownedCluster(stack: Stack, props: ecs.ClusterProps = {}): ecs.Cluster {
  const vpc = props.vpc ?? new ec2.Vpc(stack, 'Vpc', { maxAzs: 1 });
  return new ecs.Cluster(stack, 'Cluster', { ...props, vpc });
}

export function importedCluster(
  stack: Stack,
  clusterName = 'shared',
  id = 'Imported',
): ecs.ICluster {
  const vpc = ec2.Vpc.fromVpcAttributes(stack, `${id}Vpc`, {
    vpcId: 'vpc-0123456789abcdef0',
    availabilityZones: ['us-east-1a'],
    privateSubnetIds: ['subnet-0123456789abcdef0'],
    privateSubnetRouteTableIds: ['rtb-0123456789abcdef0'],
  });
  return ecs.Cluster.fromClusterAttributes(stack, id, { clusterName, vpc });
}

export function hostGroup(
  scope: Construct,
  vpc: ec2.IVpc,
  props: Partial<autoscaling.AutoScalingGroupProps> = {},
): autoscaling.AutoScalingGroup {
  return new autoscaling.AutoScalingGroup(scope, 'Group', {
    vpc,
    instanceType: new ec2.InstanceType('t3.small'),
    machineImage: ecs.EcsOptimizedImage.amazonLinux2023(),
    ...props,
  });
}

export function asgProvider(
  scope: Construct,
  vpc: ec2.IVpc,
  props: Partial<ecs.AsgCapacityProviderProps> = {},
  groupProps: Partial<autoscaling.AutoScalingGroupProps> = {},
): ecs.AsgCapacityProvider {
  const autoScalingGroup = hostGroup(scope, vpc, groupProps);
  return new ecs.AsgCapacityProvider(scope, 'Provider', { autoScalingGroup, ...props });
}

export function ec2TaskDefinition(scope: Construct, id: string): ecs.Ec2TaskDefinition {
  const taskDefinition = new ecs.Ec2TaskDefinition(scope, id);
  taskDefinition.addContainer('App', {
    image: ecs.ContainerImage.fromRegistry('app'),
    memoryLimitMiB: 128,
  });
  return taskDefinition;
}

export function ec2Service(
  scope: Construct,
  cluster: ecs.ICluster,
  props: Partial<ecs.Ec2ServiceProps> = {},
): ecs.Ec2Service {
  const taskDefinition = ec2TaskDefinition(scope, 'Task');
  return new ecs.Ec2Service(scope, 'Service', { cluster, taskDefinition, ...props });
}

/** The synthesized resources by logical id. Synthesis also fails on a dependency cycle. */
export function resources(stack: Stack, type?: string): Record<string, Resource> {
  const all = (Template.fromStack(stack).toJSON().Resources ?? {}) as Record<string, Resource>;
  return Object.fromEntries(
    Object.entries(all).filter(([, found]) => !type || found.Type === type),
  );
}

export function only(stack: Stack, type: string): Resource {
  const found = Object.values(resources(stack, type));
  assert.equal(found.length, 1, `resources of type ${type}`);
  return found[0];
}

export function logicalId(construct: IConstruct): string {
  const stack = Stack.of(construct);
  return stack.resolve(stack.getLogicalId(construct.node.defaultChild as CfnElement)) as string;
}

export function assertDependsOn(resource: Resource, ids: string[]): void {
  assert.notEqual(ids.length, 0);
  const missing = ids.filter((id) => !resource.DependsOn?.includes(id));
  assert.deepEqual(missing, []);
}

export function assertRefused(stack: Stack, message: RegExp): void {
  assert.throws(() => Template.fromStack(stack), message);
}

export function assertWarns(stack: Stack, pattern: string): void {
  Annotations.fromStack(stack).hasWarning('*', Match.stringLikeRegexp(pattern));
}

export function assertNoWarning(stack: Stack, pattern: string): void {
  Annotations.fromStack(stack).hasNoWarning('*', Match.stringLikeRegexp(pattern));
}

/** Whether the resource with id `later` waits for `earlier`, directly or through others. */
export function waitsFor(stack: Stack, later: string, earlier: string): boolean {
  const all = resources(stack);
  assert.ok(later in all && earlier in all, `${later} and ${earlier} are in the template`);
  const seen = new Set([later]);
  for (const id of seen) {
    const text = JSON.stringify([all[id].Properties, all[id].DependsOn]);
    for (const other of Object.keys(all)) if (text.includes(`"${other}"`)) seen.add(other);
  }
  return seen.has(earlier);
}

export function idsOf(stack: Stack, type: string): string[] {
  return Object.keys(resources(stack, type));
}

/** What `RemovalPolicies.of(scope)` does in later versions of CDK. */
export function applyRemovalPolicy(scope: IConstruct, policy: RemovalPolicy): void {
  Aspects.of(scope).add({
    visit(construct) {
      if (construct instanceof CfnResource) construct.applyRemovalPolicy(policy);
    },
  });
}

export function fargateService(
  scope: Construct,
  cluster: ecs.ICluster,
  props: Partial<ecs.FargateServiceProps> = {},
): ecs.FargateService {
  const taskDefinition = new ecs.FargateTaskDefinition(scope, 'FargateTask');
  taskDefinition.addContainer('App', { image: ecs.ContainerImage.fromRegistry('app') });
  return new ecs.FargateService(scope, 'FargateService', { cluster, taskDefinition, ...props });
}

export function on(capacityProvider: string): {
  capacityProviderStrategies: ecs.CapacityProviderStrategy[];
} {
  return { capacityProviderStrategies: [{ capacityProvider, weight: 1 }] };
}

/** The feature flag that every new app has. Without it, groups get launch configurations. */
export const WITH_LAUNCH_TEMPLATES = {
  context: { '@aws-cdk/aws-autoscaling:generateLaunchTemplateInsteadOfLaunchConfig': true },
};

export function launchTemplate(
  scope: Construct,
  props: ec2.LaunchTemplateProps = {},
): ec2.LaunchTemplate {
  return new ec2.LaunchTemplate(scope, 'Template', {
    instanceType: new ec2.InstanceType('t3.small'),
    machineImage: ecs.EcsOptimizedImage.amazonLinux2023(),
    userData: ec2.UserData.forLinux(),
    role: new iam.Role(scope, 'HostRole', {
      assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com'),
    }),
    ...props,
  });
}

/** Properties for `hostGroup` that make way for a launch template. */
export const NO_IMAGE = { instanceType: undefined, machineImage: undefined };
