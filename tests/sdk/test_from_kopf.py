"""Each equivalent that docs/from-kopf.md gives for one of kopf's examples, as a small operator."""

import re
from pathlib import Path

import pytest

from swcctl import sdk
from swcctl.testing import Cluster

PAGE = (Path(__file__).parents[2] / "docs" / "from-kopf.md").read_text()
POD = {"containers": [{"name": "main", "image": "busybox"}]}


class SiteSpec(sdk.Fields):
    colour: str = "red"
    pages: list[str] = []


class SiteStatus(sdk.Fields):
    note: str | None = None
    visitors: int | None = None


class Site(sdk.Resource, api="example.com/v1"):
    spec: SiteSpec
    status: SiteStatus


class Theirs(sdk.Resource, api="other.example.com/v1", foreign=True): ...


class Tell(sdk.Action):
    text: str

    async def run(self, ctx):
        raise AssertionError("each test fakes it")


class Visitors(sdk.Probe):
    site: str

    async def read(self, ctx):
        raise AssertionError("each test fakes it")


class Listing(sdk.External):
    async def apply(self, ctx):
        raise AssertionError("each test fakes it")

    async def delete(self, ctx):
        raise AssertionError("each test fakes it")


def texts(fake):
    return [each.text for each in fake.calls]


def test_the_page_names_all_18_and_each_equivalent_has_a_test():
    with_one, without = (
        re.findall(r"^\| `(\d\d)-", part, re.MULTILINE) for part in PAGE.split("Stay with kopf")
    )
    assert sorted(with_one + without) == [*(f"{number:02}" for number in range(1, 18)), "99"]
    tested = {found[1] for name in globals() if (found := re.match(r"test_(\d\d)_", name))}
    assert set(with_one) - tested == {"06"}  # A Lease needs a server.


def test_01_a_result_goes_into_the_status():
    @sdk.controller(Site)
    def reconcile(ctx, site):
        site.status.note = f"painted {site.spec.colour}"
        return sdk.ready()

    with Cluster(reconcile) as cluster:
        assert cluster.apply(Site, "a", spec={}).status.note == "painted red"


def test_02_a_pod_runs_once_and_goes_with_its_parent():
    @sdk.controller(Site, once=[sdk.Pod])
    def reconcile(ctx, site):
        pod = ctx.once(sdk.Pod, site.name, metadata={"labels": {"colour": site.spec.colour}}, spec=POD)
        site.status.note = pod.uid
        return sdk.ready_when(pod)

    with Cluster(reconcile) as cluster:
        site = cluster.apply(Site, "a", spec={})
        cluster.apply(Site, "a", spec={"colour": "blue"})
        (pod,) = cluster.list(sdk.Pod)
        assert (pod.uid, pod.labels) == (site.status.note, {"colour": "red"})
        cluster.delete(Site, "a")
        assert cluster.list(sdk.Pod) == []


def test_03_a_failure_is_final_and_an_exception_is_retried():
    @sdk.controller(Site, external=[Tell])
    def reconcile(ctx, site):
        if site.spec.colour == "plaid":
            return sdk.failed("NoSuchColour", "plaid is no colour")
        ctx.run(Tell(text=site.name))
        return sdk.ready()

    with Cluster(reconcile) as cluster:
        told = cluster.fake(Tell, ConnectionError("busy"))
        cluster.apply(Site, "hopeless", spec={"colour": "plaid"})
        cluster.apply(Site, "unlucky", spec={})
        cluster.advance(3)
        assert texts(told) == ["unlucky"] * 3
        told.returns = None
        cluster.advance(3600)
        assert texts(told) == ["unlucky"] * 4
        assert [each.health for each in cluster.list(Site)] == [sdk.Health.FAILED, sdk.Health.READY]


def test_04_events():
    @sdk.controller(Site)
    def reconcile(ctx, site):
        ctx.event("Painted", f"it is {site.spec.colour}")
        if not site.spec.pages:
            ctx.event("Empty", "it has no pages", warning=True)
        return sdk.ready()

    with Cluster(reconcile) as cluster:
        cluster.apply(Site, "a", spec={})
        assert [(each.reason, each.warning) for each in cluster.events] == [
            ("Painted", False),
            ("Empty", True),
        ]


def test_05_creation_updates_a_fields_old_value_and_deletion():
    @sdk.controller(Site, external=[Tell, Listing])
    def reconcile(ctx, site):
        ctx.ensure(Listing(name=site.name))
        ctx.run(Tell(text="created"))
        old, new = site.status.note, site.spec.colour
        if old not in (None, new):
            ctx.run(Tell(text=f"{old} to {new}"), key=str(site.generation))
        site.status.note = new
        return sdk.ready()

    with Cluster(reconcile) as cluster:
        told, listed = cluster.fake(Tell), cluster.fake(Listing)
        cluster.apply(Site, "a", spec={})
        cluster.patch(Site, "a", spec={"colour": "blue"})
        cluster.patch(Site, "a", spec={"pages": ["home"]})
        with cluster.stopped():
            cluster.patch(Site, "a", spec={"colour": "red"})
        assert (texts(told), list(listed.things)) == (["created", "red to blue", "blue to red"], ["a"])
        cluster.delete(Site, "a")
        assert (listed.things, cluster.list(Site)) == ({}, [])


