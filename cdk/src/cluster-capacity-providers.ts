import {
  Annotations,
  Aspects,
  Lazy,
  Stack,
  aws_ecs as ecs,
  aws_lambda as lambda,
} from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { ClusterCapacityProvidersProps } from './cluster-capacity-providers-props';
import { HandOver, OnDelete } from './options';
import {
  CustomResource,
  DEFAULT_SERVICE_TIMEOUT_SECONDS,
  MAX_TIMEOUT_SECONDS,
  commonFaults,
} from './private/custom-resource';
import { declareEc2Capacity, joinHosts } from './private/hosts';
import { FARGATE_PROVIDERS, foreignArnFaults, nameOf } from './private/names';
import {
  applyHandOver,
  competitorFaults,
  keepOutOfNativeAssociation,
  retainFaults,
} from './private/native-association';
import { networkPathsOf } from './private/network';
import { orderUsersAfter } from './private/ordering';
import { ProviderList } from './private/provider-list';
import { isKnown, rangeFaults } from './private/range';
import { referenceIfDeclared, referencedBy } from './private/references';
import { Strategy, renderStrategy, strategyFaults } from './private/strategy';
import { TargetCluster, clusterFaults } from './private/target-cluster';
import { constructsInStageOf } from './private/tree';

const RESOURCE_TYPE = 'Custom::ClusterCapacityProviders';

/**
 * Attaches capacity providers to a cluster beside those of other stacks, and drains them when their
 * groups are deleted.
 *
 * Create it in the stack that declares the providers and their groups.
 */
export class ClusterCapacityProviders extends Construct {
  /** The cluster's name. It doesn't wait for the providers, so their user data may use it. */
  public readonly clusterName: string;

  /** The cluster's ARN. It doesn't wait for the providers, so their hosts' role may use it. */
  public readonly clusterArn: string;

  /**
   * What the last Create or Update left undone. CloudFormation shows it only through an output.
   *
   * Absent at `HandOver.RETAIN`.
   */
  public readonly notes?: string;

  /** The stack's function. Absent with `serviceToken`, and at `HandOver.RETAIN`. */
  public readonly handler?: lambda.Function;

  private readonly props: ClusterCapacityProvidersProps;
  private readonly target: TargetCluster;
  private readonly addedProviders: string[] = [];
  private readonly asgProviders: ecs.AsgCapacityProvider[] = [];
  private ownStrategy: Strategy;

  constructor(scope: Construct, id: string, props: ClusterCapacityProvidersProps) {
    super(scope, id);
    this.props = props;
    this.ownStrategy = props.defaultCapacityProviderStrategy ?? [];
    this.target = new TargetCluster(this, this.findCluster());
    this.clusterName = this.target.name;
    this.clusterArn = this.target.arn;

    if (props.enableFargateCapacityProviders) this.enableFargateCapacityProviders();
    this.noteEc2Capacity(props.capacityProviders ?? []);
    if (props.handOver) applyHandOver(this.target, props.handOver);
    if (props.handOver !== HandOver.RETAIN) {
      const resource = this.createMainResource();
      this.notes = resource.notes;
      this.handler = resource.handler;
    }
    if (props.cluster && !this.target.owned) {
      Annotations.of(this).addWarningV2(
        'cdk-cluster-capacity-providers:importedCluster',
        "If the imported cluster's owner has an AWS::ECS::ClusterCapacityProviderAssociations, " +
          'its next update will detach these providers, or fail because they are in use.',
      );
    }
    this.node.addValidation({ validate: () => this.faults() });
  }

  /** Attaches the provider, and sets its hosts up to join the cluster as stock CDK does. */
  public addAsgCapacityProvider(
    provider: ecs.AsgCapacityProvider,
    options: ecs.AddAutoScalingGroupCapacityOptions = {},
  ): void {
    const name = provider.capacityProviderName;
    const { owned } = this.target;
    const wasOnCluster = owned?.capacityProviderNames.includes(name);
    joinHosts(this.target, provider, options);
    if (owned && !wasOnCluster && !this.props.handOver) keepOutOfNativeAssociation(owned, name);
    this.asgProviders.push(provider);
    this.addCapacityProvider(name);
  }

