import {
  OURS,
  asgProvider,
  assertNoWarning,
  assertWarns,
  ec2Service,
  fargateService,
  idsOf,
  logicalId,
  newStack,
  on,
  only,
  ownedCluster,
  resources,
  siblingOf,
  waitsFor,
} from './support';
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  CfnCondition,
  CfnParameter,
  Duration,
  Fn,
  NestedStack,
  Stack,
  aws_ecs as ecs,
  aws_ecs_patterns as patterns,
  aws_applicationautoscaling as scaling,
  aws_iam as iam,
} from 'aws-cdk-lib';
import {
  ClusterCapacityProviders,
  ClusterCapacityProvidersProps,
  ServiceCapacityProviderStrategy,
} from 'cdk-cluster-capacity-providers';

interface Fleet {
  stack: Stack;
  cluster: ecs.Cluster;
  providers: ClusterCapacityProviders;
  provider: ecs.AsgCapacityProvider;
}

function fleet(
  props: ClusterCapacityProvidersProps = {},
  stack = newStack(),
  cluster = ownedCluster(stack),
): Fleet {
  const providers = new ClusterCapacityProviders(stack, 'Providers', { cluster, ...props });
  const provider = asgProvider(stack, cluster.vpc);
  providers.addAsgCapacityProvider(provider);
  return { stack, cluster, providers, provider };
}

describe('beside the stacks Gpu, and Cpu with the default and Fargate, a stack', () => {
  type Add = (stack: Stack, cluster: ecs.Cluster, gpuProvider: string) => unknown;
  const cases: Record<string, [Add, string[]]> = {
    "whose service names Gpu's provider": [
      (stack, cluster, gpu) => ec2Service(stack, cluster, on(gpu)),
      ['Gpu'],
    ],
    'whose service has launch type FARGATE': [
      (stack, cluster) => fargateService(stack, cluster),
      [],
    ],
    'whose service names FARGATE_SPOT': [
      (stack, cluster) => fargateService(stack, cluster, on('FARGATE_SPOT')),
      ['Cpu'],
    ],
    'whose service is on the default': [
      (stack, cluster) => new ecs.CfnService(stack, 'Web', { cluster: cluster.clusterName }),
      ['Cpu'],
    ],
    'whose service is put on the default by an override': [
      (stack, cluster) => {
        (
          ec2Service(stack, cluster).node.defaultChild as ecs.CfnService
        ).addPropertyDeletionOverride('LaunchType');
      },
      ['Cpu'],
    ],
    'whose service has launch type EC2': [
      (stack, cluster) => ec2Service(stack, cluster),
      ['Cpu', 'Gpu'],
    ],
    "whose service names another app's provider": [
      (stack, cluster) => ec2Service(stack, cluster, on('theirs')),
      [],
    ],
    'whose service takes its provider from a parameter': [
      (stack, cluster) =>
        ec2Service(stack, cluster, on(new CfnParameter(stack, 'Name').valueAsString)),
      ['Cpu', 'Gpu'],
    ],
    'with a daemon': [(stack, cluster) => ec2Service(stack, cluster, { daemon: true }), []],
    'that steers a service to the default': [
      (stack, cluster) =>
        new ServiceCapacityProviderStrategy(stack, 'Strategy', {
          service: ecs.Ec2Service.fromEc2ServiceAttributes(stack, 'Web', {
            cluster,
            serviceName: 'web',
          }),
        }),
      ['Cpu'],
    ],
    'with hosts of its own, and a service of launch type EC2': [
      (stack, cluster) => [fleet({}, stack, cluster), ec2Service(stack, cluster)],
      [],
    ],
    'with hosts of its own, and a service on the default': [
      (stack, cluster) => [
        fleet({}, stack, cluster),
        new ecs.CfnService(stack, 'Web', { cluster: cluster.clusterName }),
      ],
      ['Cpu'],
    ],
  };
  for (const [name, [add, expected]] of Object.entries(cases)) {
    it(`${name} depends on ${expected.join(' and ') || 'neither'}`, () => {
      const base = newStack();
      const cluster = ownedCluster(base);
      const gpu = fleet({}, siblingOf(base, 'Gpu'), cluster);
      const cpu = fleet({ enableFargateCapacityProviders: true }, siblingOf(base, 'Cpu'), cluster);
      cpu.providers.addDefaultCapacityProviderStrategy([
        { capacityProvider: cpu.provider.capacityProviderName },
      ]);
      const web = siblingOf(base, 'Web');
      add(web, cluster, gpu.provider.capacityProviderName);
      resources(web);
      const fleetsBefore = (stack: Stack): string[] =>
        stack.dependencies
          .filter((other) => other !== base)
          .map((other) => other.node.id)
          .sort();
      assert.deepEqual([web, gpu.stack, cpu.stack].map(fleetsBefore), [expected, [], []]);
    });
  }
});

