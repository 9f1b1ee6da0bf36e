import { Stack, Token, aws_ecs as ecs, aws_lambda as lambda } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { CommonOptions } from './options';
import { CustomResource, commonFaults } from './private/custom-resource';
import { foreignArnFaults, knownToDiffer, nameOf } from './private/names';
import { referenceIfDeclared } from './private/references';
import { renderStrategy, strategyFaults } from './private/strategy';
import { clusterFaults } from './private/target-cluster';
import { steeringIn } from './private/users';

/** Properties of `ServiceCapacityProviderStrategy`. */
export interface ServiceCapacityProviderStrategyProps extends CommonOptions {
  /** The service: a replica service with the ECS deployment controller. */
  readonly service: ecs.IService;

  /**
   * The service's cluster.
   *
   * @default - the one that `service` knows; required for a service imported without its cluster
   */
  readonly cluster?: ecs.ICluster;

  /**
   * The strategy, made of providers that are attached to the cluster.
   *
   * A lone item with no weight gets weight 1.
   *
   * @default - the cluster's default strategy
   */
  readonly capacityProviderStrategy?: ecs.CapacityProviderStrategy[];
}

/** Changes an existing service's strategy in place, and moves the service back on removal. */
export class ServiceCapacityProviderStrategy extends Construct {
  /** The service's cluster. */
  public readonly cluster: ecs.ICluster;

  /** What the last Create or Update left undone. CloudFormation shows it only through an output. */
  public readonly notes: string;

  /** The stack's function. Absent with `serviceToken`. */
  public readonly handler?: lambda.Function;

  constructor(scope: Construct, id: string, props: ServiceCapacityProviderStrategyProps) {
    super(scope, id);
    const cluster = props.cluster ?? clusterOf(props.service);
    if (!cluster) {
      throw new Error(
        `${this.node.path}: the service was imported without its cluster. Give cluster.`,
      );
    }
    this.cluster = cluster;

    const stack = Stack.of(this);
    const clusterName = nameOf('cluster', cluster.clusterName);
    const strategy = props.capacityProviderStrategy ?? [];
    const resource = new CustomResource(this, 'Resource', {
      type: 'Custom::ServiceCapacityProviderStrategy',
      options: props,
      properties: {
        Cluster: referenceIfDeclared(stack, 'cluster', clusterName),
        Service: props.service.serviceName.trim(),
        CapacityProviderStrategy: renderStrategy(strategy),
        Adopt: props.adopt,
      },
      policies: (policies) => [
        policies.stackLookup(),
        policies.steering(),
        policies.cluster(cluster),
      ],
    });
    this.notes = resource.notes;
    this.handler = resource.stackFunction?.handler;
    resource.stackFunction?.checkCluster(clusterName, resource);
    steeringIn(this).set(resource, { service: props.service, clusterName, strategy });

    this.node.addValidation({
      validate: () => [
        ...commonFaults(stack, props),
        ...clusterFaults(stack, cluster),
        ...foreignArnFaults(stack, 'service', props.service.serviceArn),
        ...serviceFaults(props.service, cluster),
        ...strategyFaults(stack, 'capacityProviderStrategy', strategy),
      ],
    });
  }
}

function clusterOf(service: ecs.IService): ecs.ICluster | undefined {
  return (service as Partial<ecs.IBaseService>).cluster;
}

function serviceFaults(service: ecs.IService, cluster: ecs.ICluster): string[] {
  const faults = [];
  const given = nameOf('cluster', cluster.clusterName);
  const actual = nameOf('cluster', clusterOf(service)?.clusterName ?? given);
  if (knownToDiffer(given, actual)) {
    faults.push(`The service is in cluster '${actual}', not '${given}'. Leave out cluster.`);
  }

  const resource = service.node.defaultChild;
  if (!(resource instanceof ecs.CfnService)) return faults;
  if (resource.schedulingStrategy === 'DAEMON') {
    faults.push(`${service.node.path} is a DAEMON service, which can't have a strategy.`);
  }
  const controller = resource.deploymentController;
  const type = controller && 'type' in controller ? controller.type : undefined;
  if (type !== undefined && !Token.isUnresolved(type) && type !== 'ECS') {
    faults.push(`${service.node.path} is deployed by ${type}. Change its strategy there.`);
  }
  return faults;
}
