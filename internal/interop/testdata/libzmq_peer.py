"""Operates one libzmq socket at a time on behalf of the Go tests.

A request on standard input is a line, "VERB SIZE...", followed by one run of
raw bytes for each size: its arguments. The answer on standard output has the
same form, with the verb "ok" or "error". The methods of Peer are the verbs.
"""

import select
import sys
import threading

import zmq
import zmq.auth
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

TIMEOUT_MS = 30_000

OUTCOMES = {
    zmq.EVENT_HANDSHAKE_SUCCEEDED: b"succeeded",
    zmq.EVENT_HANDSHAKE_FAILED_AUTH: b"not authorized",
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL: b"protocol error",
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL: b"closed",
}


class Peer:
    def __init__(self):
        self.context = zmq.Context()
        self.socket = self.monitor = self.admitted = None
        zap = self.context.socket(zmq.REP)
        zap.bind("inproc://zeromq.zap.01")
        threading.Thread(target=self._authenticate, args=[zap], daemon=True).start()

    def _authenticate(self, zap):
        while True:
            version, request, _, _, _, _, *credentials = zap.recv_multipart()
            status = b"200" if credentials == self.admitted else b"400"
            zap.send_multipart([version, request, status, b"", b"", b""])

    def open(self, kind, identity):
        self.socket = self.context.socket(getattr(zmq, kind.decode()))
        self.socket.identity = identity
        self.socket.linger = 0
        self.socket.sndtimeo = self.socket.rcvtimeo = TIMEOUT_MS

    def set(self, option, number):
        self.socket.set(getattr(zmq, option.decode()), int(number))

    def plain_client(self, user, password):
        self.socket.plain_username, self.socket.plain_password = user, password

    def plain_server(self, user, password):
        self.socket.plain_server, self.admitted = True, [user, password]

    def curve_client(self, secret, server):
        self.socket.curve_secretkey, self.socket.curve_serverkey = secret, server
        self.socket.curve_publickey = zmq.curve_public(secret)

    def curve_server(self, secret, client):
        self.socket.curve_secretkey = secret
        self.socket.curve_server, self.admitted = True, [z85.decode(client)]

    def certify(self, directory, name):
        """Writes a pair of certificate files, and returns the keys in them."""
        _, secret_file = zmq.auth.create_certificates(
            directory.decode(), name.decode(), metadata={"name": name.decode(), "note": "for a test"}
        )
        return zmq.auth.load_certificate(secret_file)

    def watch(self):
        self.monitor = self.socket.get_monitor_socket(sum(OUTCOMES))
        self.monitor.rcvtimeo = TIMEOUT_MS

    def outcome(self):
        """Returns how the first handshake since watch ended."""
        return [OUTCOMES[recv_monitor_message(self.monitor)["event"]]]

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
        if self.monitor:
            self.socket.disable_monitor()
            self.monitor.close()
        self.socket.close()
        self.socket = self.monitor = None


def idle(socket, requests):
    """Waits for a request. A bound socket greets a new peer with its
    subscriptions only inside a call, so this function keeps calling the socket."""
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
