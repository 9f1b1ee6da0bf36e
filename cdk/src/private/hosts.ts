import {
  Duration,
  Stack,
  aws_autoscaling as autoscaling,
  aws_ec2 as ec2,
  aws_ecs as ecs,
} from 'aws-cdk-lib';
import { AddCapacityOptions } from '../capacity-options';
import { TargetCluster } from './target-cluster';
import { deployTogether } from './tree';
import { warn } from './warn';

/**
 * Two constructs may hold one provider, and two groups may share a launch template's user data.
 * Each joins one cluster.
 */
const joinedClusters = new WeakMap<ecs.AsgCapacityProvider | ec2.UserData, TargetCluster>();

/** Has stock CDK give the provider's hosts their user data and permissions. */
export function joinHosts(
  target: TargetCluster,
  provider: ecs.AsgCapacityProvider,
  options: ecs.AddAutoScalingGroupCapacityOptions,
): void {
  if (!joinsFirst(target, provider, provider)) return;
  const group = declaredGroupOf(provider);
  if (!group) {
    warn(
      target.scope,
      'importedGroup',
      `The group of ${provider.node.path} is imported, so host set-up was skipped. Its own user ` +
        'data and role must join its hosts to the cluster.',
    );
    return;
  }
  checkPlacement(target, group);

  // Bottlerocket's user data is TOML, in which a second [settings.ecs] is an error.
  const skipsUserData =
    !joinsFirst(target, provider, group.userData) &&
    provider.machineImageType === ecs.MachineImageType.BOTTLEROCKET;
  if (skipsUserData) group.addUserData = () => undefined;
  if (target.owned) {
    target.owned.addAsgCapacityProvider(provider, options);
  } else {
    joinImportedCluster(target, provider, options);
  }
  if (skipsUserData) Reflect.deleteProperty(group, 'addUserData');
}

/** The provider's group is typed as a declared one, but CDK also accepts an import. */
export function declaredGroupOf(
  provider: ecs.AsgCapacityProvider,
): autoscaling.AutoScalingGroup | undefined {
  const group: autoscaling.IAutoScalingGroup = provider.autoScalingGroup;
  return group instanceof autoscaling.AutoScalingGroup ? group : undefined;
}

/** `Ec2Service` refuses a cluster that has no hosts CDK knows of, and there is no setter. */
export function declareEc2Capacity(cluster: ecs.ICluster): void {
  Object.defineProperty(cluster, 'hasEc2Capacity', { value: true, configurable: true });
}

/** The group that `Cluster.addCapacity` would make, under the same logical ids where it can be. */
export function createGroup(
  { scope, cluster, owned }: TargetCluster,
  id: string,
  options: AddCapacityOptions,
): { group: autoscaling.AutoScalingGroup; machineImageType: ecs.MachineImageType } {
  const { BOTTLEROCKET, AMAZON_LINUX_2 } = ecs.MachineImageType;
  const machineImage =
    options.machineImage ??
    (options.machineImageType === BOTTLEROCKET
      ? new ecs.BottleRocketImage({ architecture: options.instanceType.architecture })
      : ecs.EcsOptimizedImage.amazonLinux2());
  const group = new autoscaling.AutoScalingGroup(
    owned?.stack === Stack.of(scope) ? owned : scope,
    id,
    {
      vpc: vpcOf(cluster),
      ...options,
      machineImage,
      updatePolicy: options.updatePolicy ?? autoscaling.UpdatePolicy.replacingUpdate(),
    },
  );
  // Load balancers reach tasks in bridge mode through the cluster's security groups.
  cluster.connections.addSecurityGroup(...group.connections.securityGroups);
  const inferred = ecs.BottleRocketImage.isBottleRocketImage(machineImage)
    ? BOTTLEROCKET
    : AMAZON_LINUX_2;
  return { group, machineImageType: options.machineImageType ?? inferred };
}

function vpcOf(cluster: ecs.ICluster): ec2.IVpc {
  try {
    return cluster.vpc;
  } catch {
    throw new Error(
      `addCapacity needs the VPC of ${cluster.node.path}. Import the cluster with ` +
        'Cluster.fromClusterAttributes, or make the group yourself and use addAsgCapacityProvider.',
    );
  }
}

function joinsFirst(
  target: TargetCluster,
  provider: ecs.AsgCapacityProvider,
  joiner: ecs.AsgCapacityProvider | ec2.UserData,
): boolean {
  const joined = joinedClusters.get(joiner);
  if (joined && joined.name !== target.name) {
    throw new Error(
      `${target.scope.node.path}: the hosts of ${provider.node.path} already join another ` +
        `cluster, through ${joined.scope.node.path}. Give each cluster a provider and user data of its own.`,
    );
  }
  joinedClusters.set(joiner, joined ?? target);
  return !joined;
}

/** The group's stack counts, not the provider's: it refers to the cluster, and owns the hosts. */
function checkPlacement(
  { scope, owned }: TargetCluster,
  group: autoscaling.AutoScalingGroup,
): void {
  if (deployTogether(group, scope)) return;
  const mend = `Create the provider and the construct in the group's stack, ${group.stack.node.path}.`;
  if (owned && deployTogether(owned, scope)) {
    throw new Error(
      `${scope.node.path}: the cluster's stack and the group's would depend on each other. ${mend}`,
    );
  }
  warn(
    scope,
    'groupInAnotherStack',
    `${group.node.path} is in another stack, so by default it is not drained. ${mend}`,
  );
}

/** Only a declared cluster can set hosts up, so one stands in, and never reaches a template. */
function joinImportedCluster(
  { scope, name, arn }: TargetCluster,
  provider: ecs.AsgCapacityProvider,
  options: ecs.AddAutoScalingGroupCapacityOptions,
): void {
  // Without a VPC it would make one.
  const standIn = new ecs.Cluster(scope, 'StandIn', { vpc: {} as ec2.IVpc });
  scope.node.tryRemoveChild(standIn.node.id);
  Object.defineProperties(standIn, { clusterName: { value: name }, clusterArn: { value: arn } });
  // A drain time of 0 leaves out CDK's drain hook, which managed draining has replaced.
  const withoutHook = { ...options, taskDrainTime: Duration.seconds(0) };
  standIn.addAsgCapacityProvider(provider, withoutHook);

  if (provider.enableManagedDraining === false && !provider.enableManagedTerminationProtection) {
    warn(
      scope,
      'noDrainHook',
      `Scale-in will stop the tasks of ${provider.node.path} without draining: CDK's drain hook ` +
        'is not added on an imported cluster. Set enableManagedDraining to true.',
    );
  }
}
