"""Run a command while SeaweedFS serves S3 on loopback, at the URL in QUERN_TEST_S3.

The bucket and the keys are those of storage/files/s3/s3test. weed must be on the PATH.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

BUCKET = "quern-test"
KEYS = {"accessKey": "QUERNTESTACCESSKEY", "secretKey": "quern-test-secret-key"}
SERVICES = ["master", "volume", "filer", "s3"]
PATIENCE = 300


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [s.getsockname()[1] for s in sockets]


def weed_command(home: Path, ports: dict[str, int]) -> list[str]:
    identity = {"name": "test", "credentials": [KEYS], "actions": ["Admin", "Read", "Write", "List"]}
    (home / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options = {
        "dir": home,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 1024,
        "volume.max": 100,
        "volume.minFreeSpace": "0",
        "filer.localSocket": home / "filer.sock",
        "s3.localSocket": home / "s3.sock",
        "s3.config": home / "s3.json",
        "s3.port.iceberg": 0,
        **ports,
    }
    return ["weed", "server", "-filer", "-s3", *(f"-{name}={value}" for name, value in options.items())]


def await_bucket(weed: subprocess.Popen[bytes], ports: dict[str, int]) -> bool:
    """Make the bucket by storing a file in it, which also shows that a volume is ready."""
    url = f"http://127.0.0.1:{ports['filer.port']}/buckets/{BUCKET}/ready"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + PATIENCE
    while weed.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection(("127.0.0.1", ports["s3.port"])).close()
            direct.open(urllib.request.Request(url, b"ready" * 1000, method="PUT"), timeout=PATIENCE).close()
        except OSError:
            time.sleep(0.2)
        else:
            return True
    return False


def main() -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that SeaweedFS is stopped too
    names = [f"{service}.{kind}" for service in SERVICES for kind in ("port", "port.grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        weed = subprocess.Popen(weed_command(Path(folder), ports), cwd=folder, stdout=log, stderr=log)
        try:
            if not await_bucket(weed, ports):
                log.seek(0)
                sys.exit("SeaweedFS did not start:\n" + log.read().decode(errors="replace")[-4000:])
            endpoint = {"QUERN_TEST_S3": f"http://127.0.0.1:{ports['s3.port']}"}
            return subprocess.call(sys.argv[1:], env=os.environ | endpoint)
        finally:
            weed.kill()
            weed.wait()


if __name__ == "__main__":
    sys.exit(main())
