"""The sample world: the shop, and the manifests in `world/`, pointed at simulated relays on loopback."""

import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path

import msgspec
from msgspec.structs import replace

from swcctl.demo.relay import SimulatedRelay
from swcctl.demo.shop import App, Shop, log_of
from swcctl.model.errors import Rejected
from swcctl.model.keys import Key
from swcctl.model.kinds import guess_kind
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
        self._shop = Shop(utc_now())
        for obj in _parsed(self._shop.objects()):
            self.apply(obj)

    async def logs(self, key: Key, container: str, *, previous: bool, lines: int) -> str:
        """Invented logs, refused where a kubelet would refuse."""
        pod = await self.get(key)
        statuses = pod.status().get("containerStatuses", ()) if pod else ()
        status: Json = next((each for each in statuses if each["name"] == container), {})
        crashes, name = bool(status.get("restartCount")), f'container "{container}" in pod "{key.name}"'
        if previous and not crashes:
            raise Rejected(f"previous terminated {name} not found")
        if not crashes and "running" not in status.get("state", ()):
            raise Rejected(f"{name} is waiting to start")
        return "".join(log_of(container, utc_now(), crashes=crashes).splitlines(keepends=True)[-lines:])

    def redeploy(self, before: App, after: App) -> None:
        """Change one of the shop's apps, and all that a cluster would change with it."""
        old, new = (_parsed(self._shop.objects_of(app)) for app in (before, after))
        for key in {obj.key for obj in old} - {obj.key for obj in new}:
            self.delete(key)
        for obj in new:
            self.apply(obj)

    def amend(self, name: str, status: Json) -> None:
        """Change a status, as that object's own controller might."""
        obj = self._as_shipped[name]
        self.apply(obj.with_status(merge_patch(obj.status(), status)))

    def restore(self, name: str) -> None:
        self.amend(name, {})


def _parsed(bodies: Iterable[Json]) -> list[Object]:
    known = {kind: kind for kind in known_kinds()}
    objects = []
    for body in bodies:
        kind = guess_kind(body["apiVersion"], body["kind"], namespaced="namespace" in body["metadata"])
        objects.append(parse_object(known.get(kind, kind), msgspec.json.encode(body)))
    return objects


def sample_settings(*, listens: bool) -> dict[str, object]:
    """The sample's settings, in a settings file's form. With `listens`, a free port is chosen."""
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
