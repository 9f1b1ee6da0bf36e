import {
  ENV,
  asgProvider,
  assertRefused,
  importedCluster,
  newStack,
  ownedCluster,
  siblingOf,
} from './support';
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { Duration, aws_batch as batch, aws_ecs as ecs } from 'aws-cdk-lib';
import {
  ClusterCapacityProviders,
  ClusterCapacityProvidersProps,
  HandOver,
} from 'cdk-cluster-capacity-providers';

type Item = [provider: string, weight?: number, base?: number];

function strategy(...items: Item[]): ClusterCapacityProvidersProps {
  return {
    capacityProviders: ['a', 'b', 'FARGATE'],
    defaultCapacityProviderStrategy: items.map(([capacityProvider, weight, base]) => ({
      capacityProvider,
      weight,
      base,
    })),
  };
}

const manyNames = Array.from({ length: 21 }, (_, at) => `provider-${at}`);

const REFUSALS: Record<string, [ClusterCapacityProvidersProps, RegExp]> = {
  'a list in one string': [{ capacityProviders: ['a, b'] }, /'a, b' is not the name or ARN/],
  "another Region's provider": [
    { capacityProviders: ['arn:aws:ecs:eu-west-1:123456789012:capacity-provider/a'] },
    /another account or Region/,
  ],
  "another account's provider": [
    { capacityProviders: ['arn:aws:ecs:us-east-1:210987654321:capacity-provider/a'] },
    /another account or Region/,
  ],
  '21 providers': [{ capacityProviders: manyNames }, /21 providers/],
  '21 items': [strategy(...manyNames.map((name): Item => [name, 1])), /has 21 items/],
  'an empty item': [strategy([' ', 1]), /\[0\]\.capacityProvider ' ' is not the name/],
  'an unattached item': [strategy(['c', 1]), /names 'c', which this construct doesn't attach/],
  'a repeated item': [strategy(['a', 1], ['a', 2]), /names 'a' more than once/],
  'two bases': [strategy(['a', 1, 1], ['b', 1, 1]), /base to more than one item/],
  'a lone weight of 0': [strategy(['a', 0]), /only weights of 0/],
  'several items without weights': [strategy(['a'], ['b', 0]), /only weights of 0/],
  'a weight out of range': [strategy(['a', 1001]), /weight .* 0 to 1000, not 1001/],
  'a fractional weight': [strategy(['a', 0.5]), /whole number .* not 0.5/],
  'a negative base': [strategy(['a', 1, -1]), /base .* 0 to 100000, not -1/],
  'Fargate beside hosts': [strategy(['a', 1], ['FARGATE', 1]), /mixes Fargate/],
  'a drain of over 4 hours': [{ drainTimeout: Duration.seconds(14401) }, /0 to 14400, not 14401/],
  'a drain that CloudFormation would not wait for': [
    { drainTimeout: Duration.hours(2) },
    /waits 3600. Raise serviceTimeout/,
  ],
  'a serviceTimeout of 0': [{ serviceTimeout: Duration.seconds(0) }, /1 to 14400, not 0/],
  'a serviceTimeout of over 4 hours': [
    { serviceTimeout: Duration.seconds(14401) },
    /1 to 14400, not 14401/,
  ],
  'a function name as serviceToken': [
    { serviceToken: 'shared' },
    /must be the ARN of a Lambda function/,
  ],
  "another Region's serviceToken": [
    { serviceToken: 'arn:aws:lambda:eu-west-1:123456789012:function:shared' },
    /serviceToken is in eu-west-1/,
  ],
};

describe('ClusterCapacityProviders refuses', () => {
  for (const [name, [props, message]] of Object.entries(REFUSALS)) {
    it(name, () => {
      const stack = newStack();
      new ClusterCapacityProviders(stack, 'Providers', {
        cluster: importedCluster(stack),
        ...props,
      });
      assertRefused(stack, message);
    });
  }

  it('a cluster name that would widen the policy', () => {
    const stack = newStack();
    new ClusterCapacityProviders(stack, 'Providers', { cluster: importedCluster(stack, 'prod-*') });
    assertRefused(stack, /'prod-\*' is not the name or ARN of a cluster/);
  });

  it('a cluster in another Region, by ARN or by stack', () => {
    const stack = newStack();
    new ClusterCapacityProviders(stack, 'ByArn', {
      cluster: ecs.Cluster.fromClusterArn(
        stack,
        'Far',
        'arn:aws:ecs:eu-west-1:123456789012:cluster/far',
      ),
    });
    new ClusterCapacityProviders(stack, 'ByStack', {
      cluster: ownedCluster(siblingOf(stack, 'Europe', { ...ENV, region: 'eu-west-1' }), {
        clusterName: 'far',
      }),
    });
    assertRefused(stack, /ByArn.*another account or Region[^]*ByStack.*another account or Region/);
  });

  it('a Batch environment in another Region, with a cluster, or with a hand-over', () => {
    const stack = newStack();
    const computeEnvironment = batch.UnmanagedComputeEnvironment.fromUnmanagedComputeEnvironmentArn(
      stack,
      'Jobs',
      'arn:aws:batch:eu-west-1:123456789012:compute-environment/jobs',
    );
    new ClusterCapacityProviders(stack, 'Far', { computeEnvironment });
    assertRefused(stack, /computeEnvironment .* another account or Region/);
    const cluster = importedCluster(stack);
    assert.throws(
      () => new ClusterCapacityProviders(stack, 'Both', { cluster, computeEnvironment }),
      /exactly one/,
    );
    assert.throws(
      () =>
        new ClusterCapacityProviders(stack, 'HandOver', {
          computeEnvironment,
          handOver: HandOver.ADOPT,
        }),
      /handOver needs cluster/,
    );
  });

  it('anything else as a Managed Instances provider', () => {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    const providers = new ClusterCapacityProviders(stack, 'Providers', { cluster });
    assert.throws(() => {
      providers.addManagedInstancesCapacityProvider(asgProvider(stack, cluster.vpc));
    }, /is not an ecs.ManagedInstancesCapacityProvider/);
  });

  it('no cluster', () => {
    assert.throws(() => new ClusterCapacityProviders(newStack(), 'Providers', {}), /exactly one/);
  });

  it('a strategy with a declared provider that was never added', () => {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    const { capacityProviderName } = asgProvider(stack, cluster.vpc);
    new ClusterCapacityProviders(stack, 'Providers', {
      cluster,
      ...strategy([capacityProviderName, 1], ['FARGATE', 1]),
    });
    assertRefused(stack, /names 'Stack\/Provider\/Provider'[^]*mixes Fargate/);
  });

  it('a second default strategy, on the same construct or another', () => {
    const stack = newStack();
    const cluster = importedCluster(stack);
    const one = new ClusterCapacityProviders(stack, 'One', { cluster, ...strategy(['a']) });
    assert.throws(() => {
      one.addDefaultCapacityProviderStrategy([{ capacityProvider: 'b' }]);
    }, /already set/);
    new ClusterCapacityProviders(stack, 'Two', { cluster, ...strategy(['b']) });
    assertRefused(stack, /also sets this cluster's default strategy/);
  });

  it('one provider for two clusters', () => {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    const provider = asgProvider(stack, cluster.vpc);
    new ClusterCapacityProviders(stack, 'One', { cluster }).addAsgCapacityProvider(provider);
    const two = new ClusterCapacityProviders(stack, 'Two', { cluster: importedCluster(stack) });
    assert.throws(() => {
      two.addAsgCapacityProvider(provider);
    }, /already join another cluster/);
  });

  it("a provider from another stack when it is in the cluster's", () => {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    const providers = new ClusterCapacityProviders(stack, 'Providers', { cluster });
    const provider = asgProvider(siblingOf(stack, 'Hosts'), cluster.vpc);
    assert.throws(() => {
      providers.addAsgCapacityProvider(provider);
    }, /the construct in the group's stack, Hosts/);
  });
});
