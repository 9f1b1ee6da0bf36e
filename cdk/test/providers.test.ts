import {
  OURS,
  asgProvider,
  assertDependsOn,
  assertWarns,
  ec2Service,
  importedCluster,
  logicalId,
  newStack,
  only,
  ownedCluster,
  resources,
  siblingOf,
  NATIVE,
} from './support';
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  CfnParameter,
  Duration,
  aws_batch as batch,
  aws_ec2 as ec2,
  aws_ecs as ecs,
} from 'aws-cdk-lib';
import { ClusterCapacityProviders, OnDelete, OnDrainTimeout } from 'cdk-cluster-capacity-providers';

const serviceToken = 'arn:aws:lambda:us-east-1:123456789012:function:shared';

describe('ClusterCapacityProviders', () => {
  it('attaches a provider to an owned cluster and leaves every default to the function', () => {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    const provider = asgProvider(stack, cluster.vpc);
    new ClusterCapacityProviders(stack, 'Providers', {
      cluster,
      serviceToken,
    }).addAsgCapacityProvider(provider);
    assert.deepEqual(only(stack, OURS).Properties, {
      ServiceToken: serviceToken,
      Cluster: { Ref: logicalId(cluster) },
      CapacityProviders: [stack.resolve(provider.capacityProviderName)],
    });
    assert.deepEqual(resources(stack, NATIVE), {});
  });

  it('passes on every option', () => {
    const stack = newStack();
    new ClusterCapacityProviders(stack, 'Providers', {
      cluster: importedCluster(stack),
      capacityProviders: ['on-demand', 'spot'],
      enableFargateCapacityProviders: true,
      defaultCapacityProviderStrategy: [
        { capacityProvider: 'on-demand', base: 2, weight: 0 },
        { capacityProvider: 'spot', weight: 3 },
      ],
      adopt: true,
      onDelete: OnDelete.DETACH,
      drainTimeout: Duration.hours(4),
      onDrainTimeout: OnDrainTimeout.STOP_TASKS,
      moveServices: false,
      preScale: false,
      serviceTimeout: Duration.hours(4),
      serviceToken,
    });
    assert.deepEqual(only(stack, OURS).Properties, {
      ServiceToken: serviceToken,
      ServiceTimeout: 14400,
      Cluster: 'shared',
      CapacityProviders: ['on-demand', 'spot', 'FARGATE', 'FARGATE_SPOT'],
      DefaultCapacityProviderStrategy: [
        { CapacityProvider: 'on-demand', Base: 2, Weight: 0 },
        { CapacityProvider: 'spot', Weight: 3 },
      ],
      Adopt: true,
      OnDelete: 'Detach',
      DrainTimeout: 14400,
      OnDrainTimeout: 'StopTasks',
      MoveServices: false,
      PreScale: false,
    });
  });

  it('accepts stray spaces, blanks, repeats and ARNs', () => {
    const stack = newStack();
    const spotArn = 'arn:aws:ecs:us-east-1:123456789012:capacity-provider/spot';
    const providers = new ClusterCapacityProviders(stack, 'Providers', {
      cluster: importedCluster(stack, ' arn:aws:ecs:us-east-1:123456789012:cluster/shared '),
      capacityProviders: [' spot ', '', spotArn],
    });
    providers.addCapacityProvider('spot');
    providers.addDefaultCapacityProviderStrategy([{ capacityProvider: ` ${spotArn}` }]);
    const { Properties } = only(stack, OURS);
    assert.equal(Properties.Cluster, 'shared');
    assert.deepEqual(Properties.CapacityProviders, ['spot']);
    assert.deepEqual(Properties.DefaultCapacityProviderStrategy, [{ CapacityProvider: spotArn }]);
    assert.equal(providers.clusterArn, 'arn:aws:ecs:us-east-1:123456789012:cluster/shared');
  });

  it('knows a provider with a fixed name by that name', () => {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    const providers = new ClusterCapacityProviders(stack, 'Providers', {
      cluster,
      defaultCapacityProviderStrategy: [{ capacityProvider: 'fixed', weight: 1 }],
    });
    providers.addAsgCapacityProvider(
      asgProvider(stack, cluster.vpc, { capacityProviderName: 'fixed' }),
    );
    assert.deepEqual(only(stack, OURS).Properties.DefaultCapacityProviderStrategy, [
      { CapacityProvider: 'fixed', Weight: 1 },
    ]);
  });

  it('takes a list and a weight from parameters', () => {
    const stack = newStack();
    const names = new CfnParameter(stack, 'Names', { type: 'CommaDelimitedList' });
    const weight = new CfnParameter(stack, 'Weight', { type: 'Number' }).valueAsNumber;
    new ClusterCapacityProviders(stack, 'Providers', {
      cluster: importedCluster(stack),
      capacityProviders: names.valueAsList,
      defaultCapacityProviderStrategy: [{ capacityProvider: 'perhaps-listed', weight }],
    }).addCapacityProvider('spot');
    const joined = { 'Fn::Join': ['', [{ 'Fn::Join': [',', { Ref: 'Names' }] }, ',spot']] };
    assert.deepEqual(only(stack, OURS).Properties.CapacityProviders, {
      'Fn::Split': [',', joined],
    });
  });

  it('needs only the ARN of an imported cluster, and warns of its owner', () => {
    const stack = newStack();
    const cluster = ecs.Cluster.fromClusterArn(
      stack,
      'Cluster',
      'arn:aws:ecs:us-east-1:123456789012:cluster/shared',
    );
    const provider = asgProvider(stack, new ec2.Vpc(stack, 'Vpc', { maxAzs: 1 }));
    new ClusterCapacityProviders(stack, 'Providers', { cluster }).addAsgCapacityProvider(provider);
    assert.equal(only(stack, OURS).Properties.Cluster, 'shared');
    assertWarns(stack, 'its next update will detach these providers');
  });

  it("serves another stack's cluster without a cycle", () => {
    const clusterStack = newStack();
    const cluster = ownedCluster(clusterStack);
    const stack = siblingOf(clusterStack, 'Capacity');
    new ClusterCapacityProviders(stack, 'Providers', { cluster }).addAsgCapacityProvider(
      asgProvider(stack, cluster.vpc),
    );
    assert.match(JSON.stringify(only(stack, OURS).Properties.Cluster), /Fn::ImportValue/);
    assert.deepEqual(resources(clusterStack, NATIVE), {});
    assert.deepEqual(stack.dependencies, [clusterStack]);
    assert.deepEqual(clusterStack.dependencies, []);
  });

  for (const [kind, makeCluster] of [
    ['owned', ownedCluster],
    ['imported', importedCluster],
  ] as const) {
    it(`lets Ec2Service validate on an ${kind} cluster with a provider by name`, () => {
      const stack = newStack();
      const cluster = makeCluster(stack);
      const providers = new ClusterCapacityProviders(stack, 'Providers', {
        cluster,
        capacityProviders: ['spot'],
      });
      ec2Service(stack, cluster);
      assertDependsOn(only(stack, 'AWS::ECS::Service'), [logicalId(providers)]);
    });
  }

  it('claims no EC2 capacity for Fargate alone', () => {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    new ClusterCapacityProviders(stack, 'Providers', { cluster, capacityProviders: ['FARGATE'] });
    assert.equal(cluster.hasEc2Capacity, false);
  });

  it("gives hosts a Batch environment's cluster through a lookup that attaches nothing", () => {
    const stack = newStack();
    const computeEnvironment = new batch.UnmanagedComputeEnvironment(stack, 'Jobs');
    const providers = new ClusterCapacityProviders(stack, 'Providers', { computeEnvironment });
    const provider = asgProvider(stack, new ec2.Vpc(stack, 'Vpc', { maxAzs: 1 }));
    providers.addAsgCapacityProvider(provider);

    const { [logicalId(providers)]: main, ...rest } = resources(stack, OURS);
    const [[lookupId, lookup]] = Object.entries(rest);
    assert.deepEqual(Object.keys(lookup.Properties), ['ServiceToken', 'Cluster']);
    assert.deepEqual(
      lookup.Properties.Cluster,
      stack.resolve(computeEnvironment.computeEnvironmentArn),
    );
    assert.deepEqual(main.Properties.Cluster, lookup.Properties.Cluster);
    assert.match(
      JSON.stringify(stack.resolve(provider.autoScalingGroup.userData.render())),
      new RegExp(`ECS_CLUSTER=.*${lookupId}`),
    );
  });
});
