"""A client of a Skein node, in pyzmq and msgpack alone: see docs/protocol.md.

    python3 queue_client.py tcp://127.0.0.1:7400 queue:orders "some text"

sends the text, and then receives, prints and acknowledges one message.
"""

import sys
import uuid

import msgpack
import zmq


def tell(link, kind, payloads=(), **fields):
    control = [1, {"type": kind}, {}, "object", fields]
    link.send_multipart([msgpack.packb(part) for part in (control, *payloads)])


def expect(link, wanted):
    """Returns the fields and payloads of the next operation of one kind."""
    while True:
        control, *payloads = map(msgpack.unpackb, link.recv_multipart())
        kind, fields = control[1]["type"], control[4]
        if "error" in fields:
            sys.exit(fields["error"]["text"])
        if kind == wanted:
            return fields, payloads


def main(endpoint, destination, text):
    link = zmq.Context.instance().socket(zmq.DEALER)
    link.rcvtimeo = 10_000
    link.connect(endpoint)
    me = uuid.uuid4().hex
    tell(link, "hello", greeting={"version": 1, "node": me, "epoch": me})
    expect(link, "hello")
    tell(link, "homes")  # of nothing

    message = [1, {"destination": destination, "persistent": True}, {}, "text", text]
    tell(link, "send", [message], stream=me, seq=1)
    expect(link, "confirm")
    tell(link, "forget", stream=me)

    tell(link, "attach", id=1, consumer=1, destination=destination, credit=1)
    delivery, (message,) = expect(link, "deliver")
    tags = [delivery["attempts"][0]["tag"]]
    tell(link, "start", consumer=1, tags=tags)
    print(message[4])
    tell(link, "ack", id=2, consumer=1, tags=tags)
    expect(link, "reply")


if __name__ == "__main__":
    main(*sys.argv[1:])
