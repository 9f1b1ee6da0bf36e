import { Duration, aws_batch as batch, aws_ecs as ecs } from 'aws-cdk-lib';
import { CommonOptions, HandOver, OnDelete, OnDrainTimeout } from './options';

/** Properties of `ClusterCapacityProviders`. */
export interface ClusterCapacityProvidersProps extends CommonOptions {
  /**
   * The cluster: this stack's, another stack's or an imported one.
   *
   * @default - the cluster of `computeEnvironment`; give exactly one of the two
   */
  readonly cluster?: ecs.ICluster;

  /**
   * An unmanaged Batch compute environment, whose cluster gets the providers.
   *
   * @default - `cluster` is used; give exactly one of the two
   */
  readonly computeEnvironment?: batch.IUnmanagedComputeEnvironment;

  /**
   * Names or ARNs of existing providers. Their hosts are not set up.
   *
   * @default - only the providers added through the construct's methods
   */
  readonly capacityProviders?: string[];

  /**
   * Attach `FARGATE` and `FARGATE_SPOT`.
   *
   * @default false
   */
  readonly enableFargateCapacityProviders?: boolean;

  /**
   * The cluster's default strategy, made of providers that this construct attaches.
   *
   * A lone item with no weight gets weight 1.
   *
   * @default - the cluster's default is left to others
   */
  readonly defaultCapacityProviderStrategy?: ecs.CapacityProviderStrategy[];

  /**
   * What happens to a provider when it is removed, or the construct is.
   *
   * @default - `AUTO`, but `RETAIN` for what was adopted. With `HandOver.DONE`, always `AUTO`.
   */
  readonly onDelete?: OnDelete;

  /**
   * How long tasks get to finish or move, from 0 up to `serviceTimeout`.
   *
   * @default - what `serviceTimeout` leaves
   */
  readonly drainTimeout?: Duration;

  /**
   * What happens to tasks that outlast `drainTimeout`.
   *
   * @default OnDrainTimeout.FAIL
   */
  readonly onDrainTimeout?: OnDrainTimeout;

  /**
   * Move services off a provider that an update removes.
   *
   * @default true
   */
  readonly moveServices?: boolean;

  /**
   * When an update replaces a provider, bring up the new hosts before it succeeds. If they don't
   * join the cluster, the stack rolls back with the old hosts untouched.
   *
   * @default true
   */
  readonly preScale?: boolean;

  /**
   * Create services after the providers that they use are attached, and delete them before the
   * drain. Keep daemons, and the task definitions of standalone tasks, until after it.
   *
   * @default true
   */
  readonly orderServices?: boolean;

  /**
   * The stage of the hand-over from a deployed native association.
   *
   * @default - no hand-over: a native association for the cluster stops synthesis
   */
  readonly handOver?: HandOver;
}
