// What differs between the oldest supported aws-cdk-lib, which this is compiled against, and later ones.
import * as cdk from 'aws-cdk-lib';
import { CfnResource, Stack, aws_ecs as ecs } from 'aws-cdk-lib';
import { IConstruct } from 'constructs';

export interface ManagedInstancesProvider extends IConstruct {
  readonly capacityProviderName: string;
  bind(cluster: ecs.ICluster): void;
}

export function isManagedInstancesProvider(found: IConstruct): found is ManagedInstancesProvider {
  const { ManagedInstancesCapacityProvider: type } = ecs as {
    ManagedInstancesCapacityProvider?: new (...args: never[]) => IConstruct;
  };
  return type !== undefined && found instanceof type;
}

/** The cluster's own list of providers that need no association. Older clusters keep none. */
export function clusterScopedProviders(cluster: ecs.Cluster | undefined): string[] {
  const later = cluster as { clusterScopedCapacityProviderNames?: string[] } | undefined;
  return later?.clusterScopedCapacityProviderNames ?? [];
}

/** Later versions rename a method, and print a warning for each call by the old name. */
function callRenamed(target: object, newName: string, oldName: string, ...args: unknown[]): void {
  const methods = target as Record<string, (...args: unknown[]) => void>;
  methods[newName in target ? newName : oldName](...args);
}

export function addStackDependency(later: Stack, earlier: Stack, reason: string): void {
  callRenamed(later, 'addStackDependency', 'addDependency', earlier, reason);
}

export function removeResourceDependency(later: CfnResource, earlier: CfnResource): void {
  callRenamed(later, 'removeResourceDependency', 'removeDependency', earlier);
}

/** Tells cdk-nag why a rule doesn't apply. Version 2 reads the template, and 3 asks CDK. */
export function acknowledgeRule(construct: IConstruct, id: string, reason: string): void {
  (construct.node.defaultChild as CfnResource | undefined)?.addMetadata('cdk_nag', {
    rules_to_suppress: [{ id, reason }],
  });
  const { Validations } = cdk as {
    Validations?: { of(scope: IConstruct): { acknowledge?(rule: object): void } };
  };
  Validations?.of(construct).acknowledge?.({ id, reason });
}
