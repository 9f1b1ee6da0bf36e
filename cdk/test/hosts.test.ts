import {
  NO_IMAGE,
  OURS,
  asgProvider,
  assertWarns,
  ec2Service,
  hostGroup,
  importedCluster,
  launchTemplate,
  newStack,
  only,
  ownedCluster,
  resources,
  siblingOf,
  Resource,
} from './support';
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  NestedStack,
  aws_autoscaling as autoscaling,
  aws_ec2 as ec2,
  aws_ecs as ecs,
} from 'aws-cdk-lib';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { Construct } from 'constructs';
import { ClusterCapacityProviders } from 'cdk-cluster-capacity-providers';

interface System {
  machineImage: ec2.IMachineImage;
  machineImageType?: ecs.MachineImageType;
  /** Shows that the comparison is of set-up hosts, not of two bare ones. */
  joinsBy: RegExp;
}

const SYSTEMS: Record<string, System> = {
  Linux: { machineImage: ecs.EcsOptimizedImage.amazonLinux2023(), joinsBy: /echo ECS_CLUSTER=/ },
  Bottlerocket: {
    machineImage: new ecs.BottleRocketImage(),
    machineImageType: ecs.MachineImageType.BOTTLEROCKET,
    joinsBy: /\[settings\.ecs\]/,
  },
  Windows: {
    machineImage: ecs.EcsOptimizedImage.windows(ecs.WindowsOptimizedVersion.SERVER_2022),
    joinsBy: /Initialize-ECSAgent/,
  },
};

const SPOT_CASES = {
  'on demand': { spotPrice: undefined, spotInstanceDraining: true },
  'on Spot': { spotPrice: '0.05', spotInstanceDraining: false },
  'on Spot with draining': { spotPrice: '0.05', spotInstanceDraining: true },
};

/** The group, its launch configuration, role and policy, and the provider. */
function hostResources(
  via: 'stock' | 'owned' | 'imported',
  { machineImage, machineImageType }: System,
  { spotPrice, spotInstanceDraining }: { spotPrice?: string; spotInstanceDraining: boolean },
): [string, Resource][] {
  const stack = newStack();
  const owned = ownedCluster(stack);
  const { vpc, clusterName, clusterArn } = owned;
  const cluster =
    via === 'imported'
      ? ecs.Cluster.fromClusterAttributes(stack, 'Imported', { vpc, clusterName, clusterArn })
      : owned;
  const provider = asgProvider(stack, vpc, { machineImageType }, { machineImage, spotPrice });
  const attacher =
    via === 'stock' ? owned : new ClusterCapacityProviders(stack, 'Ours', { cluster });
  attacher.addAsgCapacityProvider(provider, { spotInstanceDraining });
  ec2Service(stack, cluster);
  return Object.entries(resources(stack)).filter(([id]) => /^(Group|Provider)/.test(id));
}

describe('host set-up', () => {
  for (const [name, system] of Object.entries(SYSTEMS)) {
    for (const [market, spot] of Object.entries(SPOT_CASES)) {
      it(`equals stock CDK's for ${name} ${market}, on owned and imported clusters`, () => {
        const stock = hostResources('stock', system, spot);
        assert.match(JSON.stringify(stock), system.joinsBy);
        assert.match(JSON.stringify(stock), /ecs:RegisterContainerInstance/);
        assert.deepEqual(hostResources('owned', system, spot), stock);
        assert.deepEqual(hostResources('imported', system, spot), stock);
      });
    }
  }

  it('happens once for a provider that two constructs hold', () => {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    const provider = asgProvider(stack, cluster.vpc);
    for (const id of ['One', 'Two']) {
      new ClusterCapacityProviders(stack, id, { cluster }).addAsgCapacityProvider(provider);
    }
    assert.equal(provider.autoScalingGroup.userData.render().match(/ECS_CLUSTER/g)?.length, 1);
  });

  for (const [kind, makeCluster] of Object.entries({
    owned: ownedCluster,
    imported: importedCluster,
  })) {
    it(`writes a Bottlerocket template that two groups share once, on an ${kind} cluster`, () => {
      const stack = newStack();
      const cluster = makeCluster(stack);
      const providers = new ClusterCapacityProviders(stack, 'Providers', { cluster });
      const { machineImage, machineImageType } = SYSTEMS.Bottlerocket;
      const shared = {
        ...NO_IMAGE,
        launchTemplate: launchTemplate(stack, { machineImage, userData: ec2.UserData.custom('') }),
      };
      const [, second] = ['One', 'Two'].map((id) => {
        const provider = asgProvider(
          new Construct(stack, id),
          cluster.vpc,
          { machineImageType },
          shared,
        );
        providers.addAsgCapacityProvider(provider);
        return provider.autoScalingGroup;
      });
      second.addUserData('[settings.kernel]');
      const template = JSON.stringify(only(stack, 'AWS::EC2::LaunchTemplate'));
      assert.deepEqual(template.match(/\[settings\.\w+\]/g), [
        '[settings.ecs]',
        '[settings.kernel]',
      ]);
    });
  }

  it('is skipped with a warning for an imported group, which is still attached', () => {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    const provider = new ecs.AsgCapacityProvider(stack, 'Provider', {
      autoScalingGroup: autoscaling.AutoScalingGroup.fromAutoScalingGroupName(
        stack,
        'Group',
        'hosts',
      ),
      enableManagedTerminationProtection: false,
    });
    new ClusterCapacityProviders(stack, 'Providers', { cluster }).addAsgCapacityProvider(provider);
    ec2Service(stack, cluster);
    assert.deepEqual(only(stack, OURS).Properties.CapacityProviders, [
      stack.resolve(provider.capacityProviderName),
    ]);
    assertWarns(stack, 'host set-up was skipped');
  });

  it('warns when nothing would drain a host of an imported cluster at scale-in', () => {
    const stack = newStack();
    const cluster = importedCluster(stack);
    new ClusterCapacityProviders(stack, 'Providers', { cluster }).addAsgCapacityProvider(
      asgProvider(stack, cluster.vpc, {
        enableManagedDraining: false,
        enableManagedTerminationProtection: false,
      }),
    );
    assertWarns(stack, 'Set enableManagedDraining');
  });

  for (const providerStack of ['Hosts', 'Stack']) {
    it(`warns that another stack's group is not drained, with its provider in ${providerStack}`, () => {
      const stack = newStack();
      const hosts = siblingOf(stack, 'Hosts');
      const provider = new ecs.AsgCapacityProvider(
        providerStack === 'Hosts' ? hosts : stack,
        'Provider',
        {
          autoScalingGroup: hostGroup(hosts, importedCluster(hosts).vpc),
        },
      );
      new ClusterCapacityProviders(stack, 'Providers', {
        cluster: importedCluster(stack),
      }).addAsgCapacityProvider(provider);
      assertWarns(stack, 'Hosts/Group is in another stack, so by default it is not drained');
    });
  }

  it("does not warn about a nested stack's group, which is drained", () => {
    const stack = newStack();
    const hosts = new NestedStack(stack, 'Hosts');
    new ClusterCapacityProviders(stack, 'Providers', {
      cluster: importedCluster(stack),
    }).addAsgCapacityProvider(asgProvider(hosts, importedCluster(hosts).vpc));
    Annotations.fromStack(stack).hasNoWarning('*', Match.stringLikeRegexp('in another stack'));
  });
});
