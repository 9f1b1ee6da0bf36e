import {
  OURS,
  assertDependsOn,
  assertRefused,
  idsOf,
  importedCluster,
  logicalId,
  newStack,
  only,
  resources,
  siblingOf,
  waitsFor,
} from './support';
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { describe, it } from 'node:test';
import {
  App,
  Aspects,
  Stack,
  Stage,
  aws_batch as batch,
  aws_ec2 as ec2,
  aws_iam as iam,
  aws_kms as kms,
  aws_lambda as lambda,
  aws_logs as logs,
} from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import {
  CapacityProviderSettings,
  ClusterCapacityProviders,
  FunctionOptions,
} from 'cdk-cluster-capacity-providers';
import { AwsSolutionsChecks } from 'cdk-nag-2';
import { companyStack } from './company-stack';

const FUNCTION = 'AWS::Lambda::Function';
const POLICY = 'AWS::IAM::Policy';
const MANAGED = 'AWS::IAM::ManagedPolicy';
const ENDPOINT = 'AWS::EC2::VPCEndpoint';
const ROLE_ARN = 'arn:aws:iam::123456789012:role/company';

function attach(
  stack: Stack,
  functionOptions?: FunctionOptions,
  name = 'shared',
): ClusterCapacityProviders {
  return new ClusterCapacityProviders(stack, `Providers-${name}`, {
    cluster: importedCluster(stack, name, name),
    functionOptions,
  });
}

function textOf(stack: Stack, ...types: string[]): string {
  return JSON.stringify(types.map((type) => resources(stack, type)));
}

describe('in a VPC, the function', () => {
  function assertOutlastedByNetwork(stack: Stack): void {
    const paths = Object.keys(resources(stack)).filter((id) =>
      /PrivateSubnet1(DefaultRoute|RouteTableAssociation)|FunctionNetwork/.test(id),
    );
    assert.equal(paths.length, 3);
    assertDependsOn(only(stack, FUNCTION), [...paths, ...idsOf(stack, ENDPOINT)]);
    assert.match(
      textOf(stack, POLICY),
      /ec2:CreateNetworkInterface.*"Action":"ec2:\*","Condition":\{"Null":\{"lambda:SourceFunctionArn":"false"\}\},"Effect":"Deny"/,
    );
  }

  it('is outlasted by its routes, endpoints and network permissions', () => {
    const stack = newStack();
    const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1 });
    attach(stack, { vpc });
    vpc.addGatewayEndpoint('S3', { service: ec2.GatewayVpcEndpointAwsService.S3 });
    assertOutlastedByNetwork(stack);
    assert.equal(idsOf(stack, ENDPOINT).length, 1);
  });

  const ways: Record<string, (resource: lambda.CfnFunction, subnetIds: string[]) => void> = {
    'a property': (resource, subnetIds) => {
      resource.vpcConfig = { subnetIds, securityGroupIds: ['sg-0123456789abcdef0'] };
    },
    'an override': (resource, SubnetIds) => {
      resource.addPropertyOverride('VpcConfig', {
        SubnetIds,
        SecurityGroupIds: ['sg-0123456789abcdef0'],
      });
    },
  };
  for (const [way, put] of Object.entries(ways)) {
    it(`is too when an aspect puts it there by ${way}`, () => {
      const stack = newStack();
      const { privateSubnets } = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1 });
      attach(stack);
      Aspects.of(stack.node.root).add({
        visit(construct) {
          if (construct instanceof lambda.CfnFunction) put(construct, [privateSubnets[0].subnetId]);
        },
      });
      assertOutlastedByNetwork(stack);
    });
  }

  it('gets the endpoints that it needs, and the one for Batch only with an environment', () => {
    const [plain, withBatch] = [false, true].map((hasBatch) => {
      const stack = newStack();
      const vpc = new ec2.Vpc(stack, 'Vpc', {
        maxAzs: 1,
        subnetConfiguration: [{ name: 'Inner', subnetType: ec2.SubnetType.PRIVATE_ISOLATED }],
      });
      const providers = attach(stack, { vpc, createVpcEndpoints: true });
      if (hasBatch) {
        new ClusterCapacityProviders(stack, 'Batch', {
          computeEnvironment: new batch.UnmanagedComputeEnvironment(stack, 'Jobs'),
        });
      }
      return Object.entries(resources(stack, ENDPOINT))
        .filter(([id]) => waitsFor(stack, logicalId(providers), id))
        .map(
          ([, { Properties }]) =>
            /\.(\w+)"\]*\}?$/.exec(JSON.stringify(Properties.ServiceName))?.[1],
        )
        .sort();
    });
    assert.deepEqual(plain, ['autoscaling', 'cloudformation', 'ecs', 'lambda', 's3']);
    assert.deepEqual(withBatch, [...plain, 'batch'].sort());
  });
});

