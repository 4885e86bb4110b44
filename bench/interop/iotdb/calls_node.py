"""The calls that ask after a worker, and set its state."""

import os
import subprocess

from harness import Cluster, T, checking, eventually
from loner import Loner, endpoint

WORKERS = 1


def check_status(cluster: Cluster) -> None:
    def status() -> str:
        beat = cluster.node().call(
            "getDataNodeHeartBeat", heartbeatTimestamp=7, needJudgeLeader=True, needSamplingLoad=True, schemaQuotaCount=0
        )
        assert beat.heartbeatTimestamp == 7
        return str(beat.status)

    with checking("getDataNodeHeartBeat", "setSystemStatus"):
        for wanted in ("ReadOnly", "Running"):
            cluster.node().call("setSystemStatus", wanted)
            assert status() == wanted
            eventually(lambda wanted=wanted: cluster.value("SELECT mode FROM system.workers") == wanted)
        cluster.node().call("setSystemStatus", "Asleep", want=301)


def check_clearing_the_cache(cluster: Cluster) -> None:
    cluster.sql(f"COPY (SELECT n * n AS n FROM generate_series(1, 100000::bigint) g(n)) TO '{cluster.files}/t.parquet'")
    query = f"SELECT sum(n / 3) FROM read_parquet('{cluster.files}/t.parquet')"

    def bytes_read() -> int:
        cluster.sql(query)
        return int(cluster.value("SELECT bytes_read FROM system.queries WHERE query = %s ORDER BY started_at DESC LIMIT 1", query))

    with checking("clearCache"):
        cold = bytes_read()
        eventually(lambda: bytes_read() < cold / 2)
        cluster.node().call("clearCache")
        assert bytes_read() > cold / 2


def check_forgetting_logins(cluster: Cluster) -> None:
    cluster.sql("CREATE USER ann PASSWORD 'hers'")
    command = [os.environ["QUERN_BIN"], "sql", "--format=json", f"--connect={cluster.coordinator['flight']}", "--user=ann"]
    environment = os.environ | {"QUERN_PASSWORD": "hers"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True) as shell:

        def refusals_after_a_query() -> int:
            """The shell logs in again when its token is refused."""
            assert shell.stdin and shell.stdout
            print("SELECT current_user;", file=shell.stdin, flush=True)
            assert any("ann" in line for line in shell.stdout)
            return cluster.log().count("unknown token")

        with checking("invalidatePermissionCache"):
            assert refusals_after_a_query() == 0
            cluster.node().call("invalidatePermissionCache", username="quern", roleName="")
            assert refusals_after_a_query() == 0
            cluster.node().call("invalidatePermissionCache", username="ann", roleName="")
            assert refusals_after_a_query() == 1


def check_a_worker_that_comes_and_goes(cluster: Cluster) -> None:
    config = cluster.folder / "config.yaml"
    config.write_text("log-level: error\n")
    with Loner(cluster.folder / "loner", 0, f"--config={config}") as loner:

        def join() -> None:
            control = endpoint(cluster.coordinator["control"])
            loner.call("updateConfigNodeGroup", configNodeLocations=[T.TConfigNodeLocation(0, control, control)])

        def has_joined() -> bool:
            return loner.ports["datanode"] in cluster.column("SELECT datanode FROM system.workers")

        with checking("updateConfigNodeGroup"):
            loner.call("updateConfigNodeGroup", configNodeLocations=[], want=301)
            assert not has_joined()
            join()
            eventually(has_joined)
        with checking("loadConfiguration"):
            assert "addresses have changed" not in loner.log()
            config.write_text("log-level: loud\n")
            loner.call("loadConfiguration", want=301)
            config.write_text("log-level: info\n")
            loner.call("loadConfiguration")
            join()
            assert "addresses have changed" in loner.log()
        with checking("stopDataNode"):
            loner.call("stopDataNode")
            assert loner.process.wait(20) == 0
            eventually(lambda: not has_joined())