def test_07_each_item_is_done_once_and_fails_alone():
    @sdk.controller(Site, external=[Tell])
    def reconcile(ctx, site):
        for page in site.spec.pages:
            with ctx.independently():
                ctx.run(Tell(text=page), key=page)
        return sdk.ready()

    def refuse_one(action):
        if action.text == "bad":
            raise ValueError("no such page")

    with Cluster(reconcile) as cluster:
        told = cluster.fake(Tell, refuse_one)
        site = cluster.apply(Site, "a", spec={"pages": ["bad", "home", "shop"]})
        assert site.health is sdk.Health.FAILED
        cluster.advance(1)
        assert sorted(texts(told)) == ["bad", "bad", "home", "shop"]


def test_08_changes_are_seen_and_nothing_is_stored():
    @sdk.controller(Theirs, name="onlooker")
    def reconcile(ctx, theirs):
        ctx.event("Seen", theirs.status.get("phase", "New"))
        return sdk.ready()

    with Cluster(reconcile) as cluster:
        cluster.apply(Theirs, "a", spec={})
        cluster.patch(Theirs, "a", status={"phase": "Done"})
        cluster.delete(Theirs, "a")
        assert ([each.message for each in cluster.events], cluster.writes) == (["New", "Done"], 0)


def test_09_a_test_fails_with_what_the_operator_raised():
    @sdk.controller(Site)
    def reconcile(ctx, site):
        return sdk.ready(f"it opens at {site.spec.pages[0]}")

    with Cluster(reconcile) as cluster:
        cluster.apply(Site, "a", spec={"pages": ["home"]})
        assert cluster.result(Site, "a").message == "it opens at home"
        with pytest.raises(IndexError):
            cluster.apply(Site, "b", spec={})


def test_10_pods_are_labelled_and_deleted_after_half_a_minute():
    class Evict(sdk.Action):
        async def run(self, ctx):
            await ctx.cluster.delete(sdk.Pod, ctx.name)

    @sdk.controller(
        sdk.Pod,
        name="reaper",
        when=lambda pod: not pod.namespace.startswith("kube-"),
        patches=[sdk.Pod],
        external=[Evict],
        rights=[{"apiGroups": [""], "resources": ["pods"], "verbs": ["delete"]}],
    )
    def reconcile(ctx, pod):
        ctx.patch(pod, metadata={"labels": {"doomed": "true"}})
        if (left := 30 - (ctx.now() - pod.created_at).total_seconds()) > 0:
            ctx.requeue_after(left)
        else:
            ctx.run(Evict(), repeatable=True)
        return sdk.ready()

    with Cluster(reconcile) as cluster:
        cluster.apply(sdk.Pod, "dns", namespace="kube-system", spec=POD)
        cluster.apply(sdk.Pod, "web", spec=POD)
        cluster.advance(29)
        assert cluster.get(sdk.Pod, "web").labels == {"doomed": "true"}
        cluster.advance(1)
        assert [(pod.name, pod.labels) for pod in cluster.list(sdk.Pod)] == [("dns", {})]


def test_11_filters():
    def is_wanted(theirs):
        has_marks = theirs.labels.get("tier") == "web" and "skip" not in theirs.annotations
        return has_marks and theirs.spec.get("colour") == "red"

    @sdk.controller(Theirs, name="picky", when=is_wanted)
    def of_theirs(ctx, theirs):
        return sdk.ready()

    @sdk.controller(Site, owns=[sdk.ConfigMap])
    def of_ours(ctx, site):
        if "tier" in site.labels:
            ctx.own(sdk.ConfigMap, site.name)
        return sdk.ready()

    web = {"labels": {"tier": "web"}}
    with Cluster(of_theirs, of_ours) as cluster:
        cluster.apply(Theirs, "wanted", metadata=web, spec={"colour": "red"})
        cluster.apply(Theirs, "blue", metadata=web, spec={"colour": "blue"})
        cluster.apply(Theirs, "unlabelled", spec={"colour": "red"})
        cluster.apply(Theirs, "skipped", metadata=web | {"annotations": {"skip": ""}}, spec={"colour": "red"})
        assert [each.name for each in cluster.list(Theirs) if cluster.result(Theirs, each.name)] == ["wanted"]
        cluster.apply(Site, "wanted", metadata=web, spec={})
        cluster.apply(Site, "unlabelled", spec={})
        assert [each.name for each in cluster.list(sdk.ConfigMap)] == ["wanted"]


def test_13_start_up_cleanup_and_a_figure_to_scrape():
    log = []

    async def lifespan(settings):
        log.append("started")
        yield log
        log.append("stopped")

    class Greet(sdk.Action):
        async def run(self, ctx):
            (await ctx.shared()).append(ctx.name)

    @sdk.controller(Site, external=[Greet], lifespan=lifespan)
    def reconcile(ctx, site):
        ctx.run(Greet())
        ctx.gauge("site_pages", len(site.spec.pages))
        return sdk.ready()

    with Cluster(reconcile) as cluster:
        cluster.apply(Site, "a", spec={"pages": ["home", "shop"]})
        cluster.apply(Site, "b", spec={"pages": ["home"]})
        assert cluster.gauge("site_pages") == 3
    assert log == ["started", "a", "b", "stopped"]