describe('the logs', () => {
  it('are encrypted, as is the environment, with a key whose policy lets them be', () => {
    const stack = newStack();
    const encryptionKey = new kms.Key(stack, 'Key');
    attach(stack, { encryptionKey, logRetention: logs.RetentionDays.ONE_YEAR });
    const KmsKeyId: unknown = stack.resolve(encryptionKey.keyArn);
    assert.deepEqual(only(stack, 'AWS::Logs::LogGroup').Properties, {
      KmsKeyId,
      RetentionInDays: 365,
    });
    assert.deepEqual(only(stack, FUNCTION).Properties.KmsKeyArn, KmsKeyId);
    assert.match(
      textOf(stack, 'AWS::KMS::Key'),
      /kms:EncryptionContext:aws:logs:arn.*"logs\.us-east-1\./,
    );
  });

  it("go to the user's group", () => {
    const stack = newStack();
    attach(stack, { logGroup: logs.LogGroup.fromLogGroupName(stack, 'Logs', 'company') });
    assert.deepEqual(idsOf(stack, 'AWS::Logs::LogGroup'), []);
    assert.deepEqual(only(stack, FUNCTION).Properties.LoggingConfig, {
      LogFormat: 'JSON',
      LogGroup: 'company',
    });
    assert.match(textOf(stack, POLICY), /log-group:company:\*/);
  });
});

describe('the role', () => {
  it('takes a permissions boundary, and managed policies through the handler', () => {
    const stack = newStack();
    const permissionsBoundary = iam.ManagedPolicy.fromManagedPolicyName(stack, 'Boundary', 'limit');
    const extra = iam.ManagedPolicy.fromAwsManagedPolicyName('AWSXRayDaemonWriteAccess');
    attach(stack, { permissionsBoundary }).handler?.role?.addManagedPolicy(extra);
    const { PermissionsBoundary, ManagedPolicyArns } = only(stack, 'AWS::IAM::Role').Properties;
    assert.deepEqual(PermissionsBoundary, stack.resolve(permissionsBoundary.managedPolicyArn));
    assert.deepEqual(ManagedPolicyArns, [stack.resolve(extra.managedPolicyArn)]);
  });

  it("can be the user's, whose policies are named for the stack so that stacks can share it", () => {
    const stack = newStack();
    attach(stack, { role: iam.Role.fromRoleArn(stack, 'Role', ROLE_ARN) });
    assert.equal(only(stack, FUNCTION).Properties.Role, ROLE_ARN);
    assert.deepEqual(idsOf(stack, 'AWS::IAM::Role'), []);
    assertDependsOn(only(stack, OURS), [...idsOf(stack, POLICY), ...idsOf(stack, MANAGED)]);
    for (const { Properties } of Object.values(resources(stack, POLICY))) {
      assert.deepEqual(Properties.Roles, ['company']);
      assert.match(JSON.stringify(Properties.PolicyName), /AWS::StackId/);
    }
  });

  it('can be declared in the same stack or in another, with no cycle', () => {
    for (const home of [(stack: Stack) => stack, (stack: Stack) => siblingOf(stack, 'Roles')]) {
      const stack = newStack();
      attach(stack, {
        role: new iam.Role(home(stack), 'Role', {
          assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com'),
        }),
      });
      assertDependsOn(only(stack, OURS), idsOf(stack, POLICY));
    }
  });

  it('gets no policy if it is immutable', () => {
    const stack = newStack();
    attach(stack, { role: iam.Role.fromRoleArn(stack, 'Role', ROLE_ARN, { mutable: false }) });
    assert.deepEqual([...idsOf(stack, POLICY), ...idsOf(stack, MANAGED)], []);
  });

  it('is reported whole by Role.customizeRoles, and then left to its maker', () => {
    const actionsIn = (text: string): string[] =>
      [
        ...new Set(
          text.match(/"(ecs|autoscaling|cloudformation|lambda|logs|batch|ec2):[A-Z]\w+"/g),
        ),
      ].sort();
    const stack = newStack();
    iam.Role.customizeRoles(stack, {
      usePrecreatedRoles: { 'Stack/ClusterCapacityProvidersFunction/Role': 'company' },
    });
    companyStack(stack);
    assert.deepEqual(
      Object.values(resources(stack)).filter(({ Type }) => Type.startsWith('AWS::IAM')),
      [],
    );
    assert.match(JSON.stringify(only(stack, FUNCTION).Properties.Role), /role\/company/);
    const report = fs.readFileSync(
      path.join(Stage.of(stack)?.outdir ?? '', 'iam-policy-report.json'),
      'utf8',
    );
    assert.ok(actionsIn(report).includes('"ecs:UpdateContainerInstancesState"'));
    assert.deepEqual(actionsIn(report), actionsIn(textOf(companyStack(), POLICY, MANAGED)));
  });

  it('refuses more clusters than it can have managed policies, unless the quota was raised', () => {
    const [tight, raised] = [undefined, { managedPolicyQuota: 20 }].map((options) => {
      const stack = newStack();
      for (let at = 0; at < 11; at++) attach(stack, options, `cluster-${at}`);
      return stack;
    });
    assertRefused(tight, /works on 11 clusters.*role have 10/);
    assert.equal(idsOf(raised, MANAGED).length, 11);
  });

  it('passes cdk-nag 2', () => {
    const stack = companyStack();
    new iam.Role(stack, 'Control', { assumedBy: new iam.AccountRootPrincipal() }).addToPolicy(
      new iam.PolicyStatement({ actions: ['s3:GetObject'], resources: ['*'] }),
    );
    Aspects.of(stack).add(new AwsSolutionsChecks());
    const errors = Annotations.fromStack(stack).findError('*', Match.anyValue());
    assert.deepEqual(
      errors.map(({ id }) => id),
      ['/Stack/Control/DefaultPolicy/Resource'],
    );
  });
});

