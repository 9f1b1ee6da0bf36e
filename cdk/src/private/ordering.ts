import { isDeepStrictEqual } from 'node:util';
import {
  Annotations,
  Aspects,
  CfnResource,
  Stack,
  aws_ecs as ecs,
  aws_events as events,
  aws_scheduler as scheduler,
} from 'aws-cdk-lib';
import { IConstruct } from 'constructs';
import { ServiceCapacityProviderStrategy } from '../service-capacity-provider-strategy';
import { TargetCluster } from './target-cluster';
import { stageOf, topLevelStackOf } from './tree';

/** Asked during synthesis, when the app is complete. */
interface Exemptions {
  /** Stacks that share a cluster deploy independently. */
  readonly bringsOwnProviders: (stack: Stack) => boolean;
  /** What the resource refers to. A nested stack that holds any of it is deployed first. */
  readonly referenced: () => IConstruct[];
}

/**
 * Makes whatever runs tasks on the cluster depend on `resource`: created after the providers are
 * attached, and deleted before they drain.
 */
export function orderUsersAfter(
  resource: CfnResource,
  target: TargetCluster,
  { bringsOwnProviders, referenced }: Exemptions,
): void {
  const stack = Stack.of(resource);
  const topLevelStack = topLevelStackOf(resource);
  const usersInOtherStacks = new Set<IConstruct>();

  Aspects.of(stageOf(resource)).add({
    visit(user: IConstruct): void {
      if (!usesCluster(user, target)) return;
      const userStack = Stack.of(user);
      if (userStack !== stack && bringsOwnProviders(userStack)) return;
      if (topLevelStackOf(user) !== topLevelStack) {
        usersInOtherStacks.add(user);
      } else if (isInEarlierNestedStack(user, resource, referenced())) {
        warnOfUnordered(user, resource);
      } else {
        user.node.addDependency(resource);
      }
    },
  });

  // References become dependencies between stacks only after aspects have run, so validation is the
  // first moment at which one more can be added without risking a cycle.
  resource.node.addValidation({
    validate(): string[] {
      for (const user of usersInOtherStacks) {
        const userStack = topLevelStackOf(user);
        if (dependsOn(topLevelStack, userStack)) {
          warnOfUnordered(user, resource);
        } else {
          userStack.addStackDependency(topLevelStack, `${user.node.path} needs capacity providers`);
        }
      }
      return [];
    },
  });
}

function usesCluster(construct: IConstruct, target: TargetCluster): boolean {
  if (construct instanceof ecs.CfnService || construct instanceof ecs.CfnTaskSet) {
    return target.isNamedBy(construct, construct.cluster ?? 'default');
  }
  if (construct instanceof ServiceCapacityProviderStrategy) {
    return target.isNamedBy(construct, construct.cluster.clusterName);
  }
  if (construct instanceof events.CfnRule) {
    return launchesTasks(construct, construct.targets, target);
  }
  if (construct instanceof scheduler.CfnSchedule) {
    return launchesTasks(construct, [construct.target], target);
  }
  return false;
}

/** Targets are lazy values, and resolved references can be compared only within one stack. */
function launchesTasks(launcher: IConstruct, targets: unknown, target: TargetCluster): boolean {
  const stack = Stack.of(launcher);
  if (stack !== Stack.of(target.scope)) return false;
  const resolved: unknown = stack.resolve(targets);
  return (
    Array.isArray(resolved) &&
    resolved.some((item: { arn?: unknown }) =>
      isDeepStrictEqual(item.arn, stack.resolve(target.arn)),
    )
  );
}

function isInEarlierNestedStack(
  user: IConstruct,
  resource: IConstruct,
  referenced: IConstruct[],
): boolean {
  return user.node.scopes
    .filter((ancestor) => Stack.isStack(ancestor) && !resource.node.scopes.includes(ancestor))
    .some((stack) => referenced.some((construct) => construct.node.scopes.includes(stack)));
}

function dependsOn(stack: Stack, other: Stack): boolean {
  return stack.dependencies.some((next) => next === other || dependsOn(next, other));
}

function warnOfUnordered(user: IConstruct, resource: IConstruct): void {
  Annotations.of(user).addWarningV2(
    'cdk-cluster-capacity-providers:deployedFirst',
    `This can't wait for ${resource.node.path}, whose stack is deployed after this one. If it ` +
      'needs those providers, move it to that stack or a later one.',
  );
}
