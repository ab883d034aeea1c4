"""A Celery application with the stock settings, and a program that uses its workers.

Usage: celery_tasks.py WORKER...
The environment's CELERY_BROKER_URL is the broker."""
import os
import sys
import time

from celery import Celery

app = Celery("celery_tasks", broker=os.environ["CELERY_BROKER_URL"], backend="rpc://")
PATIENCE = 120


@app.task
def add(x, y):
    return x + y


@app.task
def refuse():
    raise ValueError("no tea")


@app.task(bind=True)
def succeed_at_last(self):
    if self.request.retries < 2:
        raise self.retry(countdown=0.1)
    return self.request.retries


@app.task
def now():
    return time.time()


def hear_heartbeats(workers):
    """Waits for the events that workers gossip by."""
    silent = set(workers)

    def heard(event):
        silent.discard(event["hostname"])
        receiver.should_stop = not silent

    with app.connection() as connection:
        receiver = app.events.Receiver(connection, handlers={"worker-heartbeat": heard})
        receiver.capture(wakeup=True)


def main(workers):
    # A worker does not hear what was asked before it started.
    while len(app.control.ping(workers, timeout=0.5)) < len(workers):
        pass
    inspect = app.control.inspect(workers, timeout=PATIENCE)
    print("mingle is answered by", *sorted(inspect.hello("newcomer@test")))
    hear_heartbeats(workers)

    print("sums", *[result.get(PATIENCE) for result in [add.delay(i, i) for i in range(5)]])
    print("failure", repr(refuse.delay().get(PATIENCE, propagate=False)))
    print("retries", succeed_at_last.delay().get(PATIENCE))
    start = time.time()
    print("countdown is kept", now.apply_async(countdown=1).get(PATIENCE) - start >= 1)

    # A worker holds these unacknowledged, and raises its prefetch count for each.
    prefetch = sum(stats["prefetch_count"] for stats in inspect.stats().values())
    for _ in range(3 * prefetch):
        now.apply_async(countdown=3600)
    print("sum behind the countdowns", add.delay(20, 22).get(PATIENCE))
    while sum(map(len, inspect.scheduled().values())) < 3 * prefetch:
        time.sleep(0.05)


if __name__ == "__main__":
    main(sys.argv[1:])
