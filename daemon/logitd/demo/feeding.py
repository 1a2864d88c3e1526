"""The shop's stream, without end, for a daemon that runs elsewhere."""

import time
from contextlib import closing
from threading import Event

from logitd.demo.shop import Shop
from logitd_client.connection import Connection
from logitd_client.messages import Sample
from logitd_client.session import Session, request_for_one

TICK_SECONDS = 0.05
DEADLINE_SECONDS = 600


def keep_feeding(connection: Connection, rate: int, change_seconds: float, stop: Event) -> None:
    shop, started = Shop(seed=time.time_ns()), time.monotonic()
    sent = changes = 0
    with closing(Session(connection)) as session:
        while not stop.wait(TICK_SECONDS):
            elapsed = time.monotonic() - started
            if elapsed // change_seconds > changes:
                shop.change_tastes()
                changes += 1
            while sent < elapsed * rate and not stop.is_set():
                session.send("samples", Sample(*shop.visit()))
                sent += 1
            request = request_for_one(shop.visit()[0], None, join=False, explain=False)
            session.submit(request, DEADLINE_SECONDS).forget()  # nobody waits for the reply
