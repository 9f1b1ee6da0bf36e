// The steps of docs/cdk-migration.md. hand-over.test.ts has those for a native association.
import {
  ENV,
  NATIVE,
  OURS,
  Resource,
  WITH_LAUNCH_TEMPLATES,
  asgProvider,
  assertNoWarning,
  assertWarns,
  ec2Service,
  idsOf,
  importedCluster,
  logicalId,
  newStack,
  on,
  only,
  ownedCluster,
  resources,
  siblingOf,
} from './support';
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  App,
  CfnResource,
  RemovalPolicy,
  Stack,
  aws_autoscaling as autoscaling,
  aws_ec2 as ec2,
  aws_ecs as ecs,
  aws_elasticloadbalancingv2 as elb,
} from 'aws-cdk-lib';
import {
  AddCapacityOptions,
  ClusterCapacityProviders,
  ClusterCapacityProvidersProps,
  HandOver,
  OnDelete,
} from 'cdk-cluster-capacity-providers';

const PROVIDER = 'AWS::ECS::CapacityProvider';
const instanceType = new ec2.InstanceType('t3.small');

/** Without DependsOn, which the construct adds to and which replaces nothing. */
function declarations(stack: Stack, ids: string[]): (Resource | undefined)[] {
  const all: Record<string, Resource | undefined> = resources(stack);
  return ids.map((id) => all[id] && { ...all[id], DependsOn: undefined });
}

describe('from cluster.addCapacity', () => {
  function app(via: 'cluster' | 'providers', options: Partial<AddCapacityOptions>): Stack {
    const stack = newStack(WITH_LAUNCH_TEMPLATES);
    const cluster = ownedCluster(stack, { vpc: new ec2.Vpc(stack, 'Vpc', { maxAzs: 2 }) });
    const adder =
      via === 'cluster' ? cluster : new ClusterCapacityProviders(stack, 'Providers', { cluster });
    adder
      .addCapacity('Hosts', { instanceType, ...options })
      .scaleOnCpuUtilization('Cpu', { targetUtilizationPercent: 50 });
    const service = ec2Service(stack, cluster);
    service.taskDefinition.defaultContainer?.addPortMappings({ containerPort: 80 });
    new elb.ApplicationLoadBalancer(stack, 'Balancer', { vpc: cluster.vpc })
      .addListener('Http', { port: 80 })
      .addTargets('Web', { port: 80, targets: [service] });
    return stack;
  }

  const cases: Record<string, Partial<AddCapacityOptions>> = {
    'the defaults': {},
    'sizes and Spot': {
      minCapacity: 2,
      maxCapacity: 9,
      spotPrice: '0.05',
      spotInstanceDraining: true,
    },
    'Bottlerocket by type': { machineImageType: ecs.MachineImageType.BOTTLEROCKET },
    'Bottlerocket by image': { machineImage: new ecs.BottleRocketImage() },
    Windows: {
      machineImage: ecs.EcsOptimizedImage.windows(ecs.WindowsOptimizedVersion.SERVER_2022),
    },
    'a rolling update': { updatePolicy: autoscaling.UpdatePolicy.rollingUpdate() },
  };
  for (const [name, options] of Object.entries(cases)) {
    it(`one word keeps every resource but the drain hook, with ${name}`, () => {
      const [stock, ours] = [app('cluster', options), app('providers', options)];
      const isHook = (id: string): boolean =>
        id.includes('DrainHook') || id.includes('DrainECSHook');
      const kept = Object.keys(resources(stock)).filter((id) => !isHook(id));
      assert.deepEqual(declarations(ours, kept), declarations(stock, kept));
      assert.deepEqual(Object.keys(resources(ours)).filter(isHook), []);
      assert.deepEqual(only(ours, OURS).Properties.CapacityProviders, [
        { Ref: idsOf(ours, PROVIDER)[0] },
      ]);
      assert.deepEqual(resources(ours, NATIVE), {});
    });
  }

  it('ECS drains the hosts, and sizes the group only if asked to', () => {
    const [unasked, asked] = [undefined, true].map((enableManagedScaling) => {
      const { AutoScalingGroupProvider } = only(
        app('providers', { enableManagedScaling }),
        PROVIDER,
      ).Properties;
      const settings = AutoScalingGroupProvider as {
        ManagedDraining: string;
        ManagedTerminationProtection: string;
        ManagedScaling?: { Status: string };
      };
      return [
        settings.ManagedDraining,
        settings.ManagedTerminationProtection,
        settings.ManagedScaling?.Status,
      ];
    });
    assert.deepEqual(unasked, ['ENABLED', 'DISABLED', undefined]);
    assert.deepEqual(asked, ['ENABLED', 'ENABLED', 'ENABLED']);
  });
});

