import {
  OURS,
  assertDependsOn,
  assertRefused,
  idsOf,
  importedCluster,
  newStack,
  only,
  resources,
} from './support';
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { Stack, aws_events as events, aws_sns as sns } from 'aws-cdk-lib';
import { CapacityProviderSettings, ClusterCapacityProviders } from 'cdk-cluster-capacity-providers';

const ALARM = 'AWS::CloudWatch::Alarm';
const RULE = 'AWS::Events::Rule';
const TOPIC = 'arn:aws:sns:us-east-1:123456789012:alerts';
const hourly = events.Schedule.expression('rate(1 hour)');

function twoClusters(asked: { alarms?: boolean; check?: boolean }): Stack {
  const stack = newStack();
  new ClusterCapacityProviders(stack, 'One', {
    cluster: importedCluster(stack, 'one', 'ClusterOne'),
    functionOptions: {
      alarmTopic: asked.alarms ? sns.Topic.fromTopicArn(stack, 'Topic', TOPIC) : undefined,
      checkSchedule: asked.check ? hourly : undefined,
    },
  });
  new ClusterCapacityProviders(stack, 'Two', {
    cluster: importedCluster(stack, 'two', 'ClusterTwo'),
  });
  return stack;
}

function alarms(stack: Stack): string[] {
  return Object.values(resources(stack, ALARM))
    .map(({ Properties: { Namespace, MetricName, Statistic, TreatMissingData } }) =>
      [Namespace, MetricName, Statistic, TreatMissingData].map(String).join(' '),
    )
    .sort();
}

describe('alerts', () => {
  const OF_REQUESTS = [
    'AWS/Lambda AsyncEventsDropped Sum notBreaching',
    'ClusterCapacityProviders Failed Sum notBreaching',
    'ClusterCapacityProviders Notes Sum notBreaching',
    'ClusterCapacityProviders UndoneDrains Sum notBreaching',
  ];

  it('are off unless asked for', () => {
    assert.deepEqual(
      [ALARM, RULE].flatMap((type) => idsOf(twoClusters({}), type)),
      [],
    );
    assert.deepEqual(alarms(twoClusters({ check: true })), []);
  });

  it("tell the topic of the first failure, undone drain or note of the stack's function", () => {
    const stack = twoClusters({ alarms: true });
    assert.deepEqual(alarms(stack), OF_REQUESTS);
    for (const { Properties } of Object.values(resources(stack, ALARM))) {
      assert.deepEqual(Properties, {
        ...Properties,
        AlarmActions: [TOPIC],
        Dimensions: [
          { Name: 'FunctionName', Value: { Ref: idsOf(stack, 'AWS::Lambda::Function')[0] } },
        ],
        ComparisonOperator: 'GreaterThanOrEqualToThreshold',
        Threshold: 1,
        EvaluationPeriods: 1,
      });
    }
  });

  it('hold for drift until a check is clean', () => {
    assert.deepEqual(
      alarms(twoClusters({ alarms: true, check: true })).filter(
        (alarm) => !OF_REQUESTS.includes(alarm),
      ),
      [
        'ClusterCapacityProviders CheckFailed Maximum ignore',
        'ClusterCapacityProviders Drift Maximum ignore',
      ],
    );
  });
});

describe('the scheduled check', () => {
  it("covers every construct's cluster in one call, once they and their policies exist", () => {
    const stack = twoClusters({ check: true });
    const rule = only(stack, RULE);
    const [target] = rule.Properties.Targets as { Input: string }[];
    assert.deepEqual(JSON.parse(target.Input), { Check: { Clusters: ['one', 'two'] } });
    assert.equal(rule.Properties.ScheduleExpression, 'rate(1 hour)');
    assertDependsOn(
      rule,
      [OURS, 'AWS::IAM::Policy', 'AWS::IAM::ManagedPolicy'].flatMap((type) => idsOf(stack, type)),
    );
    assert.equal(
      only(stack, 'AWS::Lambda::Permission').Properties.Principal,
      'events.amazonaws.com',
    );
    assert.match(
      JSON.stringify(resources(stack, 'AWS::IAM::Policy')),
      /cloudformation:ListStacks"/,
    );
  });

  it('is refused in a stack that names no cluster', () => {
    const stack = newStack();
    new CapacityProviderSettings(stack, 'Settings', {
      capacityProvider: 'spot',
      targetCapacityPercent: 90,
      functionOptions: { checkSchedule: hourly },
    });
    assertRefused(stack, /nothing to check/);
  });
});
