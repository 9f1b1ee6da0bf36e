// An app as the first release's manual had it written. Don't change it: resources.json holds what
// that release (commit 05e46d3) synthesized from it.
import {
  asgProvider,
  ec2Service,
  importedCluster,
  newStack,
  ownedCluster,
  resources,
  siblingOf,
} from '../support';
import { NestedStack, aws_batch as batch, aws_ec2 as ec2, aws_iam as iam } from 'aws-cdk-lib';
import {
  CapacityProviderSettings,
  ClusterCapacityProviders,
  HandOver,
  ServiceCapacityProviderStrategy,
} from 'cdk-cluster-capacity-providers';

/** For each stack and logical id, the type and whatever would replace the resource or its hosts. */
export function synthesize(): Record<string, Record<string, unknown>> {
  const owner = newStack();
  const cluster = ownedCluster(owner);
  const providers = new ClusterCapacityProviders(owner, 'Providers', { cluster });
  const provider = asgProvider(owner, cluster.vpc);
  providers.addAsgCapacityProvider(provider);
  providers.addDefaultCapacityProviderStrategy([
    { capacityProvider: provider.capacityProviderName },
  ]);
  providers.handler?.addToRolePolicy(
    new iam.PolicyStatement({ actions: ['cloudformation:GetTemplate'], resources: ['*'] }),
  );
  new CapacityProviderSettings(owner, 'Tuning', {
    capacityProvider: 'spot',
    targetCapacityPercent: 90,
  });
  new ServiceCapacityProviderStrategy(owner, 'Strategy', { service: ec2Service(owner, cluster) });

  const team = siblingOf(owner, 'Team');
  const shared = importedCluster(team);
  new ClusterCapacityProviders(team, 'Providers', { cluster: shared }).addAsgCapacityProvider(
    asgProvider(team, shared.vpc),
  );

  const jobs = new NestedStack(team, 'Jobs');
  new ClusterCapacityProviders(jobs, 'Providers', {
    computeEnvironment: new batch.UnmanagedComputeEnvironment(jobs, 'Environment'),
  }).addAsgCapacityProvider(asgProvider(jobs, shared.vpc));

  const handedOver = siblingOf(owner, 'HandedOver');
  const old = ownedCluster(handedOver, {
    vpc: ec2.Vpc.fromVpcAttributes(handedOver, 'Vpc', {
      vpcId: 'vpc-0123456789abcdef0',
      availabilityZones: ['us-east-1a'],
    }),
    enableFargateCapacityProviders: true,
  });
  new ClusterCapacityProviders(handedOver, 'Providers', { cluster: old, handOver: HandOver.ADOPT });

  const lasting = [
    'ServiceToken',
    'Cluster',
    'CapacityProviders',
    'Name',
    'FunctionName',
    'RoleName',
    'PolicyName',
    'LogGroupName',
    'UserData',
  ];
  return Object.fromEntries(
    [owner, team, jobs, handedOver].flatMap((stack) =>
      Object.entries(resources(stack))
        .filter(([id]) => !id.startsWith('Vpc'))
        .map(([id, { Type, Properties }]) => {
          const properties = { ...Properties };
          const names = Type === 'AWS::IAM::ManagedPolicy' ? ['Description'] : lasting;
          const values = names
            .filter((name) => name in properties)
            .map((name) => [name, JSON.stringify(properties[name])]);
          return [`${stack.node.path} ${id}`, { Type, ...Object.fromEntries(values) }];
        }),
    ),
  );
}
