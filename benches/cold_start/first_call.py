"""From the start of a process until its first AWS call arrives over TLS."""

import queue
import ssl
import statistics
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs

from loopback import Handler, Runtime, Server, aws_environment, running
from report import print_table, verdict

SYSTEM_TRUST_STORES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"]


@dataclass
class Contender:
    name: str
    command: list[str]
    # How many times faster than this one the function should be.
    goal: int | None = None
    milliseconds: list[float] = field(default_factory=list)


class Aws(Server):
    """Notes when each call arrives, and never answers."""

    def __init__(self, certificates: Path) -> None:
        super().__init__(AwsHandler)
        self.arrivals: queue.Queue[tuple[float, str]] = queue.Queue()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificates / "server.pem", certificates / "server.key")
        self.socket = context.wrap_socket(self.socket, server_side=True)


class AwsHandler(Handler):
    server: Aws

    def do_POST(self) -> None:
        arrived = time.perf_counter()
        # CloudFormation's protocol names the operation in the body.
        (operation,) = parse_qs(self.read_body().decode()).get("Action", [""])
        self.server.arrivals.put((arrived, operation))
        self.rfile.read()


def make_certificates(folder: Path) -> Path:
    """Gives a bundle of the system's whole trust store and a new CA that vouches for 127.0.0.1."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    authority = "-subj /CN=benchmark -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign"
    server = (
        "-subj /CN=aws -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    for options in (authority, server):
        subprocess.run(f"{new} {options}".split(), cwd=folder, check=True, capture_output=True)
    system = next((path for path in map(Path, SYSTEM_TRUST_STORES) if path.exists()), None)
    if system is None:
        raise SystemExit(f"found no trust store at {' or '.join(SYSTEM_TRUST_STORES)}")
    bundle = folder / "bundle.pem"
    bundle.write_text(system.read_text() + (folder / "ca.pem").read_text())
    return bundle


def time_start(command: list[str], bundle: Path) -> float:
    # Servers of its own, so that no call of the last process can count for this one.
    runtime, aws = Runtime(), Aws(bundle.parent)
    environment = aws_environment(f"https://{aws.address}") | runtime.environment
    # botocore has a variable of its own.
    environment |= {"SSL_CERT_FILE": str(bundle), "AWS_CA_BUNDLE": str(bundle)}
    runtime.send()
    with runtime.serving(), aws.serving():
        started = time.perf_counter()
        with running(command, environment):
            arrived, operation = aws.arrivals.get(timeout=30)
    if operation != "DescribeStacks":
        raise SystemExit(f"the first call of {command} was not DescribeStacks")
    return (arrived - started) * 1000


def report(function: Contender, baselines: list[Contender], rounds: int, folder: Path) -> None:
    bundle = make_certificates(folder)
    contenders = [function, *baselines]
    # Once untimed, to bring the files into the page cache.
    for contender in contenders:
        time_start(contender.command, bundle)
    for _ in range(rounds):
        for contender in contenders:
            contender.milliseconds.append(time_start(contender.command, bundle))

    def row(contender: Contender) -> list[str]:
        low, median, high = statistics.quantiles(contender.milliseconds)
        cells = [contender.name, f"{median:.1f}", f"{low:.1f} to {high:.1f}"]
        if contender.goal is None:
            return [*cells, "-", "-", "-"]
        ratio = median / statistics.median(function.milliseconds)
        return [*cells, f"{ratio:.1f}x", f"{contender.goal}x", verdict(ratio >= contender.goal)]

    certificates = bundle.read_text().count("BEGIN CERTIFICATE")
    print_table(
        f"Start to first AWS call, {rounds} rounds, {certificates} trusted certificates",
        ["Handler", "Median, ms", "Middle half, ms", "Ours is faster by", "Goal", "Result"],
        [row(contender) for contender in contenders],
    )
