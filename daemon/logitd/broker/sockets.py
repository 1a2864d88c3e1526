"""Makes kafka-python's use of sockets cheaper, for the whole process.

As shipped it reads 4 KiB a call, giving up the GIL each time, and copies a fetch six times over.
It also puts off each write for two turns of its event loop. Here a large fetch is never copied.
"""

import selectors
from socket import SO_RCVLOWAT, SOL_SOCKET
from ssl import SSLWantReadError, SSLWantWriteError
from typing import Any

import numpy as np
from kafka.errors import KafkaConnectionError
from kafka.net.selector import NetworkSelector
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.protocol import parser
from kafka.protocol.consumer import FetchResponse

RECEIVE_BYTES = 2**16
HELD_BY_TLS = 2**15  # bytes that it may have taken from a socket and not yet passed on
WAKING_BYTES = 2**20

_queue_write = KafkaTCPTransport.write
_fetch_decoder = FetchResponse._struct.compiled_decode_from


def tune_sockets() -> None:
    KafkaTCPTransport.write = _write
    KafkaTCPTransport._sock_recv = KafkaSSLTransport._sock_recv = _receive
    NetworkSelector.DEFAULT_CONFIG |= {"selector": _Selector, "slow_task_threshold_secs": 0}
    parser.KafkaBytes = _Frame
    FetchResponse._struct.compiled_decode_from = _frugal_fetch_decoder


def _frugal_fetch_decoder(*arguments: Any, **options: Any) -> Any:
    """The decoder is generated code, which calls `bytes` on each partition's records."""
    decode = _fetch_decoder(*arguments, **options)
    decode.__globals__["bytes"] = _copy_if_small
    return decode


def _copy_if_small(view: Any) -> Any:
    """A view keeps its whole frame in memory, so it is used only for the larger part of one."""
    return view if len(view) > max(len(view.obj) // 2, RECEIVE_BYTES) else bytes(view)


def _write(transport: Any, data: bytes) -> None:
    """If this fails, so does the next read, which closes the connection."""
    _queue_write(transport, data)
    transport._sock_send()


def _receive(transport: Any) -> tuple[bytes, Exception | None]:
    try:
        if frame := transport._protocol.parser._rbuffer:
            frame.fill(transport._sock)
        data = transport._sock.recv(RECEIVE_BYTES)
    except (BlockingIOError, SSLWantReadError, SSLWantWriteError):
        return b"", None
    except OSError as error:
        return b"", KafkaConnectionError(error)
    return data, None if data else KafkaConnectionError("socket disconnected")


class _Frame:
    """One response, as a file."""

    def __init__(self, size: int) -> None:
        self._view = np.empty(size, np.uint8).data
        self._at = 0

    def __len__(self) -> int:
        return len(self._view)

    def fill(self, socket: Any) -> None:
        """Receives all but the last byte, which is left to the parser.

        A broker sends in small pieces, so the socket is told to wake nobody until there are many.
        """
        view = self._view[:-1]
        try:
            while self._at < len(view) and (count := socket.recv_into(view[self._at :])):
                self._at += count
        finally:
            awaited = min(len(view) - self._at - HELD_BY_TLS, WAKING_BYTES)
            socket.setsockopt(SOL_SOCKET, SO_RCVLOWAT, max(awaited, 1))

    def write(self, data: bytes) -> None:
        start, self._at = self._at, self._at + len(data)
        self._view[start : self._at] = data

    def read(self, count: int | None = None) -> bytes | memoryview:
        """The rest of a frame is read only to be decoded, for which a view will do."""
        view = self._view[self._at :][:count]
        self._at += len(view)
        return view if count is None else bytes(view)

    def seek(self, at: int) -> None:
        self._at = at

    def tell(self) -> int:
        return self._at


class _Selector(selectors.PollSelector):
    def get_key(self, fileobj: Any) -> selectors.SelectorKey:
        """Misses at every read, and the standard error message takes two system calls to write."""
        key: selectors.SelectorKey = self._fd_to_key[self._fileobj_lookup(fileobj)]  # type: ignore[attr-defined]
        return key
