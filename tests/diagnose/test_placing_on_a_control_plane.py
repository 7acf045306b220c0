"""Our view of scheduling and binding beside the real ones, and our steps against the real refusals."""

import asyncio
import json
import random
import re
from collections import Counter

import pytest

from swcctl.diagnose.checks.quotas import QUOTA
from swcctl.diagnose.evidence import binder, fit
from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.evidence.fleet import NODE
from swcctl.model.objects import NAMESPACE, parse_object
from swcctl.model.pods import POD
from tests.diagnose.checks.other_pods import APART, PORT, spread, wanting
from tests.diagnose.checks.scheduling import HOST, REQUIRED, TEAM, ZONE, affine, asking
from tests.diagnose.test_on_a_control_plane import body, paste, workload
from tests.support.clusters import app, mounting
from tests.support.kube_admin import path_of
from tests.support.rig import Memory, one_shot
from tests.support.waiting import until

GPU, APPS, NAMESPACES = "example.test/gpu", ("a", "b", "c"), ("east", "west")
NODES = {
    "n0": ({ZONE: "a", "cores": "2", "pool": "general"}, {}, {"cpu": "2"}),
    "n1": ({ZONE: "a", "cores": "4"}, {}, {"pods": "2"}),
    "n2": ({ZONE: "b", "cores": "8", "pool": "gpu"}, TEAM, {GPU: "1"}),
    "n3": ({ZONE: "b", "cores": "4", "pool": "general"}, {}, {"memory": "2Gi"}),
    "n4": ({ZONE: "c"}, {"unschedulable": True}, {}),
    "n5": ({"cores": "many"}, {"taints": [{"key": "soft", "effect": "PreferNoSchedule"}]}, {}),
}
FILTERS = {
    "unschedulable": fit.Cordoned,
    "taint": fit.Tainted,
    "Pod's node affinity": fit.Unlabelled | fit.NodeAffinityUnmet,
    "free ports": fit.PortTaken,
    "Insufficient|Too many": fit.Full,
    "Volume's node affinity|volume zone": fit.FarFromVolume,
    "topology spread": fit.Skewed,
    "pod affinity": fit.NoAffinePods,
    "anti-affinity": fit.Repelled,
}
"""The scheduler's words, in its order."""
MODES = ("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany")


@pytest.fixture(scope="module")
def plane(control_plane):
    for name, (labels, spec, room) in NODES.items():
        control_plane.add_node(name, labels=labels, **room)
        control_plane.patch(NODE, name, {"spec": spec})
    until(lambda: control_plane.get(NODE, "n4")["spec"].get("taints"))
    return control_plane


@pytest.fixture(autouse=True)
def _empty_nodes(plane):
    yield
    plane.kubectl("delete", "deploy,rs,pods", "--all", "--all-namespaces", "--force", "--wait=false")


def asked(plane, kinds, question):
    """Of the evidence, with these kinds as the server has them."""
    bodies = [
        {"apiVersion": kind.api_version, "kind": kind.name} | each
        for kind in kinds
        for each in plane.list(kind)
    ]

    async def ask():
        async with one_shot(Memory(*bodies), {}) as engine:
            evidence = Evidence(engine)
            return await evidence.settled(lambda: question(evidence))

    return asyncio.run(ask())


def remove(plane, pod):
    path = path_of(POD, pod["metadata"]["name"], pod["metadata"]["namespace"])
    plane.http.delete(path, params={"gracePeriodSeconds": 0}).raise_for_status()


def container(chance, name, **more):
    requests = {
        "cpu": chance.choice(["100m", "700m", "1.5", "3"]),
        "memory": chance.choice(["64Mi", "1Gi", "1500M"]),
    }
    limits = {GPU: "1"} if chance.random() < 0.05 else {}
    port = {"containerPort": 80, "hostPort": 80} | chance.choice(
        [{}, {"protocol": "UDP"}, {"hostIP": "192.0.2.1"}]
    )
    ports = [port] if name == "app" and chance.random() < 0.3 else []
    return {
        "name": name,
        "image": "app:1",
        "resources": {"requests": requests, "limits": limits},
        "ports": ports,
        **more,
    }


