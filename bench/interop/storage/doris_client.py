"""Call a worker's broker as Doris does, with a client generated from Doris's own file.

Usage: with_seaweedfs.py python doris_client.py PaloBrokerService.thrift
QUERN_BIN names the binary, and thrift must be on the PATH.
"""

import importlib
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from thrift.protocol import TBinaryProtocol
from thrift.transport import TSocket, TTransport
from with_seaweedfs import BUCKET, KEYS

OK, END_OF_FILE, NOT_AUTHORIZED, BAD_OFFSET, BAD_PATH, BAD_ARGUMENT, FAILED = 0, 301, 401, 403, 404, 405, 502
KIB, MIB = 1 << 10, 1 << 20

# Current releases of Doris have this call; earlier interface files lack it.
FILE_SIZE = """
struct TBrokerFileSizeRequest {
  1: required TBrokerVersion version; 2: required string path; 3: optional map<string,string> properties;
}
struct TBrokerFileSizeResponse { 1: required TBrokerOperationStatus opStatus; 2: optional i64 fileSize; }
service TPaloBrokerService {
  TBrokerFileSizeResponse fileSize(1: TBrokerFileSizeRequest request);
"""


def generate(upstream: Path, folder: Path) -> None:
    text = upstream.read_text()
    if "TBrokerFileSizeRequest" not in text:
        text = text.replace("service TPaloBrokerService {", FILE_SIZE)
    (folder / "palo.thrift").write_text(text)
    subprocess.run(["thrift", "-nowarn", "-out", folder, "--gen", "py", folder / "palo.thrift"], check=True)
    sys.path.insert(0, str(folder))


class Doris:
    """A client that, if told to, loses every reply and repeats the call on a new connection."""

    def __init__(self, address: str, properties: dict[str, str], *, repeat: bool) -> None:
        self.types = importlib.import_module("palo.ttypes")
        self.service = importlib.import_module("palo.TPaloBrokerService")
        self.address, self.repeat = address, repeat
        self.usual = {"version": 1, "properties": properties, "clientId": "be:9060", "openMode": 1}
        self.usual |= {"startOffset": 0, "isRecursive": False}
        self.connect()

    def connect(self) -> None:
        host, port = self.address.rsplit(":", 1)
        self.transport = TTransport.TBufferedTransport(TSocket.TSocket(host, int(port)))
        self.transport.open()
        self.client = self.service.Client(TBinaryProtocol.TBinaryProtocol(self.transport))

    def call(self, method: str, want: int = OK, **fields: object) -> Any:
        names = {"pread": "PRead", "pwrite": "PWrite", "ping": "PingBroker"}
        request = getattr(self.types, f"TBroker{names.get(method, method[0].upper() + method[1:])}Request")()
        for name, value in (self.usual | fields).items():
            if hasattr(request, name):
                setattr(request, name, value)
        if self.repeat:
            getattr(self.client, method)(request)
            self.transport.close()
            self.connect()
        reply = getattr(self.client, method)(request)
        status = getattr(reply, "opStatus", reply)
        assert status.statusCode == want, (method, status)
        assert KEYS["secretKey"] not in (status.message or "")
        return reply

    def exists(self, path: str) -> bool:
        return bool(self.call("checkPathExist", path=path).isPathExist)

    def names(self, glob: str, **fields: object) -> list[tuple[str, int]]:
        return [(file.path, file.size) for file in self.call("listPath", path=glob, **fields).files]

    def upload(self, path: str, data: bytes, step: int) -> None:
        fd = self.call("openWriter", path=path).fd
        for offset in range(0, len(data), step):
            self.call("pwrite", fd=fd, offset=offset, data=data[offset : offset + step])
        assert not self.exists(path)
        self.call("closeWriter", fd=fd)

    def download(self, path: str, step: int) -> bytes:
        size = self.call("fileSize", path=path).fileSize
        fd = self.call("openReader", path=path).fd
        data = b"".join(self.call("pread", fd=fd, offset=at, length=step).data for at in range(0, size, step))
        assert self.call("pread", END_OF_FILE, fd=fd, offset=size, length=step).data is None
        self.call("closeReader", fd=fd)
        return data