// Each call of `resources` fails if the template has a cycle.
describe('there is no cycle when', () => {
  it('a group depends on a daemon', () => {
    const { stack, cluster, provider, providers } = fleet();
    const daemon = ec2Service(stack, cluster, { daemon: true });
    provider.autoScalingGroup.node.addDependency(daemon);
    assert.ok(waitsFor(stack, logicalId(providers), logicalId(daemon)));
  });

  it('a group depends on a Fargate service', () => {
    const { stack, cluster, provider, providers } = fleet();
    const proxy = fargateService(stack, cluster);
    provider.autoScalingGroup.node.addDependency(proxy);
    assert.ok(waitsFor(stack, logicalId(providers), logicalId(proxy)));
    assertNoWarning(stack, "can't wait for");
  });

  const references: Record<string, (name: string) => string> = {
    'a reference': (name) => name,
    'Fn::Sub': () => Fn.sub('${Proxy.Name}'),
  };
  for (const [kind, refer] of Object.entries(references)) {
    it(`user data has ${kind} to a service that uses the construct, which gets a warning`, () => {
      const { stack, cluster, provider } = fleet({ enableFargateCapacityProviders: true });
      const proxy = new ecs.CfnService(stack, 'Proxy', {
        cluster: cluster.clusterName,
        capacityProviderStrategy: [{ capacityProvider: 'FARGATE_SPOT' }],
      });
      provider.autoScalingGroup.addUserData(`echo ${refer(proxy.attrName)}`);
      assert.equal(resources(stack).Proxy.DependsOn, undefined);
      assertWarns(stack, "can't wait for");
    });
  }

  it('a daemon refers to a service on the hosts, which still waits for them', () => {
    const { stack, cluster, providers } = fleet();
    const web = new ecs.CfnService(stack, 'Web', { cluster: cluster.clusterName });
    const daemon = ec2Service(stack, cluster, { daemon: true });
    daemon.taskDefinition.defaultContainer?.addEnvironment('TARGET', web.attrName);
    assert.ok(waitsFor(stack, 'Web', logicalId(providers)));
    assert.ok(!waitsFor(stack, logicalId(providers), logicalId(daemon)));
  });

  it('a daemon was made to depend on the construct', () => {
    const { stack, cluster, providers } = fleet();
    const daemon = ec2Service(stack, cluster, { daemon: true });
    daemon.node.addDependency(providers);
    assert.ok(waitsFor(stack, logicalId(daemon), logicalId(providers)));
  });

  it('a nested stack has a daemon and a service, and the stack waits for the hosts', () => {
    const { stack, cluster, providers } = fleet();
    const nested = new NestedStack(stack, 'Nested');
    ec2Service(nested, cluster, { daemon: true });
    new ecs.CfnService(nested, 'Web', { cluster: cluster.clusterName });
    assert.deepEqual(only(stack, 'AWS::CloudFormation::Stack').DependsOn, [logicalId(providers)]);
  });
});

