import {
  ENV,
  NO_IMAGE,
  OURS,
  WITH_LAUNCH_TEMPLATES,
  applyRemovalPolicy,
  asgProvider,
  assertNoWarning,
  assertRefused,
  ec2Service,
  idsOf,
  importedCluster,
  launchTemplate,
  logicalId,
  newStack,
  on,
  only,
  siblingOf,
  waitsFor,
} from './support';
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  App,
  CfnOutput,
  NestedStack,
  RemovalPolicy,
  Stack,
  aws_autoscaling as autoscaling,
  aws_ec2 as ec2,
  aws_ecs as ecs,
} from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import {
  ClusterCapacityProviders,
  ClusterCapacityProvidersProps,
  HandOver,
  OnDelete,
} from 'cdk-cluster-capacity-providers';

const GROUP = 'AWS::AutoScaling::AutoScalingGroup';
const PROVIDER = 'AWS::ECS::CapacityProvider';

interface Setup {
  stack?: Stack;
  construct?: ClusterCapacityProvidersProps;
  provider?: Partial<ecs.AsgCapacityProviderProps>;
  group?: (stack: Stack) => Partial<autoscaling.AutoScalingGroupProps>;
  then?: (provider: ecs.AsgCapacityProvider, providers: ClusterCapacityProviders) => unknown;
  replaceHostsOnChange?: boolean;
}

function rolling({
  stack = newStack(WITH_LAUNCH_TEMPLATES),
  replaceHostsOnChange = true,
  ...setup
}: Setup = {}): Stack {
  const cluster = importedCluster(stack);
  const providers = new ClusterCapacityProviders(stack, 'Providers', {
    cluster,
    ...setup.construct,
  });
  const provider = asgProvider(stack, cluster.vpc, setup.provider, setup.group?.(stack));
  providers.addAsgCapacityProvider(provider, { replaceHostsOnChange });
  setup.then?.(provider, providers);
  return stack;
}

function otherStack(beside: ecs.AsgCapacityProvider): [Stack, ecs.ICluster] {
  const stack = siblingOf(Stack.of(beside), 'Web');
  return [stack, importedCluster(stack)];
}

