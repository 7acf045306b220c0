"""Real AT Protocol servers on loopback: a PLC directory, the reference PDS, and indigo's relay.

Each is a program on PATH, and is given only the settings below, which name no other host.

- `atproto-plc` serves @did-plc/server from memory, on 127.0.0.1 at `PORT`.
- `atproto-pds` serves @atproto/pds on 127.0.0.1, with the `PDS_*` settings of its environment.
- `relay` is indigo's cmd/relay.
"""

import os
import secrets
import shutil
import sqlite3
import struct
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

import httpx
import pytest

from swcctl.model.times import format_time, utc_now
from tests.support.daemons import Daemon, free_ports
from tests.support.servers import refuse_if_quick
from tests.support.waiting import PATIENCE, until

_EVENT_HEADER = struct.Struct("<8xI8xQ")
"""Flags and kind, the length of the body, the account, and the seq."""


class _Server:
    """Serves inside `with`, or skips the test if its program is not on PATH. A restart keeps its data."""

    program = ""
    health = "/xrpc/_health"

    def __init__(self, folder):
        refuse_if_quick()
        if not shutil.which(self.program):
            pytest.skip(f"no {self.program} is on PATH: see docs/controllers.md")
        self.folder = folder / self.program
        self.folder.mkdir()
        (self.port,) = free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=PATIENCE)
        self.arguments, self.environment = [], {}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.http.close()

    def start(self):
        environment = {"PATH": os.environ["PATH"], **self.environment}
        self._daemon = Daemon([self.program, *self.arguments], self.folder / "log", environment)
        self._daemon.wait_until(self._is_healthy)

    def stop(self):
        self._daemon.stop()

    def _is_healthy(self):
        with suppress(httpx.TransportError):
            return self.http.get(self.health).is_success


class Plc(_Server):
    program = "atproto-plc"
    health = "/_health"

    def __init__(self, folder):
        super().__init__(folder)
        self.environment = {"PORT": str(self.port)}


class Pds(_Server):
    program = "atproto-pds"

    def __init__(self, folder, plc):
        super().__init__(folder)
        self.environment = {
            "PDS_HOSTNAME": "localhost",
            "PDS_PORT": str(self.port),
            "PDS_DEV_MODE": "true",
            "PDS_DID_PLC_URL": plc.url,
            "PDS_DATA_DIRECTORY": str(self.folder),
            "PDS_BLOBSTORE_DISK_LOCATION": str(self.folder / "blobs"),
            "PDS_SERVICE_HANDLE_DOMAINS": ".test",
            "PDS_INVITE_REQUIRED": "false",
            "PDS_JWT_SECRET": secrets.token_hex(),
            "PDS_ADMIN_PASSWORD": secrets.token_hex(),
            "PDS_PLC_ROTATION_KEY_K256_PRIVATE_KEY_HEX": secrets.token_hex(32),
        }

    def create_account(self):
        name = f"t{secrets.token_hex(5)}"
        signup = {"handle": f"{name}.test", "email": f"{name}@test.com", "password": secrets.token_hex()}
        return self.http.post("/xrpc/com.atproto.server.createAccount", json=signup).raise_for_status().json()

    def post(self, account, text="hello"):
        """Makes one event."""
        record = {"text": text, "createdAt": format_time(utc_now())}
        self.http.post(
            "/xrpc/com.atproto.repo.createRecord",
            json={"repo": account["did"], "collection": "app.bsky.feed.post", "record": record},
            headers={"Authorization": f"Bearer {account['accessJwt']}"},
        ).raise_for_status()


class Indigo(_Server):
    program = "relay"

    def __init__(self, folder, plc=None):
        """Without a PLC directory, it is pointed at a port that nothing listens on."""
        super().__init__(folder)
        metrics_port, unused = free_ports(2)
        self._database = self.folder / "relay.sqlite"
        password = secrets.token_hex()
        self.http.auth = "admin", password
        self.arguments = ["serve"]
        self.environment = {
            "RELAY_ADMIN_PASSWORD": password,
            "RELAY_PLC_HOST": plc.url if plc else f"http://127.0.0.1:{unused}",
            "RELAY_API_BIND": f"127.0.0.1:{self.port}",
            "RELAY_METRICS_LISTEN": f"127.0.0.1:{metrics_port}",
            "RELAY_PERSIST_DIR": str(self.folder / "events"),
            "RELAY_ALLOW_INSECURE_HOSTS": "true",
            "RELAY_IDENT_CACHE_SIZE": "1000",
            "RELAY_LOG_LEVEL": "warn",
            "DATABASE_URL": f"sqlite://{self._database}",
        }

    def crawl(self, pds):
        """Ask it, as its admin, to follow a PDS. Returns its refusal, or nothing if it agrees."""
        reply = self.http.post("/admin/pds/requestCrawl", json={"hostname": f"localhost:{pds.port}"})
        return "" if reply.is_success else reply.json()["message"]

    @property
    def head(self):
        """The newest seq in the relay's own log files."""
        newest = 0
        for file in (self.folder / "events").iterdir():
            log, at = file.read_bytes(), 0
            while at + _EVENT_HEADER.size <= len(log):
                length, seq = _EVENT_HEADER.unpack_from(log, at)
                newest, at = max(newest, seq), at + _EVENT_HEADER.size + length
        return newest

    def emit(self, count=1):
        """Make events with no PDS, and return the head once they are on disk.

        The relay announces each takedown by its admin. The account to take down is a row in its database.
        """
        did = f"did:plc:{'a' * 24}"
        with closing(sqlite3.connect(self._database, timeout=PATIENCE)) as database, database:
            database.execute("INSERT OR IGNORE INTO account (did, host_id) VALUES (?, 0)", [did])
        before = self._logged(did)
        for _ in range(count):
            self.http.post("/admin/repo/takeDown", json={"did": did}).raise_for_status()
        until(lambda: self._logged(did) == before + count)
        return self.head

    def _logged(self, did):
        return sum(file.read_bytes().count(did.encode()) for file in (self.folder / "events").iterdir())


class Network(NamedTuple):
    plc: Plc
    pds: Pds
    relay: Indigo
    refusal: str
    """Why the relay does not follow the PDS, or blank if it does. `relay.emit` needs no PDS."""


@contextmanager
def atproto_network(folder):
    plc = Plc(folder)
    pds, relay = Pds(folder, plc), Indigo(folder, plc)
    with plc, pds, relay:
        yield Network(plc, pds, relay, relay.crawl(pds))
