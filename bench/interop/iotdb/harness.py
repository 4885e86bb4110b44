"""A cluster of real processes, reached by SQL and by clients generated from upstream's file."""

import importlib
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import psycopg
from thrift.protocol import TBinaryProtocol
from thrift.transport import TSocket, TTransport

DATANODE, EXCHANGE, ML = "IDataNodeRPCService", "MPPDataExchangeService", "IMLNodeInternalRPCService"
OK = 200
DATA_REGION, SCHEMA_REGION = 1, 2

# Every call that was made, in order, and the methods whose effect a check has seen.
CALLED: list[str] = []
CHECKED: set[str] = set()


def generate(upstream: Path, folder: Path) -> None:
    """Generate the clients. Upstream's file includes a common.thrift, for which ours stands in."""
    shutil.copy(upstream, folder / "datanode.thrift")
    shutil.copy(Path(__file__).resolve().parents[3] / "idl/common.thrift", folder)
    subprocess.run(["thrift", "-nowarn", "-r", "-out", folder, "--gen", "py", folder / "datanode.thrift"], check=True)
    sys.path.insert(0, str(folder))
    # It is a key of maps, and the generator makes it unhashable.
    T.TConsensusGroupId.__hash__ = lambda group: hash((group.type, group.id))


class Types:
    """The generated structs and enums of both files, as attributes."""

    def __getattr__(self, name: str) -> Any:
        for package in ("datanode", "common"):
            if found := getattr(importlib.import_module(f"iotdb.thrift.{package}.ttypes"), name, None):
                return found
        raise AttributeError(name)


T = Types()


def service(name: str) -> Any:
    return importlib.import_module(f"iotdb.thrift.datanode.{name}")


def methods() -> set[str]:
    """Return the methods of upstream's three services."""
    return {name for each in (DATANODE, EXCHANGE, ML) for name in vars(service(each).Iface) if name[0] != "_"}


@contextmanager
def checking(*names: str) -> Iterator[None]:
    """Count methods as checked, if the block calls each of them and runs to its end."""
    before = len(CALLED)
    yield
    assert set(names) <= set(CALLED[before:]), f"never called: {set(names) - set(CALLED[before:])}"
    CHECKED.update(names)


def eventually(holds: Callable[[], object], seconds: float = 20) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, f"it was still false after {seconds} s"
        time.sleep(0.05)


class Client:
    """One connection to one service."""

    def __init__(self, address: str, name: str = DATANODE) -> None:
        host, port = address.rsplit(":", 1)
        socket = TSocket.TSocket(host, int(port))
        socket.setTimeout(60_000)
        self.service, self.transport = service(name), TTransport.TFramedTransport(socket)
        self.transport.open()
        self.stub = self.service.Client(TBinaryProtocol.TBinaryProtocol(self.transport))

    def call(self, method: str, *argument: object, want: int | None = OK, **fields: object) -> Any:
        """Call a method with its argument, or with the fields of its request.

        If the reply is a TSStatus or has one, its code must be want; None takes any.
        """
        if fields:
            argument = (self.request_type(method)(**fields),)
        CALLED.append(method)
        reply = getattr(self.stub, method)(*argument)
        status = reply if isinstance(reply, T.TSStatus) else getattr(reply, "status", None)
        if want is not None and isinstance(status, T.TSStatus):
            assert status.code == want, (method, status)
        return reply

    def request_type(self, method: str) -> Any:
        """Return the struct that a method takes. An argument with no id is named only by the code that reads it."""
        read = getattr(self.service, f"{method}_args").read.__code__.co_names
        return next(getattr(T, each) for each in read if hasattr(getattr(T, each, None), "thrift_spec"))


class Cluster:
    """`quern cluster` on a data directory in folder, under which it may also read and write files/."""

    def __init__(self, folder: Path, workers: int, flags: Sequence[str]) -> None:
        self.folder, self.files = folder, folder / "files"
        self.files.mkdir(parents=True)
        self.command = [os.environ["QUERN_BIN"], "cluster", f"--workers={workers}", f"--data-dir={folder}/data"]
        self.command += [f"--allow={self.files}", f"--ready-file={folder}/ready", *flags]
        self.clients: dict[str, Client] = {}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=subprocess.PIPE, stderr=log)
        assert self.process.stdout
        assert self.process.stdout.readline(), self.log()
        ready = json.loads((self.folder / "ready").read_text())
        # Each has "pid", and the HOST:PORT of its services.
        self.coordinator: dict[str, Any] = ready["coordinator"]
        self.workers: list[dict[str, Any]] = ready["workers"]
        self.connection = self.connect()

    def stop(self) -> None:
        self.connection.close()
        while self.clients:
            self.clients.popitem()[1].transport.close()
        self.process.terminate()
        self.process.communicate()

    def restart(self) -> None:
        """Start again on the same data. Every address changes."""
        self.stop()
        self.start()

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def connect(self, user: str = "quern") -> psycopg.Connection[Any]:
        host, port = self.coordinator["postgres"].rsplit(":", 1)
        return psycopg.connect(host=host, port=port, user=user, dbname="quern", autocommit=True)

    def sql(self, text: str, *parameters: object) -> list[tuple[Any, ...]]:
        """Run SQL whose parameters are written %s, and return its rows. With none it may be several statements."""
        cursor = self.connection.execute(text.encode(), parameters or None)
        return cursor.fetchall() if cursor.description else []

    def column(self, text: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.sql(text, *parameters)]

    def value(self, text: str, *parameters: object) -> Any:
        (only,) = self.column(text, *parameters)
        return only

    def refuses(self, sqlstate: str, text: str, *parameters: object) -> str:
        """Run SQL that must fail, and return the message."""
        try:
            self.sql(text, *parameters)
        except psycopg.Error as error:
            assert error.sqlstate == sqlstate, (text, error.sqlstate, str(error))
            return str(error)
        raise AssertionError(f"{text} did not fail")

    def client(self, address: str, name: str = DATANODE) -> Client:
        if address not in self.clients:
            self.clients[address] = Client(address, name)
        return self.clients[address]

    def node(self, worker: int = 0) -> Client:
        return self.client(self.workers[worker]["datanode"])

    def regions(self, schema: str, kind: int) -> list[Any]:
        """Return the TConsensusGroupIds of a schema's DATA_REGIONs or of its SCHEMA_REGION."""
        query = "SELECT DISTINCT region FROM system.regions WHERE schema_name = %s AND kind = %s ORDER BY 1"
        ids = self.column(query, schema, "data" if kind == DATA_REGION else "schema")
        return [T.TConsensusGroupId(kind, each) for each in ids]
