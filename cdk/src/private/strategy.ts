import { Stack, aws_ecs as ecs } from 'aws-cdk-lib';
import { FARGATE_PROVIDERS, nameFaults, providerIdentity } from './names';
import { isKnown, rangeFaults } from './range';

export const MAX_PROVIDERS = 20;

export type Strategy = readonly ecs.CapacityProviderStrategy[];

export function renderStrategy(strategy: Strategy): object[] | undefined {
  if (strategy.length === 0) return undefined;
  return strategy.map((item) => ({
    CapacityProvider: item.capacityProvider.trim(),
    Weight: item.weight,
    Base: item.base,
  }));
}

/** What the function would refuse in this strategy, as far as synthesis can tell. */
export function strategyFaults(stack: Stack, property: string, strategy: Strategy): string[] {
  const faults = strategy.flatMap((item, index) => {
    const path = `${property}[${index}]`;
    return [
      ...nameFaults(stack, `${path}.capacityProvider`, 'capacity-provider', item.capacityProvider),
      ...rangeFaults(`${path}.weight`, item.weight, 0, 1000),
      ...rangeFaults(`${path}.base`, item.base, 0, 100000),
    ];
  });
  if (strategy.length > MAX_PROVIDERS) {
    faults.push(`${property} has ${strategy.length} items. ECS allows ${MAX_PROVIDERS}.`);
  }
  if (strategy.filter((item) => isKnown(item.base) && item.base > 0).length > 1) {
    faults.push(`${property} gives a base to more than one item. Keep one.`);
  }
  if (weighsNothing(strategy)) {
    faults.push(`${property} has only weights of 0. Give an item a weight of 1 or more.`);
  }

  const providers = strategy.flatMap((item) => providerIdentity(item.capacityProvider) ?? []);
  for (const repeated of new Set(providers.filter((name, at) => providers.indexOf(name) < at))) {
    faults.push(`${property} names '${repeated}' more than once. Merge those items.`);
  }
  const fargateCount = providers.filter((name) => FARGATE_PROVIDERS.includes(name)).length;
  if (fargateCount > 0 && fargateCount < providers.length) {
    faults.push(`${property} mixes Fargate with other providers. Use one kind.`);
  }
  return faults;
}

/** An omitted weight is 0, except in a lone item, to which the function gives weight 1. */
function weighsNothing(strategy: Strategy): boolean {
  if (strategy.length === 1) return strategy[0].weight === 0;
  return strategy.length > 1 && strategy.every((item) => (item.weight ?? 0) === 0);
}
