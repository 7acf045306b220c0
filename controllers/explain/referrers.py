"""Who refers to each object, among the controllers' own objects, kept current from watches."""

from collections.abc import Collection

from controllers.explain.graph import Edge, edges_of
from controllers.explain.tracker import Tracker
from controllers.model.keys import Key
from controllers.model.kinds import Kind
from controllers.runtime.engine import Engine, Waiting
from controllers.runtime.reads import Topic


class Referrers(Tracker):
    def __init__(self, engine: Engine, kinds: Collection[Kind]) -> None:
        super().__init__(engine, kinds)
        self._out: dict[Key, list[Edge]] = {}
        self._into: dict[Key, dict[Key, Edge]] = {}

    def of(self, key: Key) -> list[Edge]:
        return sorted(self._into.get(key, {}).values(), key=lambda edge: edge.source.order)

    def count(self, key: Key) -> int:
        return len(self._into.get(key, ()))

    def look(self, key: Key) -> tuple[list[Topic], bool]:
        obj = self.view.peek(key)
        trace = self.engine.reconcilers[key.kind].decide_offline(obj) if obj else None
        if isinstance(trace, Waiting):
            return trace.topics, False
        for edge in self._out.pop(key, ()):
            del self._into[edge.target][key]
            if not self._into[edge.target]:
                del self._into[edge.target]
        if trace is None:
            return [], True
        self._out[key] = [edge for edge, _, _ in edges_of(key, trace.decision.verdict, trace.reads)]
        for edge in self._out[key]:
            self._into.setdefault(edge.target, {})[key] = edge
        return trace.topics, True
