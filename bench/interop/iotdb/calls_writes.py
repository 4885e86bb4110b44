"""Loading a table, rewriting it, and moving its replicas off a worker."""

import struct
from typing import Any

from harness import DATA_REGION, Cluster, T, checking, eventually
from loner import endpoint
from protobuf import encode

WORKERS = 2
COMMIT, ROLL_BACK = 0, 1


def piece(cluster: Cluster, uuid: str, number: int, value: int) -> bytes:
    """Return a quern.v1.RegionPiece of one row of t. After the version come field 1, its width and its length."""
    table = cluster.value("SELECT oid::bigint FROM pg_class WHERE relname = 't'") - (1 << 30)
    row = struct.pack("<4bq", 1, 1, 8, 8, value)
    return encode({1: 1, 2: uuid, 3: number, 4: region(cluster).id, 5: table, 6: {1: 1, 2: row}})


def region(cluster: Cluster) -> Any:
    return cluster.regions("public", DATA_REGION)[0]


def rows(cluster: Cluster) -> list[int]:
    return cluster.column("SELECT n FROM t ORDER BY n")


def containers(cluster: Cluster) -> dict[int, int]:
    """Return the bytes of each container on the first worker."""
    return dict(cluster.sql("SELECT container, bytes FROM system.containers WHERE datanode = %s", cluster.workers[0]["datanode"]))


def check_loads(cluster: Cluster) -> None:
    cluster.sql("CREATE TABLE t (n bigint NOT NULL) WITH (sort_key = 'n')")
    with checking("sendBatchPlanNode", "sendTsFilePieceNode", "sendLoadCommand"):
        bodies = [piece(cluster, "a", 1, 10), b"no piece", piece(cluster, "a", 2, 20), piece(cluster, "a", 1, 10)]
        requests = [T.TSendSinglePlanNodeReq(T.TPlanNode(body), region(cluster)) for body in bodies]
        responses = cluster.node(0).call("sendBatchPlanNode", requests=requests).responses
        assert [each.accepted or each.status.code for each in responses] == [True, 1102, True, True]
        for uuid, value in (("a", 30), ("b", 40)):
            body = piece(cluster, uuid, 3, value)
            assert cluster.node(1).call("sendTsFilePieceNode", body=body, uuid=uuid, consensusGroupId=region(cluster)).accepted
        assert rows(cluster) == []
        assert cluster.node(0).call("sendLoadCommand", commandType=COMMIT, uuid="a").accepted
        assert cluster.node(0).call("sendLoadCommand", commandType=ROLL_BACK, uuid="b").accepted
        assert not cluster.node(1).call("sendLoadCommand", commandType=COMMIT, uuid="b", want=1100).accepted
        assert rows(cluster) == [10, 20, 30]


def check_rewrites(cluster: Cluster) -> None:
    def replaced(before: dict[int, int]) -> dict[int, int]:
        eventually(lambda: (now := containers(cluster)) and not now.keys() & before.keys())
        return containers(cluster)

    with checking("flush"):
        assert not containers(cluster)
        cluster.node().call("flush", storageGroups=["root.public"])
        replaced({})
        cluster.sql("INSERT INTO t SELECT n * n FROM generate_series(100, 5000) g(n)")
        cluster.node().call("flush", T.TFlushReq())
        eventually(lambda: len(containers(cluster)) > WORKERS)
    with checking("merge"):
        cluster.sql("DELETE FROM t WHERE n %% 7 = %s", 1)
        before, wanted = containers(cluster), rows(cluster)
        cluster.node().call("merge")
        replaced(before)
        eventually(lambda: len(containers(cluster)) == WORKERS)
        assert rows(cluster) == wanted
    with checking("settle"):
        cluster.sql("DELETE FROM t WHERE n %% 7 = %s", 2)
        before, wanted = containers(cluster), rows(cluster)
        cluster.node().call("settle", paths=["/no/such"], want=508)
        cluster.node().call("settle", paths=[str(each) for each in before])
        assert sum(replaced(before).values()) < sum(before.values())
        assert rows(cluster) == wanted


def check_disabling(cluster: Cluster) -> None:
    address, wanted = cluster.workers[0]["datanode"], rows(cluster)

    def replicas() -> int:
        return int(cluster.value("SELECT count(*) FROM system.regions WHERE datanode = %s", address))

    with checking("disableDataNode"):
        assert replicas() > 0
        cluster.node().call("disableDataNode", dataNodeLocation=T.TDataNodeLocation(0, *[endpoint(address)] * 5))
        eventually(lambda: replicas() == 0)
        assert cluster.value("SELECT mode FROM system.workers WHERE datanode = %s", address) == "Removing"
        assert rows(cluster) == wanted
