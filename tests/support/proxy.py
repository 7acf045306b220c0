"""A TCP proxy on loopback that makes network faults. It runs on threads, so any test can use it."""

import socket
import threading
import time
from contextlib import suppress
from queue import SimpleQueue


class Proxy:
    def __init__(self, target_port):
        self.delay = 0.0
        """Seconds by which the server's bytes arrive late."""
        self.handshake = 0.0
        """Seconds before a new connection carries anything, as TCP takes a round trip to open one."""
        self.accepted = 0
        self._target = ("127.0.0.1", target_port)
        self._links = set()
        self._lock = threading.Lock()
        self._refusing = self._freezing = False
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port = self._listener.getsockname()[1]
        self.url = f"https://127.0.0.1:{self.port}"
        _spawn(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def cut(self):
        """Close every open connection."""
        with self._lock:
            links, self._links = self._links, set()
        for link in links:
            link.close()

    def freeze(self, *, new_too=False):
        """Open connections stay open and never carry another byte."""
        with self._lock:
            self._freezing = new_too
            for link in self._links:
                link.frozen = True

    def refuse(self):
        """Close every connection, and each new one at once."""
        self._refusing = True
        self.cut()

    def restore(self):
        """New connections work again, without delay."""
        self._refusing = self._freezing = False
        self.delay = 0.0

    def close(self):
        self.refuse()
        _close(self._listener)

    def _accept(self):
        with suppress(OSError):
            while True:
                self._connect(self._listener.accept()[0])

    def _connect(self, client):
        with self._lock:
            self.accepted += 1
            if not self._refusing:
                with suppress(OSError):
                    server = socket.create_connection(self._target)
                    self._links.add(_Link(client, server, lambda: self.delay, self._freezing, self.handshake))
                    return
        _close(client)


class _Link:
    def __init__(self, client, server, delay, frozen, handshake):
        self.frozen = frozen
        self._sockets = (client, server)
        opens = time.monotonic() + handshake
        ways = (client, server, lambda: opens - time.monotonic()), (server, client, delay)
        for source, sink, lateness in ways:
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            in_flight = SimpleQueue()
            _spawn(self._read, source, in_flight, lateness)
            _spawn(self._write, sink, in_flight)

    def close(self):
        for each in self._sockets:
            _close(each)

    def _read(self, source, in_flight, lateness):
        with suppress(OSError):
            while data := source.recv(65536):
                in_flight.put((time.monotonic() + lateness(), data))
        in_flight.put(None)

    def _write(self, sink, in_flight):
        with suppress(OSError):
            for due, data in iter(in_flight.get, None):
                time.sleep(max(0, due - time.monotonic()))
                if not self.frozen:
                    sink.sendall(data)
        if not self.frozen:
            self.close()


def _spawn(work, *args):
    threading.Thread(target=work, args=args, daemon=True).start()


def _close(connection):
    # Only a shutdown wakes a thread that is blocked on the socket.
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
