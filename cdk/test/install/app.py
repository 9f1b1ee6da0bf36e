import aws_cdk as cdk
import cdk_cluster_capacity_providers as capacity
from aws_cdk import aws_autoscaling as autoscaling
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_events as events
from aws_cdk import aws_kms as kms
from aws_cdk import aws_sns as sns

app = cdk.App(
    outdir="cdk.out",
    context={"@aws-cdk/aws-autoscaling:generateLaunchTemplateInsteadOfLaunchConfig": True},
)
stack = cdk.Stack(app, "Installed")
cluster = ecs.Cluster(stack, "Cluster")
group = autoscaling.AutoScalingGroup(
    stack,
    "Group",
    vpc=cluster.vpc,
    instance_type=ec2.InstanceType("t3.small"),
    machine_image=ecs.EcsOptimizedImage.amazon_linux2023(),
)
provider = ecs.AsgCapacityProvider(stack, "Provider", auto_scaling_group=group)

providers = capacity.ClusterCapacityProviders(
    stack,
    "Providers",
    cluster=cluster,
    function_options=capacity.FunctionOptions(
        vpc=cluster.vpc,
        create_vpc_endpoints=True,
        encryption_key=kms.Key(stack, "Key"),
        alarm_topic=sns.Topic(stack, "Alerts"),
        check_schedule=events.Schedule.rate(cdk.Duration.hours(1)),
    ),
    drain_timeout=cdk.Duration.minutes(10),
    on_drain_timeout=capacity.OnDrainTimeout.STOP_TASKS,
)
providers.add_asg_capacity_provider(provider, replace_hosts_on_change=True)
providers.add_capacity("More", instance_type=ec2.InstanceType("t3.large"), max_capacity=3)
providers.add_default_capacity_provider_strategy(
    [ecs.CapacityProviderStrategy(capacity_provider=provider.capacity_provider_name, weight=1)]
)
capacity.CapacityProviderSettings(
    stack, "Settings", capacity_provider="spot", target_capacity_percent=90
)
service = ecs.Ec2Service.from_ec2_service_attributes(
    stack, "Web", cluster=cluster, service_name="web"
)
capacity.ServiceCapacityProviderStrategy(stack, "Strategy", service=service)
app.synth()
