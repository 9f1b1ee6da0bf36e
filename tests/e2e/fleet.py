"""Reads the state of a cluster and its groups, and makes them by hand in moto."""

import json

NO_INSTANCES = {"min": 0, "desired": 0, "max": 0, "instances": set(), "suspended": []}


def describe_cluster(cloud, name):
    return cloud.ecs.describe_clusters(clusters=[name], include=["TAGS"])["clusters"][0]


def attached(cloud, cluster):
    return set(describe_cluster(cloud, cluster).get("capacityProviders", []))


def default_weights(cloud, cluster):
    strategy = describe_cluster(cloud, cluster).get("defaultCapacityProviderStrategy", [])
    return {item["capacityProvider"]: item["weight"] for item in strategy}


def registered(cloud, cluster):
    """The status of each registered instance, by its EC2 id."""
    arns = cloud.ecs.list_container_instances(cluster=cluster)["containerInstanceArns"]
    if not arns:
        return {}
    described = cloud.ecs.describe_container_instances(cluster=cluster, containerInstances=arns)
    return {item["ec2InstanceId"]: item["status"] for item in described["containerInstances"]}


def group_state(cloud, name):
    described = cloud.autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])
    group = described["AutoScalingGroups"][0]
    return {
        "min": group["MinSize"],
        "desired": group["DesiredCapacity"],
        "max": group["MaxSize"],
        "instances": {instance["InstanceId"] for instance in group["Instances"]},
        "suspended": [process["ProcessName"] for process in group.get("SuspendedProcesses", [])],
    }


def our_tags(cloud, cluster, providers):
    """The keys of the function's tags on a cluster and on providers."""
    described = cloud.ecs.describe_capacity_providers(capacityProviders=providers, include=["TAGS"])
    return [
        tag["key"]
        for resource in [describe_cluster(cloud, cluster), *described["capacityProviders"]]
        for tag in resource.get("tags", [])
        if tag["key"].startswith("capacity-providers:")
    ]


def tag_as_declared(cloud, group, stack, logical_id):
    """Gives a group the tags that CloudFormation gives those that it makes."""
    values = {"stack-id": stack.id, "stack-name": stack.id.split("/")[1], "logical-id": logical_id}
    subject = {"ResourceId": group, "ResourceType": "auto-scaling-group"}
    cloud.autoscaling.create_or_update_tags(
        Tags=[
            {
                **subject,
                "Key": f"aws:cloudformation:{key}",
                "Value": value,
                "PropagateAtLaunch": True,
            }
            for key, value in values.items()
        ]
    )


def group_tags(cloud, name):
    described = cloud.autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])
    return {tag["Key"]: tag["Value"] for tag in described["AutoScalingGroups"][0]["Tags"]}


def make_provider_in_moto(cloud, cluster, name):
    """A provider and a group of that name that block a stack: two protected, registered hosts."""
    ec2 = cloud.client("ec2", cloud.autoscaling.meta.endpoint_url)
    image = ec2.describe_images()["Images"][0]["ImageId"]
    ec2.create_launch_template(
        LaunchTemplateName=name, LaunchTemplateData={"ImageId": image, "InstanceType": "t3.small"}
    )
    cloud.autoscaling.create_auto_scaling_group(
        AutoScalingGroupName=name,
        LaunchTemplate={"LaunchTemplateName": name, "Version": "1"},
        AvailabilityZones=["us-east-1a"],
        MinSize=2,
        MaxSize=4,
        DesiredCapacity=2,
        NewInstancesProtectedFromScaleIn=True,
    )
    cloud.ecs.create_capacity_provider(
        name=name,
        autoScalingGroupProvider={
            "autoScalingGroupArn": name,
            "managedScaling": {"status": "ENABLED"},
            "managedTerminationProtection": "ENABLED",
        },
    )
    for instance in group_state(cloud, name)["instances"]:
        cloud.ecs.register_container_instance(
            cluster=cluster, instanceIdentityDocument=json.dumps({"instanceId": instance})
        )
