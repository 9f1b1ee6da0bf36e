// Writes the npm tarball and the Python wheel to ../dist, or to DIST_DIR.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import process from 'node:process';

const root = path.join(import.meta.dirname, '..');
const dist = path.resolve(process.env.DIST_DIR ?? path.join(root, '../dist'));
const { name, version, jsii } = JSON.parse(fs.readFileSync(path.join(root, 'package.json')));

execFileSync('jsii-pacmak', ['--no-npmignore'], { cwd: root, stdio: 'inherit' });

const wheel = `${jsii.targets.python.module}-${version}-py3-none-any.whl`;
const packages = [
  [`js/${name}@${version}.jsii.tgz`, `${name}-${version}.tgz`],
  [`python/${wheel}`, wheel],
];
fs.mkdirSync(dist, { recursive: true });
for (const [built, published] of packages) {
  fs.copyFileSync(path.join(root, jsii.outdir, built), path.join(dist, published));
  process.stdout.write(`${path.join(dist, published)}\n`);
}
