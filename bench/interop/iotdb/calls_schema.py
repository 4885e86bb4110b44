"""The calls on schemas, templates and views, whose bodies idl/schema.proto defines."""

from typing import Any

from harness import DATA_REGION, OK, SCHEMA_REGION, Cluster, T, checking, eventually
from protobuf import decode, encode
from thrift.Thrift import TApplicationException

# One more than a region has replicas, so that some calls are passed on.
WORKERS = 4
BARRED = "55Q10"
SET, UNSET, PENDING, COMMIT, EXTEND = range(5)


def tree(*patterns: str) -> bytes:
    return encode({1: 1, 2: list(patterns)})


def fetch(cluster: Cluster, *patterns: str, prefix: bool = False, worker: int = 0) -> dict[str, str]:
    """Return the type of each matching series, by schema.device.series."""
    reply = cluster.node(worker).call("fetchSchema", serializedPathPatternTree=tree(*patterns), isPrefixMatchPath=prefix)
    found = {}
    for device in map(decode, decode(reply.serializedSchemaTree)[2]):
        for series in map(decode, device[5]):
            found[b".".join([device[2][0], device[3][0], series[1][0]]).decode()] = series[2][0].decode()
    return found


def in_schema(cluster: Cluster, method: str, schema: str = "plant", want: int = OK, **fields: object) -> Any:
    return cluster.node().call(method, schemaRegionIdList=cluster.regions(schema, SCHEMA_REGION), want=want, **fields)


def step(cluster: Cluster, method: str, *patterns: str) -> int:
    """Take a step of a drop, and return its count."""
    return int(in_schema(cluster, method, pathPatternTree=tree(*patterns)).message)


def delete_data(cluster: Cluster, *patterns: str) -> None:
    regions = cluster.regions("plant", DATA_REGION)
    cluster.node().call("deleteDataForDeleteSchema", dataRegionIdList=regions, pathPatternTree=tree(*patterns))


def black_list(cluster: Cluster) -> list[str]:
    reply = in_schema(cluster, "fetchSchemaBlackList", pathPatternTree=tree("root.**"))
    return [path.decode() for path in decode(reply.pathPatternTree)[2]]


def columns(cluster: Cluster, table: str) -> list[str]:
    return cluster.column("SELECT column_name FROM information_schema.columns WHERE table_name = %s ORDER BY ordinal_position", table)


def check_patterns(cluster: Cluster) -> None:
    cluster.sql("CREATE SCHEMA plant")
    cluster.sql("CREATE SCHEMA shown")
    for device in ("d1", "d2", '"odd.one"'):
        cluster.sql(f"CREATE TABLE plant.{device} (at timestamptz, temp float8, speed int)")
        cluster.sql(f"INSERT INTO plant.{device} VALUES (now(), 20.5, 3)")
    cluster.sql("CREATE VIEW shown.hot AS SELECT at, temp FROM plant.d2")
    with checking("fetchSchema"):
        assert fetch(cluster, "root.plant.d1.*") == {"plant.d1.temp": "double precision", "plant.d1.speed": "integer"}
        assert list(fetch(cluster, "root.plant.`odd.one`.s*")) == ["plant.odd.one.speed"]
        assert not fetch(cluster, "root.plant.d1")
        assert len(fetch(cluster, "root.plant.d1", prefix=True)) == 2
        for worker, (pattern, count) in enumerate([("root.**", 7), ("root.**.temp", 4), ("root.*.d*.*", 4), ("root.plant.**", 6)]):
            in_sql = cluster.column("SELECT concat_ws('.', schema_name, table_name, column_name) FROM match_series(%s)", pattern)
            assert sorted(fetch(cluster, pattern, worker=worker)) == sorted(in_sql)
            assert len(in_sql) == count
        for worker in range(WORKERS):  # each sees a change at once, whatever it had cached
            assert f"plant.d1.new{worker}" not in fetch(cluster, "root.plant.d1.*", worker=worker)
            cluster.sql(f"ALTER TABLE plant.d1 ADD new{worker} int")
            assert f"plant.d1.new{worker}" in fetch(cluster, "root.plant.d1.*", worker=worker)
            cluster.sql(f"ALTER TABLE plant.d1 DROP new{worker}")
    with checking("checkTimeSeriesExistence"):
        assert in_schema(cluster, "checkTimeSeriesExistence", patternTree=tree("root.**.speed")).exists
        assert not in_schema(cluster, "checkTimeSeriesExistence", "shown", patternTree=tree("root.**.speed")).exists