def test_15_a_timer_that_polls():
    @sdk.controller(Site, external=[Visitors])
    def reconcile(ctx, site):
        site.status.visitors = ctx.observe(Visitors(site=site.name), every=30)
        return sdk.ready()

    with Cluster(reconcile) as cluster:
        counter = cluster.fake(Visitors, 1)
        cluster.apply(Site, "a", spec={})
        writes = cluster.writes
        cluster.advance(60)
        assert (len(counter.calls), cluster.writes) == (3, writes)
        counter.returns = 2
        cluster.advance(30)
        assert cluster.get(Site, "a").status.visitors == 2


def test_15_a_timer_that_acts():
    @sdk.controller(Site, external=[Tell])
    def reconcile(ctx, site):
        hour, seconds = divmod(int(ctx.now().timestamp()), 3600)
        ctx.requeue_after(3600 - seconds)
        ctx.run(Tell(text=f"{ctx.now():%H:%M}"), key=str(hour))
        return sdk.ready()

    with Cluster(reconcile) as cluster:
        told = cluster.fake(Tell)
        cluster.advance(600)
        cluster.apply(Site, "a", spec={})
        cluster.advance(3600)
        cluster.restart()
        with cluster.stopped():
            cluster.advance(3 * 3600)
        cluster.advance(3600)
        assert texts(told) == ["00:10", "01:00", "04:10", "05:00"]


def test_16_a_list_by_label_follows_its_members():
    @sdk.controller(Site, reads=[sdk.Pod])
    def reconcile(ctx, site):
        pods = ctx.list(sdk.Pod, labels={"site": site.name}, namespace="")
        site.status.note = " ".join(pod.name for pod in pods if pod.status.get("phase") == "Running")
        return sdk.ready()

    with Cluster(reconcile) as cluster:
        cluster.apply(Site, "a", spec={})
        for name, site in (("east", "a"), ("north", "b"), ("west", "a")):
            cluster.apply(sdk.Pod, name, namespace=name, metadata={"labels": {"site": site}}, spec=POD)
            cluster.make_ready(sdk.Pod, name, namespace=name)
        assert cluster.get(Site, "a").status.note == "east west"
        cluster.delete(sdk.Pod, "east", namespace="east")
        assert cluster.get(Site, "a").status.note == "west"


def test_99_all_at_once():
    async def lifespan(settings):
        yield "hello"

    class Greet(sdk.Action):
        async def run(self, ctx):
            return f"{await ctx.shared()}, {ctx.name}"

    @sdk.controller(Site, once=[sdk.Pod], external=[Greet, Tell, Listing], lifespan=lifespan)
    def reconcile(ctx, site):
        ctx.ensure(Listing(name=site.name))
        site.status.note = ctx.run(Greet())
        ctx.run(Tell(text=site.spec.colour), key=str(site.generation))
        if (pod := ctx.once(sdk.Pod, site.name, spec=POD)).is_ready:
            ctx.event("Serving", f"{pod} runs")
        return sdk.ready_when(pod)

    with Cluster(reconcile) as cluster:
        told, listed = cluster.fake(Tell, ConnectionError("busy")), cluster.fake(Listing)
        cluster.apply(Site, "a", spec={})
        told.returns = None
        cluster.advance(1)
        cluster.make_ready(sdk.Pod, "a")
        site = cluster.apply(Site, "a", spec={"colour": "blue"})
        assert (site.is_ready, site.status.note, texts(told)) == (True, "hello, a", ["red", "red", "blue"])
        assert {each.message for each in cluster.events} == {"pod/a runs"}
        cluster.delete(Site, "a")
        assert (listed.things, cluster.list(sdk.Pod)) == ({}, [])


def test_taking_over_a_child_of_someone_elses_kind():
    @sdk.controller(Theirs, name="heir", owns=[sdk.ConfigMap])
    def reconcile(ctx, theirs):
        ctx.own(sdk.ConfigMap, theirs.name, adopt=True, data={"by": "swcctl"})
        return sdk.ready()

    with Cluster(reconcile) as cluster:
        with cluster.stopped():
            uid = cluster.apply(Theirs, "a", spec={}).uid
            owner = {"apiVersion": "other.example.com/v1", "kind": "Theirs", "name": "a", "uid": uid}
            metadata = {"ownerReferences": [owner | {"controller": True}]}
            child = cluster.apply(sdk.ConfigMap, "a", metadata=metadata, data={"by": "kopf"})
        assert cluster.result(Theirs, "a").reason == "NameTaken"
        cluster.patch(sdk.ConfigMap, "a", metadata={"ownerReferences": None})
        adopted = cluster.get(sdk.ConfigMap, "a")
        assert (adopted.uid, adopted.data) == (child.uid, {"by": "swcctl"})