describe('replaceHostsOnChange', () => {
  it("leads from the image's SSM parameter to a new group, a new provider and a swap", () => {
    const stack = rolling();
    const [templateId] = idsOf(stack, 'AWS::EC2::LaunchTemplate');
    const data = only(stack, 'AWS::EC2::LaunchTemplate').Properties.LaunchTemplateData;
    const parameters = Template.fromStack(stack).findParameters('*', {
      Type: 'AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>',
    });
    assert.deepEqual((data as { ImageId: unknown }).ImageId, { Ref: Object.keys(parameters)[0] });

    const group = only(stack, GROUP);
    assert.deepEqual(group.Properties.LaunchTemplate, {
      LaunchTemplateId: { Ref: templateId },
      Version: { 'Fn::GetAtt': [templateId, 'LatestVersionNumber'] },
    });
    assert.deepEqual(group.UpdatePolicy?.AutoScalingReplacingUpdate, { WillReplace: true });
    assert.equal(only(stack, PROVIDER).Properties.Name, undefined);
    assert.ok(waitsFor(stack, idsOf(stack, PROVIDER)[0], idsOf(stack, GROUP)[0]));
    assert.deepEqual(only(stack, OURS).Properties.CapacityProviders, [
      { Ref: idsOf(stack, PROVIDER)[0] },
    ]);
  });

  for (const [kind, appProps] of Object.entries({
    template: WITH_LAUNCH_TEMPLATES,
    configuration: {},
  })) {
    it(`changes only the update policy of a group with a launch ${kind}`, () => {
      const before = rolling({ stack: newStack(appProps), replaceHostsOnChange: false });
      const expected = structuredClone(Template.fromStack(before).toJSON()) as {
        Resources: Record<string, { UpdatePolicy: object }>;
      };
      Object.assign(expected.Resources[idsOf(before, GROUP)[0]].UpdatePolicy, {
        AutoScalingReplacingUpdate: { WillReplace: true },
      });
      assert.deepEqual(
        Template.fromStack(rolling({ stack: newStack(appProps) })).toJSON(),
        expected,
      );
    });
  }

  it('names the provider after a new group in a stack whose name starts with ecs', () => {
    const [before, after] = [false, true].map((replaceHostsOnChange) =>
      rolling({ stack: new Stack(new App(), 'ecs-prod', { env: ENV }), replaceHostsOnChange }),
    );
    assert.equal(typeof only(before, PROVIDER).Properties.Name, 'string');
    assert.deepEqual(only(after, PROVIDER).Properties.Name, {
      'Fn::Join': ['', ['cp-', { Ref: idsOf(after, GROUP)[0] }]],
    });
    assert.notDeepEqual(idsOf(after, GROUP), idsOf(before, GROUP));
    assertNoWarning(after, 'fixed name');
  });

  it('allows services in a nested stack, and of launch type EC2 in another', () => {
    const stack = rolling({
      then(provider, providers) {
        const nested = new NestedStack(Stack.of(providers), 'Nested');
        ec2Service(nested, importedCluster(nested), on(provider.capacityProviderName));
        ec2Service(...otherStack(provider));
      },
    });
    assert.deepEqual(only(stack, 'AWS::CloudFormation::Stack').DependsOn, [
      logicalId(stack.node.findChild('Providers')),
    ]);
  });

  const atLaunch = { machineImage: ec2.MachineImage.resolveSsmParameterAtLaunch('/images/ecs') };
  const refusals: Record<string, [Setup, RegExp]> = {
    'a provider name': [
      { provider: { capacityProviderName: 'cp-mine' } },
      /Remove capacityProviderName/,
    ],
    'a group name': [
      { group: () => ({ autoScalingGroupName: 'hosts' }) },
      /Remove autoScalingGroupName/,
    ],
    'a rolling update': [
      { group: () => ({ updatePolicy: autoscaling.UpdatePolicy.rollingUpdate() }) },
      /Remove updatePolicy/,
    ],
    'an image that is looked up at launch': [
      { group: () => atLaunch },
      /Use MachineImage.fromSsmParameter/,
    ],
    "such an image in one instance type's template": [
      {
        group: (stack) => ({
          ...NO_IMAGE,
          mixedInstancesPolicy: {
            launchTemplate: launchTemplate(stack),
            launchTemplateOverrides: [
              {
                instanceType: new ec2.InstanceType('t4g.small'),
                launchTemplate: new ec2.LaunchTemplate(stack, 'Arm', atLaunch),
              },
            ],
          },
        }),
      },
      /Use MachineImage.fromSsmParameter/,
    ],
    'version $Latest': [
      {
        then(provider) {
          const group = provider.autoScalingGroup.node
            .defaultChild as autoscaling.CfnAutoScalingGroup;
          group.addPropertyOverride('LaunchTemplate.Version', '$Latest');
        },
      },
      /uses version \$Latest/,
    ],
    "another stack's launch template": [
      {
        group: (stack) => ({
          ...NO_IMAGE,
          launchTemplate: launchTemplate(siblingOf(stack, 'Images')),
        }),
      },
      /launch template is in another stack/,
    ],
    'a retained group': [
      {
        then: (provider) => {
          applyRemovalPolicy(provider.autoScalingGroup, RemovalPolicy.RETAIN);
        },
      },
      /each old group would be retained/,
    ],
    'a provider that a CfnCluster lists': [
      {
        then: (provider) =>
          new ecs.CfnCluster(provider, 'Cluster', {
            capacityProviders: [provider.capacityProviderName],
          }),
      },
      /a CfnCluster lists it/,
    ],
    'OnDelete.DETACH': [{ construct: { onDelete: OnDelete.DETACH } }, /Remove onDelete/],
    'an unfinished hand-over': [
      { construct: { handOver: HandOver.ADOPT } },
      /once HandOver.DONE is deployed/,
    ],
    "another stack's service that names the provider": [
      {
        then: (provider) => ec2Service(...otherStack(provider), on(provider.capacityProviderName)),
      },
      /Web\/Service\/Service uses it from another stack/,
    ],
    "another stack's service on the default": [
      {
        then(provider, providers) {
          providers.addDefaultCapacityProviderStrategy([
            { capacityProvider: provider.capacityProviderName },
          ]);
          new ecs.CfnService(otherStack(provider)[0], 'Service', { cluster: 'shared' });
        },
      },
      /Web\/Service uses it from another stack/,
    ],
    "an export of the group's name": [
      {
        then: ({ autoScalingGroup: group }) =>
          new CfnOutput(group, 'Name', { value: group.autoScalingGroupName, exportName: 'hosts' }),
      },
      /Stack\/Group\/ASG is exported/,
    ],
  };
  for (const [name, [setup, message]] of Object.entries(refusals)) {
    it(`refuses ${name}`, () => {
      assertRefused(rolling(setup), message);
    });
  }

  it("refuses an imported group, and another stack's", () => {
    const stack = newStack();
    const providers = new ClusterCapacityProviders(stack, 'Providers', {
      cluster: importedCluster(stack),
    });
    const imported = new ecs.AsgCapacityProvider(stack, 'Provider', {
      autoScalingGroup: autoscaling.AutoScalingGroup.fromAutoScalingGroupName(
        stack,
        'Group',
        'hosts',
      ),
      enableManagedTerminationProtection: false,
    });
    const [hosts, { vpc }] = otherStack(imported);
    for (const provider of [imported, asgProvider(hosts, vpc)]) {
      providers.addAsgCapacityProvider(provider, { replaceHostsOnChange: true });
    }
    assertRefused(stack, /its group is imported[^]*its group is in another stack/);
  });
});
