"""What a function's process talks to, all on 127.0.0.1."""

import json
import queue
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ROOT = Path(__file__).parents[2]
FUNCTION_TIMEOUT_SECONDS = 900


def aws_environment(endpoint: str) -> dict[str, str]:
    """Nothing is inherited: no profile, proxy or SSL_CERT_DIR."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    }


@contextmanager
def running(
    command: list[str], environment: dict[str, str], stdout: int = subprocess.DEVNULL
) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, env=environment, stdout=stdout) as process:
        try:
            yield process
        finally:
            process.kill()


class Server(ThreadingHTTPServer):
    def __init__(self, handler: type[BaseHTTPRequestHandler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.address = f"127.0.0.1:{self.server_port}"

    @contextmanager
    def serving(self) -> Iterator[None]:
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()
            self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    # Or a reply could wait 40 ms for an acknowledgement.
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # Every client is killed in the end.
        with suppress(OSError):
            super().handle()

    def read_body(self) -> bytes:
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def reply(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Runtime(Server):
    """Lambda's runtime API, and the bucket that takes CloudFormation's answers."""

    def __init__(self) -> None:
        super().__init__(RuntimeHandler)
        self.events: queue.Queue[Json] = queue.Queue()
        self.answers: queue.Queue[Json] = queue.Queue()
        self.environment = {
            "AWS_LAMBDA_RUNTIME_API": self.address,
            "AWS_LAMBDA_FUNCTION_NAME": "capacity-providers",
            "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256",
            "AWS_LAMBDA_LOG_FORMAT": "JSON",
        }

    def send(self, **changes: Any) -> None:
        """Queues the sample Create, with some of its fields changed."""
        event = json.loads((ROOT / "events/create.json").read_text())
        # No stack is deleting the group, so by default a Delete would terminate nothing.
        event["ResourceProperties"]["OnDelete"] = "Drain"
        # The function reads a request's time from its URL.
        signed_at = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        url = f"http://{self.address}/answer?X-Amz-Date={signed_at}&X-Amz-Expires=7200"
        self.events.put(event | changes | {"ResponseURL": url})

    def await_success(self, seconds: float) -> str:
        """Gives the physical id. Raises `queue.Empty` if the time runs out."""
        answer = self.answers.get(timeout=seconds)
        if answer["Status"] != "SUCCESS":
            raise SystemExit(f"the request failed: {answer['Reason']}")
        return str(answer["PhysicalResourceId"])


class RuntimeHandler(Handler):
    server: Runtime

    def do_GET(self) -> None:
        event = self.server.events.get()
        deadline = int((time.time() + FUNCTION_TIMEOUT_SECONDS) * 1000)
        headers = {
            "Lambda-Runtime-Aws-Request-Id": event["RequestId"],
            "Lambda-Runtime-Deadline-Ms": str(deadline),
            "Lambda-Runtime-Invoked-Function-Arn": event["ServiceToken"],
        }
        self.reply(200, json.dumps(event).encode(), headers)

    def do_POST(self) -> None:
        self.read_body()
        self.reply(202)

    def do_PUT(self) -> None:
        self.server.answers.put(json.loads(self.read_body()))
        self.reply(200)
