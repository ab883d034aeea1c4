"""A client of Skein's rpc.Server, in pyzmq and msgpack alone.

    with Client("tcp://10.0.0.1:5555", "tcp://10.0.0.2:5555") as client:
        receipt = client.call("shop.Place", {"Item": "tea"}, timeout=2)
        for price in client.server_stream("shop.Watch", "tea"):
            print(price)

docs/call-protocol.md describes the protocol. A Client is for one thread, which
may have several streams open at once.
"""

import collections
import contextlib
import itertools
import math
import time

import msgpack
import zmq
from zmq.utils.monitor import recv_monitor_message

PART_SIZE = 65_536
PART_COST = 16  # the credit that a part takes beyond its size


class Error(Exception):
    """A failed call. If unhandled, no handler ran, so it is safe to make again."""

    def __init__(self, code, message, details=None, unhandled=False):
        super().__init__(f"{code}: {message}")
        self.code, self.message = code, message
        self.details, self.unhandled = details or {}, unhandled


class Client:
    """Calls one of its servers, and moves to the next when that one leaves.

    Keyword arguments are options of the socket, such as curve_serverkey.
    Each kind of call takes these:

        timeout         seconds for the whole call; the handler shares the deadline
        metadata        a dict to send with the request
        reply_metadata  a dict to fill from the reply

    Leaving a loop over a stream cancels its call. If a variable still holds the
    generator, call its close().
    """

    def __init__(self, endpoint, *others, **socket_options):
        self._endpoints = collections.deque([endpoint, *others])
        self._socket_options = socket_options
        self._connection = None

    def call(self, method, value=None, **options):
        """Sends one value, and returns one."""
        [result] = self._run("unary", method, value, None, **options)
        return result

    def server_stream(self, method, value=None, **options):
        """Sends one value, and yields the server's items."""
        return self._run("server_stream", method, value, None, **options)

    def client_stream(self, method, items, **options):
        """Sends the items of an iterable, and returns one value."""
        [result] = self._run("client_stream", method, None, items, **options)
        return result

    def bidi_stream(self, method, items, **options):
        """Sends the items of an iterable, and yields the server's.

        The items are taken ahead of the answers, so they must not wait for one.
        """
        return self._run("bidi_stream", method, None, items, **options)

    def close(self):
        """Closes the connection, once its open streams have ended."""
        if self._connection:
            self._connection.retire()
        self._connection = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _run(self, kind, method, value, items, timeout=None, metadata=None, reply_metadata=None):
        deadline = None if timeout is None else time.monotonic() + timeout
        properties = dict(metadata or {})
        if kind != "unary":
            properties["rpc.kind"] = kind

        # The last try is at the first endpoint again, which may have a new server.
        for _ in range(len(self._endpoints) + 1):
            if not self._connection:
                self._connection = _Connection(self._endpoints[0], self._socket_options)
            call = _Call(self._connection, deadline)
            yield from call.run(method, properties, value, items)
            error = call.error
            if not (error and error.unhandled and error.code in ("unavailable", "resource_exhausted")):
                break
            self.close()
            self._endpoints.rotate(-1)

        if reply_metadata is not None:
            reply_metadata.update(call.metadata)
        if error:
            raise error
        if kind in ("unary", "client_stream"):
            yield call.result


class _Call:
    """One try of a call, on one connection."""

    def __init__(self, connection, deadline):
        self.connection, self.deadline = connection, deadline
        self.id = next(connection.ids).to_bytes(4, "big")
        self.number = None  # of the request, among the connection's messages
        self.credit = 0
        self.parts = collections.deque()  # received, and not yet consumed
        self.ended, self.result, self.error, self.metadata = False, None, None, {}

    def run(self, method, properties, value, items):
        """Yields the server's items, until the call has ended."""
        connection = self.connection
        connection.receive(0)  # the server may have left since the last call
        while not connection.ready and not connection.leaving:
            connection.receive(self.time_left())
        if connection.leaving:
            self.end(Error("unavailable", f"no server at {connection.endpoint}", unhandled=True))
            return

        header = {"type": method}
        if self.deadline is not None:
            header["timeout"] = self.time_left()
        self.number = connection.send(self.id, b"", _pack(header, properties, value))
        connection.calls[self.id] = self
        try:
            yield from self.exchange(_parts(items) if items is not None else iter(()))
        finally:
            if not self.ended:
                expired = self.deadline is not None and time.monotonic() >= self.deadline
                connection.signal("cancel", call=self.id, expired=expired)
            connection.forget(self)

    def exchange(self, outgoing):
        connection, item, uncredited = self.connection, bytearray(), 0
        while self.parts or not self.ended:
            if self.parts:
                # Credit goes back only as the loop consumes: that holds the server back.
                part, *more = self.parts.popleft()
                item += part
                uncredited += len(part) + PART_COST
                if uncredited >= PART_SIZE and not self.ended:
                    connection.signal("credit", call=self.id, bytes=uncredited)
                    uncredited = 0
                if not more:
                    yield _unpack(item)[4]
                    item.clear()
                continue
            wait = self.time_left()
            if self.credit > 0 and (frames := next(outgoing, None)):
                self.credit -= len(frames[0]) + PART_COST
                connection.send(self.id, *frames)
                wait = 0
            connection.receive(wait)

    def time_left(self):
        """Returns milliseconds, or None with no deadline. Raises once it has passed."""
        if self.deadline is None:
            return None
        left = math.ceil(1000 * (self.deadline - time.monotonic()))
        if left <= 0:
            raise Error("deadline_exceeded", "the call timed out", unhandled=self.number is None)
        return left

    def take_reply(self, envelope):
        _, header, properties, _, self.result = _unpack(envelope)
        self.metadata = {k: v for k, v in properties.items() if k != "error_code" and not k.startswith("rpc.")}
        if "error" in header:
            code, unhandled = properties.get("error_code", "unknown"), properties.get("rpc.unhandled", False)
            self.end(Error(code, header["error"], self.result, unhandled))
        self.end(None)

    def end(self, error):
        if not self.ended:
            self.ended, self.error = True, error


