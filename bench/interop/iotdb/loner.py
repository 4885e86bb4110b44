"""A worker that has no coordinator, so that only the client acts on it."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any, Self

from harness import Client, T, eventually


def endpoint(address: str) -> Any:
    host, port = address.rsplit(":", 1)
    return T.TEndPoint(host, int(port))


class Loner:
    """`quern worker` on a folder of its own. Every port changes when it restarts."""

    def __init__(self, folder: Path, node: int, *flags: str) -> None:
        folder.mkdir()
        self.folder, self.node = folder, node
        self.command = [os.environ["QUERN_BIN"], "worker", "--coordinator=", "--threads=1"]
        self.command += [f"--ready-file={folder}/ready", *flags]

    def __enter__(self) -> Self:
        ready = self.folder / "ready"
        ready.unlink(missing_ok=True)
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command, stderr=log)
        eventually(lambda: ready.exists() or self.process.poll() is not None)
        assert ready.exists(), self.log()
        self.ports: dict[str, Any] = json.loads(ready.read_text())
        self.client = Client(self.ports["datanode"])
        self.call = self.client.call
        return self

    def __exit__(self, *_: object) -> None:
        self.client.transport.close()
        self.process.kill()
        self.process.wait()

    def restart(self) -> None:
        self.__exit__()
        self.__enter__()

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def location(self) -> Any:
        names = ("container", "datanode", "exchange", "raft", "raft")
        return T.TDataNodeLocation(self.node, *(endpoint(self.ports[name]) for name in names))
