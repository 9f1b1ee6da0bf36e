import {
  Aspects,
  Lazy,
  Stack,
  aws_autoscaling as autoscaling,
  aws_ec2 as ec2,
  aws_ecs as ecs,
  aws_lambda as lambda,
} from 'aws-cdk-lib';
import { Construct, IConstruct } from 'constructs';
import { AddAsgCapacityProviderOptions, AddCapacityOptions } from './capacity-options';
import { ClusterCapacityProvidersProps } from './cluster-capacity-providers-props';
import { HandOver, OnDelete } from './options';
import { Attachment } from './private/attachment';
import { attachmentFaults } from './private/attachment-faults';
import { clusterScopedProviders, isManagedInstancesProvider } from './private/compat';
import { CustomResource } from './private/custom-resource';
import { createGroup, declareEc2Capacity, joinHosts } from './private/hosts';
import { checkApp } from './private/mistakes';
import { FARGATE_PROVIDERS } from './private/names';
import { applyHandOver, keepOutOfNativeAssociation } from './private/native-association';
import { keepHostsConnected } from './private/network';
import { orderServices } from './private/ordering';
import { ProviderList } from './private/provider-list';
import { referenceIfDeclared } from './private/references';
import { nameAfterGroup, replaceHostsOnChange, replacementFaults } from './private/replacement';
import { renderStrategy } from './private/strategy';
import { TargetCluster } from './private/target-cluster';
import { warn } from './private/warn';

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
  private readonly attachment: Attachment;
  private readonly providersByGroup = new Map<IConstruct, ecs.AsgCapacityProvider>();

  constructor(scope: Construct, id: string, props: ClusterCapacityProvidersProps) {
    super(scope, id);
    this.props = props;
    this.target = new TargetCluster(this, this.findCluster());
    this.attachment = new Attachment(this, this.target, props);
    this.clusterName = this.target.name;
    this.clusterArn = this.target.arn;

    if (props.enableFargateCapacityProviders) this.enableFargateCapacityProviders();
    this.noteEc2Capacity(props.capacityProviders ?? []);
    if (props.handOver) applyHandOver(this.target, props.handOver);
    if (props.handOver !== HandOver.RETAIN) {
      const resource = this.createMainResource();
      this.notes = resource.notes;
      this.handler = resource.stackFunction?.handler;
    }
    if (props.cluster && !this.target.owned) {
      warn(
        this,
        'importedCluster',
        "If the imported cluster's owner has an AWS::ECS::ClusterCapacityProviderAssociations, " +
          'its next update will detach these providers, or fail because they are in use.',
      );
    }
    this.node.addValidation({ validate: () => attachmentFaults(this.attachment) });
  }

  /** Attaches the provider, and sets its hosts up to join the cluster as stock CDK does. */
  public addAsgCapacityProvider(
    provider: ecs.AsgCapacityProvider,
    options: AddAsgCapacityProviderOptions = {},
  ): void {
    const name = provider.capacityProviderName;
    const { owned } = this.target;
    const wasOnCluster = owned?.capacityProviderNames.includes(name);
    joinHosts(this.target, provider, options);
    if (owned && !wasOnCluster && !this.props.handOver) keepOutOfNativeAssociation(owned, name);
    this.providersByGroup.set(provider.autoScalingGroup, provider);
    this.addCapacityProvider(name);
    if (options.replaceHostsOnChange) {
      replaceHostsOnChange(provider);
      this.node.addValidation({ validate: () => replacementFaults(provider, this.attachment) });
    }
  }

  /**
   * Makes the group that `Cluster.addCapacity` would, and attaches a provider for it.
   *
   * Managed draining takes the place of CDK's drain hook.
   */
  public addCapacity(id: string, options: AddCapacityOptions): autoscaling.AutoScalingGroup {
    const { group, machineImageType } = createGroup(this.target, id, options);
    const isManaged = options.enableManagedScaling ?? false;
    const provider = new ecs.AsgCapacityProvider(this, `${id}Provider`, {
      autoScalingGroup: group,
      machineImageType,
      enableManagedScaling: isManaged,
      enableManagedTerminationProtection: isManaged,
      enableManagedDraining: true,
    });
    nameAfterGroup(provider);
    this.addAsgCapacityProvider(provider, options);
    return group;
  }

  /** The provider of a group that was added here, as by `addCapacity`, to name in a strategy. */
  public capacityProviderOf(group: autoscaling.IAutoScalingGroup): ecs.AsgCapacityProvider {
    const provider = this.providersByGroup.get(group);
    if (!provider) {
      throw new Error(`${this.node.path}: ${group.node.path} was not added to this construct.`);
    }
    return provider;
  }

  /**
   * Creates the Managed Instances provider in the cluster, so that a strategy may name it.
   *
   * @param provider An `ecs.ManagedInstancesCapacityProvider`, a type that older CDK versions lack.
   */
  public addManagedInstancesCapacityProvider(provider: IConstruct): void {
    if (!isManagedInstancesProvider(provider)) {
      throw new Error(
        `${this.node.path}: ${provider.node.path} is not an ecs.ManagedInstancesCapacityProvider.`,
      );
    }
    const onCluster = clusterScopedProviders(this.target.owned);
    if (!onCluster.includes(provider.capacityProviderName)) {
      provider.bind(this.target.cluster);
      onCluster.push(provider.capacityProviderName);
    }
    this.addCapacityProvider(provider.capacityProviderName);
  }

  /** Attaches an existing provider. Its hosts are not set up. */
  public addCapacityProvider(nameOrArn: string): void {
    this.attachment.addedProviders.push(nameOrArn);
    this.noteEc2Capacity([nameOrArn]);
  }

  /** Attaches `FARGATE` and `FARGATE_SPOT`. */
  public enableFargateCapacityProviders(): void {
    this.attachment.addedProviders.push(...FARGATE_PROVIDERS);
  }

  /** Sets the cluster's default strategy, made of providers that this construct attaches. */
  public addDefaultCapacityProviderStrategy(strategy: ecs.CapacityProviderStrategy[]): void {
    if (this.attachment.ownStrategy.length > 0) {
      throw new Error(`${this.node.path}: the default strategy is already set. Set it once.`);
    }
    this.attachment.ownStrategy = strategy;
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
    lookup.stackFunction?.reach(ec2.InterfaceVpcEndpointAwsService.BATCH);
    return ecs.Cluster.fromClusterArn(this, 'Cluster', lookup.getAtt('ClusterArn').toString());
  }

  private createMainResource(): CustomResource {
    const { props, attachment } = this;
    const resource = this.createResource('Resource', {
      CapacityProviders: Lazy.uncachedAny({
        produce: () => attachment.providers().render(Stack.of(this)),
      }),
      DefaultCapacityProviderStrategy: Lazy.uncachedAny({
        produce: () => renderStrategy(attachment.strategy()),
      }),
      Adopt: props.handOver === HandOver.ADOPT ? true : props.adopt,
      OnDelete: props.onDelete ?? (props.handOver === HandOver.DONE ? OnDelete.AUTO : undefined),
      DrainTimeout: props.drainTimeout?.toSeconds(),
      OnDrainTimeout: props.onDrainTimeout,
      MoveServices: props.moveServices,
      PreScale: props.preScale,
    });
    resource.stackFunction?.checkCluster(this.clusterName, resource);
    if (props.orderServices ?? true) orderServices(resource, attachment);
    // An aspect, because providers, routes and endpoints may all be added later.
    Aspects.of(resource).add({
      visit: () => {
        for (const provider of attachment.asgProviders()) {
          keepHostsConnected(provider.autoScalingGroup, resource);
        }
      },
    });
    this.node.addValidation({ validate: () => checkApp(attachment, resource) });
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
      policies: (policies) => [
        policies.draining(),
        policies.stackLookup(),
        environment ? policies.batch(environment) : policies.cluster(this.target.cluster),
      ],
    });
  }

  private noteEc2Capacity(providers: string[]): void {
    if (new ProviderList().add(providers).hasHosts) declareEc2Capacity(this.target.cluster);
  }
}
