"""cfn-lint with schemas/, as docs/linting.md says to run it."""

import json
import subprocess
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).parents[2]
PROVIDERS = "Custom::ClusterCapacityProviders"
SETTINGS = "Custom::CapacityProviderSettings"
STRATEGY = "Custom::ServiceCapacityProviderStrategy"

WEB = {"Cluster": "web"}
# Each has one mistake, and the words that must point to it.
MISTAKES = {
    "Misspelled": (PROVIDERS, WEB | {"DrainTimout": 60}, "DrainTimout"),
    "NoCluster": (PROVIDERS, {"CapacityProviders": ["blue"]}, "'Cluster' is a required"),
    "UnknownChoice": (PROVIDERS, WEB | {"OnDelete": "Destroy"}, "Destroy"),
    "NotAList": (PROVIDERS, WEB | {"CapacityProviders": "blue"}, "array"),
    "CommasInAName": (PROVIDERS, WEB | {"CapacityProviders": ["blue,green"]}, "blue,green"),
    "TooMany": (PROVIDERS, WEB | {"CapacityProviders": [f"p{n}" for n in range(21)]}, "20"),
    "NotABoolean": (PROVIDERS, WEB | {"Adopt": "maybe"}, "boolean"),
    "InABranch": (PROVIDERS, WEB | {"OnDelete": {"Fn::If": ["IsLarge", "Drain", "Keep"]}}, "Keep"),
    "HeavyWeight": (
        PROVIDERS,
        WEB | {"DefaultCapacityProviderStrategy": [{"CapacityProvider": "blue", "Weight": 1001}]},
        "1000",
    ),
    "TargetOfZero": (
        SETTINGS,
        {"CapacityProvider": "blue", "ManagedScaling": {"TargetCapacity": 0}},
        "minimum",
    ),
    "NoService": (STRATEGY, WEB, "'Service' is a required"),
    "ItemWithNoProvider": (
        STRATEGY,
        WEB | {"Service": "api", "CapacityProviderStrategy": [{"Weight": 1}]},
        "'CapacityProvider' is a required",
    ),
}
SOUND = {
    "Quoted": (PROVIDERS, WEB | {"DrainTimeout": "60", "Adopt": "true", "ServiceTimeout": 14400}),
    "Computed": (
        PROVIDERS,
        {
            "Cluster": {"Fn::GetAtt": ["Quoted", "ClusterArn"]},
            "CapacityProviders": {"Fn::Split": [",", {"Fn::ImportValue": "providers"}]},
            "OnDelete": {"Fn::If": ["IsLarge", "Drain", {"Ref": "AWS::NoValue"}]},
        },
    ),
}


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    """What cfn-lint says, by logical id."""
    token = {"ServiceToken": {"Fn::ImportValue": "capacity-providers-ServiceToken"}}
    template = {
        "Parameters": {"Size": {"Type": "String"}},
        "Conditions": {"IsLarge": {"Fn::Equals": [{"Ref": "Size"}, "large"]}},
        "Resources": {
            name: {"Type": kind, "Properties": token | properties}
            for name, (kind, properties, *_) in (MISTAKES | SOUND).items()
        },
    }
    folder = tmp_path_factory.mktemp("lint")
    (folder / "template.json").write_text(json.dumps(template))
    settings = {"registry_schemas": [str(ROOT / "schemas")]}
    (folder / ".cfnlintrc").write_text(json.dumps(settings))
    command = [ROOT / ".tools/bin/cfn-lint", "--format", "json", "--template", "template.json"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    by_resource = {}
    for finding in json.loads(result.stdout):
        by_resource.setdefault(finding["Location"]["Path"][1], []).append(finding["Message"])
    return by_resource


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_found_before_the_deploy(name, findings):
    (message,) = findings[name]
    assert MISTAKES[name][2] in message


def test_quoted_and_computed_values_pass(findings):
    assert {name: found for name, found in findings.items() if name not in MISTAKES} == {}


@pytest.mark.parametrize("kind", [PROVIDERS, SETTINGS, STRATEGY])
def test_each_file_is_plain_json_schema_too(kind):
    schema = json.loads((ROOT / f"schemas/{kind.removeprefix('Custom::')}.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    assert schema["typeName"] == kind
