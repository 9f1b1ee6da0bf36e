import {
  aws_ec2 as ec2,
  aws_events as events,
  aws_iam as iam,
  aws_kms as kms,
  aws_lambda as lambda,
  aws_logs as logs,
  aws_sns as sns,
} from 'aws-cdk-lib';

/** Settings of a stack's one function. */
export interface FunctionOptions {
  /**
   * The VPC to run in. Its subnets must reach ECS, Auto Scaling, CloudFormation, Lambda and S3.
   *
   * @default - no VPC
   */
  readonly vpc?: ec2.IVpc;

  /**
   * The subnets of `vpc` to run in.
   *
   * @default - its private subnets
   */
  readonly vpcSubnets?: ec2.SubnetSelection;

  /**
   * The function's security groups in `vpc`.
   *
   * @default - a new one that allows all outbound traffic
   */
  readonly securityGroups?: ec2.ISecurityGroup[];

  /**
   * Create the endpoints that the function needs in `vpc`, which must not have them already.
   *
   * @default false
   */
  readonly createVpcEndpoints?: boolean;

  /**
   * Encrypts the function's environment, and its log group unless you give `logGroup`.
   *
   * @default - keys that AWS manages
   */
  readonly encryptionKey?: kms.IKey;

  /**
   * The function's role. The policies are attached to it, unless it is immutable.
   *
   * @default - a new role
   */
  readonly role?: iam.IRole;

  /**
   * The permissions boundary of the new role.
   *
   * @default - the stack's, if it has one
   */
  readonly permissionsBoundary?: iam.IManagedPolicy;

  /**
   * How many managed policies IAM lets a role have in your account. Each cluster takes one.
   *
   * @default 10
   */
  readonly managedPolicyQuota?: number;

  /**
   * Where the function logs.
   *
   * @default - a new group, which is deleted with the function
   */
  readonly logGroup?: logs.ILogGroup;

  /**
   * How long the new log group keeps its logs.
   *
   * @default logs.RetentionDays.ONE_MONTH
   */
  readonly logRetention?: logs.RetentionDays;

  /**
   * The function's architecture.
   *
   * @default lambda.Architecture.X86_64
   */
  readonly architecture?: lambda.Architecture;

  /**
   * Gets alarms for failed requests, undone drains and notes, and with `checkSchedule` for drift.
   *
   * @default - no alarms
   */
  readonly alarmTopic?: sns.ITopic;

  /**
   * When to check the clusters of this stack's constructs for drift.
   *
   * @default - never
   */
  readonly checkSchedule?: events.Schedule;
}