def pod_term(chance):
    selector = chance.choice(
        [
            {"matchLabels": {"app": chance.choice(APPS)}},
            {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": chance.sample(APPS, 2)}]},
        ]
    )
    return {"labelSelector": selector, "topologyKey": chance.choice([HOST, ZONE])}


def random_spec(chance):
    def sometimes(odds, **fields):
        return fields if chance.random() < odds else {}

    def terms():
        where = [{}, {}, {"namespaces": ["west"]}, {"namespaceSelector": {}}]
        return {REQUIRED: [pod_term(chance) | chance.choice(where) for _ in range(chance.choice([1, 1, 2]))]}

    requirements = [
        (ZONE, "In", ["a", "c"]),
        (ZONE, "NotIn", ["a"]),
        ("pool", "Exists"),
        ("pool", "DoesNotExist"),
        ("cores", "Gt", ["2"]),
        ("cores", "Lt", ["4"]),
    ]
    nodes = affine(*(chance.sample(requirements, 2) for _ in range(chance.choice([1, 2]))))["affinity"]
    by_name = [{"key": "metadata.name", "operator": "NotIn", "values": [chance.choice(list(NODES))]}]
    nodes["nodeAffinity"][REQUIRED]["nodeSelectorTerms"][0] |= sometimes(0.3, matchFields=by_name)
    constraint = pod_term(chance) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    constraint |= (
        sometimes(0.3, minDomains=4)
        | sometimes(0.3, nodeTaintsPolicy="Honor")
        | sometimes(0.3, nodeAffinityPolicy="Ignore")
    )
    tolerations = [
        {"operator": "Exists"},
        {"key": "team", "value": "a"},
        {"key": "team", "value": "b"},
        {"key": "team", "operator": "Exists", "effect": "NoExecute"},
    ]
    early = [
        container(chance, f"init-{number}", **sometimes(0.5, restartPolicy="Always")) for number in range(2)
    ]
    if chance.random() < 0.3:  # Few others get as far as the spread.
        where = {"nodeSelector": chance.choice([{ZONE: "a"}, {"pool": "general"}, {HOST: "n3"}])}
        return app() | where | {"topologySpreadConstraints": [constraint]}
    return {
        "containers": [container(chance, "app")],
        "affinity": sometimes(0.3, **nodes)
        | sometimes(0.25, podAffinity=terms())
        | sometimes(0.3, podAntiAffinity=terms()),
        **sometimes(0.25, initContainers=early),
        **sometimes(0.15, nodeSelector={"pool": "general"}),
        **sometimes(0.5, tolerations=[chance.choice(tolerations)]),
        **sometimes(0.4, topologySpreadConstraints=[constraint]),
        **sometimes(0.15, runtimeClassName="heavy"),
        **sometimes(
            0.15, **mounting(persistentVolumeClaim={"claimName": chance.choice(["affine", "labelled"])})
        ),
    }


def add_volume(plane, name, labels=None, **spec):
    usual = {"capacity": {"storage": "1Gi"}, "accessModes": MODES[:1], "hostPath": {"path": "/data"}}
    plane.apply(
        body("v1", "PersistentVolume", name, None, metadata={"labels": labels or {}}, spec=usual | spec)
    )


def add_claim(plane, name, namespace, size="1Gi", **spec):
    usual = {"resources": {"requests": {"storage": size}}, "accessModes": MODES[:1]}
    plane.apply(body("v1", "PersistentVolumeClaim", name, namespace, spec=usual | spec))


def phase(plane, kind, *name):
    return plane.get(kind, *name)["status"]["phase"]


def first_objections(view):
    counts = Counter()
    for host in view.fleet.hosts:
        its = [each for each in view.obstacles if each.nodes & host.bit]
        words = next(words for words, sort in FILTERS.items() if any(isinstance(each, sort) for each in its))
        counts[words] += sum(isinstance(each, fit.Full) for each in its) if FILTERS[words] is fit.Full else 1
    return counts


def counted_in(message):
    counts = Counter()
    for count, said in re.findall(r"[:,] (\d+) ([^,.]+)", message.partition("preemption")[0]):
        counts[next(words for words in FILTERS if re.search(words, said))] += int(count)
    return counts


def test_our_view_of_each_node_is_the_schedulers(plane):
    chance, placed, seen = random.Random(1), [], Counter()
    plane.apply(
        body(
            "node.k8s.io/v1", "RuntimeClass", "heavy", None, handler="h", overhead={"podFixed": {"cpu": "1"}}
        )
    )
    in_a = {"required": affine([(ZONE, "In", ["a"])])["affinity"]["nodeAffinity"][REQUIRED]}
    for namespace in NAMESPACES:
        plane.add_namespace(namespace)
        add_volume(plane, f"{namespace}-affine", nodeAffinity=in_a)
        add_volume(plane, f"{namespace}-labelled", {ZONE: "b__c"})
        for name in ("affine", "labelled"):
            until(lambda its=f"{namespace}-{name}": phase(plane, binder.VOLUME, its) == "Available")
            add_claim(plane, name, namespace, volumeName=f"{namespace}-{name}")
            until(lambda its=(name, namespace): phase(plane, binder.CLAIM, *its) == "Bound")
    for number in range(150):
        metadata = {"labels": {"app": chance.choice(APPS)}}
        wanted = body(
            "v1", "Pod", f"p{number}", chance.choice(NAMESPACES), metadata=metadata, spec=random_spec(chance)
        )
        pod, theirs = judged(plane, wanted)
        kinds = NODE, POD, binder.CLAIM, binder.VOLUME
        view = asked(plane, kinds, lambda evidence, pod=pod: fit.view_of(evidence, as_object(pod)))
        if not agrees(view, theirs):
            # The scheduler may see a Pod come before it has seen the one before it go.
            until(lambda view=view, wanted=wanted: agrees(view, judged(plane, wanted)[1]))
        if view.open:
            # The scheduler breaks ties by chance, which no seed would repeat.
            wanted["spec"]["nodeName"] = chance.choice([each.name for each in view.fleet.each(view.open)])
            placed.append(plane.apply(wanted))
            if placed[7:]:
                remove(plane, placed.pop(0))
        else:
            seen += first_objections(view)
    assert seen.keys() == FILTERS.keys()


def judged(plane, wanted):
    """The Pod as it was admitted, and as the scheduler left it."""
    pod, name = plane.apply(wanted), (wanted["metadata"]["name"], wanted["metadata"]["namespace"])
    theirs = until(lambda: (found := plane.get(POD, *name))["status"].get("conditions") and found)
    remove(plane, pod)
    return pod, theirs


def agrees(view, pod):
    if node := pod["spec"].get("nodeName"):
        return node in [each.name for each in view.fleet.each(view.open)]
    return not view.open and first_objections(view) == counted_in(pod["status"]["conditions"][0]["message"])


def as_object(pod):
    return parse_object(POD, json.dumps(pod).encode())


def test_our_view_of_each_volume_is_the_binders(plane):
    chance, names = random.Random(1), [f"c{number}" for number in range(60)]
    plane.add_namespace("claims")

    def terms(name):
        # A class for each pair keeps the pairs apart.
        its_class, mode = (
            name if chance.random() < 0.9 else f"{name}-{chance.random()}",
            chance.choice(["Filesystem"] * 8 + ["Block"]),
        )
        return {"storageClassName": its_class, "volumeMode": mode}

    claims = {}
    for name in names:
        reserved = chance.choice(
            [{}] * 4 + [{"claimRef": {"namespace": "claims", "name": each}} for each in (name, "other")]
        )
        size = {"storage": chance.choice(["1G", "1Gi", "2Gi", "2Gi"])}
        add_volume(
            plane,
            name,
            {"env": chance.choice("ab")},
            capacity=size,
            accessModes=chance.sample(MODES, 2),
            **terms(name),
            **reserved,
        )
        more = chance.choice([{}, {"volumeName": name}]) | chance.choice(
            [{}, {"selector": {"matchLabels": {"env": "a"}}}]
        )
        claims[name] = {"accessModes": chance.sample(MODES, 1), **terms(name), **more}
    until(lambda: all(each["status"]["phase"] != "Pending" for each in plane.list(binder.VOLUME)))

    def fitting(evidence):
        specs = ({"resources": {"requests": {"storage": "1Gi"}}, **spec} for spec in claims.values())
        bodies = (
            body("v1", binder.CLAIM.name, name, "claims", spec=spec)
            for name, spec in zip(names, specs, strict=True)
        )
        read = (
            binder.claim_of(evidence, parse_object(binder.CLAIM, json.dumps(each).encode()))
            for each in bodies
        )
        return {
            each.obj.key.name for each in read if any(match.fits for match in binder.matches(evidence, each))
        }

    ours = asked(plane, [binder.VOLUME], fitting)
    for name, spec in claims.items():
        add_claim(plane, name, "claims", **spec)

    def bound():
        return {name for name in names if phase(plane, binder.CLAIM, name, "claims") == "Bound"}

    until(lambda: bound() >= ours)
    assert bound() == ours
    assert 10 < len(ours) < 50


def limit_range(**limits):
    return "LimitRange", {"limits": [{"type": "Container", **limits}]}


def sized(**resources):
    return app(resources=resources)


ON_N0 = {"nodeSelector": {HOST: "n0"}}
INSECURE = app(
    securityContext={
        "allowPrivilegeEscalation": True,
        "runAsUser": 0,
        "capabilities": {"add": ["SYS_ADMIN"]},
    },
    ports=PORT["containers"][0]["ports"],
)
FAULTS = [
    ("scheduling/node-selector", {"nodeSelector": {"pool": "genral"}}, None),
    ("scheduling/node-affinity", affine([("pool", "In", ["fast"])]), None),
    ("scheduling/taint", {"nodeSelector": {"pool": "gpu"}}, None),
    (
        "scheduling/insufficient-resources",
        sized(limits={"memory": "5Gi"}) | {"nodeSelector": {HOST: "n3"}},
        None,
    ),
    ("scheduling/host-port", PORT | ON_N0, None),
    ("scheduling/pod-affinity", APART | ON_N0, None),
    ("scheduling/pod-affinity", wanting("podAffinity", "cache"), None),
    ("scheduling/topology-spread", spread(minDomains=2) | ON_N0, None),
    (
        "admission/quota",
        asking(memory="1Mi"),
        ("ResourceQuota", {"hard": {"requests.memory": "1Ki", "pods": "0"}}),
    ),
    ("admission/quota", {}, ("ResourceQuota", {"hard": {"limits.memory": "9Gi", "cpu": "9"}})),
    (
        "admission/limit-range",
        sized(limits={"memory": "1Gi", "cpu": "1"}),
        limit_range(max={"memory": "8Mi", "cpu": "10m"}),
    ),
    ("admission/limit-range", asking(memory="9Mi"), limit_range(default={"memory": "8Mi"})),
    (
        "admission/limit-range",
        sized(requests={"cpu": "10m"}, limits={"cpu": "1"}),
        limit_range(maxLimitRequestRatio={"cpu": "2"}),
    ),
    (
        "admission/pod-security",
        INSECURE | {"hostPID": True, "securityContext": {"runAsNonRoot": False}},
        None,
    ),
]


@pytest.mark.parametrize(("number", "fault"), list(enumerate(FAULTS)), ids=[each[0] for each in FAULTS])
def test_the_first_step_mends_it(cli, plane, number, fault):
    (code, spec, guard), namespace = fault, f"fault-{number}"
    plane.add_namespace(namespace)
    if code == "admission/pod-security":
        plane.patch(
            NAMESPACE,
            namespace,
            {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}},
        )
    if guard:
        plane.apply(body("v1", guard[0], "guard", namespace, spec=guard[1]))
        until(lambda: guard[0] != QUOTA.name or plane.get(QUOTA, "guard", namespace)["status"].get("used"))
    plane.apply(workload(namespace, **spec))

    def cause():
        found = cli(
            "explain", "deploy/web", "-n", namespace, "--kubeconfig", plane.kubeconfig, "-o", "json"
        ).json
        return next((each for each in found["rootCauses"] if each["code"] == code), None)

    def nodes():
        return [
            each["spec"].get("nodeName")
            for each in plane.list(POD)
            if each["metadata"]["namespace"] == namespace
        ]

    step = until(cause)["next"][0]
    until(lambda: code.startswith("admission") or len(nodes()) == 2)
    placed = len(list(filter(None, nodes())))
    paste(plane, step)
    # With no kubelet a rollout stops at its first new Pod, unless the step leaves nothing waiting.
    until(lambda: (now := nodes()) and (all(now) or len(list(filter(None, now))) > placed))
