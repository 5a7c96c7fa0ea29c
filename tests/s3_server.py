"""A real S3 server, SeaweedFS, on loopback."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import pyarrow.fs

KEY, SECRET = "tester", "a-key-for-tests-only"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def s3_server(weed, folder):
    """Yields the variables that reach it. It has one bucket, `results`, whose first write waits some 15 s."""
    user = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "identity.json").write_text(json.dumps({"identities": [user]}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    flags = dict.fromkeys(["ip", "ip.bind", "s3.ip.bind"], "127.0.0.1") | ports
    flags |= {"dir": folder, "s3": "true", "s3.config": folder / "identity.json", "s3.port.iceberg": 0}
    flags |= {"master.telemetry": "false", "master.raftHashicorp": "true", "volume.minFreeSpace": "10MiB"}
    flags |= {"master.volumeSizeLimitMB": 1000, "volume.max": 50}
    with (folder / "log").open("w") as log:
        arguments = [f"-{flag}={value}" for flag, value in flags.items()]
        server = subprocess.Popen([weed, "server", *arguments], cwd=folder, stdout=log, stderr=log)
    try:
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        files = pyarrow.fs.S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=endpoint,
            allow_bucket_creation=True,
        )
        deadline, ready = time.monotonic() + 90, False
        while not ready:
            assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()[-2000:]
            with suppress(OSError):
                files.create_dir("results")
                ready = True
        keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        yield keys | {"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": "us-east-1"}
    finally:
        server.kill()
        server.wait()
