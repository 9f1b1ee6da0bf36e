import {
  NATIVE,
  OURS,
  importedCluster,
  logicalId,
  newStack,
  only,
  ownedCluster,
  resources,
} from '../support';
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { aws_ec2 as ec2, aws_ecs as ecs } from 'aws-cdk-lib';
import { ClusterCapacityProviders } from 'cdk-cluster-capacity-providers';

describe('a Managed Instances provider', () => {
  for (const [kind, makeCluster] of [
    ['owned', ownedCluster],
    ['imported', importedCluster],
  ] as const) {
    it(`can be the default of an ${kind} cluster`, () => {
      const stack = newStack();
      const cluster = makeCluster(stack);
      const provider = new ecs.ManagedInstancesCapacityProvider(stack, 'Managed', {
        subnets: cluster.vpc.privateSubnets,
        securityGroups: [new ec2.SecurityGroup(stack, 'Hosts', { vpc: cluster.vpc })],
      });
      const providers = new ClusterCapacityProviders(stack, 'Providers', { cluster });
      providers.addManagedInstancesCapacityProvider(provider);
      providers.addDefaultCapacityProviderStrategy([
        { capacityProvider: provider.capacityProviderName },
      ]);
      assert.deepEqual(only(stack, OURS).Properties.CapacityProviders, [
        { Ref: logicalId(provider) },
      ]);
      assert.deepEqual(
        only(stack, 'AWS::ECS::CapacityProvider').Properties.ClusterName,
        stack.resolve(cluster.clusterName),
      );
      assert.deepEqual(resources(stack, NATIVE), {});
    });
  }
});