describe('the drain is outlasted by', () => {
  const logging = ecs.LogDrivers.awsLogs({ streamPrefix: 'app' });
  const image = ecs.ContainerImage.fromRegistry('app');
  const allowShipping = new iam.PolicyStatement({
    actions: ['firehose:PutRecord'],
    resources: ['*'],
  });

  function assertOutlast({ stack, providers }: Fleet, prefix: string, types: string[]): void {
    for (const type of types) {
      const ids = idsOf(stack, type).filter((id) => id.startsWith(prefix));
      assert.notEqual(ids.length, 0, type);
      for (const id of ids) assert.ok(waitsFor(stack, logicalId(providers), id), id);
    }
  }
  const NEEDS = ['AWS::IAM::Role', 'AWS::IAM::Policy', 'AWS::Logs::LogGroup'];

  it('a log-shipping daemon, with its policies', () => {
    const app = fleet();
    const taskDefinition = new ecs.Ec2TaskDefinition(app.stack, 'ShipperTask');
    taskDefinition.addContainer('App', { image, memoryLimitMiB: 64, logging });
    taskDefinition.addToTaskRolePolicy(allowShipping);
    new ecs.Ec2Service(app.stack, 'Shipper', {
      cluster: app.cluster,
      taskDefinition,
      daemon: true,
    });
    assertOutlast(app, 'Shipper', ['AWS::ECS::Service', ...NEEDS]);
  });

  it("a scheduled task's roles and log group, while its rule goes first", () => {
    const app = fleet();
    const job = new patterns.ScheduledEc2Task(app.stack, 'Job', {
      cluster: app.cluster,
      schedule: scaling.Schedule.rate(Duration.hours(1)),
      scheduledEc2TaskImageOptions: { image, memoryLimitMiB: 64 },
    });
    job.taskDefinition.addToTaskRolePolicy(allowShipping);
    assertOutlast(app, 'Job', NEEDS);
    assert.ok(waitsFor(app.stack, logicalId(job.eventRule), logicalId(app.providers)));
  });

  it('the policy of a role that a standalone task was given, whatever launches it', () => {
    const app = fleet();
    const taskRole = new iam.Role(app.stack, 'Worker', {
      assumedBy: new iam.ServicePrincipal('ecs-tasks.amazonaws.com'),
    });
    taskRole.addToPolicy(allowShipping);
    new ecs.Ec2TaskDefinition(app.stack, 'Job', { taskRole }).addContainer('App', {
      image,
      memoryLimitMiB: 64,
    });
    assertOutlast(app, 'Worker', ['AWS::IAM::Policy']);
  });

  it('no daemon with a condition, which may not be there to depend on', () => {
    const { stack, cluster, providers } = fleet();
    const daemon = new ecs.CfnService(stack, 'Daemon', {
      cluster: cluster.clusterName,
      schedulingStrategy: 'DAEMON',
    });
    daemon.cfnOptions.condition = new CfnCondition(stack, 'IsWanted', {
      expression: Fn.conditionEquals(new CfnParameter(stack, 'Wanted'), 'yes'),
    });
    assert.ok(!waitsFor(stack, logicalId(providers), 'Daemon'));
  });

  it("no replica service's task definition", () => {
    const { stack, cluster, providers } = fleet();
    const { taskDefinition } = ec2Service(stack, cluster);
    assert.ok(!waitsFor(stack, logicalId(providers), logicalId(taskDefinition)));
  });
});

describe('orderServices: false', () => {
  it('orders no service, daemon or stack, and keeps the routes', () => {
    const cluster = ownedCluster(newStack());
    const { stack } = fleet({ orderServices: false }, cluster.stack, cluster);
    new ecs.CfnService(stack, 'Web', { cluster: cluster.clusterName });
    ec2Service(stack, cluster, { daemon: true });
    const other = siblingOf(stack, 'Other');
    const capacity = fleet({ orderServices: false }, siblingOf(stack, 'Capacity'), cluster);
    ec2Service(other, cluster);

    assert.equal(resources(stack).Web.DependsOn, undefined);
    const { DependsOn = [] } = only(stack, OURS);
    assert.deepEqual(
      DependsOn.filter((id) => /^(Service|Task)/.test(id)),
      [],
    );
    assert.ok(DependsOn.some((id) => id.includes('DefaultRoute')));
    assert.ok(!other.dependencies.includes(capacity.stack));
  });
});