def check_bad_input(cluster: Cluster) -> None:
    for path in ("plant.d1", "root..d1", "root.plant.`d1", "root.plant.d1,root.plant.d2"):
        in_schema(cluster, "checkTimeSeriesExistence", patternTree=tree(path), want=509)
        in_schema(cluster, "constructSchemaBlackList", pathPatternTree=tree(path), want=509)
    in_schema(cluster, "deleteTimeSeries", pathPatternTree=encode({1: 2}), want=303)
    try:
        fetch(cluster, "root.a b")
    except TApplicationException as error:
        assert "509" in str(error), error
    else:
        raise AssertionError("fetchSchema took an illegal path")
    regions = [*cluster.regions("plant", SCHEMA_REGION), T.TConsensusGroupId(SCHEMA_REGION, 999)]
    status = cluster.node().call("rollbackSchemaBlackList", schemaRegionIdList=regions, pathPatternTree=tree("root.**"), want=302)
    assert [each.code for each in status.subStatus] == [OK, 2206]
    status = in_schema(cluster, "constructSchemaBlackList", pathPatternTree=tree("root.plant.*.temp"), want=302)
    assert "view shown.hot depends" in status.message, status
    assert cluster.value("SELECT temp FROM plant.d1") == 20.5


def check_invalidations(cluster: Cluster) -> None:
    def revision() -> int:
        return int(cluster.sql("CALL sync_schema('root.plant.*')")[0][2])

    eventually(lambda: not black_list(cluster))
    with checking("invalidateSchemaCache", "invalidateMatchedSchemaCache"):
        first, series = revision(), fetch(cluster, "root.**")
        assert revision() == first
        cluster.node().call("invalidateSchemaCache", storageGroup=True, fullPath="root.plant")
        second = revision()
        cluster.node().call("invalidateMatchedSchemaCache", pathPatternTree=tree("root.plant.d1.*"))
        assert first < second < revision()
        assert fetch(cluster, "root.**") == series
        cluster.node().call("invalidateSchemaCache", storageGroup=True, fullPath="plant", want=509)


def check_dropping_series(cluster: Cluster) -> None:
    with checking("constructSchemaBlackList", "fetchSchemaBlackList", "rollbackSchemaBlackList"):
        assert step(cluster, "constructSchemaBlackList", "root.plant.d*.speed") == 2
        assert black_list(cluster) == ["root.plant.d1.speed", "root.plant.d2.speed"]
        assert list(fetch(cluster, "root.plant.d1.*")) == ["plant.d1.temp"]
        cluster.refuses(BARRED, "SELECT speed FROM plant.d1")
        cluster.refuses(BARRED, "INSERT INTO plant.d1 VALUES (now(), 1, 1)")
        assert cluster.value("SELECT temp FROM plant.d1") == 20.5
        assert step(cluster, "rollbackSchemaBlackList", "root.plant.d2.*") == 1
        assert cluster.value("SELECT speed FROM plant.d2") == 3
    with checking("deleteDataForDeleteSchema", "deleteTimeSeries"):
        delete_data(cluster, "root.plant.*.speed")
        assert columns(cluster, "d1") == ["at", "temp"]
        assert columns(cluster, "d2") == ["at", "temp", "speed"]
        assert black_list(cluster) == ["root.plant.d1.speed"]
        assert cluster.sql("SELECT path, state FROM system.black_list") == [("root.plant.d1.speed", "dropped")]
        assert step(cluster, "deleteTimeSeries", "root.plant.*.speed") == 1
        assert not black_list(cluster)
        assert not cluster.sql("SELECT path FROM system.black_list")
        # A device goes with its last series.
        assert step(cluster, "constructSchemaBlackList", "root.plant.d1.**") == 1
        cluster.refuses(BARRED, "SELECT count(*) FROM plant.d1")
        assert step(cluster, "deleteTimeSeries", "root.plant.d1.**") == 1
        cluster.refuses("42P01", "SELECT count(*) FROM plant.d1")


