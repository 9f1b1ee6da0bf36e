import {
  ENV,
  OURS,
  asgProvider,
  assertDependsOn,
  assertWarns,
  ec2Service,
  ec2TaskDefinition,
  importedCluster,
  logicalId,
  newStack,
  only,
  ownedCluster,
  resources,
  siblingOf,
} from './support';
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  Aws,
  CfnCondition,
  CfnOutput,
  Duration,
  Fn,
  NestedStack,
  Stack,
  aws_ec2 as ec2,
  aws_ecs as ecs,
  aws_events as events,
  aws_events_targets as eventTargets,
  aws_scheduler as scheduler,
} from 'aws-cdk-lib';
import {
  CapacityProviderSettings,
  ClusterCapacityProviders,
  HandOver,
  ServiceCapacityProviderStrategy,
} from 'cdk-cluster-capacity-providers';

function attachSpot(stack: Stack, cluster: ecs.ICluster): ClusterCapacityProviders {
  return new ClusterCapacityProviders(stack, 'Providers', { cluster, capacityProviders: ['spot'] });
}

describe('services', () => {
  it('depend on the resource, whenever they were added and however they name the cluster', () => {
    const stack = newStack();
    const cluster = ownedCluster(stack, { clusterName: 'main' });
    ec2Service(stack, cluster);
    const providers = attachSpot(stack, cluster);
    new ecs.CfnService(stack, 'ByArn', { cluster: cluster.clusterArn });
    new ecs.CfnService(stack, 'ByName', { cluster: 'main' });
    new ecs.CfnService(stack, 'Elsewhere', { cluster: 'other' });
    const { Elsewhere, ...onCluster } = resources(stack, 'AWS::ECS::Service');
    assert.equal(Object.keys(onCluster).length, 3);
    for (const service of Object.values(onCluster))
      assertDependsOn(service, [logicalId(providers)]);
    assert.equal(Elsewhere.DependsOn, undefined);
  });

  it('in a nested stack make that stack depend on the resource', () => {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    const providers = attachSpot(stack, cluster);
    ec2Service(new NestedStack(stack, 'Nested'), cluster);
    assertDependsOn(only(stack, 'AWS::CloudFormation::Stack'), [logicalId(providers)]);
  });

  it("in another stack make that stack depend on the resource's", () => {
    const cluster = ownedCluster(newStack());
    const capacity = siblingOf(cluster.stack, 'Capacity');
    const services = siblingOf(cluster.stack, 'Services');
    attachSpot(capacity, cluster);
    ec2Service(services, cluster);
    resources(services);
    assert.ok(services.dependencies.includes(capacity));
  });

  it('in a stack that ours refers to get a warning, not a cycle', () => {
    const stack = newStack();
    const earlier = siblingOf(stack, 'Earlier');
    attachSpot(stack, importedCluster(stack));
    new CfnOutput(stack, 'Name', {
      value: ec2Service(earlier, importedCluster(earlier)).serviceName,
    });
    assertWarns(earlier, "can't wait for");
    assert.deepEqual(earlier.dependencies, []);
  });

  it("in the cluster's nested stack get a warning, not a cycle", () => {
    const stack = newStack();
    const nested = new NestedStack(stack, 'Nested');
    const cluster = ownedCluster(nested);
    ec2Service(nested, cluster);
    attachSpot(stack, cluster);
    assert.equal(only(stack, 'AWS::CloudFormation::Stack').DependsOn, undefined);
    assertWarns(stack, "can't wait for");
  });

  it("in a provider's nested stack get a warning, not a cycle", () => {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    const nested = new NestedStack(stack, 'Nested');
    new ClusterCapacityProviders(stack, 'Providers', { cluster }).addAsgCapacityProvider(
      asgProvider(nested, cluster.vpc),
    );
    ec2Service(nested, cluster);
    assert.equal(only(stack, 'AWS::CloudFormation::Stack').DependsOn, undefined);
    assertWarns(stack, "can't wait for");
  });

  it('leave a stack independent if it brings its own providers, or is in another Region', () => {
    const one = newStack();
    const two = siblingOf(one, 'Two');
    const europe = siblingOf(one, 'Europe', { ...ENV, region: 'eu-west-1' });
    for (const stack of [one, two, europe]) {
      const cluster = importedCluster(stack);
      ec2Service(stack, cluster);
      if (stack !== europe) attachSpot(stack, cluster);
    }
    resources(one);
    assert.deepEqual(
      [one, two, europe].flatMap((stack) => stack.dependencies),
      [],
    );
  });
});

