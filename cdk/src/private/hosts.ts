import {
  Annotations,
  aws_autoscaling as autoscaling,
  aws_ec2 as ec2,
  aws_ecs as ecs,
  aws_iam as iam,
} from 'aws-cdk-lib';
import { TargetCluster } from './target-cluster';
import { topLevelStackOf } from './tree';

const WARNING = 'cdk-cluster-capacity-providers';

/** Two constructs may hold one provider, but its hosts are set up once, for one cluster. */
const joinedClusters = new WeakMap<ecs.AsgCapacityProvider, TargetCluster>();

/** Gives the provider's hosts the user data and permissions that stock CDK would. */
export function joinHosts(
  target: TargetCluster,
  provider: ecs.AsgCapacityProvider,
  options: ecs.AddAutoScalingGroupCapacityOptions,
): void {
  const joined = joinedClusters.get(provider);
  if (joined) {
    if (joined.name === target.name) return;
    throw new Error(
      `${target.scope.node.path}: the hosts of ${provider.node.path} already join another ` +
        `cluster, through ${joined.scope.node.path}. Give each cluster a provider of its own.`,
    );
  }
  joinedClusters.set(provider, target);

  // Typed as an owned group, but CDK also accepts an imported one.
  const group: autoscaling.IAutoScalingGroup = provider.autoScalingGroup;
  if (!(group instanceof autoscaling.AutoScalingGroup)) {
    Annotations.of(target.scope).addWarningV2(
      `${WARNING}:importedGroup`,
      `The group of ${provider.node.path} is imported, so host set-up was skipped. Its own user ` +
        'data and role must join its hosts to the cluster.',
    );
    return;
  }
  checkPlacement(target, group);
  if (target.owned) {
    target.owned.addAsgCapacityProvider(provider, options);
  } else {
    joinImportedCluster(target, provider, options);
  }
}

/** `Ec2Service` refuses a cluster that has no hosts CDK knows of, and there is no setter. */
export function declareEc2Capacity(cluster: ecs.ICluster): void {
  Object.defineProperty(cluster, 'hasEc2Capacity', { value: true, configurable: true });
}

/** The group's stack counts, not the provider's: it refers to the cluster, and owns the hosts. */
function checkPlacement(
  { scope, owned }: TargetCluster,
  group: autoscaling.AutoScalingGroup,
): void {
  const stack = topLevelStackOf(scope);
  if (topLevelStackOf(group) === stack) return;
  const mend = `Create the provider and the construct in the group's stack, ${group.stack.node.path}.`;
  if (owned && topLevelStackOf(owned) === stack) {
    throw new Error(
      `${scope.node.path}: the cluster's stack and the group's would depend on each other. ${mend}`,
    );
  }
  Annotations.of(scope).addWarningV2(
    `${WARNING}:groupInAnotherStack`,
    `${group.node.path} is in another stack, so by default it is not drained. ${mend}`,
  );
}

function joinImportedCluster(
  target: TargetCluster,
  provider: ecs.AsgCapacityProvider,
  options: ecs.AddAutoScalingGroupCapacityOptions,
): void {
  const group = provider.autoScalingGroup;
  const drainsSpot = Boolean(group.spotPrice && options.spotInstanceDraining);
  if (group.osType === ec2.OperatingSystemType.WINDOWS) {
    group.addUserData(...windowsUserData(target.name, drainsSpot));
  } else if (provider.machineImageType === ecs.MachineImageType.BOTTLEROCKET) {
    group.addUserData('[settings.ecs]', `cluster = "${target.name}"`);
    for (const name of BOTTLEROCKET_POLICIES) {
      group.role.addManagedPolicy(iam.ManagedPolicy.fromAwsManagedPolicyName(name));
    }
  } else {
    group.addUserData(...linuxUserData(target.name, drainsSpot));
  }
  for (const statement of agentStatements(target.arn)) {
    group.addToRolePolicy(new iam.PolicyStatement(statement));
  }

  if (provider.enableManagedDraining === false && !provider.enableManagedTerminationProtection) {
    Annotations.of(target.scope).addWarningV2(
      `${WARNING}:noDrainHook`,
      `Scale-in will stop the tasks of ${provider.node.path} without draining: CDK's drain hook ` +
        'is not available on an imported cluster. Set enableManagedDraining to true.',
    );
  }
}

const BOTTLEROCKET_POLICIES = [
  'AmazonSSMManagedInstanceCore',
  'service-role/AmazonEC2ContainerServiceforEC2Role',
];

function linuxUserData(clusterName: string, drainsSpot: boolean): string[] {
  const set = (name: string, value: string): string =>
    `echo ${name}=${value} >> /etc/ecs/ecs.config`;
  return [
    set('ECS_CLUSTER', clusterName),
    ...(drainsSpot ? [set('ECS_ENABLE_SPOT_INSTANCE_DRAINING', 'true')] : []),
  ];
}

function windowsUserData(clusterName: string, drainsSpot: boolean): string[] {
  const set = (name: string, quotedValue: string): string =>
    `[Environment]::SetEnvironmentVariable("${name}", ${quotedValue}, "Machine")`;
  return [
    String.raw`Remove-Item -Recurse C:\ProgramData\Amazon\ECS\Cache`,
    'Import-Module ECSTools',
    set('ECS_CLUSTER', `"${clusterName}"`),
    set('ECS_ENABLE_AWSLOGS_EXECUTIONROLE_OVERRIDE', '"true"'),
    set('ECS_AVAILABLE_LOGGING_DRIVERS', `'["json-file","awslogs"]'`),
    ...(drainsSpot ? [set('ECS_ENABLE_SPOT_INSTANCE_DRAINING', '"true"')] : []),
    `Initialize-ECSAgent -Cluster '${clusterName}'`,
  ];
}

function agentStatements(clusterArn: string): iam.PolicyStatementProps[] {
  return [
    {
      actions: ['ecs:DeregisterContainerInstance', 'ecs:RegisterContainerInstance', 'ecs:Submit*'],
      resources: [clusterArn],
    },
    {
      actions: ['ecs:Poll', 'ecs:StartTelemetrySession'],
      resources: ['*'],
      conditions: { ArnEquals: { 'ecs:cluster': clusterArn } },
    },
    {
      actions: [
        'ecs:DiscoverPollEndpoint',
        'ecr:GetAuthorizationToken',
        'logs:CreateLogStream',
        'logs:PutLogEvents',
      ],
      resources: ['*'],
    },
  ];
}
