"""Resolves the templates as CloudFormation would, and reads the function's statements from them."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

from cloud_radar.cf import unit as cloud_radar
from iam import ROOT_NAME, STACK_ID, Statement

Template = dict[str, Any]

ROOT = Path(__file__).parents[2]
SAM, PLAIN, ROLE_ALONE = (
    ROOT / "template.yaml",
    ROOT / "dist/cloudformation.yaml",
    ROOT / "dist/role.yaml",
)
REGION, ACCOUNT = "us-east-1", "123456789012"
CLUSTERS = "web,jobs_Batch_*,AWSBatch-jobs-*"


def from_file(
    path: Path, partition: str = "aws", region: str = REGION, **parameters: str
) -> Template:
    return resolved(cloud_radar.Template.from_yaml(path).template, partition, region, parameters)


def sam_template(**settings: str) -> Template:
    return from_file(SAM, **{"Clusters": CLUSTERS} | settings)


def cdk_template() -> Template:
    """A stack with all three constructs and a schedule. It needs `npm run build` in cdk/."""
    command = ["node", "build/test/tools/print-template.js", "web", "spot", "api", "--check"]
    command += ["--compute-environment", "jobs", "--account", ACCOUNT, "--region", REGION]
    template = json.loads(subprocess.check_output(command, cwd=ROOT / "cdk"))
    return resolved(template, "aws", REGION, {})


def resolved(
    template: Template, partition: str, region: str, parameters: dict[str, str]
) -> Template:
    """With Fn::GetAtt giving what it would in the simulator's account."""
    place = f"{region}:{ACCOUNT}"
    function = {"Arn": f"arn:{partition}:lambda:{place}:function:capacity-providers"}
    attributes = {
        "AWS::Lambda::Function": function,
        "AWS::Serverless::Function": function,
        "AWS::Logs::LogGroup": {"Arn": f"arn:{partition}:logs:{place}:log-group:function:*"},
        "Custom::ClusterCapacityProviders": {
            "ClusterArn": f"arn:{partition}:ecs:{place}:cluster/a"
        },
    }
    for resource in template["Resources"].values():
        values = attributes.get(resource["Type"], {})
        resource["Metadata"] = {"Cloud-Radar": {"attribute-values": values}}
    stack = cloud_radar.Template(template)
    stack.Partition, stack.AccountId = partition, ACCOUNT
    stack.StackId, stack.StackName = STACK_ID, ROOT_NAME
    result: Template = stack.render(parameters, region)
    return result


def of_type(template: Template, *types: str) -> dict[str, Any]:
    """The properties of each such resource, by logical id."""
    resources = template["Resources"].items()
    return {name: it["Properties"] for name, it in resources if it["Type"] in types}


def inline_documents(template: Template) -> dict[str, Any]:
    policies = of_type(template, "AWS::IAM::Policy")
    for role in of_type(template, "AWS::IAM::Role").values():
        policies |= {policy["PolicyName"]: policy for policy in role.get("Policies", [])}
    return {name: policy["PolicyDocument"] for name, policy in policies.items()}


def managed_documents(template: Template) -> dict[str, Any]:
    policies = of_type(template, "AWS::IAM::ManagedPolicy")
    return {name: policy["PolicyDocument"] for name, policy in policies.items()}


def statements(template: Template) -> list[Statement]:
    documents = inline_documents(template) | managed_documents(template)
    return [Statement(name, it) for name, doc in documents.items() for it in doc["Statement"]]


def documented(sid_prefix: str) -> list[Statement]:
    """Statements of the command line's policies, each named by its Sid."""
    page = (ROOT / "docs/command-permissions.md").read_text()
    documents = [json.loads(block) for block in re.findall(r"```json(.*?)```", page, re.DOTALL)]
    everything = [
        Statement(it["Sid"], it) for document in documents for it in document["Statement"]
    ]
    return [statement for statement in everything if statement.policy.startswith(sid_prefix)]


def size(document: Any) -> int:
    """As IAM counts it, without white space."""
    return len(json.dumps(document, separators=(",", ":")))
