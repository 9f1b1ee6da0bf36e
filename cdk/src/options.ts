import { Duration } from 'aws-cdk-lib';
import { FunctionOptions } from './function-options';

/** Options that all three constructs take. */
export interface CommonOptions {
  /**
   * Take over what is already there: a provider, a default strategy, or a service or provider that
   * another stack declares.
   *
   * @default false
   */
  readonly adopt?: boolean;

  /**
   * Settings of the stack's one function. Give them to the first of these constructs in the stack.
   *
   * @default - the function's defaults, or what the first construct was given
   */
  readonly functionOptions?: FunctionOptions;

  /**
   * The ARN of a shared copy of the function, whose role must already reach the cluster.
   *
   * CloudFormation can't change the token of a deployed resource, so give the construct a new id
   * when you set or change this.
   *
   * @default - the stack gets one function of its own
   */
  readonly serviceToken?: string;

  /**
   * How long CloudFormation waits for an answer, from 1 second to 4 hours.
   *
   * One hour is the most that AWS documents, and that is supported.
   *
   * @default Duration.hours(1)
   */
  readonly serviceTimeout?: Duration;
}

/** What happens to a provider when the resource lets go of it. */
export enum OnDelete {
  /**
   * Follow what CloudFormation is doing with the provider's group, also if it was adopted.
   *
   * Instances are terminated only if their group is being deleted. Hosts are drained if their group
   * or cluster may be, or if no stack made the group and this stack is deleted or drops the
   * provider. Otherwise the provider is only detached.
   */
  AUTO = 'Auto',
  /** Drain and terminate the instances, even of a group that stays, then detach the provider. */
  DRAIN = 'Drain',
  /** Detach the provider and leave its instances alone. */
  DETACH = 'Detach',
  /** Only give up ownership. */
  RETAIN = 'Retain',
}

/** What happens to tasks that still run when the drain's time is up. */
export enum OnDrainTimeout {
  /** Put the instances back in service and fail, naming the tasks. */
  FAIL = 'Fail',
  /** Stop the tasks and finish. */
  STOP_TASKS = 'StopTasks',
}

/**
 * The stages of taking over from a deployed `AWS::ECS::ClusterCapacityProviderAssociations`.
 *
 * Deploy each in turn. Deleting the native resource without them detaches every provider.
 */
export enum HandOver {
  /** First deploy: the native association gets `DeletionPolicy: Retain`, and nothing else changes. */
  RETAIN = 'Retain',
  /** Second deploy: the native association leaves the template, and its providers are adopted. */
  ADOPT = 'Adopt',
  /** Third deploy and after: the adopted providers follow `OnDelete.AUTO`. */
  DONE = 'Done',
}
