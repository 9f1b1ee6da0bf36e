// What runs tasks on a cluster, and which capacity it asks for.
import { isDeepStrictEqual } from 'node:util';
import {
  CfnResource,
  Stack,
  Token,
  aws_ecs as ecs,
  aws_events as events,
  aws_scheduler as scheduler,
} from 'aws-cdk-lib';
import { IConstruct } from 'constructs';
import { propertyOverrides } from './rendered';
import { Strategy } from './strategy';
import { TargetCluster } from './target-cluster';
import { perStage } from './tree';

export type Demand =
  | { readonly kind: 'providers'; readonly names: string[] }
  /** The cluster's default strategy. */
  | { readonly kind: 'default' }
  /** Launch type EC2: any host of the cluster. */
  | { readonly kind: 'hosts' }
  | { readonly kind: 'daemon' }
  /** Launch type FARGATE or EXTERNAL, which needs no provider. */
  | { readonly kind: 'nothing' }
  | { readonly kind: 'unknown' };

export interface User {
  readonly resource: CfnResource;
  readonly demand: Demand;
}

interface Steering {
  readonly service: IConstruct;
  readonly clusterName: string;
  readonly strategy: Strategy;
}

/** The resources of `ServiceCapacityProviderStrategy`. */
export const steeringIn = perStage(() => new Map<CfnResource, Steering>());

export function asUserOf(target: TargetCluster, resource: IConstruct): User | undefined {
  if (!(resource instanceof CfnResource)) return undefined;
  const demand = demandOf(resource, target);
  return demand && { resource, demand };
}

function demandOf(resource: CfnResource, target: TargetCluster): Demand | undefined {
  if (resource instanceof ecs.CfnService || resource instanceof ecs.CfnTaskSet) {
    return target.isNamedBy(resource, resource.cluster ?? 'default')
      ? demandOfService(resource)
      : undefined;
  }
  if (resource instanceof events.CfnRule)
    return demandOfLauncher(resource, resource.targets, target);
  if (resource instanceof scheduler.CfnSchedule) {
    return demandOfLauncher(resource, [resource.target], target);
  }
  const steering = resource.cfnResourceType.startsWith('Custom::')
    ? steeringIn(resource).get(resource)
    : undefined;
  return steering && target.isNamedBy(resource, steering.clusterName)
    ? demandFrom(steering.strategy, undefined)
    : undefined;
}

function demandOfService(service: ecs.CfnService | ecs.CfnTaskSet): Demand {
  // Deleting LaunchType by an override is the usual way to put an Ec2Service on the default.
  const { SchedulingStrategy, CapacityProviderStrategy, LaunchType } = {
    SchedulingStrategy: (service as Partial<ecs.CfnService>).schedulingStrategy,
    CapacityProviderStrategy: (service as Partial<ecs.CfnService>).capacityProviderStrategy,
    LaunchType: service.launchType,
    ...propertyOverrides(service),
  };
  if (SchedulingStrategy === 'DAEMON') return { kind: 'daemon' };
  return demandFrom(CapacityProviderStrategy, LaunchType);
}

function demandFrom(strategy: unknown, launchType: unknown): Demand {
  if (Token.isUnresolved(strategy) || Token.isUnresolved(launchType)) return { kind: 'unknown' };
  if (Array.isArray(strategy) && strategy.length > 0) {
    const names = strategy.map(
      (item: Record<string, unknown>) => item.capacityProvider ?? item.CapacityProvider,
    );
    return names.every((name) => typeof name === 'string')
      ? { kind: 'providers', names }
      : { kind: 'unknown' };
  }
  if (launchType === undefined) return { kind: 'default' };
  return { kind: launchType === 'FARGATE' || launchType === 'EXTERNAL' ? 'nothing' : 'hosts' };
}

interface LaunchTarget {
  readonly arn?: unknown;
  readonly ecsParameters?: { readonly launchType?: unknown };
}

/** Targets are lazy values, and resolved references can be compared only within one stack. */
function demandOfLauncher(
  launcher: CfnResource,
  targets: unknown,
  cluster: TargetCluster,
): Demand | undefined {
  const { stack } = launcher;
  if (stack !== Stack.of(cluster.scope)) return undefined;
  const resolved: unknown = stack.resolve(targets);
  const launches = (Array.isArray(resolved) ? (resolved as LaunchTarget[]) : []).filter(({ arn }) =>
    isDeepStrictEqual(arn, stack.resolve(cluster.arn)),
  );
  if (launches.length === 0) return undefined;
  const onFargate = launches.every(({ ecsParameters }) => ecsParameters?.launchType === 'FARGATE');
  return { kind: onFargate ? 'nothing' : 'unknown' };
}
