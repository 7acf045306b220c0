"""The reloader on swcctl and on kopf, taking turns at 1,000 Deployments."""

from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from pathlib import Path

from benchmarks.speed import operators
from benchmarks.speed.figures import Figures
from benchmarks.speed.operators import COUNT, DEPLOYMENTS, Json
from benchmarks.speed.processes import peak_mib
from examples.operators.reloader import DIGEST, RELOAD
from tests.support.kube import ApiServer

_CONFIG_MAPS, _SECRETS = (f"/api/v1/namespaces/default/{plural}" for plural in ("configmaps", "secrets"))
_WHAT = "Reloader on 1,000 Deployments"
_CPU, _MEMORY, _WRITES = (f"{_WHAT}, {each}" for each in ("CPU", "peak memory", "writes"))
_SETTLED = f"{_WHAT}, writes once settled and at a restart"


def compare(folder: Path, figures: Figures, rounds: int, *, with_kopf: bool) -> None:
    for who, server in operators.turns(folder / "reloaders", rounds, with_kopf=with_kopf):
        _take_a_turn(server, who, figures)
    for what, unit in ((_CPU, "s"), (_MEMORY, "MiB")):
        figures.show(what, unit)
        if with_kopf:
            figures.ratio(what, "swcctl", "kopf", most=0.5)
    figures.show(_WRITES)
    figures.exactly(_SETTLED, 0)


def _take_a_turn(server: ApiServer, who: str, figures: Figures) -> None:
    writes = partial(operators.writes, server, "deployments")
    operators.create(server, (each for number in range(COUNT) for each in _app(f"app-{number}")))
    before = writes()
    with operators.start(who, "reloader", server) as process:
        operators.wait_until_all(server, DEPLOYMENTS, partial(_has_rolled, 1))
        with operators.sending(server, "PATCH", map(_change, range(COUNT))):
            operators.wait_until_all(server, DEPLOYMENTS, partial(_has_rolled, 2))
        settled = writes()
        figures.add(_CPU, who, operators.cpu_once_idle(process.pid))
        figures.add(_MEMORY, who, peak_mib(process.pid))
        figures.add(_WRITES, who, settled - before)
    if who == "swcctl":
        operators.restart("reloader", server)
        figures.add(_SETTLED, who, writes() - settled)


def _app(name: str) -> Iterator[tuple[str, Json]]:
    labels = {"app": name}
    container = {
        "name": "app",
        "image": "registry.example.com/app:1.0",
        "ports": [{"containerPort": 8080}],
        "envFrom": [{"configMapRef": {"name": name}}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "volumeMounts": [{"name": "login", "mountPath": "/login"}],
    }
    pod = {"containers": [container], "volumes": [{"name": "login", "secret": {"secretName": name}}]}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    settings = {"LOG_LEVEL": "info", "DATABASE_HOST": f"{name}-db", "WORKERS": "4"}
    login = {"username": f"{name}-user", "password": _password(name)}
    yield _CONFIG_MAPS, {"metadata": {"name": name}, "data": settings}
    yield _SECRETS, {"metadata": {"name": name}, "stringData": login}
    yield DEPLOYMENTS, {"metadata": {"name": name, "annotations": {RELOAD: "true"}}, "spec": spec}


def _change(number: int) -> tuple[str, Json]:
    if number % 2:
        return f"{_CONFIG_MAPS}/app-{number}", {"data": {"LOG_LEVEL": "debug"}}
    return f"{_SECRETS}/app-{number}", {"stringData": {"password": _password(f"new {number}")}}


def _password(seed: str) -> str:
    return sha256(seed.encode()).hexdigest()[:32]


def _has_rolled(times: int, deployment: Json) -> bool:
    annotations = deployment["spec"]["template"]["metadata"].get("annotations", {})
    return DIGEST in annotations and deployment["metadata"]["generation"] > times
