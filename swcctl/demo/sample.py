"""The sample world: the manifests in `world/`, pointed at simulated relays on loopback."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from controllers.registry import known_kinds
from controllers.worlds.files.manifests import Input, Manifests
from controllers.worlds.files.memory import MemoryWorld
from swcctl.demo.relay import SimulatedRelay

NOTICE = (
    "No cluster is configured, so this is the built-in sample world. Its relays are simulated, on loopback."
)
FOLDER = Path(__file__).with_name("world")


class SampleWorld(MemoryWorld):
    def __init__(self, addresses: dict[str, str]) -> None:
        """`addresses` replaces the manifests' placeholders."""
        super().__init__(known_kinds(), "the sample world")
        for obj in Manifests([Input(str(FOLDER))], known_kinds()).read().values():
            raw = obj.raw
            for placeholder, address in addresses.items():
                raw = raw.replace(placeholder.encode(), address.encode())
            self.apply(replace(obj, raw=raw))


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
            yield SampleWorld(
                {
                    "http://busy.relay.invalid": busy.url,
                    "http://sick.relay.invalid": sick.url,
                    "http://closed.relay.invalid": f"http://127.0.0.1:{closed.getsockname()[1]}",
                }
            )
