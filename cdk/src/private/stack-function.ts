import * as fs from 'node:fs';
import * as path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import {
  ArnFormat,
  Aws,
  CfnResource,
  Duration,
  RemovalPolicy,
  Stack,
  aws_ec2 as ec2,
  aws_events as events,
  aws_iam as iam,
  aws_kms as kms,
  aws_lambda as lambda,
  aws_logs as logs,
} from 'aws-cdk-lib';
import { Construct, IConstruct, IDependable } from 'constructs';
import { FunctionOptions } from '../function-options';
import { addAlarms, addCheck } from './alerts';
import { keepFunctionConnected } from './network';
import { Policies, roleCustomization } from './policies';
import { rangeFaults } from './range';

// The service token of a deployed resource can't change, so this id never may.
const CONSTRUCT_ID = 'ClusterCapacityProvidersFunction';

const ZIPS = path.join(__dirname, '..', '..', 'lambda');

const DEFAULT_MANAGED_POLICY_QUOTA = 10;

/** The stack's one function. */
export class StackFunction extends Construct {
  public static of(scope: IConstruct, options: FunctionOptions | undefined): StackFunction {
    const stack = Stack.of(scope);
    const existing = stack.node.tryFindChild(CONSTRUCT_ID) as StackFunction | undefined;
    if (!existing) return new StackFunction(stack, scope, options ?? {});
    if (options && !isDeepStrictEqual(options, existing.options)) {
      throw new Error(
        `${scope.node.path}: the stack has one function, which ${existing.maker.node.path} has ` +
          'already made. Give functionOptions to that construct.',
      );
    }
    return existing;
  }

  public readonly handler: lambda.Function;
  public readonly policies: Policies;
  public readonly basePolicy: IDependable;
  private readonly check?: events.Rule;
  private readonly checkedClusters = new Set<string>();

  private constructor(
    private readonly stack: Stack,
    private readonly maker: IConstruct,
    private readonly options: FunctionOptions,
  ) {
    super(stack, CONSTRUCT_ID);
    const conflicts = optionFaults(options);
    if (conflicts.length > 0) throw new Error(`${maker.node.path}: ${conflicts.join(' ')}`);

    const logGroup = options.logGroup ?? this.createLogGroup();
    const role =
      options.role ??
      new iam.Role(this, 'Role', {
        assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com'),
        permissionsBoundary: options.permissionsBoundary,
      });
    const architecture = options.architecture ?? lambda.Architecture.X86_64;
    this.handler = new lambda.Function(this, 'Handler', {
      description: 'Attaches, swaps and drains ECS capacity providers for CloudFormation',
      code: lambda.Code.fromAsset(zipFor(architecture)),
      runtime: lambda.Runtime.PROVIDED_AL2023,
      architecture,
      handler: 'bootstrap',
      timeout: Duration.seconds(900),
      memorySize: 256,
      loggingFormat: lambda.LoggingFormat.JSON,
      logGroup,
      role: options.role || roleCustomization(this) ? role : this.byArn(role),
      vpc: options.vpc,
      vpcSubnets: options.vpcSubnets,
      securityGroups: options.securityGroups,
      environmentEncryption: options.encryptionKey,
    });
    this.policies = new Policies(this, role, options.role !== undefined);
    this.basePolicy = this.policies.base(this.handler.functionArn, logGroup.logGroupArn);

    this.connect();
    if (options.checkSchedule) {
      this.check = addCheck(this, this.handler, options.checkSchedule, this.checkedClusters);
    }
    if (options.alarmTopic)
      addAlarms(this, this.handler, options.alarmTopic, this.check !== undefined);
    this.node.addValidation({ validate: () => this.faults() });
  }

  /** Adds the cluster to the scheduled check, which runs only while `resource` and its policies exist. */
  public checkCluster(name: string, resource: CfnResource): void {
    this.checkedClusters.add(name);
    this.check?.node.addDependency(
      this.policies.checking(),
      resource,
      ...resource.node.dependencies,
    );
  }

  /** With `createVpcEndpoints`, lets the function reach one more service. */
  public reach(service: ec2.InterfaceVpcEndpointAwsService): void {
    const { vpc, vpcSubnets, createVpcEndpoints } = this.options;
    const id = `${service.shortName}Endpoint`;
    if (!vpc || !createVpcEndpoints || this.node.tryFindChild(id)) return;
    // Private DNS sends the whole VPC's calls here, so it stays open to the whole VPC.
    const endpoint = new ec2.InterfaceVpcEndpoint(this, id, {
      vpc,
      service,
      subnets: { ...vpcSubnets, onePerAz: true },
    });
    this.needs(endpoint);
  }

