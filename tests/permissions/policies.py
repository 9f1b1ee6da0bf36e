"""Reads the function's statements out of the SAM template and out of a synthesized CDK stack."""

import json
import subprocess
from pathlib import Path
from string import Template as Text
from typing import Any

from iam import ROOT_NAME, STACK_ID, Statement
from ruamel.yaml import YAML
from ruamel.yaml.comments import TaggedScalar

Template = dict[str, Any]

ROOT = Path(__file__).parents[2]
REGION, ACCOUNT = "us-east-1", "123456789012"
# What Fn::GetAtt gives in the simulator's account.
ARNS = {
    "AWS::Lambda::Function": f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:capacity-providers",
    "AWS::Logs::LogGroup": f"arn:aws:logs:{REGION}:{ACCOUNT}:log-group:function:*",
}
ARNS["AWS::Serverless::Function"] = ARNS["AWS::Lambda::Function"]
PARAMETERS = {
    "AWS::Partition": "aws",
    "AWS::Region": REGION,
    "AWS::AccountId": ACCOUNT,
    "AWS::StackId": STACK_ID,
    "AWS::StackName": ROOT_NAME,
    "Clusters": ["web", "jobs_Batch_*", "AWSBatch-jobs-*"],
}


class Substitution(Text):
    braceidpattern = r"[\w:]+"


def sam_template() -> Template:
    template: Template = long_form(YAML().load(ROOT / "template.yaml"))
    return template


def cdk_template() -> Template:
    """A stack with all three constructs. It needs `npm run build` in cdk/."""
    command = ["node", "build/test/tools/print-template.js", "web", "spot", "api"]
    command += ["--compute-environment", "jobs", "--account", ACCOUNT, "--region", REGION]
    template: Template = json.loads(subprocess.check_output(command, cwd=ROOT / "cdk"))
    return template


def statements(template: Template) -> list[Statement]:
    return [
        Statement.parse(logical_id, resolve(fields, template))
        for logical_id, resource in template["Resources"].items()
        if resource["Type"] in ("AWS::IAM::Policy", "AWS::IAM::ManagedPolicy")
        for fields in resource["Properties"]["PolicyDocument"]["Statement"]
    ]


def policy_sizes(template: Template, resource_type: str) -> list[int]:
    """As IAM counts them, without white space."""
    documents = [
        resolve(resource["Properties"]["PolicyDocument"], template)
        for resource in template["Resources"].values()
        if resource["Type"] == resource_type
    ]
    return [len(json.dumps(document, separators=(",", ":"))) for document in documents]


def long_form(node: Any) -> Any:
    """Turns YAML's `!Sub x` into `{"Fn::Sub": x}`."""
    value: Any
    if isinstance(node, dict):
        value = {key: long_form(item) for key, item in node.items()}
    elif isinstance(node, list):
        value = [long_form(item) for item in node]
    elif isinstance(node, TaggedScalar):
        value = node.value
    else:
        return node
    tag = getattr(node, "tag", None)
    name = tag.value if tag else None
    return {"Ref" if name == "!Ref" else f"Fn::{name[1:]}": value} if name else value


def resolve(node: Any, template: Template) -> Any:
    match node:
        case {"Ref": name}:
            return PARAMETERS[name]
        case {"Fn::GetAtt": str(path)}:
            return resolve({"Fn::GetAtt": path.split(".")}, template)
        case {"Fn::GetAtt": [logical_id, "Arn"]}:
            return ARNS[template["Resources"][logical_id]["Type"]]
        case {"Fn::Sub": str(text)}:
            return Substitution(text).substitute(PARAMETERS)
        case {"Fn::Sub": [text, variables]}:
            return Substitution(text).substitute(PARAMETERS | resolve(variables, template))
        case {"Fn::Join": [delimiter, items]}:
            return delimiter.join(resolve(items, template))
        case {"Fn::Split": [delimiter, text]}:
            return resolve(text, template).split(delimiter)
        case dict():
            return {key: resolve(item, template) for key, item in node.items()}
        case list():
            return [resolve(item, template) for item in node]
    return node
