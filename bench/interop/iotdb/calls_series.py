"""Retention and continuous queries."""

import struct
from typing import Any

from harness import DATA_REGION, OK, Cluster, T, checking, eventually
from protobuf import encode

WORKERS = 2
HOUR, FOR_EVER = 3_600_000, (1 << 63) - 1
HOURLY = "INSERT INTO plant.hourly SELECT time_bucket('1 hour') AS hour, sum(x) FROM plant.old GROUP BY hour"


def set_ttl(cluster: Cluster, path: str, millis: int, want: int = OK) -> None:
    cluster.node().call("setTTL", storageGroupPathPattern=[path], TTL=millis, want=want)


def load_the_epoch(cluster: Cluster) -> Any:
    """Stage a row of recent.readings whose time is in 1970."""
    (region, *_), table = (
        cluster.regions("recent", DATA_REGION),
        cluster.value("SELECT oid::bigint FROM pg_class WHERE relname = 'readings'"),
    )
    body = encode(
        {
            1: 1,
            2: "load",
            3: 1,
            4: region.id,
            5: table - (1 << 30),
            6: {1: 1, 2: struct.pack("<4bq", 1, 1, 8, 8, 0)},
        }
    )
    (response,) = (
        cluster.node()
        .call(
            "sendBatchPlanNode",
            requests=[T.TSendSinglePlanNodeReq(T.TPlanNode(body), region)],
        )
        .responses
    )
    return response


def check_retention(cluster: Cluster) -> None:
    def stored_bytes() -> int:
        return int(
            cluster.value("SELECT coalesce(sum(bytes), 0) FROM system.containers")
        )

    cluster.sql("""
        CREATE SCHEMA recent;
        CREATE TABLE recent.readings AS SELECT now() - n * interval '1 hour' AS time FROM generate_series(0, 9999) n;
        CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM recent.readings;
        CALL flush()""")
    before = stored_bytes()
    with checking("setTTL"):
        set_ttl(cluster, "root.recent", 10 * HOUR)
        assert cluster.value("SELECT count(*) FROM recent.readings") == 10
        cluster.refuses(
            "23514", "INSERT INTO recent.readings VALUES (now() - interval '11 hours')"
        )
        assert load_the_epoch(cluster).status.code == 607
        eventually(lambda: cluster.value("TABLE total") == 10)
        eventually(lambda: stored_bytes() < before / 2)

        set_ttl(cluster, "root.recent.readings", 3 * HOUR)
        assert cluster.value("SELECT count(*) FROM recent.readings") == 3
        for path in ("root.recent.readings", "root.recent"):
            set_ttl(cluster, path, FOR_EVER)
        cluster.sql(
            "INSERT INTO recent.readings VALUES ('1999-01-01'); REFRESH MATERIALIZED VIEW total"
        )
        assert cluster.sql("SELECT count(*), (TABLE total) FROM recent.readings") == [
            (4, 4)
        ]

    for path, millis, code in (
        ("root.recent", 0, 303),
        ("root.recent", -5, 303),
        ("root.`no'such`", HOUR, 500),
        ("recent", HOUR, 509),
        ("root.*", HOUR, 509),
    ):
        set_ttl(cluster, path, millis, code)
    assert cluster.sql("TABLE system.retention") == []


def check_one_window(cluster: Cluster) -> None:
    def run(want: int = OK, **changes: object) -> None:
        fields = {
            "queryBody": HOURLY,
            "startTime": HOUR,
            "endTime": 3 * HOUR,
            "timeout": 60_000,
            "zoneId": "UTC",
            "cqId": "x",
            "username": "quern",
        }
        cluster.node(1).call("executeCQ", want=want, **fields | changes)

    def hourly() -> list[tuple[Any, ...]]:
        return cluster.sql(
            "SELECT extract(epoch FROM hour)::int / 60, total FROM plant.hourly ORDER BY 1"
        )

    cluster.sql("""
        CREATE SCHEMA plant; CREATE ROLE ann LOGIN;
        CREATE TABLE plant.old AS SELECT to_timestamp(n * 60) AS time, 1 AS x FROM generate_series(0, 299) n;
        CREATE TABLE plant.hourly (hour timestamptz, total bigint)""")
    with checking("executeCQ"):
        run()
        assert hourly() == [(60, 60), (120, 60)]
        cluster.sql("INSERT INTO plant.old VALUES (to_timestamp(3601), 5)")
        run()
        assert hourly() == [(60, 65), (120, 60)]
        run(zoneId="Asia/Kolkata", startTime=HOUR * 7 // 2, endTime=HOUR * 9 // 2)
        assert hourly() == [(60, 65), (120, 60), (210, 60)]
    run(803, username="ann")
    run(303, endTime=HOUR)
    run(303, startTime=-FOR_EVER)
    run(700, queryBody="INSERT")
    run(301, queryBody="DROP TABLE plant.old")
    assert len(hourly()) == 3


def check_a_schedule_survives_a_restart(cluster: Cluster) -> None:
    def ticks() -> int:
        return int(cluster.value("SELECT count(*) FROM ticks"))

    cluster.sql(
        "CREATE TABLE ticks (time timestamptz); CALL create_continuous_query('tick', 'INSERT INTO ticks SELECT $1', '1 second')"
    )
    eventually(ticks)
    cluster.restart()
    before = ticks()
    eventually(lambda: ticks() > before + 1)
    cluster.sql("CALL drop_continuous_query('tick')")
    ((count, distinct, seconds),) = cluster.sql(
        "SELECT count(*), count(DISTINCT time), extract(epoch FROM max(time) - min(time)) FROM ticks"
    )
    assert count == distinct == seconds + 1
    # The coordinator calls this only when a worker, given executeCQ, asks it to.
    assert (
        cluster.value(
            "SELECT count(*) FROM system.queries WHERE query LIKE 'CALL run_continuous_query%'"
        )
        > 0
    )