describe('launchers of standalone tasks', () => {
  it('depend on the resource', () => {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    const providers = attachSpot(stack, cluster);
    const taskDefinition = ec2TaskDefinition(stack, 'Job');
    new events.Rule(stack, 'Rule', {
      schedule: events.Schedule.rate(Duration.hours(1)),
      targets: [new eventTargets.EcsTask({ cluster, taskDefinition })],
    });
    new scheduler.CfnSchedule(stack, 'Schedule', {
      scheduleExpression: 'rate(1 hour)',
      flexibleTimeWindow: { mode: 'OFF' },
      target: {
        arn: cluster.clusterArn,
        roleArn: taskDefinition.taskRole.roleArn,
        ecsParameters: { taskDefinitionArn: taskDefinition.taskDefinitionArn },
      },
    });
    assertDependsOn(only(stack, 'AWS::Events::Rule'), [logicalId(providers)]);
    assertDependsOn(only(stack, 'AWS::Scheduler::Schedule'), [logicalId(providers)]);
  });
});

describe('the resource', () => {
  it("depends on its hosts' routes and endpoints, also those added later", () => {
    const stack = newStack();
    const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1 });
    const cluster = ownedCluster(stack, { vpc });
    new ClusterCapacityProviders(stack, 'Providers', { cluster }).addAsgCapacityProvider(
      asgProvider(stack, vpc),
    );
    const endpoint = vpc.addInterfaceEndpoint('Agent', {
      service: ec2.InterfaceVpcEndpointAwsService.ECS_AGENT,
    });
    new ec2.CfnRoute(stack, 'Transit', {
      routeTableId: vpc.privateSubnets[0].routeTable.routeTableId,
      destinationCidrBlock: '10.8.0.0/16',
      transitGatewayId: 'tgw-0123456789abcdef0',
    });
    const routing = Object.keys(resources(stack)).filter((id) =>
      /PrivateSubnet1(DefaultRoute|RouteTableAssociation)/.test(id),
    );
    assert.equal(routing.length, 2);
    assertDependsOn(only(stack, OURS), [...routing, 'Transit', logicalId(endpoint)]);
  });

  it('depends on the routes of hosts that were handed over', () => {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    new ClusterCapacityProviders(stack, 'Providers', { cluster, handOver: HandOver.DONE });
    cluster.addAsgCapacityProvider(asgProvider(stack, cluster.vpc));
    assertDependsOn(
      only(stack, OURS),
      Object.keys(resources(stack, 'AWS::EC2::Route')).filter((id) => id.includes('Private')),
    );
  });
});

describe('a fixed name', () => {
  it('becomes a reference to the provider that the stack declares, even later', () => {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    attachSpot(stack, cluster);
    new CapacityProviderSettings(stack, 'Settings', {
      capacityProvider: 'arn:aws:ecs:us-east-1:123456789012:capacity-provider/spot',
      targetCapacityPercent: 90,
    });
    const provider = asgProvider(stack, cluster.vpc, { capacityProviderName: 'spot' });
    provider.autoScalingGroup.addUserData('echo ECS_CLUSTER=main >> /etc/ecs/ecs.config');
    const reference: unknown = stack.resolve(provider.capacityProviderName);
    assert.deepEqual(only(stack, OURS).Properties.CapacityProviders, [reference]);
    const settings = only(stack, 'Custom::CapacityProviderSettings');
    assert.deepEqual(settings.Properties.CapacityProvider, reference);
  });

  it("doesn't displace the reference to a provider that is also added", () => {
    const stack = newStack();
    const cluster = ownedCluster(stack);
    const provider = asgProvider(siblingOf(stack, 'Hosts'), cluster.vpc, {
      capacityProviderName: 'spot',
    });
    const capacity = siblingOf(stack, 'Capacity');
    attachSpot(capacity, cluster).addAsgCapacityProvider(provider);
    resources(capacity);
    assert.ok(capacity.dependencies.includes(Stack.of(provider)));
  });

  it('becomes a reference to the cluster that the stack declares', () => {
    const stack = newStack();
    const cluster = importedCluster(stack, 'main');
    attachSpot(stack, cluster);
    new ServiceCapacityProviderStrategy(stack, 'Strategy', { service: ec2Service(stack, cluster) });
    new ecs.CfnCluster(stack, 'Main', { clusterName: 'main' });
    for (const type of [OURS, 'Custom::ServiceCapacityProviderStrategy']) {
      assert.deepEqual(only(stack, type).Properties.Cluster, { Ref: 'Main' });
    }
  });

  it('stays a name if another stack declares it, or this one only on a condition', () => {
    const stack = newStack();
    attachSpot(stack, importedCluster(stack));
    const spot = { name: 'spot', autoScalingGroupProvider: { autoScalingGroupArn: 'hosts' } };
    new ecs.CfnCapacityProvider(siblingOf(stack, 'Hosts'), 'Spot', spot);
    const optional = new ecs.CfnCapacityProvider(stack, 'Spot', spot);
    optional.cfnOptions.condition = new CfnCondition(stack, 'IsMissing', {
      expression: Fn.conditionEquals(Aws.STACK_NAME, 'first'),
    });
    assert.deepEqual(only(stack, OURS).Properties.CapacityProviders, ['spot']);
    assert.deepEqual(stack.dependencies, []);
  });
});
