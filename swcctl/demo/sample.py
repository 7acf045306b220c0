"""The sample world: the manifests in `world/`, pointed at simulated relays on loopback."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path

import msgspec
from msgspec.structs import replace

from swcctl.demo.relay import SimulatedRelay
from swcctl.model.objects import Json, Object, merge_patch, parse_object
from swcctl.model.times import format_time, utc_now
from swcctl.registry import known_kinds
from swcctl.worlds.files.manifests import Input, Manifests
from swcctl.worlds.files.memory import MemoryWorld

FOLDER = Path(__file__).with_name("world")


class SampleWorld(MemoryWorld):
    notice = "This is the built-in sample world, and no cluster. Its relays are simulated, on loopback."

    def __init__(self, busy: SimulatedRelay, sick: SimulatedRelay, closed_port: int) -> None:
        super().__init__(known_kinds(), "the sample world")
        self.busy, self.sick = busy, sick
        self._as_shipped: dict[str, Object] = {}
        addresses = {"busy": busy.url, "sick": sick.url, "closed": f"http://127.0.0.1:{closed_port}"}
        manifests = Manifests([Input(str(FOLDER))], known_kinds()).read().values()
        for number, obj in enumerate(manifests):
            raw = obj.raw
            for name, address in addresses.items():
                raw = raw.replace(f"http://{name}.relay.invalid".encode(), address.encode())
            body = replace(obj, raw=raw).body()
            body["metadata"].setdefault(
                "creationTimestamp", format_time(utc_now() - timedelta(hours=number + 1))
            )
            self._as_shipped[str(obj.key)] = made = parse_object(obj.key.kind, msgspec.json.encode(body))
            self.apply(made)

    def amend(self, name: str, status: Json) -> None:
        """Change a status, as that object's own controller might."""
        obj = self._as_shipped[name]
        self.apply(obj.with_status(merge_patch(obj.status(), status)))

    def restore(self, name: str) -> None:
        self.amend(name, {})


def sample_settings(*, listens: bool) -> dict[str, object]:
    """As a settings file would have them. A sample that listens takes a free port, so that it starts."""
    settings: dict[str, object] = {
        "handlers": [{"kind": "Pds", "name": "main", "app": "swcctl.demo.site:app"}]
    }
    if listens:
        with socket.create_server(("127.0.0.1", 0)) as free:
            settings["origin"] = f"http://localhost:{free.getsockname()[1]}"
    return settings


@asynccontextmanager
async def sample_world() -> AsyncIterator[SampleWorld]:
    async with SimulatedRelay(rate=25) as busy, SimulatedRelay(healthy=False) as sick:
        busy.emit(4000)
        # A port that is held but not listened on refuses connections, and nothing else can take it.
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            yield SampleWorld(busy, sick, closed.getsockname()[1])
