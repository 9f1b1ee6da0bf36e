import { Duration, Stack, aws_lambda as lambda } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { CommonOptions } from './options';
import { CustomResource, commonFaults } from './private/custom-resource';
import { FARGATE_PROVIDERS, nameFaults, nameOf } from './private/names';
import { isKnown, rangeFaults } from './private/range';
import { referenceIfDeclared } from './private/references';

/** Properties of `CapacityProviderSettings`. */
export interface CapacityProviderSettingsProps extends CommonOptions {
  /** The name or ARN of an Auto Scaling provider. */
  readonly capacityProvider: string;

  /**
   * Whether ECS scales the group.
   *
   * @default - left as it is
   */
  readonly enableManagedScaling?: boolean;

  /**
   * How full managed scaling keeps the group, from 1 to 100.
   *
   * @default - left as it is
   */
  readonly targetCapacityPercent?: number;

  /**
   * The fewest instances in one scaling step, from 1 to 10,000.
   *
   * @default - left as it is
   */
  readonly minimumScalingStepSize?: number;

  /**
   * The most instances in one scaling step, from 1 to 10,000.
   *
   * @default - left as it is
   */
  readonly maximumScalingStepSize?: number;

  /**
   * How long until a new instance counts in the group's metrics, from 0 to 10,000 seconds.
   *
   * @default - left as it is
   */
  readonly instanceWarmupPeriod?: Duration;

  /**
   * Whether ECS protects instances that run tasks from scale-in. It needs managed scaling.
   *
   * @default - left as it is
   */
  readonly enableManagedTerminationProtection?: boolean;

  /**
   * Whether ECS drains an instance before the group terminates it.
   *
   * @default - left as it is
   */
  readonly enableManagedDraining?: boolean;
}

/** Tunes an existing provider in place. A setting that is removed returns to the value found. */
export class CapacityProviderSettings extends Construct {
  /** What the last Create or Update left undone. CloudFormation shows it only through an output. */
  public readonly notes: string;

  /** The stack's function. Absent with `serviceToken`. */
  public readonly handler?: lambda.Function;

  constructor(scope: Construct, id: string, props: CapacityProviderSettingsProps) {
    super(scope, id);
    const stack = Stack.of(this);
    const resource = new CustomResource(this, 'Resource', {
      type: 'Custom::CapacityProviderSettings',
      options: props,
      properties: {
        CapacityProvider: referenceIfDeclared(
          stack,
          'capacity-provider',
          props.capacityProvider.trim(),
        ),
        ...renderSettings(props),
        Adopt: props.adopt,
      },
      policies: (policies) => [policies.tuning()],
    });
    this.notes = resource.notes;
    this.handler = resource.stackFunction?.handler;
    this.node.addValidation({ validate: () => settingsFaults(stack, props) });
  }
}

function renderSettings(props: CapacityProviderSettingsProps): Record<string, unknown> {
  const scaling = {
    Status: renderSwitch(props.enableManagedScaling),
    TargetCapacity: props.targetCapacityPercent,
    MinimumScalingStepSize: props.minimumScalingStepSize,
    MaximumScalingStepSize: props.maximumScalingStepSize,
    InstanceWarmupPeriod: props.instanceWarmupPeriod?.toSeconds(),
  };
  return {
    ManagedScaling: hasValues(scaling) ? scaling : undefined,
    ManagedTerminationProtection: renderSwitch(props.enableManagedTerminationProtection),
    ManagedDraining: renderSwitch(props.enableManagedDraining),
  };
}

function renderSwitch(enabled: boolean | undefined): string | undefined {
  if (enabled === undefined) return undefined;
  return enabled ? 'ENABLED' : 'DISABLED';
}

function hasValues(fields: Record<string, unknown>): boolean {
  return Object.values(fields).some((value) => value !== undefined);
}

function settingsFaults(stack: Stack, props: CapacityProviderSettingsProps): string[] {
  const { minimumScalingStepSize: minimum, maximumScalingStepSize: maximum } = props;
  const warmup = props.instanceWarmupPeriod?.toSeconds();
  const faults = [
    ...commonFaults(stack, props),
    ...nameFaults(stack, 'capacityProvider', 'capacity-provider', props.capacityProvider),
    ...rangeFaults('targetCapacityPercent', props.targetCapacityPercent, 1, 100),
    ...rangeFaults('minimumScalingStepSize', minimum, 1, 10000),
    ...rangeFaults('maximumScalingStepSize', maximum, 1, 10000),
    ...rangeFaults('instanceWarmupPeriod in seconds', warmup, 0, 10000),
  ];
  if (FARGATE_PROVIDERS.includes(nameOf('capacity-provider', props.capacityProvider))) {
    faults.push('A Fargate provider has no settings. Name an Auto Scaling provider.');
  }
  if (isKnown(minimum) && isKnown(maximum) && minimum > maximum) {
    faults.push(`minimumScalingStepSize ${minimum} is above maximumScalingStepSize ${maximum}.`);
  }
  if (props.enableManagedTerminationProtection && props.enableManagedScaling === false) {
    faults.push('enableManagedTerminationProtection needs managed scaling. Change one of them.');
  }
  if (!hasValues(renderSettings(props))) {
    faults.push('No setting is given. Give one, or remove the construct to restore them all.');
  }
  return faults;
}
