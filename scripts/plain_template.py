"""Turns the SAM template into plain CloudFormation that deploys bootstrap.zip from a bucket.

Only the function's type and code differ, so the policy is written once.
"""

import argparse
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.comments import TaggedScalar

CODE_PARAMETERS = {
    "CodeBucket": {
        "Type": "String",
        "Description": "The S3 bucket, in this Region, that holds bootstrap.zip.",
    },
    "CodeKey": {
        "Type": "String",
        "Description": "The key of bootstrap.zip. Code is updated only when the key changes.",
    },
}


def write_plain_template(sam_template: Path, output: Path) -> None:
    yaml = YAML()  # The default, round-trip mode keeps the comments and the short-form functions.
    yaml.preserve_quotes = True
    yaml.width = 200
    yaml.indent(mapping=2, sequence=4, offset=2)
    template = yaml.load(sam_template)

    del template["Transform"]
    for position, (name, parameter) in enumerate(CODE_PARAMETERS.items(), start=1):
        template["Parameters"].insert(position, name, parameter)

    function = template["Resources"]["Function"]
    function["Type"] = "AWS::Lambda::Function"
    del function["Metadata"]
    del function["Properties"]["CodeUri"]
    code = {
        "S3Bucket": TaggedScalar("CodeBucket", tag="!Ref"),
        "S3Key": TaggedScalar("CodeKey", tag="!Ref"),
    }
    function["Properties"].insert(1, "Code", code)

    yaml.dump(template, output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sam_template", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    write_plain_template(arguments.sam_template, arguments.output)


if __name__ == "__main__":
    main()
