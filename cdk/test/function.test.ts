import {
  ENV,
  OURS,
  Resource,
  assertDependsOn,
  importedCluster,
  logicalId,
  newStack,
  only,
  ownedCluster,
  resources,
} from './support';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { describe, it } from 'node:test';
import { CfnParameter, NestedStack, Stack, Stage, aws_ecs as ecs } from 'aws-cdk-lib';
import {
  CapacityProviderSettings,
  ClusterCapacityProviders,
  ServiceCapacityProviderStrategy,
} from 'cdk-cluster-capacity-providers';

const INLINE = 'AWS::IAM::Policy';
const MANAGED = 'AWS::IAM::ManagedPolicy';
const ECS = 'arn:aws:ecs:us-east-1:123456789012';

const STACKS = 'arn:aws:cloudformation:us-east-1:123456789012:stack';

const CONSTRUCTS = {
  Providers: (stack: Stack, serviceToken?: string) =>
    new ClusterCapacityProviders(stack, 'Providers', {
      cluster: importedCluster(stack),
      serviceToken,
    }),
  Settings: (stack: Stack, serviceToken?: string) =>
    new CapacityProviderSettings(stack, 'Settings', {
      capacityProvider: 'spot',
      targetCapacityPercent: 90,
      serviceToken,
    }),
  Strategy: (stack: Stack, serviceToken?: string) =>
    new ServiceCapacityProviderStrategy(stack, 'Strategy', {
      service: ecs.BaseService.fromServiceArnWithCluster(stack, 'Web', `${ECS}:service/shared/web`),
      serviceToken,
    }),
};

function stackWithAll(serviceToken?: string): Stack {
  const stack = newStack();
  for (const add of Object.values(CONSTRUCTS)) add(stack, serviceToken);
  return stack;
}

function policies(stack: Stack): Record<string, Resource> {
  return { ...resources(stack, INLINE), ...resources(stack, MANAGED) };
}

interface Statement {
  Action: string | string[];
  Resource: unknown;
  Condition?: unknown;
}

/** For each action, the resources and condition of every statement that grants it. */
function grants(all: Record<string, Resource>): Record<string, unknown[] | undefined> {
  const found: Record<string, unknown[] | undefined> = {};
  for (const { Properties } of Object.values(all)) {
    const document = Properties.PolicyDocument as { Statement: Statement[] } | undefined;
    for (const { Action, Resource, Condition } of document?.Statement ?? []) {
      for (const action of [Action].flat()) {
        (found[action] ??= []).push(Condition ? [Resource, Condition] : Resource);
      }
    }
  }
  return found;
}

/** The ARN patterns of a root stack and its nested stacks. */
function deployment(rootName: object): object[] {
  return ['/*', '-*/*'].map((end) => ({ 'Fn::Join': ['', [`${STACKS}/`, rootName, end]] }));
}

describe('the function', () => {
  for (const [name, add] of Object.entries(CONSTRUCTS)) {
    it(`gives its notes to ${name}`, () => {
      const stack = newStack();
      const construct = add(stack);
      assert.deepEqual(stack.resolve(construct.notes), {
        'Fn::GetAtt': [logicalId(construct), 'Notes'],
      });
    });
  }

  it('is one for the stack, under a logical id that must never change', () => {
    const stack = stackWithAll();
    const id = 'ClusterCapacityProvidersFunctionHandler583E6067';
    assert.deepEqual(Object.keys(resources(stack, 'AWS::Lambda::Function')), [id]);
    const tokens = Object.values(resources(stack)).flatMap(
      (found) => found.Properties.ServiceToken ?? [],
    );
    assert.deepEqual(tokens, Array(3).fill({ 'Fn::GetAtt': [id, 'Arn'] }));
  });

  it('runs the packaged zip, and logs JSON to a group that expires', () => {
    const stack = stackWithAll();
    const { Properties } = only(stack, 'AWS::Lambda::Function');
    const [[logGroupId, logGroup]] = Object.entries(resources(stack, 'AWS::Logs::LogGroup'));
    const { S3Key } = Properties.Code as { S3Key: string };
    assert.deepEqual(Properties, {
      ...Properties,
      Runtime: 'provided.al2023',
      Architectures: ['x86_64'],
      Handler: 'bootstrap',
      Timeout: 900,
      MemorySize: 256,
      LoggingConfig: { LogFormat: 'JSON', LogGroup: { Ref: logGroupId } },
    });
    assert.deepEqual(
      [logGroup.Properties.RetentionInDays, logGroup.DeletionPolicy],
      [30, 'Delete'],
    );
    const staged = fs.readFileSync(path.join(Stage.of(stack)?.outdir ?? '', `asset.${S3Key}`));
    assert.ok(staged.equals(fs.readFileSync(path.join(__dirname, '../../lambda/bootstrap.zip'))));
  });

  it('is left out, with its role, for a shared serviceToken', () => {
    const token = 'arn:aws:lambda:us-east-1:123456789012:function:shared';
    const found = Object.values(resources(stackWithAll(` ${token} `)));
    assert.deepEqual(
      found.map((resource) => resource.Properties.ServiceToken),
      [token, token, token],
    );
  });
});