def check_templates(cluster: Cluster) -> None:
    def update(action: int, devices: list[str], want: int = OK, **added: str) -> None:
        info = {1: 1, 3: "root.plant.meter", 4: [{1: name, 2: kind} for name, kind in added.items()], 5: [f"root.plant.{d}" for d in devices]}
        cluster.node().call("updateTemplate", type=action, templateInfo=encode(info), want=want)

    def typed() -> list[str]:
        return cluster.column("SELECT relname FROM pg_class WHERE reloftype <> 0 ORDER BY 1")

    def on_templates(method: str, pattern: str) -> int:
        return int(in_schema(cluster, method, templateSetInfo={pattern: [oid]}).message)

    with checking("updateTemplate"):
        update(SET, ["m1"], want=512)
        update(PENDING, ["m1"], want=303, at="int); DROP SCHEMA plant CASCADE; --")
        update(PENDING, ["m1", "m2"], at="timestamptz", volts="FLOAT")
        update(PENDING, ["d2"], want=503)
        assert not typed()
        update(COMMIT, ["m1", "m2"])
        update(SET, ["m2", "m3", "m4"])
        update(EXTEND, [], volts="FLOAT", amps="INT64")
        update(UNSET, ["m4"])
        assert typed() == ["m1", "m2", "m3"]
        assert columns(cluster, "m3") == ["at", "volts", "amps"]
        assert fetch(cluster, "root.plant.m1.*") == {"plant.m1.volts": "real", "plant.m1.amps": "bigint"}
    oid = cluster.value("SELECT oid FROM pg_type WHERE typname = 'meter'")
    cluster.sql("CREATE TABLE plant.other OF plant.meter")
    cluster.sql("INSERT INTO plant.m2 VALUES (now(), 230, 2)")
    with checking("countPathsUsingTemplate"):
        for pattern, count in (("root.**", 4), ("root.plant.m*", 3)):
            assert in_schema(cluster, "countPathsUsingTemplate", templateId=oid, patternTree=tree(pattern)).count == count
    with checking("constructSchemaBlackListWithTemplate", "rollbackSchemaBlackListWithTemplate", "deactivateTemplate"):
        assert on_templates("constructSchemaBlackListWithTemplate", "root.plant.m*") == 3
        cluster.refuses(BARRED, "SELECT amps FROM plant.m2")
        assert on_templates("rollbackSchemaBlackListWithTemplate", "root.plant.m2") == 1
        delete_data(cluster, "root.plant.m1.volts", "root.plant.m1.amps")
        assert typed() == ["m2", "m3", "other"]
        assert on_templates("deactivateTemplate", "root.**") == 2
        assert typed() == ["m2", "other"]
        assert cluster.value("SELECT amps FROM plant.m2") == 2
        assert not black_list(cluster)


def check_views(cluster: Cluster) -> None:
    def alter(path: str, sql: str, want: int = OK) -> Any:
        return in_schema(cluster, "alterView", viewBinaryList=[encode({1: 1, 2: {1: path, 2: sql}})], want=want)

    cluster.sql("CREATE VIEW plant.v AS SELECT temp FROM plant.d2")
    with checking("alterView"):
        alter("root.plant.v", "SELECT speed * 2 AS twice FROM d2")
        assert cluster.value("SELECT twice FROM plant.v") == 6
        assert fetch(cluster, "root.plant.v.*") == {"plant.v.twice": "integer"}
        assert alter("root.plant.missing", "SELECT 1", 302).subStatus[0].code == 508
        assert alter("root.plant.v", "SELECT 1; DROP TABLE d2", 302).subStatus[0].code == 700
    with checking("constructViewSchemaBlackList", "rollbackViewSchemaBlackList", "deleteViewSchema"):
        assert step(cluster, "constructViewSchemaBlackList", "root.**") == 1
        cluster.refuses(BARRED, "TABLE plant.v")
        assert alter("root.plant.v", "SELECT 1", 302).subStatus[0].code == 504
        assert step(cluster, "rollbackViewSchemaBlackList", "root.plant.v") == 1
        assert step(cluster, "deleteViewSchema", "root.plant.v") == 0
        assert cluster.value("TABLE plant.v") == 6
        assert step(cluster, "constructViewSchemaBlackList", "root.plant.v.twice") == 1
        assert step(cluster, "deleteViewSchema", "root.plant.v") == 1
        cluster.refuses("42P01", "TABLE plant.v")
        assert cluster.value("SELECT speed FROM plant.d2") == 3


def check_a_restart_ends_every_drop(cluster: Cluster) -> None:
    assert step(cluster, "constructSchemaBlackList", "root.plant.*.speed") == 2
    delete_data(cluster, "root.plant.d2.speed")
    cluster.restart()
    assert cluster.value('SELECT speed FROM plant."odd.one"') == 3
    assert columns(cluster, "d2") == ["at", "temp"]
    eventually(lambda: not black_list(cluster))
    assert list(fetch(cluster, "root.**.speed")) == ["plant.odd.one.speed"]
