"""Drive a real worker with structs generated from StarRocks's own MVMaintenance.thrift.

Usage: run MVMaintenance.thrift

Our starrocks.thrift stands in for the files that it includes. The cluster is that of ../iotdb/harness.py.
"""

import importlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import harness
import protobuf
from thrift.protocol import TBinaryProtocol
from thrift.Thrift import TType
from thrift.transport import TSocket, TTransport

IDL = Path(__file__).resolve().parents[3] / "idl"
# The field of a Node that is a Send, and the exchange of a result.
SEND, RESULT = 28, 1
OK, NOT_IMPLEMENTED_ERROR, NOT_FOUND, INVALID_ARGUMENT, ILLEGAL_STATE, ABORTED = 0, 3, 31, 33, 37, 39


def generate(upstream: Path, folder: Path) -> None:
    text = re.sub(r"^include .*", "", upstream.read_text(), flags=re.MULTILINE)
    text = re.sub(r"\b(AgentService|PlanNodes|Types|InternalService)\.", "starrocks.", text)
    (folder / "upstream.thrift").write_text(f'include "starrocks.thrift"\n{text}')
    for file in (folder / "upstream.thrift", IDL / "maintenance.thrift"):
        subprocess.run(["thrift", "-nowarn", "-r", "-I", IDL, "-out", folder, "--gen", "py", file], check=True)
    sys.path.insert(0, str(folder))


def shape(spec: Any) -> Any:
    """Return a thrift_spec with its structs by name, and without the fields from 100."""
    if isinstance(spec, list):
        return spec[0].__name__
    return tuple(shape(each) for each in spec) if isinstance(spec, tuple) else spec


def check_structs(theirs: Any) -> None:
    ours = importlib.import_module("quern.maintenance.ttypes")
    names = [name for name in vars(theirs) if name.startswith("TMV")]
    assert "TMVMaintenanceTasks" in names
    for name in names:
        want, got = ([shape(f) for f in getattr(each, name).thrift_spec[:100] if f] for each in (theirs, ours))
        assert got == want, (name, got, want)
    assert ours.MVTaskType._NAMES_TO_VALUES == theirs.MVTaskType._NAMES_TO_VALUES
    print(f"ok all {len(names)} structs have upstream's fields")


class WithPlan:
    """An upstream TMVStartEpochTask that writes field 100 before its own."""

    def __init__(self, task: Any, instance: bytes) -> None:
        self.task, self.instance = task, instance

    def write(self, protocol: Any) -> None:
        protocol.writeFieldBegin("instances", TType.LIST, 100)
        protocol.writeListBegin(TType.STRING, 1)
        protocol.writeBinary(self.instance)
        self.task.write(protocol)


def endless(query: str, exchange: str) -> bytes:
    """Return an instance that sends a series to a reader, on the same worker, that never comes."""
    series = {1: 2, 12: {1: {1: 1, 2: "n", 3: {1: 4}}, 2: 2, 3: 1 << 60, 4: 2}}
    send = {1: 1, 2: [series], SEND: {1: RESULT}}
    reader = {1: RESULT, 2: [{1: -1, 3: exchange}]}
    return protobuf.encode({1: 1, 2: {1: query}, 3: 1, 4: {1: [send]}, 10: exchange, 11: [reader]})


def check_tasks(theirs: Any, cluster: harness.Cluster) -> None:
    shared, kind, worker = importlib.import_module("quern.starrocks.ttypes"), theirs.MVTaskType, cluster.workers[0]
    shared.TUniqueId.__hash__ = lambda key: hash((key.hi, key.lo))
    host, port = worker["views"].rsplit(":", 1)
    transport = TTransport.TFramedTransport(TSocket.TSocket(host, int(port)))
    transport.open()
    client = importlib.import_module("quern.maintenance.QuernViewService").Client(TBinaryProtocol.TBinaryProtocol(transport))

    def submit(want: int, task_type: int | None, **member: object) -> None:
        task = theirs.TMVMaintenanceTasks(0, task_type, mv_name="v", mv_id=7, query_id=shared.TUniqueId(1, 2), **member)
        status = client.submitMVMaintenanceTask(task).status
        assert status.status_code == want, (member, status)

    def start(want: int, txn: int, ranges: object = None) -> None:
        task = theirs.TMVStartEpochTask(theirs.TMVEpoch(txn, txn, 0), ranges, 1000, 100_000)
        submit(want, kind.START_EPOCH, start_epoch=WithPlan(task, endless(f"outside{txn}", worker["exchange"])))

    def commit(want: int, txn: int) -> None:
        task = theirs.TMVCommitEpochTask(None, [shared.TPartitionVersionInfo(1, 5, 0)], txn, 0)
        submit(want, kind.COMMIT_EPOCH, commit_epoch=task)

    def await_instances(count: int) -> None:
        harness.eventually(lambda: cluster.value("SELECT instances FROM system.workers") == count)

    start(NOT_FOUND, 1)
    plans = theirs.TMVMaintenanceStartTask([shared.TExecPlanFragmentParams(0)])
    submit(NOT_IMPLEMENTED_ERROR, kind.START_MAINTENANCE, start_maintenance=plans)
    for _ in range(2):
        submit(OK, kind.START_MAINTENANCE, start_maintenance=theirs.TMVMaintenanceStartTask())
        start(OK, 1)
    await_instances(1)
    commit(ILLEGAL_STATE, 1)
    submit(OK, None, abort_epoch=theirs.TMVAbortEpochTask(theirs.TMVEpoch(1)))
    await_instances(0)
    start(ABORTED, 1)
    commit(OK, 3)
    start(ABORTED, 2)
    feed = shared.TScanRange(shared.TBinlogScanRange("public", 1, 1, 1, shared.TBinlogOffset(1, 6, 0)))
    start(INVALID_ARGUMENT, 4, {shared.TUniqueId(0, 0): {2: [feed]}})
    submit(INVALID_ARGUMENT, kind.REPORT_EPOCH, report_epoch=theirs.TMVReportEpochTask(theirs.TMVEpoch(4)))
    start(OK, 4)
    await_instances(1)
    submit(OK, kind.STOP_MAINTENANCE, stop_maintenance=theirs.TMVMaintenanceStopTask())
    await_instances(0)
    start(ABORTED, 5)
    transport.close()
    print("ok a worker takes upstream's tasks")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        generate(Path(sys.argv[1]), folder)
        theirs = importlib.import_module("upstream.ttypes")
        check_structs(theirs)
        with harness.Cluster(folder / "cluster", 1, []) as cluster:
            check_tasks(theirs, cluster)


if __name__ == "__main__":
    main()
