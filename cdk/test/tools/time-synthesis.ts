// Times the synthesis of one app with 2 and with 200 services, with stock CDK and with the construct.
import {
  WITH_LAUNCH_TEMPLATES,
  asgProvider,
  ec2Service,
  newStack,
  on,
  ownedCluster,
  siblingOf,
} from '../support';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { Stage } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { ClusterCapacityProviders } from 'cdk-cluster-capacity-providers';

const ROUNDS = 7;
// A stack holds 500 resources, and a service here has three.
const SERVICES_PER_STACK = 100;

// Recent CDK lints each template after synthesis. That is the same work for both, and would hide ours.
process.env.CDK_VALIDATION = 'false';

/** Processor time, which other work on the machine disturbs less than it does the clock. */
function milliseconds(services: number, withConstruct: boolean): number {
  const outdir = fs.mkdtempSync(path.join(os.tmpdir(), 'cdk-bench-'));
  const start = process.cpuUsage();
  let stack = newStack({ ...WITH_LAUNCH_TEMPLATES, outdir });
  const cluster = ownedCluster(stack);
  const provider = asgProvider(stack, cluster.vpc);
  const attacher = withConstruct
    ? new ClusterCapacityProviders(stack, 'Providers', { cluster })
    : cluster;
  attacher.addAsgCapacityProvider(provider);
  for (let at = 0; at < services; at++) {
    if (at > 0 && at % SERVICES_PER_STACK === 0) stack = siblingOf(stack, `Services${at}`);
    ec2Service(new Construct(stack, `Web${at}`), cluster, on(provider.capacityProviderName));
  }
  Stage.of(stack)?.synth();
  const { user, system } = process.cpuUsage(start);
  fs.rmSync(outdir, { recursive: true });
  return (user + system) / 1000;
}

function median(values: number[]): number {
  return values.sort((a, b) => a - b)[Math.floor(values.length / 2)];
}

function medians(services: number): number[] {
  // The first round loads CDK's modules, and is left out.
  const rounds = Array.from({ length: ROUNDS + 1 }, () =>
    [false, true].map((withConstruct) => milliseconds(services, withConstruct)),
  ).slice(1);
  return [0, 1].map((column) => median(rounds.map((round) => round[column])));
}

const [many, few] = [200, 2].map(medians);
const row = ([stock, ours]: number[]): object => ({
  'stock CDK': Number(stock.toFixed(1)),
  'with the construct': Number(ours.toFixed(1)),
  ratio: Number((ours / stock).toFixed(2)),
});
console.log(`Processor time to build and synthesize an app, in ms, median of ${ROUNDS}`);
console.table({
  '2 services': row(few),
  '200 services': row(many),
  'each further service': row(many.map((total, column) => (total - few[column]) / 198)),
});
