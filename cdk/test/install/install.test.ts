import '../offline';
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { after, describe, it } from 'node:test';
import type { Resource } from '../support';

interface Manifest {
  name: string;
  version: string;
  scripts: Record<string, string>;
  devDependencies: Record<string, string>;
}

const ROOT = path.join(__dirname, '../../..');
const TSC = path.join(ROOT, 'node_modules/typescript/bin/tsc');
const DIST = path.resolve(process.env.DIST_DIR ?? path.join(ROOT, '../dist'));
const ZIP = path.resolve(process.env.BOOTSTRAP_ZIP ?? path.join(ROOT, '../dist/bootstrap.zip'));
const { name, version } = readJson(ROOT, 'package.json') as Manifest;

/** The versions of aws-cdk-lib and constructs that a folder of the checkout pins. */
function peersOf(folder: string, separator: string): string[] {
  const { devDependencies } = readJson(ROOT, folder, 'package.json') as Manifest;
  return ['aws-cdk-lib', 'constructs'].map((peer) => peer + separator + devDependencies[peer]);
}

function readJson(...parts: string[]): unknown {
  return JSON.parse(fs.readFileSync(path.join(...parts), 'utf8'));
}

function run(command: string, args: string[], cwd: string, PATH = process.env.PATH): string {
  const result = spawnSync(command, args, { cwd, env: { ...process.env, PATH }, encoding: 'utf8' });
  assert.ifError(result.error);
  assert.equal(result.status, 0, `${command} ${args.join(' ')}\n${result.stdout}${result.stderr}`);
  return result.stdout.trim();
}

describe('installed in an empty folder, with only Node and Python at hand,', () => {
  const workspace = fs.mkdtempSync(path.join(os.tmpdir(), 'cdk-install-'));
  after(() => {
    fs.rmSync(workspace, { recursive: true });
  });

  // The whole PATH of every step but cfn-lint, so neither Rust nor Docker can be found.
  const bin = path.join(workspace, 'bin');
  fs.mkdirSync(bin);
  fs.symlinkSync(process.execPath, path.join(bin, 'node'));
  const npm = process.env.npm_execpath ?? assert.fail('Run this as `npm run test:install`.');
  const python = run('python3', ['-c', 'import sys; print(sys.executable)'], workspace);

  function folderWith(app: string): string {
    const folder = fs.mkdtempSync(path.join(workspace, 'app-'));
    fs.copyFileSync(path.join(ROOT, 'test/install', app), path.join(folder, app));
    return folder;
  }

  function checkAssembly(folder: string): void {
    const template = path.join(folder, 'cdk.out/Installed.template.json');
    const resources = Object.values(
      (readJson(template) as { Resources: Record<string, Resource> }).Resources,
    );
    assert.deepEqual(
      resources
        .map((resource) => resource.Type)
        .filter((type) => /^Custom::|ProviderAssociations$/.test(type))
        .sort(),
      [
        'Custom::CapacityProviderSettings',
        'Custom::ClusterCapacityProviders',
        'Custom::ServiceCapacityProviderStrategy',
      ],
    );
    const groups = resources.filter(({ Type }) => Type === 'AWS::AutoScaling::AutoScalingGroup');
    assert.deepEqual(
      groups
        .map((group) => [group.Properties.MaxSize, group.UpdatePolicy?.AutoScalingReplacingUpdate])
        .sort(),
      [
        ['1', { WillReplace: true }],
        ['3', { WillReplace: true }],
      ],
    );
    assert.equal(resources.filter(({ Type }) => Type === 'AWS::CloudWatch::Alarm').length, 6);
    const code = resources.find((resource) => resource.Type === 'AWS::Lambda::Function')?.Properties
      .Code as { S3Key: string };
    const staged = fs.readFileSync(path.join(folder, `cdk.out/asset.${code.S3Key}`));
    assert.ok(staged.equals(fs.readFileSync(ZIP)), `the packaged zip is not ${ZIP}`);
    run('cfn-lint', ['--template', template], folder);
  }

  for (const [age, pins] of Object.entries({ oldest: '.', newest: 'newest' })) {
    it(`a TypeScript app on the ${age} CDK compiles, and synthesizes a template that cfn-lint passes`, () => {
      const folder = folderWith('app.mts');
      const tarball = path.join(DIST, `${name}-${version}.tgz`);
      run(
        'node',
        [npm, 'install', '--prefix', folder, '--no-audit', tarball, ...peersOf(pins, '@')],
        folder,
        bin,
      );
      const { scripts } = readJson(folder, 'node_modules', name, 'package.json') as Manifest;
      assert.deepEqual(
        Object.keys(scripts).filter((script) => /^(pre|post)?install$/.test(script)),
        [],
      );
      // Without skipLibCheck, so that a type that this CDK lacks fails in the package's declarations.
      run(
        'node',
        [TSC, '--strict', '--module', 'node16', '--target', 'esnext', 'app.mts'],
        folder,
        bin,
      );
      run('node', ['app.mjs'], folder, bin);
      checkAssembly(folder);
    });

    it(`a Python app on the ${age} CDK synthesizes a template that cfn-lint passes`, () => {
      const folder = folderWith('app.py');
      const wheel = path.join(DIST, `${name.replaceAll('-', '_')}-${version}-py3-none-any.whl`);
      run(python, ['-m', 'venv', 'venv'], folder, bin);
      // Up to the pinned versions, because a release can reach PyPI later than npm.
      const venvPython = path.join(folder, 'venv/bin/python');
      run(
        venvPython,
        ['-m', 'pip', 'install', '--no-compile', wheel, ...peersOf(pins, '<=')],
        folder,
        bin,
      );
      run(venvPython, ['app.py'], folder, bin);
      checkAssembly(folder);
    });
  }
});
