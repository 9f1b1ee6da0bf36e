# The endpoints that the function needs in subnets with no NAT gateway, and a security group for it.
#
#   aws cloudformation deploy --stack-name endpoints --template-file examples/vpc-endpoints.yaml \
#     --parameter-overrides VpcId=vpc-0a VpcCidr=10.0.0.0/16 SubnetIds=subnet-0a,subnet-0b \
#     RouteTableIds=rtb-0a
#
# An endpoint's private DNS name serves the whole VPC, and a VPC can have only one for each service.
# So these have a stack of their own, which outlives the function's. Remove those that you have.
AWSTemplateFormatVersion: "2010-09-09"
Description: VPC endpoints for the function behind the cluster-capacity-providers custom resources.

Parameters:
  VpcId:
    Type: AWS::EC2::VPC::Id
    Description: A VPC with DNS support and DNS host names turned on.
  VpcCidr:
    Type: String
    Description: The VPC's addresses. Everything in the VPC will reach these services through the endpoints.
  SubnetIds:
    Type: List<AWS::EC2::Subnet::Id>
    Description: Where the endpoints go, one subnet for each zone at most.
  RouteTableIds:
    Type: CommaDelimitedList
    Description: The route tables of the function's subnets.
  UsesBatch:
    Type: String
    Description: Whether any resource's Cluster is a Batch compute environment.
    Default: "false"
    AllowedValues: ["false", "true"]

Mappings:
  # In China, the names of some services' endpoints start differently. ECS's and the S3 gateway's don't.
  Partitions:
    aws: {Prefix: com.amazonaws}
    aws-cn: {Prefix: cn.com.amazonaws}
    aws-us-gov: {Prefix: com.amazonaws}

Conditions:
  NeedsBatch: !Equals [!Ref UsesBatch, "true"]

Resources:
  FunctionSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Lets the function make HTTPS calls. The S3 gateway uses public addresses.
      VpcId: !Ref VpcId
      SecurityGroupEgress:
        - {IpProtocol: tcp, FromPort: 443, ToPort: 443, CidrIp: 0.0.0.0/0}

  EndpointSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Lets the VPC reach its endpoints.
      VpcId: !Ref VpcId
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 443, ToPort: 443, CidrIp: !Ref VpcCidr}

  # The answer to CloudFormation is an upload to one of its buckets.
  S3:
    Type: AWS::EC2::VPCEndpoint
    Properties:
      ServiceName: !Sub com.amazonaws.${AWS::Region}.s3
      VpcEndpointType: Gateway
      VpcId: !Ref VpcId
      RouteTableIds: !Ref RouteTableIds

  Ecs:
    Type: AWS::EC2::VPCEndpoint
    Properties:
      ServiceName: !Sub com.amazonaws.${AWS::Region}.ecs
      VpcEndpointType: Interface
      PrivateDnsEnabled: true
      VpcId: !Ref VpcId
      SubnetIds: !Ref SubnetIds
      SecurityGroupIds: [!Ref EndpointSecurityGroup]

  AutoScaling:
    Type: AWS::EC2::VPCEndpoint
    Properties:
      ServiceName: !Sub
        - ${Prefix}.${AWS::Region}.autoscaling
        - Prefix: !FindInMap [Partitions, !Ref AWS::Partition, Prefix]
      VpcEndpointType: Interface
      PrivateDnsEnabled: true
      VpcId: !Ref VpcId
      SubnetIds: !Ref SubnetIds
      SecurityGroupIds: [!Ref EndpointSecurityGroup]

  CloudFormation:
    Type: AWS::EC2::VPCEndpoint
    Properties:
      ServiceName: !Sub
        - ${Prefix}.${AWS::Region}.cloudformation
        - Prefix: !FindInMap [Partitions, !Ref AWS::Partition, Prefix]
      VpcEndpointType: Interface
      PrivateDnsEnabled: true
      VpcId: !Ref VpcId
      SubnetIds: !Ref SubnetIds
      SecurityGroupIds: [!Ref EndpointSecurityGroup]

  # A drain that outlasts one invocation goes on in another.
  Lambda:
    Type: AWS::EC2::VPCEndpoint
    Properties:
      ServiceName: !Sub
        - ${Prefix}.${AWS::Region}.lambda
        - Prefix: !FindInMap [Partitions, !Ref AWS::Partition, Prefix]
      VpcEndpointType: Interface
      PrivateDnsEnabled: true
      VpcId: !Ref VpcId
      SubnetIds: !Ref SubnetIds
      SecurityGroupIds: [!Ref EndpointSecurityGroup]

  Batch:
    Type: AWS::EC2::VPCEndpoint
    Condition: NeedsBatch
    Properties:
      ServiceName: !Sub
        - ${Prefix}.${AWS::Region}.batch
        - Prefix: !FindInMap [Partitions, !Ref AWS::Partition, Prefix]
      VpcEndpointType: Interface
      PrivateDnsEnabled: true
      VpcId: !Ref VpcId
      SubnetIds: !Ref SubnetIds
      SecurityGroupIds: [!Ref EndpointSecurityGroup]

Outputs:
  SecurityGroupId:
    Description: The SecurityGroupIds parameter of the function's stack.
    Value: !Ref FunctionSecurityGroup
