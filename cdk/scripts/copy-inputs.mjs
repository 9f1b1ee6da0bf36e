// Copies in what the package ships but this folder doesn't keep: the function's zips and the licence.
import fs from 'node:fs';
import path from 'node:path';
import process from 'node:process';

const root = path.join(import.meta.dirname, '..');
const x86 = path.resolve(process.env.BOOTSTRAP_ZIP ?? path.join(root, '../dist/bootstrap.zip'));
// Only `make release` builds this one.
const arm = path.join(path.dirname(x86), 'bootstrap-arm64.zip');

function read(zip) {
  const fail = (cause) => {
    process.stderr.write(
      `${zip} ${cause}. Run \`make package\`, or set BOOTSTRAP_ZIP to the zip.\n`,
    );
    process.exit(1);
  };
  if (!fs.existsSync(zip)) fail('is missing');
  const content = fs.readFileSync(zip);
  if (content.toString('latin1', 0, 2) !== 'PK' || !content.includes('bootstrap')) {
    fail('is not a zip that holds `bootstrap`');
  }
  return content;
}

const zips = { 'bootstrap.zip': read(x86) };
if (fs.existsSync(arm)) zips['bootstrap-arm64.zip'] = read(arm);

const folder = path.join(root, 'lambda');
fs.rmSync(folder, { recursive: true, force: true });
fs.mkdirSync(folder);
for (const [name, content] of Object.entries(zips))
  fs.writeFileSync(path.join(folder, name), content);
fs.copyFileSync(path.join(root, '../LICENSE'), path.join(root, 'LICENSE'));
