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
  CfnOutput,
  Duration,
  NestedStack,
  Stack,
  aws_ec2 as ec2,
  aws_ecs as ecs,
  aws_events as events,
  aws_events_targets as eventTargets,
  aws_scheduler as scheduler,
  aws_scheduler_targets as scheduleTargets,
} from 'aws-cdk-lib';
import { ClusterCapacityProviders, HandOver } from 'cdk-cluster-capacity-providers';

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
    new scheduler.Schedule(stack, 'Schedule', {
      schedule: scheduler.ScheduleExpression.rate(Duration.hours(1)),
      target: new scheduleTargets.EcsRunEc2Task(cluster, { taskDefinition }),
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
