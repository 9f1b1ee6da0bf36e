import { Aspects, aws_ecs as ecs } from 'aws-cdk-lib';
import { IConstruct } from 'constructs';
import { HandOver } from '../options';
import { clusterScopedProviders } from './compat';
import { ProviderList } from './provider-list';
import { Strategy } from './strategy';
import { TargetCluster } from './target-cluster';
import { findInStage, stageOf } from './tree';

type Association = ecs.CfnClusterCapacityProviderAssociations;

const HAND_OVER_STEPS = [
  'If it was never deployed, remove it: add providers and the default strategy to this ' +
    'construct, not to the cluster.',
  'If it is deployed, deleting it would detach every provider. Leave the calls on the cluster as ' +
    'they are, and hand over in three deploys:',
  '  1. handOver: HandOver.RETAIN keeps the providers attached when the native resource goes.',
  '  2. handOver: HandOver.ADOPT removes the native resource and adopts its providers.',
  '  3. handOver: HandOver.DONE drains the providers when their groups are deleted.',
].join('\n');

/**
 * Keeps CDK from declaring a native association for a provider that we just added to its cluster.
 *
 * The name moves to the cluster's list for Managed Instances, if it has one. So an association
 * appears exactly when the app asks the cluster itself for it, whether before or after our call.
 */
export function keepOutOfNativeAssociation(cluster: ecs.Cluster, providerName: string): void {
  const index = cluster.capacityProviderNames.indexOf(providerName);
  if (index >= 0) {
    cluster.capacityProviderNames.splice(index, 1);
    clusterScopedProviders(cluster).push(providerName);
  }
}

/** Retains or removes the native association, which CDK makes only during synthesis. */
export function applyHandOver(target: TargetCluster, handOver: HandOver): void {
  Aspects.of(stageOf(target.scope)).add({
    visit(construct: IConstruct): void {
      if (!isAssociationOf(target, construct)) return;
      if (handOver === HandOver.RETAIN) {
        // Overrides, so that a removal policy for the whole app can't undo them.
        construct.addOverride('DeletionPolicy', 'Retain');
        construct.addOverride('UpdateReplacePolicy', 'Retain');
      } else if (isGenerated(target, construct)) {
        target.owned?.node.tryRemoveChild(construct.node.id);
      }
    },
  });
}

/** Faults of native associations that are still there, at any stage but the first. */
export function competitorFaults(target: TargetCluster, handOver?: HandOver): string[] {
  return associationsOf(target).map((association) => {
    const fault = `${association.node.path} is a native association for the same cluster.`;
    if (handOver === undefined) return `${fault}\n${HAND_OVER_STEPS}`;
    return ecs.Cluster.isCluster(association.node.scope)
      ? `${fault} Pass the cluster that declares it, not an import of that cluster.`
      : `${fault} Once HandOver.RETAIN is deployed, delete it from the app and give its ` +
          'providers and default strategy to this construct.';
  });
}

/** The first stage must leave the native association as it was deployed. */
export function retainFaults(
  target: TargetCluster,
  providers: string[],
  strategy: Strategy,
): string[] {
  const associations = associationsOf(target);
  if (associations.length === 0) {
    return [
      'HandOver.RETAIN found no native association for this cluster in the app. Put back what ' +
        'declared it, or remove handOver if none is deployed.',
    ];
  }
  if (!target.owned || !associations.some((found) => isGenerated(target, found))) return [];

  const native = new ProviderList()
    .add(target.owned.capacityProviderNames)
    .add(clusterScopedProviders(target.owned));
  if (strategy.length === 0 && providers.every((name) => native.has(name))) return [];
  return [
    'HandOver.RETAIN deploys only the native association, which lacks a provider or the default ' +
      'strategy given to this construct. Keep them on the cluster until HandOver.ADOPT.',
  ];
}

function associationsOf(target: TargetCluster): Association[] {
  return findInStage(target.scope, ecs.CfnClusterCapacityProviderAssociations).filter((found) =>
    isAssociationOf(target, found),
  );
}

function isAssociationOf(target: TargetCluster, construct: IConstruct): construct is Association {
  return (
    construct instanceof ecs.CfnClusterCapacityProviderAssociations &&
    target.isNamedBy(construct, construct.cluster)
  );
}

/** CDK's own is a child of the cluster, with the cluster's id. */
function isGenerated({ owned }: TargetCluster, association: Association): boolean {
  return association.node.scope === owned && association.node.id === owned?.node.id;
}
