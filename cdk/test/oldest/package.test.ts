import { OURS, Resource } from '../support';
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { after, describe, it } from 'node:test';

const ROOT = path.join(__dirname, '../../..');

describe('the package', () => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'cdk-package-'));
  after(() => {
    fs.rmSync(folder, { recursive: true });
  });

  for (const [zip, message] of [
    ['absent.zip', /is missing/],
    ['package.json', /is not a zip/],
  ] as const) {
    it(`can't be packed with ${zip} as its zip`, () => {
      const { status, stderr } = spawnSync('npm', ['pack', '--dry-run'], {
        cwd: ROOT,
        env: { ...process.env, BOOTSTRAP_ZIP: zip },
        encoding: 'utf8',
      });
      assert.notEqual(status, 0);
      assert.match(stderr, message);
    });
  }

  it('has an example that the CDK command line synthesizes', () => {
    const args = [
      ...[
        'synth',
        '--json',
        '--no-notices',
        '--no-version-reporting',
        '--no-ec2creds',
        '--no-lookups',
      ],
      ...['--app', 'node build/examples/imported-cluster.js', '--output', folder],
      ...['-c', 'cluster=shared', '-c', 'provider=spot', '-c', 'serviceTimeout=60'],
    ];
    const printed = execFileSync(path.join(ROOT, 'node_modules/.bin/cdk'), args, {
      cwd: ROOT,
      encoding: 'utf8',
      stdio: 'pipe',
    });
    const { Resources } = JSON.parse(printed) as { Resources: Record<string, Resource> };
    const properties = Object.values(Resources).find((found) => found.Type === OURS)?.Properties;
    assert.deepEqual(properties, {
      ...properties,
      Cluster: 'shared',
      CapacityProviders: ['spot'],
      OnDelete: 'Drain',
      ServiceTimeout: 60,
    });
  });
});