  private connect(): void {
    const { vpc, vpcSubnets, createVpcEndpoints } = this.options;
    // Lambda checks the permissions when it creates the function.
    const allowInterfaces = (): void => {
      this.needs(this.policies.network());
    };
    keepFunctionConnected(this.handler, allowInterfaces);
    if (vpc) allowInterfaces();
    if (!vpc || !createVpcEndpoints) return;

    const { ECS, AUTOSCALING, CLOUDFORMATION, LAMBDA } = ec2.InterfaceVpcEndpointAwsService;
    for (const service of [ECS, AUTOSCALING, CLOUDFORMATION, LAMBDA]) this.reach(service);
    // CloudFormation takes its answers in a bucket.
    const s3 = new ec2.GatewayVpcEndpoint(this, 'S3Endpoint', {
      vpc,
      service: ec2.GatewayVpcEndpointAwsService.S3,
      subnets: [vpcSubnets ?? {}],
    });
    this.needs(s3);
  }

  private needs(other: IDependable): void {
    this.handler.node.defaultChild?.node.addDependency(other);
  }

  /** The role can't create log groups, so a late log line doesn't bring this one back. */
  private createLogGroup(): logs.ILogGroup {
    const { encryptionKey, logRetention } = this.options;
    if (encryptionKey) this.letLogsUse(encryptionKey);
    return new logs.LogGroup(this, 'Logs', {
      retention: logRetention ?? logs.RetentionDays.ONE_MONTH,
      removalPolicy: RemovalPolicy.DESTROY,
      encryptionKey,
    });
  }

  /** The group refers to the key, so the key's policy can't name the group. */
  private letLogsUse(key: kms.IKey): void {
    const { stack } = this;
    const anyGroup = stack.formatArn({
      service: 'logs',
      resource: 'log-group',
      resourceName: '*',
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    });
    key.addToResourcePolicy(
      new iam.PolicyStatement({
        principals: [new iam.ServicePrincipal(`logs.${stack.region}.${Aws.URL_SUFFIX}`)],
        actions: [
          'kms:Decrypt',
          'kms:DescribeKey',
          'kms:Encrypt',
          'kms:GenerateDataKey*',
          'kms:ReEncrypt*',
        ],
        resources: ['*'],
        conditions: { ArnLike: { 'kms:EncryptionContext:aws:logs:arn': anyGroup } },
      }),
    );
  }

  /** For a role construct, CDK adds a DependsOn that cfn-lint finds redundant. */
  private byArn(role: iam.IRole): iam.IRole {
    const imported = iam.Role.fromRoleArn(this, 'RoleByArn', role.roleArn);
    // An import drops managed policies.
    imported.addManagedPolicy = (policy) => {
      role.addManagedPolicy(policy);
    };
    return imported;
  }

  private faults(): string[] {
    const faults = [];
    const quota = this.options.managedPolicyQuota ?? DEFAULT_MANAGED_POLICY_QUOTA;
    const { managedCount } = this.policies;
    if (managedCount > quota) {
      faults.push(
        `This stack works on ${managedCount} clusters, each with a managed policy, and IAM lets a ` +
          `role have ${quota}. Split the stack, use serviceToken, or raise that quota and give it ` +
          'as functionOptions.managedPolicyQuota.',
      );
    }
    if (this.check && this.checkedClusters.size === 0) {
      faults.push(
        'functionOptions.checkSchedule has nothing to check: no construct of this stack names a cluster.',
      );
    }
    return faults;
  }
}

/** Options that would otherwise be ignored. */
function optionFaults(options: FunctionOptions): string[] {
  const faults = rangeFaults(
    'functionOptions.managedPolicyQuota',
    options.managedPolicyQuota,
    1,
    100,
  );
  for (const name of ['vpcSubnets', 'securityGroups', 'createVpcEndpoints'] as const) {
    if (options[name] && !options.vpc) faults.push(`functionOptions.${name} needs vpc.`);
  }
  if (options.role && options.permissionsBoundary) {
    faults.push('functionOptions.permissionsBoundary is for a new role. Set it on your role.');
  }
  if (options.logGroup && options.logRetention !== undefined) {
    faults.push('functionOptions.logRetention is for a new log group. Set it on your logGroup.');
  }
  return faults;
}

function zipFor({ name }: lambda.Architecture): string {
  const zip = path.join(ZIPS, name === 'x86_64' ? 'bootstrap.zip' : `bootstrap-${name}.zip`);
  if (!fs.existsSync(zip)) {
    throw new Error(
      `This package holds no function for ${name}. \`make release\` builds one with x86_64 and arm64.`,
    );
  }
  return zip;
}
