import { idsOf } from '../support';
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { Validations } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';
import { companyStack } from '../company-stack';

it('the constructs pass cdk-nag 3, with a reason for each suppression', () => {
  const stack = companyStack();
  const policies = ['AWS::IAM::Policy', 'AWS::IAM::ManagedPolicy'].flatMap((type) =>
    idsOf(stack, type),
  );
  assert.deepEqual(new AwsSolutionsChecks().validateScope(stack).violations, []);

  const suppressions = stack.node
    .findAll()
    .flatMap((construct) => construct.node.metadata)
    .filter((entry) => entry.type === Validations.ACKNOWLEDGED_RULES_METADATA_KEY)
    .flatMap((entry) => Object.entries(entry.data as Record<string, string>))
    .filter(([rule]) => rule.includes('AwsSolutions'));
  assert.equal(suppressions.length, policies.length);
  for (const [rule, reason] of suppressions) {
    assert.match(rule, /AwsSolutions-IAM5$/);
    assert.ok(reason.length > 40);
  }
});
