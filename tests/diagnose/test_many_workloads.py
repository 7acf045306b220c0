"""What a triage of many workloads asks of its world."""

import asyncio

from swcctl.worlds.files.world import FilesWorld
from tests.support.bodies import save
from tests.support.clusters import CRASHING, deployment, pod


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
