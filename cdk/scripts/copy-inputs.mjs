// Copies in what the package ships but this folder doesn't keep: the function's zip and the licence.
import fs from 'node:fs';
import path from 'node:path';
import process from 'node:process';

const root = path.join(import.meta.dirname, '..');
const zip = path.resolve(process.env.BOOTSTRAP_ZIP ?? path.join(root, '../dist/bootstrap.zip'));

function fail(cause) {
  process.stderr.write(`${zip} ${cause}. Run \`make package\`, or set BOOTSTRAP_ZIP to the zip.\n`);
  process.exit(1);
}

if (!fs.existsSync(zip)) fail('is missing');
const content = fs.readFileSync(zip);
if (content.toString('latin1', 0, 2) !== 'PK' || !content.includes('bootstrap')) {
  fail('is not a zip that holds `bootstrap`');
}

fs.mkdirSync(path.join(root, 'lambda'), { recursive: true });
fs.writeFileSync(path.join(root, 'lambda/bootstrap.zip'), content);
fs.copyFileSync(path.join(root, '../LICENSE'), path.join(root, 'LICENSE'));
