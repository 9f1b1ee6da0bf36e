import { createHash } from 'node:crypto';
import * as path from 'node:path';
import {
  Arn,
  ArnFormat,
  Duration,
  RemovalPolicy,
  Stack,
  Token,
  Validations,
  aws_batch as batch,
  aws_ecs as ecs,
  aws_iam as iam,
  aws_lambda as lambda,
  aws_logs as logs,
} from 'aws-cdk-lib';
import { Construct, IConstruct } from 'constructs';
import { nameOf } from './names';
import * as statements from './statements';

// The service token of a deployed resource can't change, so this id never may.
const CONSTRUCT_ID = 'ClusterCapacityProvidersFunction';

const ZIP = path.join(__dirname, '..', '..', 'lambda', 'bootstrap.zip');

/**
 * The stack's one function.
 *
 * CloudFormation updates a policy before it sends the Delete for a removed or replaced resource,
 * but deletes a policy only after the resources that depended on it. So no policy here is ever
 * narrowed by an update: each is a resource with fixed statements, which comes and goes whole.
 */
export class StackFunction extends Construct {
  public static of(scope: IConstruct): StackFunction {
    const stack = Stack.of(scope);
    const existing = stack.node.tryFindChild(CONSTRUCT_ID) as StackFunction | undefined;
    return existing ?? new StackFunction(stack);
  }

  public readonly handler: lambda.Function;
  public readonly basePolicy: IConstruct;
  private readonly role: iam.Role;

  private constructor(private readonly stack: Stack) {
    super(stack, CONSTRUCT_ID);

    // The role can't create log groups, so a late log line doesn't bring this one back.
    const logGroup = new logs.LogGroup(this, 'Logs', {
      retention: logs.RetentionDays.ONE_MONTH,
      removalPolicy: RemovalPolicy.DESTROY,
    });
    this.role = new iam.Role(this, 'Role', {
      assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com'),
    });
    this.handler = new lambda.Function(this, 'Handler', {
      description: 'Attaches, swaps and drains ECS capacity providers for CloudFormation',
      code: lambda.Code.fromAsset(ZIP),
      runtime: lambda.Runtime.PROVIDED_AL2023,
      architecture: lambda.Architecture.X86_64,
      handler: 'bootstrap',
      timeout: Duration.seconds(900),
      memorySize: 256,
      loggingFormat: lambda.LoggingFormat.JSON,
      logGroup,
      // By ARN, because CDK adds a DependsOn for a role construct that cfn-lint finds redundant.
      role: iam.Role.fromRoleArn(this, 'RoleByArn', this.role.roleArn),
    });

    // The function depends on its role's default policy, so naming it there would be a cycle.
    this.basePolicy = this.inlinePolicy(
      'Base',
      'Cleanup must reach replaced providers. Only capacity-providers:* tags can be written.',
      [
        new iam.PolicyStatement({
          actions: ['logs:CreateLogStream', 'logs:PutLogEvents'],
          resources: [logGroup.logGroupArn],
        }),
        new iam.PolicyStatement({
          actions: ['lambda:InvokeFunction'],
          resources: [this.handler.functionArn],
        }),
        ...statements.ownStackStatements(),
        ...statements.providerStatements(stack),
      ],
    );
  }

  public drainingPolicy(): IConstruct {
    return this.inlinePolicy(
      'Draining',
      'Cleanup must reach replaced groups, so writes are limited by tag. Reads cover every ' +
        'cluster, to find instances that serve another one. Nested stacks have generated names.',
      [
        ...statements.drainingStatements(this.stack),
        ...statements.deploymentStatements(this.stack),
      ],
    );
  }

  public stackLookupPolicy(): IConstruct {
    return this.inlinePolicy(
      'StackLookup',
      'Any stack may declare a service, group or cluster, and a lookup by physical id names none.',
      statements.stackLookupStatements(this.stack),
    );
  }

  public steeringPolicy(): IConstruct {
    return this.inlinePolicy(
      'Steering',
      'IAM has no resource type for reads of Auto Scaling groups.',
      statements.steeringStatements(),
    );
  }

  public tuningPolicy(): IConstruct {
    return this.inlinePolicy(
      'Tuning',
      'Cleanup must restore a provider that is no longer named, so updates are limited by tag.',
      statements.tuningStatements(this.stack),
    );
  }

  public clusterPolicy(cluster: ecs.ICluster): IConstruct {
    const name = nameOf('cluster', cluster.clusterName);
    return this.replaceablePolicy(
      policyId('Cluster', name, cluster),
      `Capacity providers of ECS cluster ${name}`,
      statements.clusterStatements(this.stack, [name]),
    );
  }

  public batchPolicy(environment: batch.IComputeEnvironment): IConstruct {
    // `computeEnvironmentName` is the resource's Ref, which is its ARN.
    const arn = environment.computeEnvironmentArn.trim();
    const name = Arn.split(arn, ArnFormat.SLASH_RESOURCE_NAME).resourceName ?? arn;
    return this.replaceablePolicy(
      policyId('Batch', name, environment),
      `Capacity providers of Batch compute environment ${name}`,
      statements.batchStatements(this.stack, name),
    );
  }

  private inlinePolicy(
    id: string,
    whyWildcards: string,
    grants: iam.PolicyStatement[],
  ): IConstruct {
    return (
      this.node.tryFindChild(id) ??
      explainWildcards(
        new iam.Policy(this, id, { roles: [this.role], statements: grants }),
        whyWildcards,
      )
    );
  }

  /**
   * A new description replaces a managed policy. With the cluster's name in it, the old policy lasts
   * until cleanup, even when the name changes through a parameter or a replacement.
   */
  private replaceablePolicy(
    id: string,
    description: string,
    grants: iam.PolicyStatement[],
  ): IConstruct {
    return (
      this.node.tryFindChild(id) ??
      explainWildcards(
        new iam.ManagedPolicy(this, id, { description, roles: [this.role], statements: grants }),
        'Services, tasks and instances are not known in advance, and are limited to one cluster ' +
          'by ARN or by the ecs:cluster condition. Batch has no resource type for its one read.',
      )
    );
  }
}

/** Constructs on one cluster share a policy, because a role takes only a few. */
function policyId(prefix: string, name: string, owner: IConstruct): string {
  const key = Token.isUnresolved(name) ? owner.node.addr : name;
  return prefix + createHash('sha256').update(key).digest('hex').slice(0, 8);
}

/** Gives cdk-nag the reason, for apps that run it. */
function explainWildcards(policy: IConstruct, reason: string): IConstruct {
  Validations.of(policy).acknowledge({ id: 'AwsSolutions-IAM5', reason });
  return policy;
}
