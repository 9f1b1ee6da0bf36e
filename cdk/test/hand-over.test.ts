import {
  NATIVE,
  OURS,
  ENV,
  applyRemovalPolicy,
  asgProvider,
  assertRefused,
  importedCluster,
  newStack,
  only,
  ownedCluster,
  resources,
  siblingOf,
} from './support';
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { AppProps, RemovalPolicy, Stack, aws_ecs as ecs } from 'aws-cdk-lib';
import {
  ClusterCapacityProviders,
  ClusterCapacityProvidersProps,
  HandOver,
  OnDelete,
} from 'cdk-cluster-capacity-providers';

const STEPS = /native association[^]*HandOver.RETAIN[^]*HandOver.ADOPT[^]*HandOver.DONE/;

/** A stock app, with our construct added before any call on the cluster. */
function stockApp(ours?: ClusterCapacityProvidersProps, appProps?: AppProps): Stack {
  const stack = newStack(appProps);
  const cluster = ownedCluster(stack, { enableFargateCapacityProviders: true });
  if (ours) new ClusterCapacityProviders(stack, 'Ours', { cluster, ...ours });
  const provider = asgProvider(stack, cluster.vpc);
  cluster.addAsgCapacityProvider(provider);
  cluster.addDefaultCapacityProviderStrategy([
    { capacityProvider: provider.capacityProviderName, weight: 2, base: 1 },
  ]);
  return stack;
}

function declareNative(stack: Stack, cluster: string): void {
  new ecs.CfnClusterCapacityProviderAssociations(stack, 'Native', {
    cluster,
    capacityProviders: ['FARGATE'],
    defaultCapacityProviderStrategy: [],
  });
}

describe('a native association stops synthesis, with the steps,', () => {
  type Calls = (
    cluster: ecs.Cluster,
    ours: ClusterCapacityProviders,
    provider: ecs.AsgCapacityProvider,
  ) => void;
  const cases: Record<string, Calls> = {
    'for Fargate enabled on the cluster': (cluster) => {
      cluster.enableFargateCapacityProviders();
    },
    'for a provider added to the cluster': (cluster, _, provider) => {
      cluster.addAsgCapacityProvider(provider);
    },
    'for a provider added to the cluster and then to us': (cluster, ours, provider) => {
      cluster.addAsgCapacityProvider(provider);
      ours.addAsgCapacityProvider(provider);
    },
    'for a provider added to us and then to the cluster': (cluster, ours, provider) => {
      ours.addAsgCapacityProvider(provider);
      cluster.addAsgCapacityProvider(provider);
    },
    'for a default strategy set on the cluster': (cluster, ours, provider) => {
      ours.addAsgCapacityProvider(provider);
      // Older clusters refuse a strategy with a provider that they weren't given.
      if (!('clusterScopedCapacityProviderNames' in (cluster as object)))
        cluster.addAsgCapacityProvider(provider);
      cluster.addDefaultCapacityProviderStrategy([
        { capacityProvider: provider.capacityProviderName },
      ]);
    },
    'when it is declared by hand with the ARN': (cluster) => {
      declareNative(cluster.stack, cluster.clusterArn);
    },
    'when it is declared in another stack': (cluster) => {
      declareNative(siblingOf(cluster.stack, 'Other'), cluster.clusterName);
    },
  };
  for (const [name, calls] of Object.entries(cases)) {
    it(name, () => {
      const stack = newStack();
      const cluster = ownedCluster(stack);
      calls(
        cluster,
        new ClusterCapacityProviders(stack, 'Ours', { cluster }),
        asgProvider(stack, cluster.vpc),
      );
      assertRefused(stack, STEPS);
    });
  }

  it('when the app declares the cluster that we import by name', () => {
    const stack = newStack();
    ownedCluster(siblingOf(stack, 'Owner'), {
      clusterName: 'shared',
      enableFargateCapacityProviders: true,
    });
    new ClusterCapacityProviders(stack, 'Ours', { cluster: importedCluster(stack) });
    assertRefused(stack, STEPS);
  });

  it('but not for another cluster, or the same name in another Region', () => {
    const stack = newStack();
    declareNative(stack, 'other');
    declareNative(siblingOf(stack, 'Europe', { ...ENV, region: 'eu-west-1' }), 'shared');
    new ClusterCapacityProviders(stack, 'Ours', { cluster: importedCluster(stack) });
    assert.equal(only(stack, NATIVE).Properties.Cluster, 'other');
  });
});