describe('the role', () => {
  it('has exactly these grants', () => {
    const stack = stackWithAll();
    const arnOf = (type: string): unknown => ({
      'Fn::GetAtt': [Object.keys(resources(stack, type))[0], 'Arn'],
    });
    const cluster = `${ECS}:cluster/shared`;
    const group =
      'arn:aws:autoscaling:us-east-1:123456789012:autoScalingGroup:*:autoScalingGroupName/*';
    const inCluster = { ArnLike: { 'ecs:cluster': [cluster] } };
    const inRegion = { StringEquals: { 'aws:RequestedRegion': 'us-east-1' } };
    const ownStack = { Ref: 'AWS::StackId' };
    const ourKeys = {
      'ForAllValues:StringLike': { 'aws:TagKeys': ['capacity-providers:*'] },
      Null: { 'aws:TagKeys': 'false' },
    };
    const tagged = (key: string): object => ({
      Null: { [`aws:ResourceTag/capacity-providers:${key}`]: 'false' },
    });
    const expected: [string, string, ...unknown[]][] = [
      ['logs', 'CreateLogStream PutLogEvents', arnOf('AWS::Logs::LogGroup')],
      ['lambda', 'InvokeFunction', arnOf('AWS::Lambda::Function')],
      ['cloudformation', 'DescribeStacks', ownStack, `${STACKS}/*/*`],
      ['cloudformation', 'DescribeStackResources', ownStack, ['*', inRegion]],
      [
        'cloudformation',
        'DescribeChangeSet DescribeStackEvents GetTemplate ListStackResources',
        deployment({ Ref: 'AWS::StackName' }),
      ],
      ['ecs', 'DescribeCapacityProviders ListClusters', '*'],
      ['ecs', 'DescribeTaskDefinition', ['*', inRegion]],
      [
        'ecs',
        'ListContainerInstances DescribeContainerInstances',
        [`${ECS}:cluster/*`, `${ECS}:container-instance/*`],
      ],
      ['ecs', 'DescribeClusters PutClusterCapacityProviders DeregisterContainerInstance', cluster],
      ['ecs', 'ListServices ListTasks', ['*', inCluster]],
      [
        'ecs',
        'DescribeServices UpdateService DescribeTasks GetTaskProtection StopTask UpdateContainerInstancesState',
        [[`${ECS}:container-instance/*`, `${ECS}:service/*`, `${ECS}:task/*`], inCluster],
      ],
      [
        'ecs',
        'TagResource UntagResource',
        [`${ECS}:capacity-provider/*`, ourKeys],
        [[cluster, `${ECS}:service/shared/*`], ourKeys],
      ],
      ['ecs', 'UpdateCapacityProvider', [`${ECS}:capacity-provider/*`, tagged('tuned')]],
      ['autoscaling', 'DescribeAutoScalingGroups DescribeWarmPool', '*', '*'],
      ['autoscaling', 'DescribeScalingActivities', '*'],
      ['autoscaling', 'CreateOrUpdateTags DeleteTags', [group, ourKeys]],
      [
        'autoscaling',
        'SuspendProcesses ResumeProcesses UpdateAutoScalingGroup SetInstanceProtection',
        [group, tagged('sizes')],
      ],
      [
        'autoscaling',
        'TerminateInstanceInAutoScalingGroup CompleteLifecycleAction DeleteWarmPool PutWarmPool',
        [group, tagged('sizes')],
      ],
    ];
    const byAction = expected.flatMap(([service, actions, ...scopes]) =>
      actions.split(' ').map((action) => [`${service}:${action}`, scopes]),
    );
    assert.deepEqual(grants(policies(stack)), Object.fromEntries(byAction));
    assert.deepEqual(Object.keys(only(stack, 'AWS::IAM::Role').Properties), [
      'AssumeRolePolicyDocument',
    ]);
  });

  it("reaches a Batch environment's cluster under both of its naming schemes", () => {
    const printed = execFileSync(
      process.execPath,
      [
        path.join(__dirname, 'tools/print-template.js'),
        'shared',
        'spot',
        'web',
        '--compute-environment',
        'jobs',
      ],
      { encoding: 'utf8', stdio: 'pipe' },
    );
    const found = grants(
      (JSON.parse(printed) as { Resources: Record<string, Resource> }).Resources,
    );
    assert.deepEqual(found['batch:DescribeComputeEnvironments'], ['*']);
    assert.deepEqual(found['ecs:PutClusterCapacityProviders'], [
      `${ECS}:cluster/shared`,
      [
        `${ECS}:cluster/jobs_Batch_*`,
        `${ECS}:cluster/AWSBatch-jobs-????????-????-????-????-????????????`,
      ],
    ]);
  });

  for (const [name, add] of Object.entries(CONSTRUCTS)) {
    it(`keeps the policies of ${name} whole, whatever else joins or leaves the stack`, () => {
      const alone = newStack();
      const id = logicalId(add(alone));
      const needed = policies(alone);
      const together = resources(stackWithAll());
      assertDependsOn(together[id], Object.keys(needed));
      for (const [policyId, policy] of Object.entries(needed))
        assert.deepEqual(together[policyId], policy);
    });
  }

  it('has no power over groups or clusters in a stack that only tunes', () => {
    const stack = newStack();
    CONSTRUCTS.Settings(stack);
    assert.deepEqual(
      Object.keys(grants(policies(stack))).filter((action) =>
        /autoscaling|Cluster|Task/.test(action),
      ),
      [],
    );
  });

  it('reads no other stack in a stack that only tunes', () => {
    const stack = newStack();
    CONSTRUCTS.Settings(stack);
    const reads = Object.entries(grants(policies(stack))).filter(([action]) =>
      action.startsWith('cloudformation:'),
    );
    assert.deepEqual(Object.fromEntries(reads), {
      'cloudformation:DescribeStackResources': [{ Ref: 'AWS::StackId' }],
      'cloudformation:DescribeStacks': [{ Ref: 'AWS::StackId' }],
    });
  });

  it('reads no template or task definition in a stack that only sets a strategy', () => {
    const stack = newStack();
    CONSTRUCTS.Strategy(stack);
    assert.deepEqual(
      Object.keys(grants(policies(stack)))
        .filter((action) => /cloudformation|TaskDefinition/.test(action))
        .sort(),
      ['cloudformation:DescribeStackResources', 'cloudformation:DescribeStacks'],
    );
  });

  it("reads the templates of its root's deployment from a nested stack", () => {
    const root = newStack();
    const nested = new NestedStack(root, 'Nested');
    CONSTRUCTS.Providers(nested);
    const passed = only(root, 'AWS::CloudFormation::Stack').Properties.Parameters as object;
    const [[parameter, value]] = Object.entries(passed) as [string, unknown][];
    assert.deepEqual(value, { Ref: 'AWS::StackName' });
    assert.deepEqual(grants(policies(nested))['cloudformation:GetTemplate'], [
      deployment({ Ref: parameter }),
    ]);
  });

  it('reads nested stacks whose names hold only the start of a long root name', () => {
    const stack = new Stack(Stage.of(newStack()), 'Long', { env: ENV, stackName: 'a'.repeat(100) });
    CONSTRUCTS.Providers(stack);
    assert.deepEqual(grants(policies(stack))['cloudformation:GetTemplate'], [
      [...deployment({ Ref: 'AWS::StackName' }), `${STACKS}/${'a'.repeat(32)}*/*`],
    ]);
  });

  it('gets a new policy, not a changed one, when another cluster is named', () => {
    const ids = ['old', 'new'].map((name) => {
      const stack = newStack();
      new ClusterCapacityProviders(stack, 'Providers', { cluster: importedCluster(stack, name) });
      return Object.keys(resources(stack, MANAGED));
    });
    assert.notDeepEqual(ids[0], ids[1]);
  });

  it("has the policy replaced when a parameter or a replacement changes the cluster's name", () => {
    const stack = newStack();
    const parameter = new CfnParameter(stack, 'Name');
    const clusters = [ownedCluster(stack), importedCluster(stack, parameter.valueAsString)];
    const constructs = clusters.map(
      (cluster, at) => new ClusterCapacityProviders(stack, `Providers${at}`, { cluster }),
    );
    Object.entries(resources(stack, MANAGED)).forEach(([id, { Properties }], at) => {
      assert.deepEqual(
        Properties.Description,
        stack.resolve(`Capacity providers of ECS cluster ${clusters[at].clusterName}`),
      );
      assert.equal(Properties.ManagedPolicyName, undefined);
      assertDependsOn(resources(stack, OURS)[logicalId(constructs[at])], [id]);
    });
    assert.equal(Object.keys(resources(stack, MANAGED)).length, 2);
  });
});
