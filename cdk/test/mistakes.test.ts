import {
  OURS,
  applyRemovalPolicy,
  asgProvider,
  assertNoWarning,
  assertRefused,
  assertWarns,
  ec2Service,
  newStack,
  on,
  only,
  ownedCluster,
  siblingOf,
} from './support';
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  CfnParameter,
  CfnResource,
  RemovalPolicy,
  Stack,
  aws_autoscaling as autoscaling,
  aws_ecs as ecs,
  custom_resources as cr,
} from 'aws-cdk-lib';
import { Construct } from 'constructs';
import {
  CapacityProviderSettings,
  ClusterCapacityProviders,
  ServiceCapacityProviderStrategy,
} from 'cdk-cluster-capacity-providers';

function start(): { stack: Stack; cluster: ecs.Cluster; providers: ClusterCapacityProviders } {
  const stack = newStack();
  const cluster = ownedCluster(stack);
  return {
    stack,
    cluster,
    providers: new ClusterCapacityProviders(stack, 'Providers', { cluster }),
  };
}

describe("a provider of the app that is given by name, so its hosts aren't set up,", () => {
  function withUserData(...commands: string[]): Stack {
    const { stack, cluster, providers } = start();
    const provider = asgProvider(stack, cluster.vpc);
    provider.autoScalingGroup.addUserData(...commands);
    providers.addCapacityProvider(provider.capacityProviderName);
    return stack;
  }

  it('is refused if they have no user data', () => {
    assertRefused(withUserData(), /would never join. Pass the provider to addAsgCapacityProvider/);
  });

  it("gets a warning if their user data doesn't name a cluster", () => {
    assertWarns(withUserData('/opt/company/start'), "doesn't name the cluster");
  });

  it('passes if their user data does', () => {
    assertNoWarning(withUserData('echo ECS_CLUSTER=$NAME >> /etc/ecs/ecs.config'), "doesn't name");
  });
});

describe('a service that names a provider of the app', () => {
  function namesUnattached(
    name?: string,
  ): ReturnType<typeof start> & { provider: ecs.AsgCapacityProvider } {
    const app = start();
    app.providers.addCapacityProvider('other');
    const provider = asgProvider(app.stack, app.cluster.vpc, { capacityProviderName: name });
    ec2Service(siblingOf(app.stack, 'Web'), app.cluster, on(name ?? provider.capacityProviderName));
    return { ...app, provider };
  }

  for (const name of [undefined, 'fixed']) {
    it(`is refused if nothing attaches it, by ${name ? 'name' : 'reference'}`, () => {
      assertRefused(
        namesUnattached(name).stack,
        /Web\/Service\/Service names Stack\/Provider\/Provider, which nothing attaches/,
      );
    });
  }

  it('passes if another construct attaches it', () => {
    const { stack, cluster, provider } = namesUnattached();
    new ClusterCapacityProviders(stack, 'Second', { cluster }).addAsgCapacityProvider(provider);
    assertNoWarning(stack, 'nothing attaches');
  });

  it('passes if a parameter might attach it', () => {
    const { stack, providers } = namesUnattached('fixed');
    providers.addCapacityProvider(new CfnParameter(stack, 'Name').valueAsString);
    assertNoWarning(stack, 'nothing attaches');
  });
});

describe('a fixed provider name', () => {
  function withPolicy(updatePolicy?: autoscaling.UpdatePolicy): Stack {
    const { stack, cluster, providers } = start();
    providers.addAsgCapacityProvider(
      asgProvider(stack, cluster.vpc, { capacityProviderName: 'fixed' }, { updatePolicy }),
    );
    return stack;
  }

  it('gets a warning only on a group that updates by replacement', () => {
    assertWarns(withPolicy(autoscaling.UpdatePolicy.replacingUpdate()), 'its fixed name will fail');
    assertNoWarning(withPolicy(), 'its fixed name will fail');
  });
});

describe('an Ec2Service on a cluster with a default', () => {
  const IGNORES = "ignores the cluster's default strategy";
  function withService(props: Partial<ecs.Ec2ServiceProps>): ecs.Ec2Service {
    const { stack, cluster, providers } = start();
    providers.addCapacityProvider('spot');
    providers.addDefaultCapacityProviderStrategy([{ capacityProvider: 'spot' }]);
    return ec2Service(stack, cluster, props);
  }

  it('gets a warning if it has no strategy', () => {
    assertWarns(withService({}).stack, IGNORES);
  });

  it('gets none if it has one, is a daemon or is steered', () => {
    assertNoWarning(withService(on('spot')).stack, IGNORES);
    assertNoWarning(withService({ daemon: true }).stack, IGNORES);
    const service = withService({});
    new ServiceCapacityProviderStrategy(service.stack, 'Strategy', { service });
    assertNoWarning(service.stack, IGNORES);
  });
});

describe('a Retain policy', () => {
  function withHosts(): ReturnType<typeof start> {
    const app = start();
    app.providers.addAsgCapacityProvider(asgProvider(app.stack, app.cluster.vpc));
    return app;
  }

  for (const policy of [RemovalPolicy.RETAIN, RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE]) {
    it(`of ${policy} on the construct is refused while its group would be deleted`, () => {
      const { stack, providers } = withHosts();
      applyRemovalPolicy(providers, policy);
      assertRefused(
        stack,
        /DeletionPolicy keeps .* from getting its Delete, so Stack\/Group\/ASG would be deleted/,
      );
    });
  }

  it('is found in an override, and for replacements alone', () => {
    const { stack, providers } = withHosts();
    (providers.node.defaultChild as CfnResource).addOverride('UpdateReplacePolicy', 'Retain');
    assertRefused(stack, /UpdateReplacePolicy keeps/);
  });

  it('on the whole stack gets only a warning, since the group stays too', () => {
    const { stack } = withHosts();
    applyRemovalPolicy(stack, RemovalPolicy.RETAIN);
    assert.equal(only(stack, OURS).DeletionPolicy, 'Retain');
    assertWarns(stack, 'this gets no Delete');
  });

  it('on settings gets a warning', () => {
    const stack = newStack();
    const settings = new CapacityProviderSettings(stack, 'Settings', {
      capacityProvider: 'spot',
      targetCapacityPercent: 90,
    });
    applyRemovalPolicy(settings, RemovalPolicy.RETAIN);
    assertWarns(stack, 'this gets no Delete');
  });
});

describe('a helper that deletes a group', () => {
  const deleter = (ForceDelete: boolean) => (scope: Construct) =>
    new cr.AwsCustomResource(scope, 'Helper', {
      onDelete: {
        service: 'AutoScaling',
        action: 'deleteAutoScalingGroup',
        parameters: { AutoScalingGroupName: 'hosts', ForceDelete },
      },
      policy: cr.AwsCustomResourcePolicy.fromSdkCalls({ resources: ['*'] }),
      installLatestAwsSdk: false,
    });
  function beside(addHelper: (scope: Construct) => unknown): Stack {
    const { stack, cluster, providers } = start();
    providers.addAsgCapacityProvider(asgProvider(stack, cluster.vpc));
    addHelper(stack);
    return stack;
  }

  it('gets a warning only if it does so by force', () => {
    assertWarns(
      beside((scope) => new CfnResource(scope, 'Helper', { type: 'Custom::AsgDestroyer' })),
      'force-deletes',
    );
    assertWarns(beside(deleter(true)), 'force-deletes');
    assertNoWarning(beside(deleter(false)), 'force-deletes');
  });
});