  /** Creates the Managed Instances provider in the cluster, so that a strategy may name it. */
  public addManagedInstancesCapacityProvider(provider: ecs.ManagedInstancesCapacityProvider): void {
    if (this.target.owned) {
      this.target.owned.addManagedInstancesCapacityProvider(provider);
    } else {
      provider.bind(this.target.cluster);
    }
    this.addCapacityProvider(provider.capacityProviderName);
  }

  /** Attaches an existing provider. Its hosts are not set up. */
  public addCapacityProvider(nameOrArn: string): void {
    this.addedProviders.push(nameOrArn);
    this.noteEc2Capacity([nameOrArn]);
  }

  /** Attaches `FARGATE` and `FARGATE_SPOT`. */
  public enableFargateCapacityProviders(): void {
    this.addedProviders.push(...FARGATE_PROVIDERS);
  }

  /** Sets the cluster's default strategy, made of providers that this construct attaches. */
  public addDefaultCapacityProviderStrategy(strategy: ecs.CapacityProviderStrategy[]): void {
    if (this.ownStrategy.length > 0) {
      throw new Error(`${this.node.path}: the default strategy is already set. Set it once.`);
    }
    this.ownStrategy = strategy;
  }

  private findCluster(): ecs.ICluster {
    const { cluster, computeEnvironment, handOver } = this.props;
    if (cluster && !computeEnvironment) return cluster;
    if (cluster || !computeEnvironment) {
      throw new Error(`${this.node.path}: give exactly one of cluster and computeEnvironment.`);
    }
    if (handOver) {
      throw new Error(`${this.node.path}: handOver needs cluster, not computeEnvironment.`);
    }
    // The main resource waits for the hosts, so it can't be the one to tell them their cluster.
    const lookup = this.createResource('Lookup', {});
    return ecs.Cluster.fromClusterArn(this, 'Cluster', lookup.getAtt('ClusterArn').toString());
  }

  private createMainResource(): CustomResource {
    const { props } = this;
    const resource = this.createResource('Resource', {
      CapacityProviders: Lazy.uncachedAny({
        produce: () => this.providers().render(Stack.of(this)),
      }),
      DefaultCapacityProviderStrategy: Lazy.uncachedAny({
        produce: () => renderStrategy(this.strategy()),
      }),
      Adopt: props.handOver === HandOver.ADOPT ? true : props.adopt,
      OnDelete: props.onDelete ?? (props.handOver === HandOver.DONE ? OnDelete.AUTO : undefined),
      DrainTimeout: props.drainTimeout?.toSeconds(),
      OnDrainTimeout: props.onDrainTimeout,
      MoveServices: props.moveServices,
    });
    orderUsersAfter(resource, this.target, {
      bringsOwnProviders: (stack) =>
        this.othersOnCluster().some((other) => Stack.of(other) === stack),
      referenced: () => [this.clusterName, ...this.providers().names].flatMap(referencedBy),
    });
    // An aspect, because providers, routes and endpoints may all be added later.
    Aspects.of(resource).add({
      visit: () => {
        for (const provider of this.allAsgProviders()) {
          resource.node.addDependency(...networkPathsOf(provider.autoScalingGroup));
        }
      },
    });
    return resource;
  }

  private createResource(id: string, properties: Record<string, unknown>): CustomResource {
    const environment = this.props.computeEnvironment;
    return new CustomResource(this, id, {
      type: RESOURCE_TYPE,
      options: this.props,
      properties: {
        Cluster: environment
          ? environment.computeEnvironmentArn.trim()
          : referenceIfDeclared(Stack.of(this), 'cluster', this.target.name),
        ...properties,
      },
      policies: (stackFunction) => [
        stackFunction.drainingPolicy(),
        stackFunction.stackLookupPolicy(),
        environment
          ? stackFunction.batchPolicy(environment)
          : stackFunction.clusterPolicy(this.target.cluster),
      ],
    });
  }

  private noteEc2Capacity(providers: string[]): void {
    const names = new ProviderList().add(providers).names;
    if (names.some((name) => !FARGATE_PROVIDERS.includes(nameOf('capacity-provider', name)))) {
      declareEc2Capacity(this.target.cluster);
    }
  }

  /** The cluster whose own providers and strategy this construct takes over. */
  private handedOverCluster(): ecs.Cluster | undefined {
    return this.props.handOver ? this.target.owned : undefined;
  }

