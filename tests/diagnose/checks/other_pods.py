from tests.diagnose.checks.case import broken, sound
from tests.diagnose.checks.scheduling import (
    HOST,
    MASTER,
    REQUIRED,
    SPEC,
    TEAM,
    ZONE,
    asking,
    found,
    host,
    lowered,
    on,
    patch,
    pending,
)
from tests.support.clusters import RUNNING, app, deployment, obj, pod

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
PORT = app(ports=[{"containerPort": 80, "hostPort": 80}])
CONSTRAINT = f"{SPEC}.topologySpreadConstraints[0]"


def term(name="web", label=HOST):
    return {"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": label}


def wanting(sort, *args):
    return {"affinity": {sort: {REQUIRED: [term(*args)]}}}


def softened(sort, *args, of="deployment/web"):
    preferred = [{"weight": 100, "podAffinityTerm": term(*args)}]
    return patch(
        ("add", f"affinity/{sort}/{PREFERRED}", preferred),
        ("remove", f"affinity/{sort}/{REQUIRED}/0"),
        of=of,
    )


def spread(label=ZONE, **more):
    return {
        "topologySpreadConstraints": [
            term(label=label) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **more}
        ]
    }


def rolling(spec):
    """The Pod of the old ReplicaSet runs, and that of the new one waits."""
    top, new, waits = pending(spec)
    old = obj(
        "apps/v1", "ReplicaSet", "web-0", {"replicas": 1}, {"replicas": 1, "readyReplicas": 1}, owner=top
    )
    return [top, new, waits, old, pod("web-0-0", spec=spec, labels={"app": "web"}, owner=old)]


def crowded():
    top, replicas, waits = pending(APART)
    runs = pod("web-1-1", spec=APART, labels={"app": "web"}, owner=replicas)
    return [top | {"spec": top["spec"] | {"replicas": 2}}, replicas, waits, runs, host()]


APART, AWAY = wanting("podAntiAffinity"), f"{SPEC}.affinity.podAntiAffinity.{REQUIRED}[0]"
BESIDE = f"{SPEC}.affinity.podAffinity.{REQUIRED}[0]"
MAKE_WAY = patch(("add", "/spec/strategy", {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}))
IN_A = [host(labels={ZONE: "a"}), on("one")]

CASES = [
    broken(
        "its own replicas are in the way",
        crowded(),
        found(
            "pod-affinity",
            AWAY,
            """patch deployments.apps/web -n shop --type merge -p '{"spec":{"replicas":1}}'""",
        ),
    ),
    broken(
        "a host port",
        [*pending(PORT), host(), on("one", spec=PORT)],
        found(
            "host-port",
            f"{SPEC}.containers[0].ports[0].hostPort",
            patch(("remove", "containers/0/ports/0/hostPort")),
            "80/TCP, which is held by pod/other on one",
        ),
    ),
    broken(
        "a host port in a rolling update",
        [*rolling(PORT), host()],
        found("host-port", f"{SPEC}.containers[0].ports[0].hostPort", MAKE_WAY),
    ),
    broken(
        "more replicas than Nodes",
        [*pending(APART), host(), on("one")],
        found("pod-affinity", AWAY, softened("podAntiAffinity"), "pod/other on one"),
    ),
    broken(
        "an anti-affinity in a rolling update",
        [*rolling(APART), host()],
        found("pod-affinity", AWAY, MAKE_WAY),
    ),
    broken(
        "another workload's anti-affinity",
        [*pending(), host(), *deployment("db", RUNNING, spec=APART)],
        found(
            "pod-affinity",
            AWAY,
            softened("podAntiAffinity", of="deployment/db"),
            "the anti-affinity of pod/db-1-0",
        ),
    ),
    broken(
        "the one Node without a replica is full",
        [*pending(APART | asking(cpu="6")), host(cpu="8"), on("one"), host("two")],
        lowered("4"),
    ),
    broken(
        "no Pod to be beside",
        [*pending(wanting("podAffinity", "cache")), host()],
        found("pod-affinity", BESIDE, softened("podAffinity", "cache"), "none runs in namespace shop"),
    ),
    broken(
        "a slip in its label",
        [*pending(wanting("podAffinity", "cahce")), host(), on("one", app="cache")],
        found(
            "pod-affinity",
            f"{BESIDE}.labelSelector.matchLabels.app",
            patch(("replace", f"affinity/podAffinity/{REQUIRED}/0/labelSelector/matchLabels/app", "cache")),
        ),
    ),
    broken(
        "a spread that counts a tainted Node",
        [*pending(spread()), *IN_A, host("main", MASTER | {ZONE: "b"}, TEAM)],
        found(
            "topology-spread",
            f"{CONSTRAINT}.nodeTaintsPolicy",
            patch(("add", "topologySpreadConstraints/0/nodeTaintsPolicy", "Honor")),
            "0 in b and 1 in a",
        ),
    ),
    broken(
        "fewer domains than it wants",
        [*pending(spread(minDomains=3)), *IN_A],
        found(
            "topology-spread",
            f"{CONSTRAINT}.minDomains",
            patch(("replace", "topologySpreadConstraints/0/minDomains", 1)),
        ),
    ),
    broken(
        "a slip in the topology key",
        [*pending(spread("topology.kubernetes.io/zones")), *IN_A],
        found(
            "topology-spread",
            f"{CONSTRAINT}.topologyKey",
            patch(("replace", "topologySpreadConstraints/0/topologyKey", ZONE)),
        ),
    ),
    sound(
        "scheduling/host-port scheduling/pod-affinity scheduling/topology-spread",
        "a Pod on each Node",
        [
            host(labels={ZONE: "a"}),
            host("two", {ZONE: "b"}),
            *(on(name, f"on-{name}", PORT | APART | spread()) for name in ("one", "two")),
        ],
    ),
]
