"""Regions that this client makes, migrates and routes, on workers that have no coordinator."""

from typing import Any

from harness import DATA_REGION, SCHEMA_REGION, Cluster, T, checking, eventually
from loner import Loner
from protobuf import encode

WORKERS = 1
PIECE_BYTES = 100_000


def heartbeat(worker: Loner) -> Any:
    return worker.call(
        "getDataNodeHeartBeat",
        heartbeatTimestamp=1, needJudgeLeader=True, needSamplingLoad=False, schemaQuotaCount=0, dataRegionIds=[5],
    )  # fmt: skip


def leads(worker: Loner, region: Any) -> bool | None:
    """Return None if the worker has no replica of the region."""
    return {(each.type, each.id): it for each, it in heartbeat(worker).judgedLeaders.items()}.get((region.type, region.id))


def disk(worker: Loner) -> int:
    return int(heartbeat(worker).regionDisk.get(5, 0))


def stage(worker: Loner, region: Any, number: int) -> None:
    body = encode({1: 1, 2: "a", 3: number, 4: region.id, 5: 1, 6: {1: 1, 2: bytes(PIECE_BYTES)}})
    (response,) = worker.call("sendBatchPlanNode", requests=[T.TSendSinglePlanNodeReq(T.TPlanNode(body), region)]).responses
    assert response.accepted, response


def check_the_life_of_a_region(cluster: Cluster) -> None:
    data, schema = T.TConsensusGroupId(DATA_REGION, 5), T.TConsensusGroupId(SCHEMA_REGION, 6)
    with (
        Loner(cluster.folder / "old", 11, f"--data-dir={cluster.folder}/old/data") as old,
        Loner(cluster.folder / "new", 12, f"--data-dir={cluster.folder}/new/data") as new,
    ):
        with checking("createDataRegion", "createSchemaRegion"):
            for method, region in (("createDataRegion", data), ("createSchemaRegion", schema)):
                assert leads(old, region) is None
                old.call(method, regionReplicaSet=T.TRegionReplicaSet(region, [old.location()]), storageGroup="root.s")
                eventually(lambda region=region: leads(old, region))
            old.call("createSchemaRegion", regionReplicaSet=T.TRegionReplicaSet(data, []), storageGroup="root.s", want=901)
            stage(old, data, 1)
            assert disk(old) > PIECE_BYTES

        with checking("createNewRegionPeer", "addRegionPeer"):
            new.call("createNewRegionPeer", regionId=data, regionLocations=[old.location(), new.location()], storageGroup="root.s")
            assert leads(new, data) is False
            assert disk(new) < PIECE_BYTES
            old.call("addRegionPeer", regionId=data, destNode=new.location())
            eventually(lambda: disk(new) > PIECE_BYTES)

        with checking("changeRegionLeader"):
            # It is refused until the peer has its vote.
            eventually(lambda: new.call("changeRegionLeader", regionId=data, newLeaderNode=new.location(), want=None).code == 200)
            eventually(lambda: leads(new, data) and not leads(old, data))

        with checking("updateRegionCache", "invalidatePartitionCache"):
            old.restart()
            new.restart()
            routes = {data: T.TRegionReplicaSet(data, [old.location(), new.location()])}
            for worker in (old, new):
                assert leads(worker, data) is False
            for worker in (old, new):
                worker.call("updateRegionCache", timestamp=10, regionRouteMap=routes)
            eventually(lambda: leads(old, data) or leads(new, data))
            stage(old, data, 2)
            eventually(lambda: disk(new) > 2 * PIECE_BYTES)
            new.call("updateRegionCache", timestamp=9, regionRouteMap=routes, want=903)
            new.call("invalidatePartitionCache", storageGroup=True, fullPath="root.s")
            new.call("updateRegionCache", timestamp=9, regionRouteMap=routes)

        with checking("removeRegionPeer", "deleteOldRegionPeer"):
            new.call("changeRegionLeader", regionId=data, newLeaderNode=new.location())
            eventually(lambda: new.call("removeRegionPeer", regionId=data, destNode=old.location(), want=None).code == 200)
            assert disk(old) > PIECE_BYTES
            old.call("deleteOldRegionPeer", regionId=data, destNode=old.location())
            assert leads(old, data) is None
            stage(new, data, 3)  # which two voters could not take, with one gone
            assert disk(new) > 3 * PIECE_BYTES

        with checking("deleteRegion"):
            assert list(new.folder.rglob("5.log"))
            new.call("deleteRegion", data)
            assert leads(new, data) is None
            assert not list(cluster.folder.rglob("5.log"))