describe('addCapacity', () => {
  const clusters: Record<string, (stack: Stack) => ecs.ICluster> = {
    'an imported cluster': (stack) => importedCluster(stack),
    "another stack's cluster": (stack) => ownedCluster(siblingOf(stack, 'Owner')),
  };
  for (const [name, makeCluster] of Object.entries(clusters)) {
    it(`puts the hosts of ${name} in its own stack, with a provider that a service can name`, () => {
      const stack = newStack();
      const cluster = makeCluster(stack);
      const providers = new ClusterCapacityProviders(stack, 'Providers', { cluster });
      const group = providers.addCapacity('Hosts', { instanceType, replaceHostsOnChange: true });
      ec2Service(stack, cluster, on(providers.capacityProviderOf(group).capacityProviderName));
      assert.deepEqual(idsOf(stack, 'AWS::AutoScaling::AutoScalingGroup'), [logicalId(group)]);
      assert.match(group.userData.render(), /ECS_CLUSTER=/);
      assert.deepEqual(only(stack, 'AWS::ECS::Service').Properties.CapacityProviderStrategy, [
        { CapacityProvider: { Ref: idsOf(stack, PROVIDER)[0] }, Weight: 1 },
      ]);
    });
  }

  it("keeps the group's id, and its provider replaceable, in a stack whose name starts with ecs", () => {
    const stack = new Stack(new App(), 'ecs-prod', { env: ENV });
    const providers = new ClusterCapacityProviders(stack, 'Providers', {
      cluster: ownedCluster(stack),
    });
    const group = providers.addCapacity('Hosts', { instanceType, replaceHostsOnChange: true });
    assert.match(logicalId(group), /^ClusterHostsASG[0-9A-F]{8}$/);
    assertNoWarning(stack, 'fixed name');
  });

  it('says what to do about a cluster without a VPC, and a group from elsewhere', () => {
    const stack = newStack();
    const cluster = ecs.Cluster.fromClusterArn(
      stack,
      'Cluster',
      'arn:aws:ecs:us-east-1:123456789012:cluster/shared',
    );
    const providers = new ClusterCapacityProviders(stack, 'Providers', { cluster });
    assert.throws(
      () => providers.addCapacity('Hosts', { instanceType }),
      /Cluster.fromClusterAttributes/,
    );
    const group = autoscaling.AutoScalingGroup.fromAutoScalingGroupName(stack, 'Group', 'hosts');
    assert.throws(() => providers.capacityProviderOf(group), /was not added to this construct/);
  });
});

describe('from providers listed on a CfnCluster', () => {
  it('the list stays, and the construct adopts them', () => {
    const stack = newStack();
    const { ref } = new ecs.CfnCluster(stack, 'Cluster', { capacityProviders: ['spot'] });
    new ClusterCapacityProviders(stack, 'Providers', {
      cluster: importedCluster(stack, ref),
      capacityProviders: ['spot'],
      adopt: true,
      onDelete: OnDelete.AUTO,
    });
    assert.deepEqual(resources(stack).Cluster.Properties, { CapacityProviders: ['spot'] });
    const { Cluster, Adopt, OnDelete: onDelete } = only(stack, OURS).Properties;
    assert.deepEqual([Cluster, Adopt, onDelete], [{ Ref: 'Cluster' }, true, 'Auto']);
  });
});

describe('from a force-deleting helper', () => {
  function app(policy: RemovalPolicy): Stack {
    const stack = newStack();
    new ClusterCapacityProviders(stack, 'Providers', { cluster: ownedCluster(stack) }).addCapacity(
      'Hosts',
      { instanceType },
    );
    new CfnResource(stack, 'Helper', { type: 'Custom::AsgDestroyer' }).applyRemovalPolicy(policy);
    return stack;
  }

  it('the warning ends once the helper is retained, so that removing it sends no Delete', () => {
    assertWarns(app(RemovalPolicy.DESTROY), 'Retain it in one deploy');
    assertNoWarning(app(RemovalPolicy.RETAIN), 'force-deletes');
  });
});

describe('back to the native association', () => {
  function app(calls: 'cluster' | 'construct', props?: ClusterCapacityProvidersProps): Stack {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    const providers =
      props && new ClusterCapacityProviders(stack, 'Providers', { cluster, ...props });
    const attacher = calls === 'construct' && providers ? providers : cluster;
    const provider = asgProvider(stack, cluster.vpc);
    attacher.addAsgCapacityProvider(provider);
    attacher.addDefaultCapacityProviderStrategy([
      { capacityProvider: provider.capacityProviderName, weight: 1 },
    ]);
    return stack;
  }
  const lettingGo = (): Stack =>
    app('cluster', { handOver: HandOver.DONE, onDelete: OnDelete.RETAIN });

  it('the first deploy changes only OnDelete', () => {
    const before = app('construct', {});
    const expected = structuredClone(resources(before));
    expected[idsOf(before, OURS)[0]].Properties.OnDelete = 'Retain';
    assert.deepEqual(resources(lettingGo()), expected);
  });

  it('without the construct, the one new resource is the association, with the same list', () => {
    const [before, after] = [lettingGo(), app('cluster')];
    const [native] = idsOf(after, NATIVE);
    const rest = Object.keys(resources(after)).filter((id) => id !== native);
    assert.deepEqual(declarations(after, rest), declarations(before, rest));
    const ours = only(before, OURS).Properties;
    assert.deepEqual({ ...ours, ...only(after, NATIVE).Properties }, ours);
  });
});
