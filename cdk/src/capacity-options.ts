import { aws_ecs as ecs } from 'aws-cdk-lib';

/** Options of `ClusterCapacityProviders.addAsgCapacityProvider`. */
export interface AddAsgCapacityProviderOptions extends ecs.AddAutoScalingGroupCapacityOptions {
  /**
   * Replace the group and its provider in each deploy that changes the launch template, also
   * through an image in an SSM parameter. Services move to the new hosts, and the old ones drain.
   *
   * Synthesis refuses what would prevent that, such as a fixed name.
   *
   * @default false
   */
  readonly replaceHostsOnChange?: boolean;
}

/** Options of `ClusterCapacityProviders.addCapacity`: those of `Cluster.addCapacity`, and two more. */
export interface AddCapacityOptions extends ecs.AddCapacityOptions {
  /**
   * Let ECS size the group, and protect its busy hosts from scale-in.
   *
   * ECS adds hosts only for tasks that use a strategy, not for those of launch type EC2.
   *
   * @default false - the group keeps the sizes and scaling policies that you give it
   */
  readonly enableManagedScaling?: boolean;

  /**
   * Have synthesis refuse whatever would keep a changed launch template from replacing the hosts.
   *
   * @default false - the group is replaced, as by `Cluster.addCapacity`, but nothing is checked
   */
  readonly replaceHostsOnChange?: boolean;
}
