"""Stands between logitd and a real Redis on loopback, to strike at an exact moment."""

import socket
import threading
from contextlib import suppress

from logitd.local.process import HOST

PASS, DROP_REQUEST, DROP_REPLY = range(3)


class Proxy:
    """`judge` sees each piece that a client sends, and says what becomes of it."""

    def __init__(self, port):
        self.judge = None
        self.target_port = port  # of new connections
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        target = HOST, self.target_port
        with suppress(OSError), client, socket.create_connection(target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            muted = threading.Event()
            threading.Thread(target=_reply, args=(server, client, muted), daemon=True).start()
            while data := client.recv(2**20):
                verdict = judge(data) if (judge := self.judge) else PASS
                if verdict == DROP_REQUEST:
                    break
                if verdict == DROP_REPLY:
                    muted.set()
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)


def _reply(server, client, muted):
    with suppress(OSError):
        while (data := server.recv(2**20)) and not muted.is_set():
            client.sendall(data)
    with suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)
