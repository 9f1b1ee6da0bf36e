// Reads a list of {statements, checks} on standard input. For each check, prints the positions of
// the statements that allow it: none if it is denied. Anything that can't be evaluated is an error.
import process from 'node:process';
import { json } from 'node:stream/consumers';
import { createValidatedPolicy, validateIdentityPolicy } from '@cloud-copilot/iam-policy';
import { runSimulation } from '@cloud-copilot/iam-simulate';

const ACCOUNT = '123456789012';

async function allowing(policy, { action, resource, context }) {
  const request = {
    principal: `arn:aws:iam::${ACCOUNT}:role/function`,
    action,
    resource: { resource, accountId: ACCOUNT },
    contextVariables: context,
  };
  const outcome = await runSimulation(
    {
      request,
      identityPolicies: [{ name: 'role', policy }],
      serviceControlPolicies: [],
      resourceControlPolicies: [],
    },
    {},
  );
  if (outcome.resultType === 'error') {
    throw new Error(JSON.stringify({ request, errors: outcome.errors }));
  }
  // The library reads "*" as "any resource at all". In a call that names none, IAM needs "*" itself.
  const results =
    outcome.resultType === 'single'
      ? [outcome.result]
      : outcome.results.filter((result) => result.resourcePattern === resource);
  const positions = results
    .filter(({ analysis }) => analysis.result === 'Allowed')
    .flatMap(({ analysis }) => analysis.identityAnalysis.allowStatements)
    .filter(({ statement }) => resource !== '*' || statement.resources().some((it) => it.isAllResources()))
    .map(({ statement }) => Number(statement.sid()));
  return [...new Set(positions)];
}

const answers = [];
for (const { statements, checks } of await json(process.stdin)) {
  const Statement = statements.map((fields, position) => ({ ...fields, Sid: `${position}` }));
  const policy = createValidatedPolicy({ Version: '2012-10-17', Statement }, validateIdentityPolicy);
  for (const check of checks) {
    answers.push(await allowing(policy, check));
  }
}
process.stdout.write(JSON.stringify(answers));
