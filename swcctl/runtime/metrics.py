"""Prometheus metrics. Those that controller-runtime has keep its names, so that its dashboards work."""

import time
from collections import Counter as Tally
from collections.abc import Iterator
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from swcctl.model.errors import WorldError
from swcctl.model.objects import Undecodable
from swcctl.model.verdicts import Health
from swcctl.runtime.events import EventRecorder
from swcctl.runtime.leader_election import LeaderElector
from swcctl.runtime.manager import Manager
from swcctl.runtime.report import Report
from swcctl.worlds.kubernetes.world import ClusterWorld

_RESULTS = ("success", "error", "requeue", "requeue_after")
_BUCKETS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_QUEUE = ["name", "controller"]


class Metrics(Collector):
    """Counts the manager's reports, and reads everything else when it is scraped."""

    def __init__(
        self, manager: Manager, election: LeaderElector | None, events: EventRecorder | None
    ) -> None:
        self._manager, self._election, self._events = manager, election, events
        self.registry = registry = CollectorRegistry()

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, registry=registry)

        def histogram(name: str, text: str, *labels: str) -> Histogram:
            return Histogram(name, text, labels, buckets=_BUCKETS, registry=registry)

        prefix, by = "controller_runtime_", "controller"
        self._total = counter(f"{prefix}reconcile_total", "Reconciles, by result.", by, "result")
        self._errors = counter(f"{prefix}reconcile_errors_total", "Reconciles that erred.", by)
        self._terminal = counter(
            f"{prefix}terminal_reconcile_errors_total", "Errors that are not retried.", by
        )
        self._panics = counter(f"{prefix}reconcile_panics_total", "Unexpected exceptions.", by)
        self._time = histogram(
            f"{prefix}reconcile_time_seconds", "Length of a reconcile, with its writes.", by
        )
        self._retries = counter("workqueue_retries_total", "Retries after a backoff.", *_QUEUE)
        self._queued = histogram("workqueue_queue_duration_seconds", "From wake-up to reconcile.", *_QUEUE)
        self._work = histogram("workqueue_work_duration_seconds", "Time in a worker.", *_QUEUE)
        for name in (loop.controller.name for loop in manager.loops.values()):
            # A series that starts at zero lets rate() see the first error.
            for result in _RESULTS:
                self._total.labels(name, result)
            for metric in (self._errors, self._terminal, self._panics, self._time):
                metric.labels(name)
            for metric in (self._retries, self._queued, self._work):
                metric.labels(name, name)
        ProcessCollector(registry=registry)
        registry.register(self)
        manager.listeners.append(self._count)

    def collect(self) -> Iterator[Metric]:
        yield from self._queues()
        yield from self._watches()
        yield from self._sources()
        yield from self._cluster()

    def _count(self, report: Report) -> None:
        name, error = report.controller.name, report.error
        waits = "requeue" if report.retrying else "requeue_after" if report.next_in else "success"
        self._total.labels(name, "error" if error else waits).inc()
        self._time.labels(name).observe(report.duration)
        self._work.labels(name, name).observe(report.duration)
        self._queued.labels(name, name).observe(report.queued)
        if report.retrying:
            self._retries.labels(name, name).inc()
        if error:
            self._errors.labels(name).inc()
            if not report.retrying:
                self._terminal.labels(name).inc()
            if not isinstance(error, WorldError | Undecodable):
                self._panics.labels(name).inc()

    def _queues(self) -> Iterator[Metric]:
        by = ["controller"]
        objects = GaugeMetricFamily("swcctl_objects", "Objects by health.", labels=[*by, "health"])
        active = GaugeMetricFamily("controller_runtime_active_workers", "Busy workers.", labels=by)
        most = GaugeMetricFamily("controller_runtime_max_concurrent_reconciles", "Workers.", labels=by)
        depth = GaugeMetricFamily("workqueue_depth", "Objects waiting for a worker.", labels=_QUEUE)
        adds = CounterMetricFamily("workqueue_adds_total", "Wake-ups.", labels=_QUEUE)
        unfinished = GaugeMetricFamily("workqueue_unfinished_work_seconds", "Of all workers.", labels=_QUEUE)
        longest = GaugeMetricFamily("workqueue_longest_running_processor_seconds", "Of one.", labels=_QUEUE)
        for loop in self._manager.loops.values():
            name, queue = loop.controller.name, loop.queue
            healths = Tally(verdict.health for verdict in loop.verdicts())
            for health in Health:
                objects.add_metric([name, health], healths[health])
            running = [time.monotonic() - since for since in queue.running.values()]
            active.add_metric([name], len(running))
            most.add_metric([name], self._manager.options.workers)
            depth.add_metric([name, name], queue.depth)
            adds.add_metric([name, name], queue.adds)
            unfinished.add_metric([name, name], sum(running))
            longest.add_metric([name, name], max(running, default=0))
        yield from (objects, active, most, depth, adds, unfinished, longest)

    def _watches(self) -> Iterator[Metric]:
        cache, by = self._manager.engine.cache, ["resource", "endpoint"]
        age = GaugeMetricFamily("swcctl_watch_age_seconds", "Since the server was last heard.", labels=by)
        state = GaugeMetricFamily("swcctl_watch_state", "1 for the watch's state.", labels=[*by, "state"])
        for kind, endpoint, part in cache.parts():
            state.add_metric([kind.resource, endpoint, part.state], 1)
            if part.state != "unserved" and not cache.world.has_manifests:
                age.add_metric([kind.resource, endpoint], time.monotonic() - part.heard_at)
        yield from (age, state)

    def _sources(self) -> Iterator[Metric]:
        families: dict[str, GaugeMetricFamily] = {}
        for loop in self._manager.loops.values():
            source = loop.reconciler.source
            for gauge in (*loop.gauges(), *(source.gauges() if source else ())):
                if gauge.name not in families:
                    families[gauge.name] = GaugeMetricFamily(gauge.name, gauge.text)
                families[gauge.name].add_sample(gauge.name, dict(gauge.labels), gauge.value)
        yield from families.values()

    def _cluster(self) -> Iterator[Metric]:
        world = self._manager.engine.cache.world
        if isinstance(world, ClusterWorld):
            by = ["code", "method", "host"]
            requests = CounterMetricFamily("rest_client_requests_total", "API requests.", labels=by)
            for (method, code), count in world.client.requests.items():
                requests.add_metric(
                    [str(code or "<error>"), method, urlsplit(world.client.server).netloc], count
                )
            yield requests
        if self._election:
            leader = GaugeMetricFamily("leader_election_master_status", "1 on the leader.", labels=["name"])
            leader.add_metric([self._election.name], self._election.leading)
            yield leader
        if self._events:
            text = "Events over the rate limit, or refused."
            yield CounterMetricFamily("swcctl_events_dropped_total", text, self._events.dropped)
