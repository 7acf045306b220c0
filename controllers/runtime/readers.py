"""Reads, indexed in reverse: who must be woken when a topic changes."""

from collections.abc import Callable, Collection, Iterable

from controllers.model.keys import Key
from controllers.model.kinds import Kind
from controllers.runtime.reads import Subject, Topic
from controllers.runtime.table import Change
from controllers.runtime.view import News


class Readers:
    def __init__(self, abandoned: Callable[[Subject], None]) -> None:
        """`abandoned` is told of each subject that loses its last reader."""
        self._abandoned = abandoned
        self._readers: dict[Topic, set[Key]] = {}
        self._topics: dict[Key, tuple[Topic, ...]] = {}

    def of(self, topic: Topic) -> Collection[Key]:
        return self._readers.get(topic, ())

    def read_by(self, reader: Key) -> Collection[Topic]:
        return self._topics.get(reader, ())

    def concerned(self, news: News) -> Collection[Key]:
        """Everyone who read something that the news may have changed."""
        if isinstance(news, Change):
            return set(self.of(news.key)).union(*map(self.of, news.queries))
        return self._of_kind(news) if isinstance(news, Kind) else self.of(news)

    def _of_kind(self, kind: Kind) -> set[Key]:
        """Everyone who read anything of the kind. It scans, so it is for rare events."""
        return {
            reader
            for topic, readers in self._readers.items()
            if not isinstance(topic, Subject) and topic.kind == kind
            for reader in readers
        }

    def extend(self, reader: Key, topics: Iterable[Topic]) -> None:
        self.replace(reader, (*self._topics.get(reader, ()), *topics))

    def replace(self, reader: Key, topics: Iterable[Topic]) -> None:
        before, after = self._topics.get(reader, ()), dict.fromkeys(topics)
        if before == tuple(after):
            return
        for topic in after:
            self._readers.setdefault(topic, set()).add(reader)
        for topic in before:
            if topic not in after:
                self._leave(topic, reader)
        if after:
            self._topics[reader] = tuple(after)
        else:
            del self._topics[reader]

    def _leave(self, topic: Topic, reader: Key) -> None:
        readers = self._readers[topic]
        readers.discard(reader)
        if not readers:
            del self._readers[topic]
            if isinstance(topic, Subject):
                self._abandoned(topic)
