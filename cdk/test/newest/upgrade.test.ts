import { synthesize } from '../first-release/app';
import assert from 'node:assert/strict';
import { it } from 'node:test';
import released from '../first-release/resources.json';

it('an app written for the first release keeps every logical id, and replaces nothing', () => {
  const now = synthesize();
  assert.deepEqual(Object.fromEntries(Object.keys(released).map((id) => [id, now[id]])), released);
});
