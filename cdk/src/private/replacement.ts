// `replaceHostsOnChange`: a changed launch template replaces the group, and so its provider.
import {
  CfnOutput,
  Names,
  Token,
  aws_autoscaling as autoscaling,
  aws_ec2 as ec2,
  aws_ecs as ecs,
} from 'aws-cdk-lib';
import { IConstruct } from 'constructs';
import { HandOver, OnDelete } from '../options';
import { Attachment } from './attachment';
import { declaredGroupOf } from './hosts';
import { ProviderList } from './provider-list';
import { referencedBy } from './references';
import { propertyOverrides, rendered } from './rendered';
import { deployTogether, findInStage, findUnder } from './tree';

type Group = autoscaling.CfnAutoScalingGroup;

export function resourcesOf(provider: ecs.AsgCapacityProvider): {
  provider: ecs.CfnCapacityProvider;
  group?: Group;
} {
  return {
    provider: findUnder(provider, ecs.CfnCapacityProvider)[0],
    group: declaredGroupOf(provider)?.node.defaultChild as Group | undefined,
  };
}

export function replaceHostsOnChange(asgProvider: ecs.AsgCapacityProvider): void {
  const { group } = resourcesOf(asgProvider);
  if (!group) return;
  group.cfnOptions.updatePolicy = {
    ...group.cfnOptions.updatePolicy,
    autoScalingReplacingUpdate: { willReplace: true },
  };
  // The new name replaces a deployed provider, and ECS gives a group to one provider at a time.
  if (nameAfterGroup(asgProvider)) {
    group.overrideLogicalId(`${group.stack.getLogicalId(group)}Replaceable`);
  }
}

/**
 * A provider's name can't start with aws, ecs or fargate, so in a stack named that way CDK fixes
 * one. This changes it to one that follows the group, and says whether it did.
 */
export function nameAfterGroup(asgProvider: ecs.AsgCapacityProvider): boolean {
  const { provider, group } = resourcesOf(asgProvider);
  const generated = Names.uniqueResourceName(asgProvider, {
    maxLength: 252,
    allowedSpecialCharacters: '-_',
  });
  if (!group || provider.name !== `cp-${generated}`) return false;
  // A name of the user's may have characters that a provider's can't.
  if (group.stack.resolve(group.autoScalingGroupName) !== undefined) return false;
  provider.name = `cp-${group.ref}`;
  return true;
}

/** A name that refers to anything may change with the group, so only plain text counts. */
export function hasFixedName(provider: ecs.CfnCapacityProvider): boolean {
  return typeof rendered(provider).Properties?.Name === 'string';
}

/** What would keep the hosts from being replaced, or the old ones from going. Each has its mend. */
export function replacementFaults(
  asgProvider: ecs.AsgCapacityProvider,
  attachment: Attachment,
): string[] {
  const { provider, group } = resourcesOf(asgProvider);
  const faults = group
    ? [
        ...groupFaults(group, attachment.scope),
        ...providerFaults(provider, group),
        ...launchTemplateFaults(group),
        ...optionFaults(attachment),
        ...otherStackFaults(asgProvider, attachment),
        ...exportFaults(provider),
        ...exportFaults(group),
      ]
    : ['its group is imported. Declare the group in this stack.'];
  return faults.map(
    (fault) => `replaceHostsOnChange can't work for ${asgProvider.node.path}: ${fault}`,
  );
}

function groupFaults(group: Group, scope: IConstruct): string[] {
  const { Properties = {}, UpdatePolicy = {}, UpdateReplacePolicy } = rendered(group);
  const faults = [];
  if (!deployTogether(group, scope)) {
    faults.push(`its group is in another stack. Create the construct in ${group.stack.node.path}.`);
  }
  if (Properties.AutoScalingGroupName !== undefined) {
    faults.push(
      'its group has a name, which two groups cannot share. Remove autoScalingGroupName.',
    );
  }
  if (UpdatePolicy.AutoScalingRollingUpdate ?? UpdatePolicy.AutoScalingInstanceRefresh) {
    faults.push('its group is updated in place. Remove updatePolicy.');
  }
  if (UpdateReplacePolicy === 'Retain') {
    faults.push('each old group would be retained, with its hosts. Remove its removal policy.');
  }
  return faults;
}

