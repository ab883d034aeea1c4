"""Usage: activemq.py PORT fill COUNT NOTE | drain COUNT"""
import json
import queue
import sys

import stomp

port, action, *args = sys.argv[1:]
frames = queue.Queue()


class Listener(stomp.ConnectionListener):
    on_message = on_receipt = on_error = staticmethod(frames.put)


connection = stomp.Connection12([("127.0.0.1", int(port))], auto_content_length=False)
connection.set_listener("", Listener())
connection.connect(wait=True)

if action == "fill":
    transaction = connection.begin()
    for i in range(int(args[0])):
        connection.send("/queue/in", f"in {i}", headers={
            "correlation-id": f"c{i}", "type": "invoice", "reply-to": "/queue/answers", "priority": 7,
            "persistent": "true", "note": args[1], "n": 5, "transaction": transaction})
    connection.commit(transaction, receipt="done")
    assert frames.get().cmd == "RECEIPT"
elif action == "drain":
    connection.subscribe("/queue/out", "0")
    seen = set()
    while len(seen) < int(args[0]):
        frame = frames.get()
        h = frame.headers
        assert "content-length" not in h, "it is no TextMessage"
        print(json.dumps({
            "body": frame.body, "id": h["skein_id"], "correlation": h["correlation-id"], "type": h["type"],
            "reply": h["reply-to"].removeprefix("/queue/"), "priority": int(h["priority"]),
            "persistent": h["persistent"] == "true", "note": h["note"], "n": int(h["n"])}))
        seen.add(frame.body)
connection.disconnect()
