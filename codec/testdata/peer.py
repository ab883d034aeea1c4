"""The sample envelopes, as Python's stock msgpack sees them.

    peer.py write DIR   writes DIR/KIND.msgpack; this made the golden files
    peer.py read DIR    fails unless those files hold the samples
"""

import pathlib
import sys

import msgpack

HEADER = {
    "id": "m-1", "destination": "queue:orders", "reply_to": "queue:replies",
    "persistent": True, "priority": 0, "timestamp": 1700000000123,
    "expiration": 1700000060000, "delivery_time": 1700000001000,
    "correlation_id": "c-1", "type": "order", "redelivered": True,
    "delivery_count": 3, "routing_key": "orders.eu", "error": "no stock",
    "dead_reason": "expired", "dead_origin": "queue:new", "timeout": 1500,
}
PROPERTIES = {"bool": True, "bytes": b"\x00\xff", "float": 1.5, "int": -2**63, "string": "é"}

SAMPLES = [
    [1, HEADER, PROPERTIES, "none", None],
    [1, {}, {}, "text", "héllo"],
    [1, {}, {}, "bytes", b"\x00\x01\xff"],
    [1, {}, {}, "map", {"count": 300, "name": "bolt", "note": None}],
    [1, {}, {}, "stream", [False, -1, 2.0, "s", b""]],
    [1, {}, {}, "object", {"id": 7, "tags": ["a"], "at": msgpack.Timestamp(1700000000, 5)}],
]

mode, folder = sys.argv[1:]
for sample in SAMPLES:
    path = pathlib.Path(folder, sample[3] + ".msgpack")
    if mode == "write":
        path.write_bytes(msgpack.packb(sample))
    elif repr(got := msgpack.unpackb(path.read_bytes())) != repr(sample):  # == takes 2 for 2.0
        sys.exit(f"{path}: {got} is not {sample}")
