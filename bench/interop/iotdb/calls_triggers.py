"""Installing, switching, moving, firing and dropping users' code."""

import functools
import os
import signal
import subprocess
from pathlib import Path
from typing import Any

from calls_fragments import block_of
from calls_writes import COMMIT, piece, region, rows
from harness import Cluster, T, checking, eventually
from loner import endpoint
from protobuf import encode

BEFORE, AFTER = 0, 1
SUCCESS, CONTINUE, STOP = 0, 1, 2
NUMBER = "public.t.number"


@functools.cache
def module(folder: Path) -> Path:
    path, source = folder / "module.wasm", "./internal/wasm/wasmtest/testdata/module"
    subprocess.run(
        ["go", "build", "-buildmode=c-shared", "-buildvcs=false", "-o", path, source],
        cwd=Path(__file__).resolve().parents[3],
        env=os.environ | {"GOOS": "wasip1", "GOARCH": "wasm", "GOFLAGS": ""},
        check=True,
    )
    return path


def create(cluster: Cluster, name: str, entry: str, arguments: list[str], *, stateful: bool, want: int = 200) -> None:
    """Send a quern.v1.TriggerInformation. One that is not stateful is optimistic."""
    information = encode({1: 1, 2: name, 3: entry, 4: arguments, 6: stateful, 7: not stateful})
    cluster.node().call("createTriggerInstance", triggerInformation=information, jarFile=module(cluster.files).read_bytes(), want=want)


def stored(cluster: Cluster) -> int:
    """Return what becomes of a 0 that is inserted."""
    cluster.sql("TRUNCATE t; INSERT INTO t VALUES (0)")
    return int(cluster.value("TABLE t"))


def home(cluster: Cluster) -> int | None:
    address = cluster.value("SELECT datanode FROM system.triggers WHERE name = 'number'")
    return next((i for i, worker in enumerate(cluster.workers) if worker["datanode"] == address), None)


def fire(cluster: Cluster, worker: int, name: str, numbers: list[int], event: int = BEFORE) -> tuple[bool, int]:
    reply = cluster.node(worker).call("fireTrigger", triggerName=name, tablet=block_of(numbers), triggerEvent=event)
    return reply.foundExecutor, reply.fireResult


def location(address: str) -> Any:
    return T.TDataNodeLocation(0, *[endpoint(address)] * 5)


def check_functions(cluster: Cluster) -> None:
    def attempts() -> int:
        """Run a query on every worker. One that lacks the function costs it an attempt."""
        text = f"SELECT sum(plus(n, 1)) AS run{next(runs)} FROM generate_series(1, 1000000) g(n)"
        assert cluster.value(text) == 500001500000
        eventually(lambda: cluster.column("SELECT 1 FROM system.queries WHERE query = %s AND state = 'finished'", text))
        return int(cluster.value("SELECT attempts FROM system.queries WHERE query = %s", text))

    runs, code = iter(range(9)), module(cluster.files)
    cluster.sql(f"CREATE FUNCTION plus(bigint, bigint) RETURNS bigint LANGUAGE wasm AS '{code}', 'add'")
    with checking("createFunction", "dropFunction"):
        cluster.node().call("dropFunction", functionName="public.plus", needToDeleteJar=True)
        cluster.node().call("dropFunction", functionName="public.plus", needToDeleteJar=True, want=1203)
        information = encode({1: 1, 2: "public.plus"})
        cluster.node().call("createFunction", udfInformation=information, jarFile=b"no module", want=1202)
        cluster.node().call("createFunction", udfInformation=information, jarFile=code.read_bytes())
        assert attempts() == 1
        cluster.node().call("dropFunction", functionName="public.plus", needToDeleteJar=True)
        assert attempts() == 2


def check_instances(cluster: Cluster) -> None:
    cluster.sql("CREATE TABLE t (n bigint NOT NULL); CREATE TABLE log (n bigint)")
    with checking("createTriggerInstance", "inactiveTriggerInstance", "activeTriggerInstance"):
        create(cluster, NUMBER, "number", ["absent", "log"], stateful=True, want=1305)
        assert cluster.column("SELECT name FROM system.functions") == ["plus"]
        cluster.node().call("createTriggerInstance", triggerInformation=b"\xff", want=1305)
        for count in (1, 2):  # a repeat keeps the state
            create(cluster, NUMBER, "number", ["n", "log"], stateful=True)
            assert stored(cluster) == count
        cluster.node(1).call("inactiveTriggerInstance", triggerName=NUMBER)
        assert stored(cluster) == 0
        cluster.node(2).call("activeTriggerInstance", triggerName=NUMBER)
        assert stored(cluster) == 3
        cluster.node().call("activeTriggerInstance", triggerName="public.t.absent", want=1306)
        cluster.node().call("inactiveTriggerInstance", triggerName="t; DROP TABLE t", want=301)


def check_every_way_in(cluster: Cluster) -> None:
    cluster.sql("TRUNCATE t, log")
    assert cluster.node().call("sendTsFilePieceNode", body=piece(cluster, "a", 1, 0), uuid="a", consensusGroupId=region(cluster)).accepted
    assert cluster.node().call("sendLoadCommand", commandType=COMMIT, uuid="a").accepted
    with cluster.connection.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write("0\n0\n")
    flight = [os.environ["QUERN_BIN"], "sql", "--connect", cluster.coordinator["flight"], "-c", "INSERT INTO t VALUES (0)"]
    subprocess.run(flight, check=True, capture_output=True)
    assert rows(cluster) == cluster.column("SELECT n FROM log ORDER BY n") == [4, 5, 6, 7]


def check_firing(cluster: Cluster) -> None:
    at = home(cluster)
    assert at is not None
    with checking("fireTrigger", "dropTriggerInstance"):
        assert fire(cluster, at, NUMBER, [0] * 10) == (True, SUCCESS)
        assert fire(cluster, at, NUMBER, [0], AFTER) == fire(cluster, (at + 1) % 3, NUMBER, [0]) == (False, CONTINUE)
        assert stored(cluster) == 18

        name = 'public.t."odd.one"'
        create(cluster, name, "misbehave", ["n"], stateful=False)
        assert [fire(cluster, 1, name, [n]) for n in (0, 2, 6)] == [(True, SUCCESS), (True, CONTINUE), (True, STOP)]
        assert stored(cluster) == 119
        cluster.node().call("dropTriggerInstance", triggerName=name, needToDeleteJarFile=True)
        assert fire(cluster, 1, name, [0]) == (False, CONTINUE)
        assert stored(cluster) == 20
        assert cluster.column("SELECT name FROM system.functions") == ["plus", "t.number"]
        cluster.node().call("dropTriggerInstance", triggerName="nameless", needToDeleteJarFile=True, want=1307)


def check_moving(cluster: Cluster) -> None:
    to = ((home(cluster) or 0) + 1) % 3
    with checking("updateTriggerLocation"):
        cluster.node().call("updateTriggerLocation", triggerName=NUMBER, newLocation=location(cluster.workers[to]["datanode"]))
        assert (home(cluster), stored(cluster), stored(cluster)) == (to, 1, 2)
        cluster.node().call("updateTriggerLocation", triggerName=NUMBER, newLocation=location(cluster.workers[to]["http"]), want=1308)
    os.kill(cluster.workers[to]["pid"], signal.SIGKILL)
    eventually(lambda: home(cluster) not in (to, None))
    assert stored(cluster) == 1
