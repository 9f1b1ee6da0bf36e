"""Zips the function's binary, and refuses one that is not fit to ship."""

import argparse
import io
import re
import stat
import sys
import zipfile
from pathlib import Path

MAX_ZIP_BYTES = 5_000_000
LAMBDA_GLIBC = (2, 34)  # What provided.al2023 has.

# A message that only Rust's unwinder can print. The linker drops it from a `panic = "abort"` build.
UNWINDING_MARKER = b"Rust panics must be rethrown"


def zipped(binary: bytes) -> bytes:
    # ZipInfo's date is fixed, so the same binary gives the same zip and CDK sees no change.
    entry = zipfile.ZipInfo("bootstrap")
    entry.external_attr = (stat.S_IFREG | 0o755) << 16
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(entry, binary, zipfile.ZIP_DEFLATED, compresslevel=9)
    return buffer.getvalue()


def glibc_needed(binary: bytes) -> tuple[int, int]:
    versions = re.findall(rb"GLIBC_(\d+)\.(\d+)", binary)
    return max(((int(major), int(minor)) for major, minor in versions), default=(0, 0))


def dotted(version: tuple[int, int]) -> str:
    return f"{version[0]}.{version[1]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    binary = arguments.binary.read_bytes()
    archive = zipped(binary)
    glibc = glibc_needed(binary)

    faults = []
    if len(archive) > MAX_ZIP_BYTES:
        faults.append(f"zips to {len(archive):,} bytes, over the limit of {MAX_ZIP_BYTES:,}")
    if glibc > LAMBDA_GLIBC:
        faults.append(f"needs glibc {dotted(glibc)}, and Lambda has {dotted(LAMBDA_GLIBC)}")
    if UNWINDING_MARKER not in binary:
        faults.append("aborts on a panic, which would leave CloudFormation with no answer")
    if faults:
        sys.exit("\n".join(f"{arguments.binary} {fault}" for fault in faults))

    arguments.output.write_bytes(archive)
    print(f"{arguments.output}: {len(archive):,} bytes, needs glibc {dotted(glibc)}")


if __name__ == "__main__":
    main()
