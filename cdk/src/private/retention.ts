import { CfnResource } from 'aws-cdk-lib';
import { rendered } from './rendered';
import { warn } from './warn';

const POLICIES = ['DeletionPolicy', 'UpdateReplacePolicy'] as const;

/** The policies under which CloudFormation leaves the resource alone. Call it during validation. */
export function retainedBy(resource: CfnResource): string[] {
  const template = rendered(resource);
  return POLICIES.filter(
    (policy) => template[policy] === 'Retain' || template[policy] === 'RetainExceptOnCreate',
  );
}

export function warnIfRetained(resource: CfnResource): void {
  const policies = retainedBy(resource);
  if (policies.length === 0) return;
  warn(
    resource,
    'retained',
    `Under its ${policies.join(' and ')}, this gets no Delete. It will drain nothing and put ` +
      'nothing back, and its claims will stay. Leave it out of the removal policy.',
  );
}
