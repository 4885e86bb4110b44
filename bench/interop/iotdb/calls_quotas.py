"""Setting quotas, and meeting them at each front door."""

import json
import os
import subprocess
import urllib.request

from calls_writes import COMMIT, piece, region, rows
from harness import SCHEMA_REGION, Cluster, T, checking

WORKERS = 1
DAY = 86_400_000
OVER_QUOTA = "53400"


def throttle(cluster: Cluster, user: str, want: int = 200, **rates: int) -> None:
    limits = {getattr(T.ThrottleType, kind): T.TTimedQuota(DAY, amount) for kind, amount in rates.items()}
    cluster.node().call("setThrottleQuota", userName=user, throttleQuota=T.TThrottleQuota(limits), want=want)


def stage(cluster: Cluster, body: bytes, uuid: str, group: object, want: int = 200) -> str:
    status = cluster.node().call("sendTsFilePieceNode", body=body, uuid=uuid, consensusGroupId=group, want=want).status
    assert (status.code if status else 200) == want
    return str(status and status.message)


def check_space(cluster: Cluster) -> None:
    cluster.sql("CREATE TABLE t (n bigint NOT NULL); CREATE TABLE u (a int, b int); INSERT INTO t VALUES (1)")
    with checking("setSpaceQuota", "getDataNodeHeartBeat"):
        cluster.node().call("setSpaceQuota", database=["root.public"], spaceLimit=T.TSpaceQuota(diskSize=1, deviceNum=2, timeserieNum=-1))
        cluster.node().call("setSpaceQuota", database=["root.absent"], spaceLimit=T.TSpaceQuota(deviceNum=1), want=301)
        assert cluster.sql("SELECT quota, allowed FROM system.quotas") == [("disk", 1), ("tables", 2), ("series", None)]
        assert '"tables"' in cluster.refuses(OVER_QUOTA, "CREATE TABLE v (a int)")
        assert '"disk"' in cluster.refuses(OVER_QUOTA, "INSERT INTO t VALUES (2)")
        stage(cluster, piece(cluster, "a", 1, 2), "a", region(cluster))
        assert '"disk"' in cluster.node().call("sendLoadCommand", commandType=COMMIT, uuid="a", want=1700).message

        (schema,) = [each.id for each in cluster.regions("public", SCHEMA_REGION)]
        asked = {"needJudgeLeader": False, "needSamplingLoad": False, "schemaQuotaCount": 0, "schemaRegionIds": [schema]}
        beat = cluster.node().call("getDataNodeHeartBeat", heartbeatTimestamp=1, **asked)
        assert (beat.regionDeviceNumMap, beat.regionTimeSeriesNumMap) == ({schema: 2}, {schema: 3})

        cluster.node().call("setSpaceQuota", database=["public"], spaceLimit=T.TSpaceQuota(diskSize=0))
        cluster.sql("INSERT INTO t VALUES (3)")
        assert rows(cluster) == [1, 3]


def check_throttle(cluster: Cluster) -> None:
    group, bodies = region(cluster), [piece(cluster, "b", number, 5) for number in range(1, 9)]
    with checking("setThrottleQuota"):
        for kind, code in (("REQUEST_NUMBER", 1701), ("REQUEST_SIZE", 1702), ("WRITE_NUMBER", 1704), ("WRITE_SIZE", 1705)):
            throttle(cluster, "quern", **{kind: 1})
            stage(cluster, bodies.pop(), "b", group)
            assert "quota" in stage(cluster, bodies.pop(), "b", group, want=code)
            throttle(cluster, "quern", **{kind: 0})
        assert cluster.node().call("sendLoadCommand", commandType=COMMIT, uuid="b").accepted
        assert rows(cluster) == [1, 3, 5, 5, 5, 5]
        throttle(cluster, "absent", want=301, READ_NUMBER=1)

        cluster.sql("CREATE USER ann")
        limits = T.TThrottleQuota({T.ThrottleType.READ_SIZE: T.TTimedQuota(1500, 7)}, memLimit=64 << 20, cpuLimit=2)
        cluster.node().call("setThrottleQuota", userName="ann", throttleQuota=limits)
        cluster.restart()
        kept = cluster.sql("SELECT quota, allowed, period_ms FROM system.quotas WHERE user_name = 'ann'")
        assert kept == [("read_bytes", 7, 1500), ("memory", 64 << 20, None), ("threads", 2, None)]


def check_every_door(cluster: Cluster) -> None:
    throttle(cluster, "quern", READ_NUMBER=1)
    cluster.sql("SELECT 1")
    assert '"reads"' in cluster.refuses(OVER_QUOTA, "SELECT 1")
    flight = [os.environ["QUERN_BIN"], "sql", "--connect", cluster.coordinator["flight"], "-c", "SELECT 1"]
    complaint = subprocess.run(flight, check=False, capture_output=True, text=True).stderr
    assert OVER_QUOTA in complaint
    assert '"reads"' in complaint
    request = urllib.request.Request(f"http://{cluster.coordinator['http']}/api/sql", b'{"sql": "SELECT 1"}', {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        assert json.load(reply)["error"]["sqlstate"] == OVER_QUOTA
    cluster.sql("INSERT INTO t VALUES (9); CALL set_throttle_quota('quern', reads => 0)")
    assert rows(cluster)[-1] == 9