describe('every ARN', () => {
  for (const [region, partition] of [
    ['cn-north-1', 'aws-cn'],
    ['us-gov-west-1', 'aws-us-gov'],
    [undefined, undefined],
  ]) {
    it(`is in the partition of ${region ?? 'whatever Region the stack is deployed to'}`, () => {
      const app = new App({ context: { '@aws-cdk/core:enablePartitionLiterals': true } });
      const stack = companyStack(
        new Stack(app, 'Stack', { env: { account: '123456789012', region } }),
      );
      const text = JSON.stringify(Template.fromStack(stack).toJSON());
      assert.deepEqual(new Set(text.match(/"arn:[^:"]*/g)), new Set([`"arn:${partition ?? ''}`]));
    });
  }
});

describe('functionOptions', () => {
  it('run the arm64 zip, or say how to get a package that has it', () => {
    const stack = newStack();
    const zip = path.join(__dirname, '../../lambda/bootstrap-arm64.zip');
    const onArm = (): unknown => attach(stack, { architecture: lambda.Architecture.ARM_64 });
    if (!fs.existsSync(zip)) {
      assert.throws(onArm, /no function for arm64. `make release`/);
      return;
    }
    onArm();
    const { Architectures, Code } = only(stack, FUNCTION).Properties;
    assert.deepEqual(Architectures, ['arm64']);
    const staged = path.join(
      Stage.of(stack)?.outdir ?? '',
      `asset.${(Code as { S3Key: string }).S3Key}`,
    );
    assert.ok(fs.readFileSync(staged).equals(fs.readFileSync(zip)));
  });

  it('are refused if they come after the function is made, unless they are the same', () => {
    const stack = newStack();
    const vpc = new ec2.Vpc(stack, 'Vpc');
    attach(stack, { vpc }, 'one');
    attach(stack, { vpc }, 'two');
    assert.throws(
      () => attach(stack, { vpc: new ec2.Vpc(stack, 'Other') }, 'three'),
      /Stack\/Providers-one has already made/,
    );
  });

  const ignored: Record<string, [(stack: Stack) => FunctionOptions, RegExp]> = {
    'endpoints without a VPC': [
      () => ({ createVpcEndpoints: true }),
      /createVpcEndpoints needs vpc/,
    ],
    "a boundary for the user's role": [
      (stack) => ({
        role: iam.Role.fromRoleArn(stack, 'Role', ROLE_ARN),
        permissionsBoundary: iam.ManagedPolicy.fromAwsManagedPolicyName('PowerUserAccess'),
      }),
      /Set it on your role/,
    ],
    "a retention for the user's log group": [
      (stack) => ({
        logGroup: new logs.LogGroup(stack, 'Logs'),
        logRetention: logs.RetentionDays.ONE_DAY,
      }),
      /Set it on your logGroup/,
    ],
    'a quota of 0': [() => ({ managedPolicyQuota: 0 }), /from 1 to 100, not 0/],
  };
  for (const [name, [options, message]] of Object.entries(ignored)) {
    it(`refuse ${name}`, () => {
      const stack = newStack();
      assert.throws(() => attach(stack, options(stack)), message);
    });
  }

  it('are refused beside a serviceToken', () => {
    const stack = newStack();
    new CapacityProviderSettings(stack, 'Settings', {
      capacityProvider: 'spot',
      targetCapacityPercent: 90,
      serviceToken: 'arn:aws:lambda:us-east-1:123456789012:function:shared',
      functionOptions: { logRetention: logs.RetentionDays.ONE_DAY },
    });
    assertRefused(stack, /no effect with serviceToken/);
  });
});
