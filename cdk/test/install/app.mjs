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
  drainTimeout: cdk.Duration.minutes(10),
  onDrainTimeout: capacity.OnDrainTimeout.STOP_TASKS,
});
providers.addAsgCapacityProvider(provider);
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
