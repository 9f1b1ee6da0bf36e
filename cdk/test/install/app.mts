import * as cdk from 'aws-cdk-lib';
import * as capacity from 'cdk-cluster-capacity-providers';

const { aws_autoscaling: autoscaling, aws_ec2: ec2, aws_ecs: ecs } = cdk;

const app = new cdk.App({
  outdir: 'cdk.out',
  context: { '@aws-cdk/aws-autoscaling:generateLaunchTemplateInsteadOfLaunchConfig': true },
});
const stack = new cdk.Stack(app, 'Installed');
const cluster = new ecs.Cluster(stack, 'Cluster');
const provider = new ecs.AsgCapacityProvider(stack, 'Provider', {
  autoScalingGroup: new autoscaling.AutoScalingGroup(stack, 'Group', {
    vpc: cluster.vpc,
    instanceType: new ec2.InstanceType('t3.small'),
    machineImage: ecs.EcsOptimizedImage.amazonLinux2023(),
  }),
});

const providers = new capacity.ClusterCapacityProviders(stack, 'Providers', {
  cluster,
  functionOptions: {
    vpc: cluster.vpc,
    createVpcEndpoints: true,
    encryptionKey: new cdk.aws_kms.Key(stack, 'Key'),
    alarmTopic: new cdk.aws_sns.Topic(stack, 'Alerts'),
    checkSchedule: cdk.aws_events.Schedule.rate(cdk.Duration.hours(1)),
  },
  drainTimeout: cdk.Duration.minutes(10),
  onDrainTimeout: capacity.OnDrainTimeout.STOP_TASKS,
});
providers.addAsgCapacityProvider(provider, { replaceHostsOnChange: true });
providers.addCapacity('More', { instanceType: new ec2.InstanceType('t3.large'), maxCapacity: 3 });
providers.addDefaultCapacityProviderStrategy([
  { capacityProvider: provider.capacityProviderName, weight: 1 },
]);
new capacity.CapacityProviderSettings(stack, 'Settings', {
  capacityProvider: 'spot',
  targetCapacityPercent: 90,
});
new capacity.ServiceCapacityProviderStrategy(stack, 'Strategy', {
  service: ecs.Ec2Service.fromEc2ServiceAttributes(stack, 'Web', { cluster, serviceName: 'web' }),
});
app.synth();
