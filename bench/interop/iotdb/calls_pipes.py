"""Pipes and their plugins."""

import os
import subprocess
from pathlib import Path
from typing import Any

from harness import Cluster, checking
from protobuf import decode, encode

WORKERS = 2
RUNNING, STOPPED, DROPPED = 0, 1, 2


def meta(cluster: Cluster, name: str, status: int, plugin: str = "", table: str = "orders") -> bytes:
    """Return a quern.v1.PipeMeta, of a pipe to the folder of its name."""
    return encode({1: 1, 2: name, 3: status, 4: table, 5: f"{cluster.files}/{name}", 6: 1, 7: "id > 1", 8: plugin})


def states(cluster: Cluster) -> dict[str, bool]:
    return dict(cluster.sql("SELECT name, state <> 'stopped' FROM system.pipes"))


def delivered(cluster: Cluster, name: str) -> list[Any]:
    cluster.sql("CALL await_pipe(%s)", name)
    return cluster.sql(f"SELECT id, email, _weight FROM read_parquet('{cluster.files}/{name}') ORDER BY _commit, _weight, id")


def check_pushing(cluster: Cluster) -> None:
    cluster.sql("CREATE TABLE orders (id int, email text)")
    cluster.sql("INSERT INTO orders VALUES (1, 'a@x'), (2, 'b@y'), (3, 'c@test.invalid')")
    push = cluster.node().call
    with checking("pushPipeMeta"):
        push("pushPipeMeta", pipeMetas=[meta(cluster, "one", RUNNING), meta(cluster, "two", STOPPED)])
        assert states(cluster) == {"one": True, "two": False}
        assert delivered(cluster, "one") == [(2, "b@y", 1), (3, "c@test.invalid", 1)]
        assert not (cluster.files / "two").exists()
        push("pushPipeMeta", pipeMetas=[b"\xff"], want=1807)
        wanted = [meta(cluster, "one", RUNNING), meta(cluster, "two", DROPPED), meta(cluster, "bad", RUNNING, table="none")]
        (failure,) = push("pushPipeMeta", pipeMetas=wanted, want=1807).exceptionMessages
        assert failure.pipeName == "bad"
        assert "none" in failure.message
        assert states(cluster) == {"one": True}
        cluster.sql("UPDATE orders SET id = 4 WHERE id = 2")
        assert delivered(cluster, "one")[2:] == [(2, "b@y", -1), (4, "b@y", 1)]


def check_heartbeats(cluster: Cluster) -> None:
    with checking("pipeHeartbeat"):
        (record,) = cluster.node(1).call("pipeHeartbeat", heartbeatId=1).pipeMetaList
        fields = decode(record)
        assert (fields[2], fields[4], fields[7]) == ([b"one"], [b"public.orders"], [b"id > 1"])
        assert fields[10] == cluster.column("SELECT delivered_commit FROM system.pipes")
        beat = cluster.node(1).call(
            "getDataNodeHeartBeat",
            heartbeatTimestamp=1, needJudgeLeader=False, needSamplingLoad=False, schemaQuotaCount=0, needPipeMetaList=True,
        )  # fmt: skip
        assert beat.pipeMetaList == [record]
        # A record can be pushed back, which leaves its pipe's progress alone. The last value of a field counts.
        cluster.node().call("pushPipeMeta", pipeMetas=[record + encode({3: STOPPED})])
        after = decode(cluster.node().call("pipeHeartbeat", heartbeatId=2).pipeMetaList[0])
        assert (after[3], after[10]) == ([STOPPED], fields[10])


def check_plugins(cluster: Cluster) -> None:
    module = cluster.folder / "pipes.wasm"
    subprocess.run(
        ["go", "build", "-buildmode=c-shared", "-buildvcs=false", "-o", module, "./examples/pipes"],
        cwd=Path(__file__).resolve().parents[3],
        env=os.environ | {"GOOS": "wasip1", "GOARCH": "wasm", "GOFLAGS": ""},
        check=True,
    )
    call, named = cluster.node().call, encode({1: 1, 2: "mask", 3: "mask_email"})
    with checking("createPipePlugin", "dropPipePlugin"):
        call("createPipePlugin", pipePluginMeta=named, jarFile=b"PK\x03\x04", want=1604)
        call("createPipePlugin", pipePluginMeta=named, jarFile=module.read_bytes())
        call("pushPipeMeta", pipeMetas=[meta(cluster, "masked", RUNNING, "mask")])
        assert delivered(cluster, "masked") == [(4, "***@y", 1)]
        call("dropPipePlugin", pipePluginName="mask", needToDeleteJar=True, want=1605)
        call("pushPipeMeta", pipeMetas=[])
        call("dropPipePlugin", pipePluginName="mask", needToDeleteJar=True)
        assert cluster.sql("SELECT name FROM system.pipe_plugins UNION ALL SELECT name FROM system.pipes") == []
