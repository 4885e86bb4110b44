"""The calls of programs that train models."""

import struct
from typing import Any

from harness import ML, Client, Cluster, T, checking

WORKERS = 2
START = 1_704_067_200_000
NUMBERS = {1: ">i", 2: ">q", 3: ">f", 4: ">d"}
BOOLEAN, INT64, TEXT, RUN_LENGTH = 0, 2, 5, 4


class Block:
    """A reader of one TsBlock, in the encodings that IoTDB 1.2 knows."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, size: int) -> bytes:
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self, layout: str = ">i") -> Any:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))[0]

    def bits(self, rows: int) -> list[bool]:
        packed = self.take((rows + 7) // 8)
        return [bool(packed[i // 8] & 0x80 >> i % 8) for i in range(rows)]

    def column(self, kind: int, encoding: int, rows: int) -> list[Any]:
        if encoding == RUN_LENGTH:
            return self.column(kind, self.take(1)[0], 1) * rows
        assert encoding < RUN_LENGTH
        nulls = self.bits(rows) if self.take(1)[0] else [False] * rows
        if kind == BOOLEAN:
            return [
                None if null else bit
                for null, bit in zip(nulls, self.bits(rows), strict=True)
            ]
        return [
            None
            if null
            else self.take(self.number()).decode()
            if kind == TEXT
            else self.number(NUMBERS[kind])
            for null in nulls
        ]

    def rows(self) -> list[tuple[Any, ...]]:
        kinds, count = [INT64, *self.take(self.number())], self.number()
        encodings = self.take(len(kinds))
        assert encodings[0] == 2
        columns = [
            self.column(kind, encoding, count)
            for kind, encoding in zip(kinds, encodings, strict=True)
        ]
        assert self.at == len(self.data)
        return list(zip(*columns, strict=True))


def rows_of(blocks: list[bytes]) -> list[tuple[Any, ...]]:
    return [row for block in blocks for row in Block(block).rows()]


def service(cluster: Cluster) -> Client:
    return cluster.client(cluster.coordinator["ml"], ML)


def check_series(cluster: Cluster) -> None:
    cluster.sql("""
        CREATE SCHEMA plant;
        CREATE TABLE plant.pump AS SELECT timestamptz '2024-01-01' + n * interval '2 ms' AS time, n AS turns, (n / 4.0)::real AS flow,
            nullif(n % 3, 2) = 0 AS open FROM generate_series(0, 4999) n;
        CREATE TABLE plant.valve AS SELECT timestamptz '2024-01-01' + n * interval '3 ms' AS time, 'v' || n % 2 AS state, n / 3.0::float8 AS heat
            FROM generate_series(0, 4999) n""")
    with checking("fetchTimeseries", "fetchMoreData"):
        reply = first = service(cluster).call(
            "fetchTimeseries",
            queryExpressions=[
                "root.plant.pump.*",
                "root.plant.valve.state",
                "root.**.heat",
            ],
            queryFilter=f"{START + 10},-1",
            fetchSize=3000,
        )
        assert first.columnTypeList == ["INT32", "FLOAT", "BOOLEAN", "TEXT", "DOUBLE"]
        assert [first.columnNameIndexMap[name] for name in first.columnNameList] == [
            0,
            1,
            2,
            3,
            4,
        ]
        assert first.columnNameList[4] == "root.plant.valve.heat"
        rows = rows_of(first.tsDataset)
        assert len(rows) == 3000
        while reply.hasMoreData:
            reply = service(cluster).call(
                "fetchMoreData", queryId=first.queryId, fetchSize=2500
            )
            rows += rows_of(reply.tsDataset)
        assert rows == cluster.sql("""
            SELECT (extract(epoch FROM time) * 1000)::bigint, turns, flow, open, state, heat FROM plant.pump FULL JOIN plant.valve USING (time)
            WHERE time >= '2024-01-01 00:00:00.010' ORDER BY 1""")
        assert (
            not service(cluster)
            .call("fetchMoreData", queryId=first.queryId)
            .hasMoreData
        )
    for path, code in (("plant.pump.flow", 509), ("root.plant.pump.none", 508)):
        service(cluster).call("fetchTimeseries", queryExpressions=[path], want=code)
    service(cluster).call(
        "fetchTimeseries",
        queryExpressions=["root.plant.pump.flow"],
        queryFilter="time > 5",
        want=303,
    )


def check_windows(cluster: Cluster) -> None:
    def fetch(*grid: object, want: int = 200, **more: object) -> Any:
        fields = {
            "sessionId": 1,
            "statementId": 1,
            "queryExpressions": ["root.plant.pump.turns"],
            "groupByTimeParameter": T.TGroupByTimeParameter(*grid),
        }
        return service(cluster).call("fetchWindowBatch", want=want, **fields, **more)

    def window(start: int, end: int) -> list[tuple[Any, ...]]:
        rows = "SELECT (extract(epoch FROM time) * 1000)::bigint AS ms, turns FROM plant.pump"
        return cluster.sql(
            f"SELECT * FROM ({rows}) r WHERE ms >= %s AND ms < %s ORDER BY 1",
            START + start,
            START + end,
        )

    with checking("fetchWindowBatch"):
        reply = fetch(START, START + 16_000, 6000, 4000)
        assert [rows_of(each) for each in reply.windowDataset] == [
            window(0, 6000),
            window(4000, 10_000),
            window(8000, 14_000),
            [],
        ]
        assert not reply.hasMoreData
        reply = fetch(START, START + 9001, 6000, 4000, [2, 0], fetchSize=1)
        assert [rows_of(each) for each in reply.windowDataset] == [window(8000, 9001)]
        assert reply.hasMoreData
        assert rows_of(
            service(cluster).call("fetchMoreData", queryId=reply.queryId).tsDataset
        ) == window(0, 6000)
    for bad in ((0, 1 << 62, 1, 1), (0, 10, 0, 1), (0, 10, 1, -1)):
        fetch(*bad, want=303)


def check_metrics(cluster: Cluster) -> None:
    def figures() -> list[tuple[Any, ...]]:
        return cluster.sql(
            "SELECT model, trial, extract(epoch FROM time)::int, metric, value FROM __system.model_metrics ORDER BY 1, 4"
        )

    awkward = "m' OR ''='"
    with checking("recordModelMetrics", "deleteModelMetrics"):
        cluster.node().call("deleteModelMetrics", modelId="none yet")
        for model in (awkward, "net", "net"):
            service(cluster).call(
                "recordModelMetrics",
                modelId=model,
                trialId="t1",
                metrics=["loss", "auc"],
                timestamp=7000,
                values=[0.1, 0.9],
            )
        assert figures() == [
            (model, "t1", 7, *figure)
            for model in (awkward, "net")
            for figure in (("auc", 0.9), ("loss", 0.1))
        ]
        cluster.node(1).call("deleteModelMetrics", modelId=awkward)
        assert [row[0] for row in figures()] == ["net", "net"]
    service(cluster).call(
        "recordModelMetrics",
        modelId="net",
        trialId="t1",
        metrics=["loss"],
        timestamp=0,
        values=[],
        want=303,
    )
