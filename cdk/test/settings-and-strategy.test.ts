import {
  assertDependsOn,
  assertRefused,
  ec2Service,
  importedCluster,
  logicalId,
  newStack,
  only,
} from './support';
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { Duration, aws_ecs as ecs } from 'aws-cdk-lib';
import {
  CapacityProviderSettings,
  CapacityProviderSettingsProps,
  ClusterCapacityProviders,
  ServiceCapacityProviderStrategy,
} from 'cdk-cluster-capacity-providers';

const serviceToken = 'arn:aws:lambda:us-east-1:123456789012:function:shared';
const SERVICES = 'arn:aws:ecs:us-east-1:123456789012:service';

describe('CapacityProviderSettings', () => {
  const TYPE = 'Custom::CapacityProviderSettings';

  it('passes on every setting', () => {
    const stack = newStack();
    new CapacityProviderSettings(stack, 'Settings', {
      capacityProvider: ' spot ',
      enableManagedScaling: true,
      targetCapacityPercent: 80,
      minimumScalingStepSize: 2,
      maximumScalingStepSize: 10,
      instanceWarmupPeriod: Duration.seconds(0),
      enableManagedTerminationProtection: true,
      enableManagedDraining: false,
      adopt: true,
      serviceTimeout: Duration.minutes(5),
      serviceToken,
    });
    assert.deepEqual(only(stack, TYPE).Properties, {
      ServiceToken: serviceToken,
      ServiceTimeout: 300,
      CapacityProvider: 'spot',
      ManagedScaling: {
        Status: 'ENABLED',
        TargetCapacity: 80,
        MinimumScalingStepSize: 2,
        MaximumScalingStepSize: 10,
        InstanceWarmupPeriod: 0,
      },
      ManagedTerminationProtection: 'ENABLED',
      ManagedDraining: 'DISABLED',
      Adopt: true,
    });
  });

  it('names only the settings given', () => {
    const stack = newStack();
    new CapacityProviderSettings(stack, 'Settings', {
      capacityProvider: 'spot',
      enableManagedDraining: true,
      serviceToken,
    });
    assert.deepEqual(only(stack, TYPE).Properties, {
      ServiceToken: serviceToken,
      CapacityProvider: 'spot',
      ManagedDraining: 'ENABLED',
    });
  });

  const refusals: [Partial<CapacityProviderSettingsProps>, RegExp][] = [
    [{}, /No setting is given/],
    [{ capacityProvider: ' ' }, /is not the name or ARN/],
    [{ capacityProvider: 'FARGATE_SPOT' }, /Fargate provider has no settings/],
    [{ targetCapacityPercent: 0 }, /targetCapacityPercent .* 1 to 100, not 0/],
    [{ minimumScalingStepSize: 0 }, /minimumScalingStepSize .* not 0/],
    [{ maximumScalingStepSize: 10001 }, /maximumScalingStepSize .* not 10001/],
    [
      { minimumScalingStepSize: 5, maximumScalingStepSize: 4 },
      /5 is above maximumScalingStepSize 4/,
    ],
    [{ instanceWarmupPeriod: Duration.hours(3) }, /instanceWarmupPeriod .* not 10800/],
    [
      { enableManagedTerminationProtection: true, enableManagedScaling: false },
      /needs managed scaling/,
    ],
  ];
  for (const [props, message] of refusals) {
    it(`refuses with "${message.source}"`, () => {
      const stack = newStack();
      new CapacityProviderSettings(stack, 'Settings', { capacityProvider: 'spot', ...props });
      assertRefused(stack, message);
    });
  }
});

describe('ServiceCapacityProviderStrategy', () => {
  const TYPE = 'Custom::ServiceCapacityProviderStrategy';

  it("finds the service's cluster, and waits for that cluster's providers", () => {
    const stack = newStack();
    new ServiceCapacityProviderStrategy(stack, 'Strategy', {
      service: ecs.BaseService.fromServiceArnWithCluster(stack, 'Web', `${SERVICES}/shared/web`),
      capacityProviderStrategy: [{ capacityProvider: 'spot', weight: 1, base: 2 }],
      adopt: true,
      serviceToken,
    });
    const providers = new ClusterCapacityProviders(stack, 'Providers', {
      cluster: importedCluster(stack),
      capacityProviders: ['spot'],
    });
    assert.deepEqual(only(stack, TYPE).Properties, {
      ServiceToken: serviceToken,
      Cluster: 'shared',
      Service: 'web',
      CapacityProviderStrategy: [{ CapacityProvider: 'spot', Weight: 1, Base: 2 }],
      Adopt: true,
    });
    assertDependsOn(only(stack, TYPE), [logicalId(providers)]);
  });

  it("needs cluster for a service imported without one, and leaves out the cluster's default", () => {
    const stack = newStack();
    const service = ecs.Ec2Service.fromEc2ServiceArn(stack, 'Web', `${SERVICES}/web`);
    new ServiceCapacityProviderStrategy(stack, 'With', {
      service,
      cluster: importedCluster(stack),
      serviceToken,
    });
    assert.deepEqual(only(stack, TYPE).Properties, {
      ServiceToken: serviceToken,
      Cluster: 'shared',
      Service: 'web',
    });
    assert.throws(
      () => new ServiceCapacityProviderStrategy(stack, 'Without', { service }),
      /Give cluster/,
    );
  });

  it("finds the name in a service ARN that holds the cluster's too", () => {
    const stack = newStack();
    const service = ecs.Ec2Service.fromEc2ServiceArn(stack, 'Web', `${SERVICES}/shared/web`);
    new ServiceCapacityProviderStrategy(stack, 'Strategy', {
      service,
      cluster: importedCluster(stack),
    });
    assert.equal(only(stack, TYPE).Properties.Service, 'web');
  });

  it('refuses a wrong cluster, a foreign service and a bad strategy in one message', () => {
    const stack = newStack();
    new ServiceCapacityProviderStrategy(stack, 'Strategy', {
      service: ecs.BaseService.fromServiceArnWithCluster(
        stack,
        'Web',
        'arn:aws:ecs:eu-west-1:123456789012:service/other/web',
      ),
      cluster: importedCluster(stack),
      capacityProviderStrategy: [{ capacityProvider: 'spot', weight: 0 }],
    });
    assertRefused(
      stack,
      /another account or Region[^]*in cluster 'other', not 'shared'[^]*only weights of 0/,
    );
  });

  const unmovable: [Partial<ecs.Ec2ServiceProps>, RegExp][] = [
    [{ daemon: true }, /is a DAEMON service/],
    [
      { deploymentController: { type: ecs.DeploymentControllerType.CODE_DEPLOY } },
      /deployed by CODE_DEPLOY/,
    ],
    [
      { deploymentController: { type: ecs.DeploymentControllerType.EXTERNAL } },
      /deployed by EXTERNAL/,
    ],
  ];
  for (const [props, message] of unmovable) {
    it(`refuses with "${message.source}"`, () => {
      const stack = newStack();
      new ServiceCapacityProviderStrategy(stack, 'Strategy', {
        service: ec2Service(stack, importedCluster(stack), props),
      });
      assertRefused(stack, message);
    });
  }
});
