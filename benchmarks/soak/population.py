"""Random manifests. References come from small pools, so that objects share referents and collide."""

from collections.abc import Callable
from random import Random
from typing import Any

from swcctl.model.objects import Json
from tests.controllers.exposurelocal.kit import exposure, service
from tests.controllers.guestidentitygrant.grants import grant
from tests.support import apps
from tests.support.bodies import relay, relay_status

Maker = Callable[[str], Json]
"""Gives a new random manifest of that name each time."""


class Population:
    def __init__(self, random: Random, objects: int, relays: list[str], dead_relay: str) -> None:
        self._random, self._relays, self._dead_relay = random, relays, dead_relay
        self._each = max(objects // 5, 1)
        self._pool = max(objects // 50, 2)
        owned = (self._relay_status, self._child, self._exposure, self._grant, self._workspace)
        self.owned: list[Maker] = [owned[number % len(owned)] for number in range(objects)]
        self.referents: list[tuple[Maker, str]] = [
            (maker, f"r{number}")
            for number in range(self._pool)
            for maker in (
                *(self._relay, self._network, self._child_workspace, self._component),
                *(self._service, self._template, self._pod, self._pod_service),
            )
        ]
        self.paths = [f"/p{number}" for number in range(self._each)]
        self._workspaces: list[str] = []

    def _any(self, *choices: Any) -> Any:
        return self._random.choice(choices)

    def _referent(self) -> str:
        return f"r{self._random.randrange(self._pool)}"

    def _relay_url(self) -> str:
        # A URL that is never seen again shows whether its follower is let go.
        return self._random.choice([*self._relays, f"{self._dead_relay}/{self._random.getrandbits(32)}"])

    def _relay_status(self, name: str) -> Json:
        ref = self._any(*[self._referent()] * 6, self._relay_url(), "")
        return dict(relay_status(name, ref))

    def _relay(self, name: str) -> Json:
        return dict(relay(name, self._relay_url()))

    def _child(self, name: str) -> Json:
        network = self._referent()
        app = self._any(*[network] * 6, self._referent(), "Not a label")
        return dict(apps.child(name, {"networkRef": {"name": network}, "app": app}))

    def _network(self, name: str) -> Json:
        body = dict(apps.network(name, stopped=self._random.random() < 0.1))
        return body | {"metadata": {"name": name}}

    def _child_workspace(self, name: str) -> Json:
        return dict(apps.child_workspace(name, self._any("Ready", "Ready", "Ready", "Initializing")))

    def _component(self, name: str) -> Json:
        phase = self._any("Running", "Running", "Starting", "Failed")
        return dict(apps.component("Pds", name, phase, f"root:{name}:app"))

    def _exposure(self, name: str) -> Json:
        path, suspend = self._any(*self.paths), self._random.random() < 0.1
        return dict(exposure(name, serviceRef=self._referent(), path=path, suspend=suspend))

    def _service(self, name: str) -> Json:
        handler = self._any("http", "http", "http", "absent")
        return dict(service(name, handler=handler, suspend=self._random.random() < 0.1))

    def _grant(self, name: str) -> Json:
        vm, api = f"vm{self._random.randrange(self._each)}", self._any("pds", "pds", "plc", "plc", "")
        return dict(grant(name, vm, {"build": str(self._random.getrandbits(16))}, api=api))

    def _workspace(self, name: str) -> Json:
        self._workspaces = [*self._workspaces[-self._pool :], name]
        rules = [{"portName": self._any("http", "admin")}]
        spec = {"template": {"name": self._referent()}, "replicas": self._any(0, 1, 1)}
        return dict(apps.cosmo_workspace(name, rules, **spec))

    def _template(self, name: str) -> Json:
        body = dict(apps.template(f"https://{{{{PORT_NAME}}}}.v{self._random.getrandbits(8)}.test"))
        return body | {"metadata": body["metadata"] | {"name": name}}

    def _pod(self, name: str) -> Json:
        state = self._any(apps.UP, apps.UP, apps.container(waiting={"reason": "CrashLoopBackOff"}))
        return dict(apps.pod(name, self._any("nobody", *self._workspaces), (state,)))

    def _pod_service(self, name: str) -> Json:
        return dict(apps.service(name, self._any("nobody", *self._workspaces)))