describe('the hand-over', () => {
  const apps: Record<string, AppProps> = {
    'by default': {},
    'with mutating aspect priorities': {
      context: { '@aws-cdk/core:aspectPrioritiesMutating': true },
    },
    'without aspect stabilization': {
      postCliContext: { '@aws-cdk/core:aspectStabilization': false },
    },
  };
  for (const [name, appProps] of Object.entries(apps)) {
    it(`changes only the native resource's policies at RETAIN, ${name}`, () => {
      const expected = structuredClone(resources(stockApp(undefined, appProps)));
      const native = Object.values(expected).find((resource) => resource.Type === NATIVE);
      assert.ok(native);
      Object.assign(native, { DeletionPolicy: 'Retain', UpdateReplacePolicy: 'Retain' });
      assert.deepEqual(resources(stockApp({ handOver: HandOver.RETAIN }, appProps)), expected);
    });

    it(`swaps it for ours with the same providers and strategy at ADOPT, ${name}`, () => {
      const stock = stockApp(undefined, appProps);
      const stack = stockApp({ handOver: HandOver.ADOPT }, appProps);
      const { Properties } = only(stack, OURS);
      assert.deepEqual(Properties, {
        ...only(stock, NATIVE).Properties,
        Adopt: true,
        ServiceToken: Properties.ServiceToken,
      });
      const after = resources(stack);
      for (const [id, resource] of Object.entries(resources(stock))) {
        assert.deepEqual(after[id], resource.Type === NATIVE ? undefined : resource);
      }
    });
  }

  it('sets OnDelete to Auto, and adopts nothing more, at DONE', () => {
    const stack = stockApp({ handOver: HandOver.DONE });
    const { Adopt, OnDelete: onDelete } = only(stack, OURS).Properties;
    assert.deepEqual([Adopt, onDelete], [undefined, 'Auto']);
    assert.deepEqual(resources(stack, NATIVE), {});
    assert.deepEqual(
      Object.keys(resources(stack, OURS)),
      Object.keys(resources(stockApp({ handOver: HandOver.ADOPT }), OURS)),
    );
  });

  it("keeps the user's onDelete at DONE", () => {
    const stack = stockApp({ handOver: HandOver.DONE, onDelete: OnDelete.DETACH });
    assert.equal(only(stack, OURS).Properties.OnDelete, 'Detach');
  });

  it("retains in spite of the app's removal policy", () => {
    const stack = stockApp({ handOver: HandOver.RETAIN });
    applyRemovalPolicy(stack, RemovalPolicy.DESTROY);
    assert.equal(only(stack, NATIVE).DeletionPolicy, 'Retain');
  });

  it('retains an association declared by hand, and then asks for its removal', () => {
    const at = (handOver: HandOver): Stack => {
      const stack = newStack();
      declareNative(stack, 'shared');
      new ClusterCapacityProviders(stack, 'Ours', { cluster: importedCluster(stack), handOver });
      return stack;
    };
    assert.equal(only(at(HandOver.RETAIN), NATIVE).DeletionPolicy, 'Retain');
    assertRefused(at(HandOver.ADOPT), /delete it from the app/);
  });

  it('refuses to remove the association of a cluster that was passed as an import', () => {
    const stack = newStack();
    ownedCluster(stack, { clusterName: 'shared', enableFargateCapacityProviders: true });
    new ClusterCapacityProviders(stack, 'Ours', {
      cluster: importedCluster(stack),
      handOver: HandOver.ADOPT,
    });
    assertRefused(stack, /Pass the cluster that declares it/);
  });

  it('refuses RETAIN with nothing to retain', () => {
    const stack = newStack();
    new ClusterCapacityProviders(stack, 'Ours', {
      cluster: ownedCluster(stack),
      handOver: HandOver.RETAIN,
    });
    assertRefused(stack, /found no native association/);
  });

  const refusals: [string, ClusterCapacityProvidersProps, RegExp][] = [
    [
      'a provider at RETAIN that the native resource lacks',
      { handOver: HandOver.RETAIN, capacityProviders: ['new'] },
      /Keep them on the cluster/,
    ],
    [
      'a strategy at RETAIN',
      {
        handOver: HandOver.RETAIN,
        defaultCapacityProviderStrategy: [{ capacityProvider: 'FARGATE' }],
      },
      /Keep them on the cluster/,
    ],
    [
      'draining at ADOPT',
      { handOver: HandOver.ADOPT, onDelete: OnDelete.DRAIN },
      /Leave out adopt and onDelete/,
    ],
    [
      'AUTO at ADOPT',
      { handOver: HandOver.ADOPT, onDelete: OnDelete.AUTO },
      /Leave out adopt and onDelete/,
    ],
    [
      'adopt: false at ADOPT',
      { handOver: HandOver.ADOPT, adopt: false },
      /Leave out adopt and onDelete/,
    ],
    [
      'a strategy in two places',
      {
        handOver: HandOver.DONE,
        defaultCapacityProviderStrategy: [{ capacityProvider: 'FARGATE' }],
      },
      /both the cluster and this construct/,
    ],
  ];
  for (const [name, props, message] of refusals) {
    it(`refuses ${name}`, () => {
      assertRefused(stockApp(props), message);
    });
  }

  it('refuses two hand-overs of one cluster', () => {
    const stack = newStack();
    const cluster = ownedCluster(stack, { enableFargateCapacityProviders: true });
    new ClusterCapacityProviders(stack, 'One', { cluster, handOver: HandOver.RETAIN });
    new ClusterCapacityProviders(stack, 'Two', { cluster, handOver: HandOver.ADOPT });
    assertRefused(stack, /also has handOver/);
  });
});
