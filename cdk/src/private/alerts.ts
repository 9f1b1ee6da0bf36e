import {
  Duration,
  Lazy,
  Stack,
  aws_cloudwatch as cloudwatch,
  aws_cloudwatch_actions as actions,
  aws_events as events,
  aws_events_targets as targets,
  aws_lambda as lambda,
  aws_sns as sns,
} from 'aws-cdk-lib';
import { Construct, IConstruct } from 'constructs';

interface AlarmKind {
  readonly description: string;
  readonly namespace?: string;
  /** Measures a state, not events, so the alarm holds until the next measurement. */
  readonly isGauge?: boolean;
}

const OF_REQUESTS: Record<string, AlarmKind> = {
  Failed: { description: 'A request failed. CloudFormation ignores that in a cleanup.' },
  UndoneDrains: { description: 'A drain was given up, and its hosts were put back in service.' },
  Notes: { description: 'A request succeeded, but left something undone.' },
  AsyncEventsDropped: {
    description: 'Lambda dropped a request, because the function crashed or was throttled.',
    namespace: 'AWS/Lambda',
  },
};

const OF_CHECKS: Record<string, AlarmKind> = {
  Drift: { description: 'A cluster differs from what its stacks declare.', isGauge: true },
  CheckFailed: {
    description: 'The scheduled check could not tell whether there is drift.',
    isGauge: true,
  },
};

export function addAlarms(
  scope: Construct,
  handler: lambda.Function,
  topic: sns.ITopic,
  hasCheck: boolean,
): void {
  const kinds = hasCheck ? { ...OF_REQUESTS, ...OF_CHECKS } : OF_REQUESTS;
  for (const [metricName, { description, namespace, isGauge }] of Object.entries(kinds)) {
    const { IGNORE, NOT_BREACHING } = cloudwatch.TreatMissingData;
    new cloudwatch.Alarm(scope, `${metricName}Alarm`, {
      alarmDescription: `${description} See the log group ${handler.logGroup.logGroupName}.`,
      metric: new cloudwatch.Metric({
        namespace: namespace ?? 'ClusterCapacityProviders',
        metricName,
        dimensionsMap: { FunctionName: handler.functionName },
        statistic: isGauge ? cloudwatch.Stats.MAXIMUM : cloudwatch.Stats.SUM,
        period: Duration.minutes(5),
      }),
      threshold: 1,
      evaluationPeriods: 1,
      treatMissingData: isGauge ? IGNORE : NOT_BREACHING,
    }).addAlarmAction(new actions.SnsAction(topic));
  }
}

/** `RuleTargetInput.fromObject` would read the list at once, before later constructs add to it. */
class CheckEvent extends events.RuleTargetInput {
  constructor(private readonly clusters: ReadonlySet<string>) {
    super();
  }

  public bind(rule: IConstruct): events.RuleTargetInputProperties {
    const Clusters = Lazy.uncachedAny({ produce: () => [...this.clusters] });
    return { input: Stack.of(rule).toJsonString({ Check: { Clusters } }) };
  }
}

/** One rule for all the clusters, or a clean cluster's result would end another's alarm. */
export function addCheck(
  scope: Construct,
  handler: lambda.Function,
  schedule: events.Schedule,
  clusters: ReadonlySet<string>,
): events.Rule {
  const event = new CheckEvent(clusters);
  return new events.Rule(scope, 'Check', {
    description: 'Checks ECS capacity providers for drift',
    schedule,
    targets: [new targets.LambdaFunction(handler, { event })],
  });
}
