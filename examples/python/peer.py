"""Calls a Skein service with envelopes, using only pyzmq and msgpack."""

import sys

import msgpack
import zmq


def call(sock, order):
    # An envelope is [version, header, properties, kind, body].
    sock.send(msgpack.packb([1, {"timeout": 10_000}, {"region": "eu"}, "object", order]))
    _version, header, properties, _kind, body = msgpack.unpackb(sock.recv())
    if "error" in header:
        return f"error: {header['error']}"
    return f"{body['cents']} cents in {properties['currency']}"


with zmq.Context() as context, context.socket(zmq.REQ) as sock:
    sock.rcvtimeo, sock.linger = 10_000, 0
    sock.connect(sys.argv[1])
    print(call(sock, {"item": "tea", "count": 3}))
    print(call(sock, {"item": "soup", "count": 1}))