function providerFaults(provider: ecs.CfnCapacityProvider, group: Group): string[] {
  const faults = [];
  if (provider.name !== undefined && !referencedBy(provider.name).includes(group)) {
    faults.push('it has a name, which two providers cannot share. Remove capacityProviderName.');
  }
  const lists = findInStage(provider, ecs.CfnCluster).flatMap((one) => one.capacityProviders ?? []);
  if (lists.flatMap(referencedBy).includes(provider)) {
    faults.push(
      'a CfnCluster lists it, and would detach the old provider before its drain. Make a new provider that only this construct attaches.',
    );
  }
  if (!deployTogether(provider, group)) {
    faults.push(`it is in another stack than its group. Create it in ${group.stack.node.path}.`);
  }
  return faults;
}

function launchTemplateFaults(group: Group): string[] {
  const versions = versionsIn([
    group.launchTemplate,
    group.mixedInstancesPolicy,
    propertyOverrides(group),
  ]);
  return versions.flatMap((version) => {
    if (version === '$Latest' || version === '$Default') {
      return [
        `its group uses version ${version} of a launch template, so CloudFormation sees no change. ` +
          'Declare the template in this stack, or import it with a versionNumber.',
      ];
    }
    const template = referencedBy(version).find((found) => found instanceof ec2.CfnLaunchTemplate);
    if (!template) return [];
    if (!deployTogether(template, group)) {
      return [`its launch template is in another stack. Declare it in ${group.stack.node.path}.`];
    }
    const data = rendered(template).Properties?.LaunchTemplateData as
      { ImageId?: unknown } | undefined;
    return /(?<!\{\{)resolve:ssm:/.test(JSON.stringify(data?.ImageId ?? ''))
      ? [
          'its image is looked up at each launch, so CloudFormation sees no change. Use ' +
            'MachineImage.fromSsmParameter, which is looked up at each deploy.',
        ]
      : [];
  });
}

/** A mixed instances policy can have a launch template for each instance type. */
function versionsIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null || Token.isUnresolved(value)) return [];
  return Object.entries(value).flatMap(([key, inner]) =>
    key.toLowerCase() === 'version' && typeof inner === 'string' ? [inner] : versionsIn(inner),
  );
}

function optionFaults({ props: { onDelete, handOver } }: Attachment): string[] {
  if (handOver === HandOver.RETAIN || handOver === HandOver.ADOPT) {
    return ['the hand-over is not finished. Turn the option on once HandOver.DONE is deployed.'];
  }
  return onDelete === OnDelete.DETACH || onDelete === OnDelete.RETAIN
    ? [`with onDelete ${onDelete}, the old hosts would not be drained. Remove onDelete.`]
    : [];
}

/** The function never moves a service that another top-level stack declares. */
function otherStackFaults(provider: ecs.AsgCapacityProvider, attachment: Attachment): string[] {
  const isIn = (names: string[]): boolean =>
    new ProviderList().add(names).has(provider.capacityProviderName);
  const isDefault = isIn(attachment.strategy().map((item) => item.capacityProvider));
  return attachment
    .users()
    .filter(({ resource }) => !deployTogether(resource, attachment.scope))
    .filter(({ demand }) =>
      demand.kind === 'providers' ? isIn(demand.names) : demand.kind === 'default' && isDefault,
    )
    .map(
      ({ resource }) =>
        `${resource.node.path} uses it from another stack, and could not be moved. Put the ` +
        'service in this stack or a nested one, or give it launch type EC2.',
    );
}

function exportFaults(resource: Group | ecs.CfnCapacityProvider): string[] {
  return findInStage(resource, CfnOutput)
    .filter(({ exportName }) => exportName !== undefined)
    .filter(({ value }) => typeof value === 'string' && referencedBy(value).includes(resource))
    .map(
      () =>
        `${resource.node.path} is exported, and an export can't change while a stack imports ` +
        'it. Move what uses it to this stack or a nested one.',
    );
}
