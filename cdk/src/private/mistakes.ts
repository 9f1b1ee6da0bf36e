// Mistakes elsewhere in the app that would otherwise show only during a deploy, or a destroy.
import { CfnResource, aws_ecs as ecs } from 'aws-cdk-lib';
import { Attachment, attachmentsIn } from './attachment';
import { declaredGroupOf } from './hosts';
import { providerIdentity } from './names';
import { rendered } from './rendered';
import { hasFixedName, resourcesOf } from './replacement';
import { retainedBy } from './retention';
import { deployTogether, findInStage, findUnder, topLevelStackOf } from './tree';
import { User, steeringIn } from './users';
import { warn } from './warn';

/** Returns the faults, and warns of what may be meant. Call it during validation. */
export function checkApp(attachment: Attachment, resource: CfnResource): string[] {
  const users = attachment.users();
  const providers = attachment.asgProviders();
  warnOfIgnoredDefault(attachment, users);
  providers.forEach(warnOfFixedName);
  if (providers.length > 0) warnOfForceDelete(resource);
  return [
    ...unattachedProviderFaults(attachment, users),
    ...providers.flatMap((provider) => strayHostFaults(attachment, provider)),
    ...retentionFaults(resource, providers),
  ];
}

function warnOfIgnoredDefault(attachment: Attachment, users: User[]): void {
  if (attachment.strategy().length === 0) return;
  const steered = new Set([...steeringIn(attachment.scope).values()].map(({ service }) => service));
  for (const { resource, demand } of users) {
    const service = resource.node.scope;
    if (demand.kind !== 'hosts' || !(service instanceof ecs.Ec2Service) || steered.has(service))
      continue;
    warn(
      service,
      'defaultIgnored',
      "This service has launch type EC2, so it ignores the cluster's default strategy, and ECS " +
        'adds no hosts for it. Give it capacityProviderStrategies.',
    );
  }
}

function warnOfFixedName(asgProvider: ecs.AsgCapacityProvider): void {
  const { provider, group } = resourcesOf(asgProvider);
  const policy = group?.cfnOptions.updatePolicy?.autoScalingReplacingUpdate;
  if (policy?.willReplace && hasFixedName(provider)) {
    warn(
      asgProvider,
      'fixedName',
      'The group updates by replacement, which replaces this provider too, and its fixed name ' +
        'will fail that deploy. Remove capacityProviderName, and set replaceHostsOnChange.',
    );
  }
}

/** AWS's samples have the first kind, and apps often make the second with AwsCustomResource. */
function warnOfForceDelete(resource: CfnResource): void {
  for (const helper of findUnder(topLevelStackOf(resource), CfnResource)) {
    const type = helper.cfnResourceType;
    if (!type.startsWith('Custom::') || retainedBy(helper).includes('DeletionPolicy')) continue;
    const onDelete = JSON.stringify(rendered(helper).Properties?.Delete ?? '');
    if (
      type === 'Custom::AsgDestroyer' ||
      /deleteAutoScalingGroup.*ForceDelete\W+true/i.test(onDelete)
    ) {
      warn(
        helper,
        'forceDelete',
        `This force-deletes a group, killing the tasks that ${resource.node.path} would wait ` +
          'for. Retain it in one deploy, and remove it in the next: its own Delete ends the hosts.',
      );
    }
  }
}

function unattachedProviderFaults(attachment: Attachment, users: User[]): string[] {
  const { scope, target } = attachment;
  const lists = attachmentsIn(scope).map((one) => one.providers());
  const inline = findInStage(scope, ecs.CfnCluster).flatMap(
    (cluster) => cluster.capacityProviders ?? [],
  );
  // A Managed Instances provider is attached by being created.
  const unattached = findInStage(scope, ecs.CfnCapacityProvider)
    .filter((provider) => provider.autoScalingGroupProvider && target.mayBeReachedFrom(provider))
    .filter(({ ref }) => !lists.some((list) => list.mayHave(ref)))
    .filter(({ ref }) => !inline.some((name) => providerIdentity(name) === providerIdentity(ref)));

  return unattached.flatMap((provider) =>
    users
      .filter(
        ({ demand }) =>
          demand.kind === 'providers' &&
          demand.names.some((name) => providerIdentity(name) === providerIdentity(provider.ref)),
      )
      .map(
        ({ resource }) =>
          `${resource.node.path} names ${provider.node.path}, which nothing attaches to the ` +
          'cluster. Pass the provider to addAsgCapacityProvider.',
      ),
  );
}

/** A provider that was given by name gets no host set-up. */
function strayHostFaults({ target }: Attachment, provider: ecs.AsgCapacityProvider): string[] {
  const script = userDataOf(provider);
  if (script === undefined || target.name === 'default') return [];
  if (/ECS_CLUSTER|settings\.ecs|Initialize-ECSAgent/.test(script) || script.includes(target.name))
    return [];
  const mend = 'Pass the provider to addAsgCapacityProvider, not its name.';
  if (script.replace(/^#!.*|<\/?powershell>/g, '').trim() === '') {
    return [`The hosts of ${provider.node.path} have no user data, and would never join. ${mend}`];
  }
  // It may fetch a script that does.
  warn(provider, 'hostsMayNotJoin', `The hosts' user data doesn't name the cluster. ${mend}`);
  return [];
}

function userDataOf(provider: ecs.AsgCapacityProvider): string | undefined {
  try {
    return declaredGroupOf(provider)?.userData.render();
  } catch {
    // CDK throws if the launch template is imported, or was given no user data.
    return undefined;
  }
}

/** A retained resource gets no Delete, so it can't drain a group that CloudFormation deletes. */
function retentionFaults(resource: CfnResource, providers: ecs.AsgCapacityProvider[]): string[] {
  const groups = providers.flatMap((provider) => resourcesOf(provider).group ?? []);
  return retainedBy(resource).flatMap((policy) =>
    groups
      .filter((group) => deployTogether(group, resource) && !retainedBy(group).includes(policy))
      .map(
        (group) =>
          `${policy} keeps ${resource.node.path} from getting its Delete, so ${group.node.path} ` +
          'would be deleted without a drain. Leave this construct out of the removal policy. To ' +
          'keep the hosts, retain the group.',
      ),
  );
}
