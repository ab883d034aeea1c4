"""Works one libzmq socket at a time on behalf of the Go tests.

A request on standard input is a line, "VERB SIZE...", followed by one run of
raw bytes for each size: its arguments. The answer on standard output has the
same form, with the verb "ok" or "error". The methods of Peer are the verbs.
"""

import select
import sys

import zmq

TIMEOUT_MS = 30_000


class Peer:
    def __init__(self):
        self.context = zmq.Context()
        self.socket = None

    def open(self, kind, identity):
        self.socket = self.context.socket(getattr(zmq, kind.decode()))
        self.socket.identity = identity
        self.socket.linger = 0
        self.socket.sndtimeo = self.socket.rcvtimeo = TIMEOUT_MS

    def set(self, option, number):
        self.socket.set(getattr(zmq, option.decode()), int(number))

    def bind(self, endpoint):
        self.socket.bind(endpoint.decode())
        return [self.socket.last_endpoint]

    def connect(self, endpoint):
        self.socket.connect(endpoint.decode())

    def subscribe(self, prefix):
        self.socket.subscribe(prefix)

    def send(self, *frames):
        self.socket.send_multipart(frames, copy=False)

    def recv(self):
        return self.socket.recv_multipart(copy=False)

    def close(self):
        self.socket.close()
        self.socket = None


def idle(socket, requests):
    """Waits for a request. A bound socket greets a new peer with its
    subscriptions only inside a call, so this keeps making one."""
    while socket:
        socket.get(zmq.EVENTS)
        if requests in select.select([requests, socket.fileno()], [], [])[0]:
            return


def main():
    peer, requests, answers = Peer(), sys.stdin.buffer, sys.stdout.buffer
    for line in requests:
        verb, *sizes = line.decode().split()
        arguments = [requests.read(int(size)) for size in sizes]
        try:
            status, results = "ok", getattr(peer, verb)(*arguments) or []
        except zmq.ZMQError as error:
            status, results = "error", [str(error).encode()]
        answers.write(" ".join([status, *(str(len(r)) for r in results)]).encode() + b"\n")
        answers.writelines(results)
        answers.flush()
        idle(peer.socket, requests)


if __name__ == "__main__":
    main()
