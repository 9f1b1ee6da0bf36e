import { asgProvider, importedCluster, newStack, resources, siblingOf } from '../support';
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { it } from 'node:test';
import { NestedStack, Stack, aws_ecs as ecs } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { ClusterCapacityProviders } from 'cdk-cluster-capacity-providers';

const SEEDS = 80;

/** Two fleets and five services, spread over four stacks, with references between them. */
function randomApp(seed: number, orderServices: boolean): Stack[] {
  let draws = 0;
  const pick = <T>(choices: T[]): T =>
    choices[createHash('sha256').update(`${seed} ${draws++}`).digest()[0] % choices.length];

  const root = newStack();
  const stacks = [
    root,
    new NestedStack(root, 'A'),
    new NestedStack(root, 'B'),
    siblingOf(root, 'Other'),
  ];
  const groups = ['one', 'two'].map((capacityProviderName) => {
    const stack = pick(stacks);
    const cluster = importedCluster(stack, 'shared', `Cluster-${capacityProviderName}`);
    const scope = new Construct(stack, capacityProviderName);
    const provider = asgProvider(scope, cluster.vpc, { capacityProviderName });
    new ClusterCapacityProviders(scope, 'Providers', {
      cluster,
      orderServices,
    }).addAsgCapacityProvider(provider);
    return provider.autoScalingGroup;
  });

  const services: ecs.CfnService[] = [];
  for (let at = 0; at < 5; at++) {
    const earlier = pick([undefined, ...services]);
    const service = new ecs.CfnService(pick(stacks), `Service${at}`, {
      cluster: 'shared',
      serviceName: earlier && `after-${earlier.attrName}`,
      ...pick<ecs.CfnServiceProps>([
        {},
        { launchType: 'EC2' },
        { launchType: 'FARGATE' },
        { schedulingStrategy: 'DAEMON' },
        { capacityProviderStrategy: [{ capacityProvider: pick(['one', 'two']) }] },
      ]),
    });
    services.push(service);
  }
  for (const group of groups) group.addUserData(`echo ${pick(services).attrName}`);
  return stacks;
}

it('ordering never makes a cycle in an app that has none without it', () => {
  let compared = 0;
  for (let seed = 0; seed < SEEDS; seed++) {
    try {
      for (const stack of randomApp(seed, false)) resources(stack);
    } catch (error) {
      assert.match(String(error), /cycl/i);
      continue;
    }
    assert.doesNotThrow(() => {
      for (const stack of randomApp(seed, true)) resources(stack);
    }, `seed ${seed}`);
    compared++;
  }
  assert.ok(compared > SEEDS / 4, `only ${compared} apps had no cycle of their own`);
});
