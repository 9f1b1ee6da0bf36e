import { Stack, aws_autoscaling as autoscaling, aws_ec2 as ec2 } from 'aws-cdk-lib';
import { IDependable } from 'constructs';
import { constructsInStageOf } from './tree';

/** The routes and endpoints by which a group's agents reach ECS, which a drain can't do without. */
export function networkPathsOf(group: autoscaling.IAutoScalingGroup): IDependable[] {
  const resource = group.node.defaultChild;
  if (!(resource instanceof autoscaling.CfnAutoScalingGroup)) return [];

  const constructs = constructsInStageOf(group);
  const subnets = constructs
    .filter((construct) => construct instanceof ec2.Subnet)
    .filter((subnet) => resource.vpcZoneIdentifier?.includes(subnet.subnetId));
  const routeTableIds = subnets.map((subnet) => subnet.routeTable.routeTableId);
  const vpcIds = subnets.map((subnet) => (subnet.node.defaultChild as ec2.CfnSubnet).vpcId);

  // Only in the group's stack: the subnets' stack comes first anyway, and a third might need ours.
  const routesAndEndpoints = constructs.filter(
    (construct) =>
      ((construct instanceof ec2.CfnRoute && routeTableIds.includes(construct.routeTableId)) ||
        (construct instanceof ec2.CfnVPCEndpoint && vpcIds.includes(construct.vpcId))) &&
      Stack.of(construct) === Stack.of(group),
  );
  return [
    ...subnets.map((subnet) => subnet.internetConnectivityEstablished),
    ...routesAndEndpoints,
  ];
}
