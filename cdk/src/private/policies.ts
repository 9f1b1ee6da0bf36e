import { createHash } from 'node:crypto';
import {
  Arn,
  ArnFormat,
  Aws,
  Fn,
  Stack,
  Token,
  aws_batch as batch,
  aws_ecs as ecs,
  aws_iam as iam,
} from 'aws-cdk-lib';
import { Construct, DependencyGroup, IConstruct, IDependable } from 'constructs';
import { acknowledgeRule } from './compat';
import { nameOf } from './names';
import * as statements from './statements';

/** What `Role.customizeRoles` was given, if it covers the scope. */
export function roleCustomization(scope: IConstruct): iam.CustomizeRolesOptions | undefined {
  return scope.node.tryGetContext('@aws-cdk/iam:customizeRoles') as
    iam.CustomizeRolesOptions | undefined;
}

/** An immutable role shows itself only by ignoring a policy, which is then not synthesized. */
class InlinePolicy extends iam.Policy {
  public wasAttached = false;

  public attachToRole(role: iam.IRole): void {
    this.wasAttached = true;
    super.attachToRole(role);
  }
}

/**
 * The policies of the function's role, each made when it is first asked for.
 *
 * CloudFormation updates a policy before it sends the Delete for a removed or replaced resource,
 * but deletes a policy only after the resources that depended on it. So no policy here is ever
 * narrowed by an update: each is a resource with fixed statements, which comes and goes whole.
 */
export class Policies {
  private readonly stack: Stack;
  private readonly byId = new Map<string, IDependable>();
  private roleIsImmutable = false;

  constructor(
    private readonly scope: Construct,
    private readonly role: iam.IRole,
    private readonly roleIsUsers: boolean,
  ) {
    this.stack = Stack.of(scope);
  }

  public get managedCount(): number {
    return [...this.byId.values()].filter((policy) => policy instanceof iam.ManagedPolicy).length;
  }

  /** Not in the role's default policy: the function depends on that, so naming it would be a cycle. */
  public base(functionArn: string, logGroupArn: string): IDependable {
    return this.inline(
      'Base',
      'Cleanup must reach replaced providers. Only capacity-providers:* tags can be written.',
      [
        new iam.PolicyStatement({
          actions: ['logs:CreateLogStream', 'logs:PutLogEvents'],
          resources: [logGroupArn],
        }),
        new iam.PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: [functionArn] }),
        ...statements.ownStackStatements(),
        ...statements.providerStatements(this.stack),
      ],
    );
  }

  public draining(): IDependable {
    return this.inline(
      'Draining',
      'Cleanup must reach replaced groups, so writes are limited by tag. Reads cover every ' +
        'cluster, to find instances that serve another one. Nested stacks have generated names.',
      [
        ...statements.drainingStatements(this.stack),
        ...statements.deploymentStatements(this.stack),
      ],
    );
  }

  public stackLookup(): IDependable {
    return this.inline(
      'StackLookup',
      'Any stack may declare a service, group or cluster, and a lookup by physical id names none.',
      statements.stackLookupStatements(this.stack),
    );
  }

  public steering(): IDependable {
    return this.inline(
      'Steering',
      'IAM has no resource type for reads of Auto Scaling groups.',
      statements.steeringStatements(),
    );
  }

  public tuning(): IDependable {
    return this.inline(
      'Tuning',
      'Cleanup must restore a provider that is no longer named, so updates are limited by tag.',
      statements.tuningStatements(this.stack),
    );
  }

  public network(): IDependable {
    return this.inline(
      'Network',
      'Lambda requires these actions on every resource, to make the network interfaces of a VPC.',
      // Other functions may share the user's role.
      [
        ...statements.networkStatements(),
        ...(this.roleIsUsers ? [] : [statements.denyNetworkToCode()]),
      ],
    );
  }

  public checking(): IDependable {
    return this.inline(
      'Checking',
      'IAM has no resource type for lists of stacks, clusters and Auto Scaling groups.',
      statements.checkStatements(this.stack),
    );
  }

  public cluster(cluster: ecs.ICluster): IDependable {
    const name = nameOf('cluster', cluster.clusterName);
    return this.replaceable(
      policyId('Cluster', name, cluster),
      `Capacity providers of ECS cluster ${name}`,
      statements.clusterStatements(this.stack, [name]),
    );
  }

  public batch(environment: batch.IComputeEnvironment): IDependable {
    // `computeEnvironmentName` is the resource's Ref, which is its ARN.
    const arn = environment.computeEnvironmentArn.trim();
    const name = Arn.split(arn, ArnFormat.SLASH_RESOURCE_NAME).resourceName ?? arn;
    return this.replaceable(
      policyId('Batch', name, environment),
      `Capacity providers of Batch compute environment ${name}`,
      statements.batchStatements(this.stack, name),
    );
  }

  private inline(id: string, whyWildcards: string, grants: iam.PolicyStatement[]): IDependable {
    // The default name is the same in every stack, so stacks that share a role would overwrite
    // each other's policies.
    const stackUuid = (): string => Fn.select(2, Fn.split('/', Aws.STACK_ID));
    return this.once(id, whyWildcards, grants, () => {
      const policy = new InlinePolicy(this.scope, id, {
        policyName: this.roleIsUsers ? `CapacityProviders${id}-${stackUuid()}` : undefined,
        statements: grants,
      });
      this.role.attachInlinePolicy(policy);
      this.roleIsImmutable = !policy.wasAttached;
      return policy;
    });
  }

  /**
   * A new description replaces a managed policy. With the cluster's name in it, the old policy lasts
   * until cleanup, even when the name changes through a parameter or a replacement.
   */
  private replaceable(id: string, description: string, grants: iam.PolicyStatement[]): IDependable {
    return this.once(
      id,
      'Services, tasks and instances are not known in advance, and are limited to one cluster ' +
        'by ARN or by the ecs:cluster condition. Batch has no resource type for its one read.',
      grants,
      () =>
        new iam.ManagedPolicy(this.scope, id, {
          description,
          roles: [this.role],
          statements: grants,
        }),
    );
  }

  private once(
    id: string,
    whyWildcards: string,
    grants: iam.PolicyStatement[],
    make: () => IConstruct,
  ): IDependable {
    const existing = this.byId.get(id);
    if (existing) return existing;

    const customization = roleCustomization(this.scope);
    // CDK's report of a role lists only the statements that were added to the role itself.
    if (customization) for (const grant of grants) this.role.addToPrincipalPolicy(grant);
    const isMadeElsewhere =
      this.roleIsImmutable || (customization && customization.preventSynthesis !== false);
    const policy = isMadeElsewhere ? undefined : make();
    if (policy) acknowledgeRule(policy, 'AwsSolutions-IAM5', whyWildcards);

    const dependable = policy ?? new DependencyGroup();
    this.byId.set(id, dependable);
    return dependable;
  }
}

/** Constructs on one cluster share a policy, because a role takes only a few. */
function policyId(prefix: string, name: string, owner: IConstruct): string {
  const key = Token.isUnresolved(name) ? owner.node.addr : name;
  return prefix + createHash('sha256').update(key).digest('hex').slice(0, 8);
}
