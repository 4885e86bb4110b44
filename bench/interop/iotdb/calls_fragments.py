"""Fragments, their cancels and the exchange, with this client as both coordinator and peer."""

import queue
import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from harness import EXCHANGE, Client, Cluster, T, checking, eventually, service
from protobuf import encode
from thrift.protocol import TBinaryProtocol
from thrift.transport import TSocket, TTransport

WORKERS = 1

# The numbers of idl/plan.proto.
SERIES, RECEIVE, SEND = 12, 14, 28
COLUMN = {1: 1, 2: "n", 3: {1: 4}}
OUTPUT, INPUT = 1, 2
ENDLESS = 1 << 50


class Peer:
    """An MPPDataExchangeService that queues the events it gets, and hands out the blocks it is given."""

    def __init__(self) -> None:
        self.events: queue.Queue[Any] = queue.Queue()
        self.blocks: list[bytes] = []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.onNewDataBlockEvent = self.onEndOfDataBlockEvent = self.events.put
        self.onAcknowledgeDataBlockEvent = self.onCloseSinkChannelEvent = lambda _: None

    def getDataBlock(self, request: Any) -> Any:
        return T.TGetDataBlockResponse(self.blocks[request.startSequenceId : request.endSequenceId])

    def accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=self.listener.accept()[:1], daemon=True).start()

    def serve(self, connection: socket.socket) -> None:
        transport = TSocket.TSocket()
        transport.setHandle(connection)
        protocol = TBinaryProtocol.TBinaryProtocol(TTransport.TFramedTransport(transport))
        with connection, suppress(TTransport.TTransportException):
            while True:
                service(EXCHANGE).Processor(self).process(protocol, protocol)


@contextmanager
def serving() -> Iterator[Peer]:
    peer = Peer()
    threading.Thread(target=peer.accept, daemon=True).start()
    with peer.listener:
        yield peer


def series(stop: int) -> dict[int, Any]:
    return {1: 2, SERIES: {1: COLUMN, 2: 2, 3: 2 * stop, 4: 2}}  # a sint64 is doubled


def start(cluster: Cluster, peer: Peer, query: str, source: dict[int, Any], fragment: int = 1) -> Any:
    """Start an instance that sends the rows of source to the peer, which also feeds its Receive."""
    instance = {
        1: 1,
        2: {1: query, 2: fragment},
        3: 1,
        4: {1: {1: 1, 2: source, SEND: {1: OUTPUT}}},
        7: {},
        10: cluster.workers[0]["exchange"],
        11: {1: OUTPUT, 2: {1: 0, 3: peer.address}},
        12: [{1: INPUT, 2: {1: 9, 3: peer.address}}] if RECEIVE in source else [],
    }
    reply = cluster.node().call("sendFragmentInstance", fragmentInstance=T.TFragmentInstance(encode(instance)))
    assert reply.accepted, reply
    return T.TFragmentInstanceId(query, fragment, "0")


def state(cluster: Cluster, instance: Any) -> str:
    return str(cluster.node().call("fetchFragmentInstanceInfo", fragmentInstanceId=instance).state)


def reaches(cluster: Cluster, instance: Any, wanted: str) -> None:
    eventually(lambda: state(cluster, instance) == wanted)


def exchange(cluster: Cluster) -> Client:
    return cluster.client(cluster.workers[0]["exchange"], EXCHANGE)


def block_of(numbers: list[int]) -> bytes:
    """Return a TsBlock of one INT64 column, as IoTDB 1.2 writes it."""
    count = len(numbers)
    return struct.pack(f">ibibbb{count}qb{count}q", 1, 2, count, 2, 2, 0, *[0] * count, 0, *numbers)


def numbers_in(block: bytes) -> list[int]:
    """Read a TsBlock of one INT64 column with no nulls, whose time column is a run."""
    header = struct.Struct(">ibibbbbqb")
    columns, kind, count, time_encoding, encoding, _, _, _, nulls = header.unpack_from(block)
    assert (columns, kind, time_encoding, encoding, nulls) == (1, 2, 4, 2, 0)
    return list(struct.unpack(f">{count}q", block[header.size :]))


def drain(cluster: Cluster, peer: Peer, instance: Any) -> list[int]:
    """Take all that an instance sends. It cannot finish until the last block is acknowledged."""
    blocks: dict[int, bytes] = {}
    last = None
    while last is None or len(blocks) <= last:
        event = peer.events.get(timeout=20)
        assert (event.sourceFragmentInstanceId, event.targetPlanNodeId) == (instance, str(OUTPUT))
        if isinstance(event, T.TEndOfDataBlockEvent):
            last = event.lastSequenceId
            continue
        first, end = event.startSequenceId, event.startSequenceId + len(event.blockSizes)
        span = {"sourceFragmentInstanceId": instance, "startSequenceId": first, "endSequenceId": end, "index": 0}
        got = exchange(cluster).call("getDataBlock", **span).tsBlocks
        assert exchange(cluster).call("getDataBlock", **span).tsBlocks == got
        assert state(cluster, instance) in ("RUNNING", "FLUSHING")
        exchange(cluster).call("onAcknowledgeDataBlockEvent", **span)
        blocks.update(enumerate(got, first))
    reaches(cluster, instance, "FINISHED")
    return sorted(number for block in blocks.values() for number in numbers_in(block))


