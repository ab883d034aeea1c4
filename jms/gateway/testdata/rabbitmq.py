"""Usage: rabbitmq.py PORT declare | fill COUNT NOTE | drain COUNT | odd"""
import datetime
import decimal
import json
import sys

import pika

port, action, *args = sys.argv[1:]
connection = pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", int(port)))
channel = connection.channel()

if action == "declare":
    for queue in ("in", "out", "round", "echo", "odd"):
        channel.queue_declare(queue, durable=True)
    channel.queue_declare("small", durable=True, arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
    channel.queue_bind("out", "amq.direct", "out")
    channel.queue_bind("round", "amq.direct", "round")
    channel.queue_bind("echo", "amq.topic", "news.#")
elif action == "fill":
    channel.tx_select()
    for i in range(int(args[0])):
        channel.basic_publish("", "in", f"in {i}", pika.BasicProperties(
            content_type="text/plain", correlation_id=f"c{i}", type="invoice", reply_to="answers",
            priority=7, delivery_mode=2, headers={"note": args[1], "n": 5}))
    channel.tx_commit()
elif action == "drain":
    seen = set()
    for _, p, body in channel.consume("out", auto_ack=True):
        print(json.dumps({
            "body": body.decode(), "id": p.message_id, "correlation": p.correlation_id, "type": p.type,
            "reply": p.reply_to, "priority": p.priority, "persistent": p.delivery_mode == 2,
            "note": p.headers["note"], "n": p.headers["n"]}))
        seen.add(body)
        if len(seen) == int(args[0]):
            break
elif action == "odd":
    channel.confirm_delivery()
    channel.basic_publish("", "odd", "{", pika.BasicProperties(headers={"skein_kind": "map"}))
    channel.basic_publish("", "odd", "x", pika.BasicProperties(correlation_id=b"\xff"))
    channel.basic_publish("", "odd", "y", pika.BasicProperties(priority=200, expiration="3600000", headers={
        "table": {"list": [1, "a"]}, "price": decimal.Decimal("1.25"), "none": None,
        "at": datetime.datetime(1970, 1, 1, 0, 0, 2)}))
connection.close()
