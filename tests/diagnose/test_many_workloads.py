"""What a triage of many workloads asks of its world."""

import asyncio

from swcctl.diagnose.evidence import superseded
from swcctl.worlds.files.world import FilesWorld
from tests.support.bodies import save
from tests.support.clusters import CRASHING, deployment, pod, service


def test_the_logs_of_different_workloads_are_read_side_by_side(cli, tmp_path, monkeypatch):
    reading, together = set(), []

    async def logs(world, key, container, *, previous, lines):
        reading.add(key)
        await asyncio.sleep(0)
        together.append(len(reading))
        reading.discard(key)
        return f"panic: {key.name} has no licence\n"

    monkeypatch.setattr(FilesWorld, "logs", logs)
    broken = [body for name in "abcde" for body in deployment(name, CRASHING)]
    sound = [pod(f"{name}-2-{number}") for name in "abcde" for number in range(100)]
    answer = cli("triage", "-f", save(tmp_path / "dump.yaml", *broken, *sound), "-o", "json").json
    assert {each["code"] for each in answer["causes"]} == {"container/crash"}
    assert max(together) == 5


def test_pods_that_many_services_share_are_looked_at_once(cli, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(superseded, "_is_superseded", lambda _, pod: asked.append(pod.key.name))
    services = [service(name, {"app": "web"}) for name in "abc"]
    cli("triage", "-f", save(tmp_path / "dump.yaml", *deployment("web", CRASHING, CRASHING), *services))
    assert asked == ["web-1-0", "web-1-1"]