class _Connection:
    """A DEALER that is used for one connection, since calls and credit end with that."""

    def __init__(self, endpoint, socket_options):
        self.endpoint, self.calls, self.ids = endpoint, {}, itertools.count()
        self.sent = 0  # messages, not counting signals
        self.ready = False  # the handshake is done
        self.leaving = False  # it takes no new call
        self.retired = False  # the client has moved on, so it closes with its last call

        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.linger = 0
        self.socket.sndhwm = self.socket.rcvhwm = 0  # credit bounds the queues
        self.socket.connect_timeout = self.socket.handshake_ivl = 5_000
        self.socket.heartbeat_ivl, self.socket.heartbeat_timeout = 5_000, 15_000
        # Never, in effect. With -1, libzmq drops unread replies when the server closes.
        self.socket.reconnect_ivl = 1_000_000_000
        for name, value in socket_options.items():
            setattr(self.socket, name, value)
        self.monitor = self.socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_CONNECT_RETRIED | zmq.EVENT_DISCONNECTED
        )
        self.poller = zmq.Poller()
        self.poller.register(self.socket, zmq.POLLIN)
        self.poller.register(self.monitor, zmq.POLLIN)
        self.socket.connect(endpoint)
        self.signal("hello", signals=True)

    def send(self, *frames):
        """Returns the number of the message."""
        self.write(frames)
        self.sent += 1
        return self.sent - 1

    def signal(self, name, **properties):
        self.write([_pack({"type": name}, properties, None)])

    def write(self, frames):
        # A refused handshake leaves no queue, and a send would wait forever.
        with contextlib.suppress(zmq.Again):
            self.socket.send_multipart(frames, zmq.NOBLOCK)

    def receive(self, wait):
        """Acts on all that has come, after waiting up to so many milliseconds for it."""
        lost = False
        if self.monitor in dict(self.poller.poll(wait)):
            while self.monitor.poll(0):
                if recv_monitor_message(self.monitor)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                    self.ready = True
                else:
                    lost = True
        # What the server sent before it closed still counts.
        while self.socket.poll(0):
            self.dispatch(*self.socket.recv_multipart())
        if lost:
            self.leaving = True
            for call in self.calls.values():
                call.end(Error("unavailable", f"lost the connection to {self.endpoint}"))

    def dispatch(self, first, *rest):
        if not rest:
            _, header, properties, _, _ = _unpack(first)
            self.take_signal(header.get("type"), properties)
        elif call := self.calls.get(first):
            if rest[0]:
                call.parts.append(rest)
            else:
                call.take_reply(rest[1])

    def take_signal(self, name, properties):
        if name == "credit" and (call := self.calls.get(properties["call"])):
            call.credit += properties["bytes"]
        elif name == "goaway":
            self.leaving = True
            for call in self.calls.values():
                if call.number >= properties.get("accepted", 0):
                    call.end(Error("unavailable", f"{self.endpoint} is shutting down", unhandled=True))

    def forget(self, call):
        del self.calls[call.id]
        self.close_if_done()

    def retire(self):
        self.retired = True
        self.close_if_done()

    def close_if_done(self):
        if self.retired and not self.calls:
            self.socket.disable_monitor()
            self.monitor.close()
            self.socket.close()


def _parts(items):
    """Yields the frames that follow the id, for each message of a caller's stream."""
    for value in items:
        item = msgpack.packb([1, {}, {}, "object", value], datetime=True)
        for start in range(0, len(item), PART_SIZE):
            part = item[start : start + PART_SIZE]
            yield [part, b"+"] if start + PART_SIZE < len(item) else [part]
    yield [_pack({"type": "end"}, {}, None)]


def _pack(header, properties, value):
    kind = "none" if value is None else "object"
    return msgpack.packb([1, header, properties, kind, value], datetime=True)


def _unpack(envelope):
    return msgpack.unpackb(envelope, strict_map_key=False, timestamp=3)
