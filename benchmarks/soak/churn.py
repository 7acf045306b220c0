"""A user who never stops creating, editing and deleting."""

import itertools
import threading
import time
from collections import Counter
from dataclasses import dataclass
from random import Random

from benchmarks.soak.population import Maker, Population
from swcctl.model.keys import Key
from tests.support.bodies import key_of
from tests.support.kube import ApiServer

CHANGES_A_SECOND = 20


@dataclass
class _Slot:
    make: Maker
    key: Key


class Churn:
    def __init__(self, cluster: ApiServer, population: Population, random: Random) -> None:
        self.done: Counter[str] = Counter()
        self.paused = threading.Lock()
        """Held by whoever stops the API server, so that no change has an unknown result."""
        self._cluster, self._random = cluster, random
        self._names = (f"o{number}" for number in itertools.count())
        self._owned = [self._create(make, next(self._names)) for make in population.owned]
        self._referents = [self._create(make, name) for make, name in population.referents]

    def run(self, stop: threading.Event) -> None:
        due = time.monotonic()
        while not stop.wait(max(0, due - time.monotonic())):
            with self.paused:
                due = time.monotonic() + 1 / CHANGES_A_SECOND
                change = self._change_owned if self._random.random() < 0.8 else self._change_referent
                self.done[change()] += 1

    def _create(self, make: Maker, name: str) -> _Slot:
        body = make(name)
        self._cluster.apply(body)
        return _Slot(make, key_of(body))

    def _delete(self, key: Key) -> None:
        self._cluster.delete(key.kind, key.name, key.namespace)

    def _change_owned(self) -> str:
        slot, dice = self._random.choice(self._owned), self._random.random()
        key = slot.key
        if dice < 0.5:
            self._create(slot.make, key.name)
            return "edited"
        self._delete(key)
        same_name = dice < 0.75 and self._is_soon_gone(key)
        slot.key = self._create(slot.make, key.name if same_name else next(self._names)).key
        return "recreated" if same_name else "replaced under a new name"

    def _is_soon_gone(self, key: Key) -> bool:
        """A finalizer keeps the name taken, and for long if there is no leader."""
        return any(self._cluster.get(key.kind, key.name, key.namespace) is None for _ in range(10))

    def _change_referent(self) -> str:
        slot = self._random.choice(self._referents)
        if self._random.random() < 0.2:
            self._delete(slot.key)
            return "referents deleted"
        self._create(slot.make, slot.key.name)
        return "referents written"
