"""Derives two plain CloudFormation templates from the SAM one, so that the policy is written once.

cloudformation.yaml deploys the function's zip from a bucket. role.yaml has only the role, for
accounts where another team makes roles.
"""

import argparse
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

yaml = YAML()  # The default, round-trip mode keeps the comments and the short-form functions.
yaml.preserve_quotes = True
yaml.width = 200
yaml.indent(mapping=2, sequence=4, offset=2)

FROM_A_BUCKET = """
Parameters:
  CodeBucket:
    Type: String
    Description: The S3 bucket, in this Region, that holds the function's zip.
  CodeKey:
    Type: String
    Description: The key of the zip. Code is updated only when the key changes.
  CodeBucketPerRegion:
    Type: String
    Description: Whether the bucket is named <CodeBucket>-<Region>, as suits a StackSet.
    Default: "false"
    AllowedValues: ["false", "true"]
Conditions:
  HasBucketPerRegion: !Equals [!Ref CodeBucketPerRegion, "true"]
Code:
  S3Bucket: !If [HasBucketPerRegion, !Sub "${CodeBucket}-${AWS::Region}", !Ref CodeBucket]
  S3Key: !Ref CodeKey
"""

ROLE_ALONE = """
AWSTemplateFormatVersion: "2010-09-09"
Description: The role of the function behind the cluster-capacity-providers custom resources.
Parameters:
  FunctionName:
    Type: String
    Description: The function that will use the role. CloudFormation names it <stack>-Function-*.
    Default: capacity-providers-Function-*
  LogGroupName:
    Type: String
    Description: The function's log group. CloudFormation names it <stack>-LogGroup-*.
    Default: capacity-providers-LogGroup-*
  InVpc:
    Type: String
    Description: Whether the function will run in a VPC.
    Default: "false"
    AllowedValues: ["false", "true"]
Conditions:
  IsInVpc: !Equals [!Ref InVpc, "true"]
Outputs:
  RoleArn:
    Description: The RoleArn parameter of the function's stack.
    Value: !GetAtt Role.Arn
"""
FUNCTION_BY_NAME = (
    "!Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${FunctionName}"
)


def from_a_bucket(template: Any) -> Any:
    additions = yaml.load(FROM_A_BUCKET)
    del template["Transform"]
    for position, (name, parameter) in enumerate(additions["Parameters"].items(), start=1):
        template["Parameters"].insert(position, name, parameter)
    template["Conditions"].insert(0, *additions["Conditions"].popitem())

    function = template["Resources"]["Function"]
    function["Type"] = "AWS::Lambda::Function"
    del function["Metadata"]
    del function["Properties"]["CodeUri"]
    function["Properties"].insert(1, "Code", additions["Code"])
    return template


def role_alone(template: Any) -> Any:
    role = yaml.load(ROLE_ALONE)
    for position, name in enumerate(["Clusters", "PermissionsBoundaryArn"]):
        role["Parameters"].insert(position, name, template["Parameters"][name])
    role["Conditions"]["HasBoundary"] = template["Conditions"]["HasBoundary"]

    resources = template["Resources"].items()
    in_iam = {name: it for name, it in resources if it["Type"].startswith("AWS::IAM::")}
    for resource in in_iam.values():
        del resource["Condition"]
    role.insert(4, "Resources", in_iam)

    # Neither the function nor its log group exists yet, so both go by name.
    document = in_iam["Policy"]["Properties"]["PolicyDocument"]
    statements = {statement["Sid"]: statement for statement in document["Statement"]}
    statements["InvokeItself"]["Resource"] = yaml.load(FUNCTION_BY_NAME)
    _condition, _new_group, named_group = statements["WriteLogs"]["Resource"]
    statements["WriteLogs"]["Resource"] = named_group
    return role


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sam_template", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    for name, derive in {"cloudformation.yaml": from_a_bucket, "role.yaml": role_alone}.items():
        yaml.dump(derive(yaml.load(arguments.sam_template)), arguments.folder / name)


if __name__ == "__main__":
    main()
