"""Usage: pika_client.py URL work | topics | rpc | direct

Prints what it sees, in the same words as amqplib_client.js."""
import sys

import pika

url, scenario = sys.argv[1:]
name = "pika-" + scenario


def connect():
    channel = pika.BlockingConnection(pika.URLParameters(url)).channel()
    channel.confirm_delivery()
    return channel


def show(worker, method, body):
    print(worker, "has", body.decode() + (" again" if method.redelivered else ""))


def work(channel):
    channel.queue_declare(name, durable=True)
    for i in range(4):
        channel.basic_publish("", name, f"task {i}", pika.BasicProperties(delivery_mode=2))

    quitter = connect()
    quitter.basic_qos(prefetch_count=1)
    method, _, body = next(quitter.consume(name))
    show("quitter", method, body)
    state = channel.queue_declare(name, passive=True).method
    print(state.message_count, "ready for", state.consumer_count)

    worker = connect()
    worker.basic_qos(prefetch_count=2)
    tasks = worker.consume(name)

    def take(count):
        for _ in range(count):
            method, _, body = next(tasks)
            show("worker", method, body)
        return method.delivery_tag

    worker.basic_nack(take(2), multiple=True)
    worker.basic_ack(take(2), multiple=True)
    worker.basic_ack(take(1))
    quitter.close()
    worker.basic_ack(take(1))
    worker.connection.close()
    quitter.connection.close()
    print(channel.queue_delete(name).method.message_count, "left")


def topics(channel):
    channel.exchange_declare(name, "topic")
    queues = {}
    for pattern in ("*.eu.*", "oil.#", "#.up"):
        queues[pattern] = channel.queue_declare("", exclusive=True).method.queue
        channel.queue_bind(queues[pattern], name, pattern)
    for key in ("oil.eu.up", "oil", "tea.eu.down", "tea.us.down", "up"):
        try:
            channel.basic_publish(name, key, "", mandatory=True)
        except pika.exceptions.UnroutableError as error:
            returned = error.messages[0].method
            print(returned.routing_key, "is returned with", returned.reply_code)
    for pattern, queue in queues.items():
        keys = []
        while method := channel.basic_get(queue, auto_ack=True)[0]:
            keys.append(method.routing_key)
        print(pattern, "has", *keys)


def call(channel, reply_queue):
    server = connect()
    server.queue_declare(name, auto_delete=True)
    requests = server.consume(name)
    replies = []
    channel.basic_consume(reply_queue, lambda _, method, p, body: replies.append((p, body)), auto_ack=True)
    for word in ("tea", "oil"):
        channel.basic_publish("", name, word, pika.BasicProperties(reply_to=reply_queue, correlation_id="for " + word))
        method, p, body = next(requests)
        server.basic_publish("", p.reply_to, body.upper(), pika.BasicProperties(correlation_id=p.correlation_id))
        server.basic_ack(method.delivery_tag)
        while not replies:
            channel.connection.process_data_events(time_limit=None)
        p, body = replies.pop()
        print(body.decode(), p.correlation_id)
    server.connection.close()


def rpc(channel):
    call(channel, channel.queue_declare("", exclusive=True).method.queue)


def direct(channel):
    call(channel, "amq.rabbitmq.reply-to")


main = connect()
globals()[scenario](main)
main.connection.close()