def check_a_worker_sends(cluster: Cluster) -> None:
    calls = ("sendFragmentInstance", "fetchFragmentInstanceInfo", "getDataBlock", "onAcknowledgeDataBlockEvent")
    with serving() as peer, checking(*calls):
        assert state(cluster, T.TFragmentInstanceId("sends", 1, "0")) == "NO_SUCH_INSTANCE"
        instance = start(cluster, peer, "sends", series(700_000))
        assert drain(cluster, peer, instance) == list(range(1, 700_001))
        assert cluster.node().call("fetchFragmentInstanceInfo", fragmentInstanceId=instance).endTime > 0
        refusal = cluster.node().call("sendFragmentInstance", fragmentInstance=T.TFragmentInstance(encode({1: 2})))
        assert not refusal.accepted
        assert "version" in refusal.message


def check_a_worker_receives(cluster: Cluster) -> None:
    with serving() as peer, checking("onNewDataBlockEvent", "onEndOfDataBlockEvent"):
        peer.blocks = [block_of([5, -7]), block_of([1 << 40, 3, 4])]
        instance = start(cluster, peer, "receives", {1: 2, RECEIVE: {1: INPUT, 2: COLUMN}})
        ends = {
            "targetFragmentInstanceId": instance,
            "targetPlanNodeId": str(INPUT),
            "sourceFragmentInstanceId": T.TFragmentInstanceId("receives", 9, "0"),
        }
        sizes = [len(block) for block in peer.blocks]
        exchange(cluster).call("onNewDataBlockEvent", **ends, startSequenceId=0, blockSizes=sizes)
        assert state(cluster, instance) == "RUNNING"
        exchange(cluster).call("onEndOfDataBlockEvent", **ends, lastSequenceId=1)
        assert drain(cluster, peer, instance) == [-7, 3, 4, 5, 1 << 40]


def check_closing_a_channel(cluster: Cluster) -> None:
    with serving() as peer, checking("onCloseSinkChannelEvent"):
        instance = start(cluster, peer, "closed", series(ENDLESS))
        peer.events.get(timeout=20)
        assert state(cluster, instance) == "RUNNING"
        exchange(cluster).call("onCloseSinkChannelEvent", sourceFragmentInstanceId=instance, index=0)
        reaches(cluster, instance, "FINISHED")


def check_cancels(cluster: Cluster) -> None:
    call = cluster.node().call
    with serving() as peer, checking("cancelFragmentInstance", "cancelPlanFragment", "cancelQuery"):
        instances = [start(cluster, peer, "doomed", series(ENDLESS), fragment) for fragment in (1, 2, 3, 4)]

        def leaves(*states: str) -> None:
            eventually(lambda: tuple(state(cluster, instance) for instance in instances) == states)

        assert call("cancelFragmentInstance", fragmentInstanceId=instances[0]).cancelled
        leaves("CANCELLED", "RUNNING", "RUNNING", "RUNNING")
        assert not call("cancelPlanFragment", planFragmentId="doomed").cancelled
        assert call("cancelPlanFragment", planFragmentId="doomed.2").cancelled
        leaves("CANCELLED", "CANCELLED", "RUNNING", "RUNNING")
        assert call("cancelQuery", queryId="doomed", fragmentInstanceIds=instances[2:3], hasThrowable=False).cancelled
        leaves("CANCELLED", "CANCELLED", "FINISHED", "RUNNING")
        assert call("cancelQuery", queryId="doomed", fragmentInstanceIds=[], hasThrowable=True).cancelled
        leaves("CANCELLED", "CANCELLED", "FINISHED", "CANCELLED")
    eventually(lambda: cluster.value("SELECT instances + reserved_bytes FROM system.workers") == 0)


def check_killing_a_query(cluster: Cluster) -> None:
    outcome: queue.Queue[str | None] = queue.Queue()
    endless = f"SELECT max(n) FROM generate_series(1, {ENDLESS}) g(n) WHERE n / 7 > 0"

    def run() -> None:
        with cluster.connect() as connection:
            try:
                connection.execute(endless.encode())
            except psycopg.Error as error:
                outcome.put(error.sqlstate)

    with checking("killQueryInstance"):
        threading.Thread(target=run, daemon=True).start()
        find = "SELECT query_id FROM system.queries WHERE query = %s"
        eventually(lambda: cluster.column(find, endless))
        cluster.node().call("killQueryInstance", "no_such_query", want=714)
        eventually(lambda: cluster.node().call("killQueryInstance", cluster.value(find, endless), want=None).code == 200)
        assert outcome.get(timeout=20) == "57014"