def back_up_and_restore(doris: Doris, root: str) -> None:
    segment, meta = random.Random(1).randbytes(9 * MIB + 5), random.Random(2).randbytes(20 * KIB + 1)
    doris.call("ping")
    assert not doris.exists(f"{root}/snap")
    assert doris.names(f"{root}/snap/*") == []
    for name, data, step in [("1.dat", segment, MIB), ("meta 100%#", meta, KIB)]:
        doris.upload(f"{root}/snap/{name}.part", data, step)
        doris.call("renamePath", srcPath=f"{root}/snap/{name}.part", destPath=f"{root}/snap/{name}")

    assert doris.exists(f"{root}/snap")
    assert doris.names(f"{root}/snap/*", fileNameOnly=True) == [("1.dat", len(segment)), ("meta 100%#", len(meta))]
    assert doris.names(f"{root}/snap") == [(f"{root}/snap", -1)]
    assert doris.names(f"{root}/s*/{{1,2}}.da?") == [(f"{root}/snap/1.dat", len(segment))]
    assert len(doris.names(f"{root}/snap", isRecursive=True)) == 3
    assert doris.download(f"{root}/snap/1.dat", MIB) == segment
    assert doris.download(f"{root}/snap/1.dat", 16 * MIB) == segment
    assert doris.download(f"{root}/snap/meta 100%#", len(meta)) == meta

    fd = doris.call("openReader", path=f"{root}/snap/1.dat").fd
    doris.call("seek", fd=fd, offset=7)
    assert doris.call("pread", fd=fd, offset=len(segment) - 8, length=8).data == segment[-8:]
    assert doris.call("pread", fd=fd, offset=0, length=0).data == b""
    doris.call("pread", BAD_OFFSET, fd=fd, offset=-1, length=1)
    doris.call("pread", BAD_ARGUMENT, fd=fd, offset=0, length=-1)
    doris.call("pread", BAD_ARGUMENT, fd=fd, offset=0, length=1 << 40)
    doris.call("closeReader", fd=fd)
    doris.call("pread", FAILED, fd=fd, offset=0, length=1)
    doris.call("openReader", FAILED, path=f"{root}/none")
    doris.call("fileSize", BAD_PATH, path=f"{root}/snap")
    doris.call("renamePath", FAILED, srcPath=f"{root}/snap/1.dat", destPath=f"{root}/snap/meta 100%#")
    doris.call("checkPathExist", NOT_AUTHORIZED, path=f"{root}-beside/f")
    doris.call("deletePath", path=f"{root}/snap")
    assert doris.names(f"{root}/snap/*") == []


def main() -> None:
    properties = {
        "fs.s3a.endpoint": os.environ["QUERN_TEST_S3"],
        "fs.s3a.access.key": KEYS["accessKey"],
        "fs.s3a.secret.key": KEYS["secretKey"],
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        generate(Path(sys.argv[1]), folder)
        (folder / "files").mkdir()
        roots = [f"file://{folder}/files", f"s3a://{BUCKET}/doris"]
        command = [os.environ["QUERN_BIN"], "cluster", "--log-level=debug", f"--ready-file={folder}/ready"]
        command += [f"--allow={root}" for root in roots]
        environment = os.environ | {"AWS_ENDPOINT_URL_S3": os.environ["QUERN_TEST_S3"]}
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=environment) as cluster,
        ):
            try:
                assert cluster.stdout
                assert cluster.stdout.readline(), (folder / "log").read_text()
                address = json.loads((folder / "ready").read_text())["workers"][0]["broker"]
                for root in roots:
                    for repeat in (False, True):
                        back_up_and_restore(Doris(address, properties, repeat=repeat), root)
                        print(f"ok {root.partition(':')[0]}, each call {'twice' if repeat else 'once'}")
                wrong = Doris(address, properties | {"fs.s3a.secret.key": "wrong"}, repeat=False)
                wrong.call("listPath", NOT_AUTHORIZED, path=f"{roots[1]}/*")
            finally:
                cluster.terminate()
        assert not any(key in (folder / "log").read_text() for key in KEYS.values())


if __name__ == "__main__":
    main()
