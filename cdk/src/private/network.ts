import {
  Aspects,
  CfnResource,
  aws_autoscaling as autoscaling,
  aws_ec2 as ec2,
  aws_lambda as lambda,
} from 'aws-cdk-lib';
import { Dependable, IConstruct } from 'constructs';
import { outlast } from './precedence';
import { propertyOverrides } from './rendered';
import { findInStage } from './tree';

/** Agents report stopped tasks over the network, so a drain can't do without it. */
export function keepHostsConnected(group: autoscaling.IAutoScalingGroup, drain: CfnResource): void {
  const resource = group.node.defaultChild;
  if (resource instanceof autoscaling.CfnAutoScalingGroup) {
    outlast(networkPathsOf(resource, resource.vpcZoneIdentifier), drain);
  }
}

/** Calls `onVpc` if the function is in a VPC, also where an aspect of the user's put it there. */
export function keepFunctionConnected(handler: lambda.Function, onVpc: () => void): void {
  const resource = handler.node.defaultChild as lambda.CfnFunction;
  // On the resource itself, so that it runs after the aspects of every enclosing scope.
  Aspects.of(resource).add({
    visit(): void {
      const config: unknown = propertyOverrides(resource).VpcConfig ?? resource.vpcConfig;
      if (!config) return;
      onVpc();
      const { subnetIds, SubnetIds } = config as Record<string, unknown>;
      outlast(networkPathsOf(resource, subnetIds ?? SubnetIds), resource);
    },
  });
}

/** The routes and endpoints by which the subnets reach AWS. */
function networkPathsOf(member: IConstruct, subnetIds: unknown): IConstruct[] {
  if (!Array.isArray(subnetIds)) return [];
  const subnets = findInStage(member, ec2.Subnet).filter((subnet) =>
    subnetIds.includes(subnet.subnetId),
  );
  const routeTableIds = subnets.map((subnet) => subnet.routeTable.routeTableId);
  const vpcIds = subnets.map((subnet) => (subnet.node.defaultChild as ec2.CfnSubnet).vpcId);
  const inTheseSubnets = (endpoint: ec2.CfnVPCEndpoint): boolean =>
    endpoint.subnetIds?.some((id) => subnetIds.includes(id)) ?? false;

  return [
    ...subnets.flatMap(
      (subnet) => Dependable.of(subnet.internetConnectivityEstablished).dependencyRoots,
    ),
    ...findInStage(member, ec2.CfnRoute).filter((route) =>
      routeTableIds.includes(route.routeTableId),
    ),
    ...findInStage(member, ec2.CfnVPCEndpoint)
      .filter((endpoint) => vpcIds.includes(endpoint.vpcId) || inTheseSubnets(endpoint))
      // The rules of an endpoint's security group can be resources of their own.
      .map((endpoint) =>
        endpoint.node.scope instanceof ec2.VpcEndpoint ? endpoint.node.scope : endpoint,
      ),
  ];
}
