"""The calls that ask after a worker, and set its state."""

from harness import Cluster, checking, eventually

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