  private providers(): ProviderList {
    // A strategy may name Managed Instances providers that were added to the cluster itself.
    const clusterScoped = this.strategy()
      .map((item) => item.capacityProvider)
      .filter((name) => this.target.owned?.clusterScopedCapacityProviderNames.includes(name));
    return new ProviderList()
      .add(this.handedOverCluster()?.capacityProviderNames ?? [])
      .add(this.props.capacityProviders ?? [])
      .add(this.addedProviders)
      .add(clusterScoped);
  }

  private strategy(): Strategy {
    if (this.ownStrategy.length > 0) return this.ownStrategy;
    return this.handedOverCluster()?.defaultCapacityProviderStrategy ?? [];
  }

  /** Also those that came by name, or from the cluster in a hand-over. */
  private allAsgProviders(): ecs.AsgCapacityProvider[] {
    const providers = this.providers();
    return constructsInStageOf(this)
      .filter((construct) => construct instanceof ecs.AsgCapacityProvider)
      .filter(
        (provider) =>
          this.asgProviders.includes(provider) ||
          (Stack.of(provider) === Stack.of(this) && providers.has(provider.capacityProviderName)),
      );
  }

  private othersOnCluster(): ClusterCapacityProviders[] {
    return constructsInStageOf(this)
      .filter((construct) => construct instanceof ClusterCapacityProviders)
      .filter((other) => other !== this && this.target.isNamedBy(other, other.clusterName));
  }

  private faults(): string[] {
    const stack = Stack.of(this);
    const environmentArn = this.props.computeEnvironment?.computeEnvironmentArn;
    return [
      ...commonFaults(stack, this.props),
      ...(environmentArn === undefined
        ? clusterFaults(stack, this.target.cluster)
        : foreignArnFaults(stack, 'computeEnvironment', environmentArn)),
      ...this.providers().faults(stack, this.strategy()),
      ...strategyFaults(stack, 'defaultCapacityProviderStrategy', this.strategy()),
      ...drainTimeoutFaults(this.props),
      ...this.handOverFaults(),
      ...this.rivalFaults(),
    ];
  }

  private handOverFaults(): string[] {
    const { handOver, adopt, onDelete = OnDelete.RETAIN } = this.props;
    if (handOver === HandOver.RETAIN) {
      return retainFaults(this.target, this.providers().names, this.ownStrategy);
    }
    const faults = competitorFaults(this.target, handOver);
    if (handOver === HandOver.ADOPT && (adopt === false || onDelete !== OnDelete.RETAIN)) {
      faults.push(
        'HandOver.ADOPT must adopt the providers, and leave them running if the deploy rolls ' +
          'back. Leave out adopt and onDelete until HandOver.DONE.',
      );
    }
    const clusterStrategy = this.handedOverCluster()?.defaultCapacityProviderStrategy ?? [];
    if (this.ownStrategy.length > 0 && clusterStrategy.length > 0) {
      faults.push('The default strategy is set on both the cluster and this construct. Keep one.');
    }
    return faults;
  }

  /** Stacks that import one name may be meant for different accounts, so they are not compared. */
  private rivalFaults(): string[] {
    return this.othersOnCluster()
      .filter(
        (other) =>
          Stack.of(other) === Stack.of(this) || other.target.cluster === this.target.cluster,
      )
      .flatMap((other) => {
        if (this.props.handOver && other.props.handOver) {
          return [`${other.node.path} also has handOver for this cluster. Keep one.`];
        }
        if (this.strategy().length > 0 && other.strategy().length > 0) {
          return [`${other.node.path} also sets this cluster's default strategy. Keep one.`];
        }
        return [];
      });
  }
}

function drainTimeoutFaults(props: ClusterCapacityProvidersProps): string[] {
  const drain = props.drainTimeout?.toSeconds();
  const total = props.serviceTimeout?.toSeconds() ?? DEFAULT_SERVICE_TIMEOUT_SECONDS;
  const faults = rangeFaults('drainTimeout in seconds', drain, 0, MAX_TIMEOUT_SECONDS);
  if (faults.length === 0 && isKnown(drain) && isKnown(total) && drain > total) {
    return [
      `drainTimeout is ${drain} seconds, but CloudFormation waits ${total}. Raise serviceTimeout.`,
    ];
  }
  return faults;
}
