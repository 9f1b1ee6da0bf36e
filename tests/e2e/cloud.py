"""An emulated account, as a user meets it: through the SDK, the command lines and stacks."""

import json
import os
import subprocess
import time
from pathlib import Path

import boto3

ROOT = Path(__file__).parents[2]
STACKS = Path(__file__).parent / "stacks"
REGION = "us-east-1"
ACCOUNT = "123456789012"
STACK_TIMEOUT_SECONDS = 600


def isolated_environment(home, endpoint, fleet_endpoint):
    """Built from nothing, so that no profile, proxy or real credential gets in."""
    sam_settings = home / ".aws-sam" / "metadata.json"
    sam_settings.parent.mkdir(parents=True)
    # SAM has no switch for its check for updates, but skips it if it has just made one.
    sam_settings.write_text(json.dumps({"lastVersionCheck": time.time()}))
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "TMPDIR": str(home),
        # MiniStack takes a key of twelve digits as the account. This one is moto's too.
        "AWS_ACCESS_KEY_ID": ACCOUNT,
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ENDPOINT_URL_ECS": fleet_endpoint,
        "AWS_ENDPOINT_URL_AUTO_SCALING": fleet_endpoint,
        "SAM_CLI_TELEMETRY": "0",
        "SAM_CLI_POLL_DELAY": "1",
        "CDK_DISABLE_CLI_TELEMETRY": "true",
        "CDK_DISABLE_VERSION_CHECK": "true",
    }


class Cloud:
    """MiniStack, with ECS and Auto Scaling served by another emulator."""

    def __init__(self, environment):
        self.environment = environment
        fleet_endpoint = environment["AWS_ENDPOINT_URL_ECS"]
        self.ecs = self.client("ecs", fleet_endpoint)
        self.autoscaling = self.client("autoscaling", fleet_endpoint)
        self.cloudformation = self.client("cloudformation")

    def client(self, service, endpoint=None):
        return boto3.client(
            service,
            endpoint_url=endpoint or self.environment["AWS_ENDPOINT_URL"],
            region_name=REGION,
            aws_access_key_id=self.environment["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.environment["AWS_SECRET_ACCESS_KEY"],
        )

    def run(self, *command, cwd=ROOT, **variables):
        subprocess.run(
            command,
            cwd=cwd,
            env=self.environment | variables,
            stdin=subprocess.DEVNULL,
            timeout=STACK_TIMEOUT_SECONDS,
            check=True,
        )

    def function_logs(self):
        logs = self.client("logs")
        return [
            event["message"]
            for group in logs.describe_log_groups()["logGroups"]
            for event in logs.filter_log_events(logGroupName=group["logGroupName"])["events"]
        ]


class Stack:
    """Each operation waits for the stack to come to rest, and returns its status."""

    def __init__(self, cloud, name, template, **parameters):
        self.cloudformation = cloud.cloudformation
        self.id = name
        self.template = template
        self.parameters = parameters

    def create(self):
        self.id = self.cloudformation.create_stack(**self._request({}))["StackId"]
        return self._wait()

    def update(self, **overrides):
        """The overrides are to the parameters that the stack was created with."""
        self.cloudformation.update_stack(**self._request(overrides))
        return self._wait()

    def delete(self):
        self.cloudformation.delete_stack(StackName=self.id)
        return self._wait()

    def outputs(self):
        return {item["OutputKey"]: item["OutputValue"] for item in self._describe()["Outputs"]}

    def physical_id(self, logical_id):
        resource = self.cloudformation.describe_stack_resource(
            StackName=self.id, LogicalResourceId=logical_id
        )
        return resource["StackResourceDetail"]["PhysicalResourceId"]

    def failures(self):
        """The reason for each resource that has ever failed, in a cleanup too."""
        return {
            event["LogicalResourceId"]: event["ResourceStatusReason"]
            for event in self.cloudformation.describe_stack_events(StackName=self.id)["StackEvents"]
            if event["ResourceStatus"].endswith("_FAILED")
        }

    def _request(self, overrides):
        return {
            "StackName": self.id,
            "TemplateBody": self.template.read_text(),
            "Capabilities": ["CAPABILITY_IAM"],
            "Parameters": [
                {"ParameterKey": key, "ParameterValue": value}
                for key, value in (self.parameters | overrides).items()
            ],
        }

    def _describe(self):
        return self.cloudformation.describe_stacks(StackName=self.id)["Stacks"][0]

    def _wait(self):
        deadline = time.monotonic() + STACK_TIMEOUT_SECONDS
        while (status := self._describe()["StackStatus"]).endswith("_IN_PROGRESS"):
            assert time.monotonic() < deadline, f"{self.id} is still {status}"
            time.sleep(0.5)
        print(f"{self.id}: {status}, failures so far: {self.failures()}")
        return status
