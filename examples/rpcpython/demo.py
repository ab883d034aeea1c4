"""Calls the server of main.go, whose endpoint is the argument."""

import sys

from client import Client, Error

with Client(sys.argv[1]) as shop:
    reply = {}
    cents = shop.call("shop.Place", {"item": "tea", "count": 3}, timeout=10, metadata={"region": "eu"}, reply_metadata=reply)
    print(cents, "cents in", reply["currency"])

    try:
        shop.call("shop.Place", {"item": "soup", "count": 1}, timeout=10)
    except Error as e:
        print(e, e.details)

    # This stream has no end. Leaving the loop cancels it.
    for price in shop.server_stream("shop.Watch", "tea"):
        print("tea is at", price)
        if price >= 252:
            break

    orders = [{"item": "tea", "count": count} for count in (1, 2, 4)]
    print("together:", shop.client_stream("shop.Total", orders, timeout=10))
    print("one by one:", *shop.bidi_stream("shop.Quote", orders, timeout=10))
