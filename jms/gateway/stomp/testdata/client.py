"""Usage: client.py PORT VERSION. Prints what a stomp.py client sees."""
import queue
import sys

import stomp

port, version = sys.argv[1:]
frames = queue.Queue()


class Listener(stomp.ConnectionListener):
    on_message = on_receipt = on_error = staticmethod(frames.put)


def expect(command):
    frame = frames.get(timeout=60)
    assert frame.cmd == command, frame
    return frame


def receive():
    frame = expect("MESSAGE")
    print(frame.body, frame.headers["JMSXDeliveryCount"])
    h = frame.headers
    return {"1.0": [h["message-id"]], "1.1": [h["message-id"], h["subscription"]], "1.2": [h["ack"]]}[version]


kind = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}[version]
connection = kind([("127.0.0.1", int(port))])
connection.set_listener("", Listener())
connection.connect("ada", "sesame", wait=True)

connection.send("/queue/a", "cheap", price=2)
connection.send("/queue/a", "café", price=30, persistent="true", receipt="synced")
expect("RECEIPT")
connection.subscribe("/queue/a", id="1", ack="client-individual", selector="price > 10")
message = receive()
if version != "1.0":
    connection.nack(*message)
    message = receive()

aborted = connection.begin()
connection.send("/queue/b", "aborted", transaction=aborted)
connection.ack(*message, transaction=aborted)
connection.abort(aborted)

committed = connection.begin()
connection.send("/queue/b", "committed", content_type="text/plain", transaction=committed)
connection.ack(*message, transaction=committed)
connection.commit(committed, receipt="done")
expect("RECEIPT")

connection.subscribe("/queue/a", id="2", ack="client")
connection.ack(*receive(), receipt="gone")
expect("RECEIPT")
connection.disconnect()
