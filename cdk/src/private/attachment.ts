import { CfnResource, Stack, aws_ecs as ecs } from 'aws-cdk-lib';
import { IConstruct } from 'constructs';
import { ClusterCapacityProvidersProps } from '../cluster-capacity-providers-props';
import { clusterScopedProviders } from './compat';
import { ProviderList } from './provider-list';
import { Strategy } from './strategy';
import { TargetCluster } from './target-cluster';
import { findInStage, perStage } from './tree';
import { User, asUserOf } from './users';

/** Those of every `ClusterCapacityProviders` in the stage. */
export const attachmentsIn = perStage((): Attachment[] => []);

/** What one `ClusterCapacityProviders` attaches. Ask once the app is complete. */
export class Attachment {
  public readonly addedProviders: string[] = [];
  public ownStrategy: Strategy;

  constructor(
    public readonly scope: IConstruct,
    public readonly target: TargetCluster,
    public readonly props: ClusterCapacityProvidersProps,
  ) {
    this.ownStrategy = props.defaultCapacityProviderStrategy ?? [];
    attachmentsIn(scope).push(this);
  }

  /** The cluster whose own providers and strategy the construct takes over. */
  public get handedOverCluster(): ecs.Cluster | undefined {
    return this.props.handOver ? this.target.owned : undefined;
  }

  public providers(): ProviderList {
    // A strategy may name Managed Instances providers that were added to the cluster itself.
    const clusterScoped = this.strategy()
      .map((item) => item.capacityProvider)
      .filter((name) => clusterScopedProviders(this.target.owned).includes(name));
    return new ProviderList()
      .add(this.handedOverCluster?.capacityProviderNames ?? [])
      .add(this.props.capacityProviders ?? [])
      .add(this.addedProviders)
      .add(clusterScoped);
  }

  public strategy(): Strategy {
    if (this.ownStrategy.length > 0) return this.ownStrategy;
    return this.handedOverCluster?.defaultCapacityProviderStrategy ?? [];
  }

  /** Also those that came by name, or from the cluster in a hand-over. */
  public asgProviders(): ecs.AsgCapacityProvider[] {
    const providers = this.providers();
    // In another stack, a fixed name may be that of another account's provider.
    return findInStage(this.scope, ecs.AsgCapacityProvider).filter((provider) =>
      Stack.of(provider) === Stack.of(this.scope)
        ? providers.has(provider.capacityProviderName)
        : providers.names.includes(provider.capacityProviderName),
    );
  }

  public users(): User[] {
    return findInStage(this.scope, CfnResource).flatMap(
      (resource) => asUserOf(this.target, resource) ?? [],
    );
  }

  public othersOnCluster(): Attachment[] {
    return attachmentsIn(this.scope).filter(
      (other) => other !== this && this.target.isNamedBy(other.scope, other.target.name),
    );
  }
}
