from tests.diagnose.checks.case import Found, broken, reported, sound
from tests.diagnose.checks.moments import ago, rolled_out, running, told, web
from tests.support.clusters import CREATING, app, pod

READINESS = "spec.template.spec.containers[0].readinessProbe"
REFUSED = told("Unhealthy", "Readiness probe failed: dial tcp 10.0.0.1:80: connect: connection refused", at=1)
UNREADY = Found("probe/failing", "Pod/web-1-0", READINESS, "logs web-1-0 -c app")


def probed(**timing):
    return app(readinessProbe={"tcpSocket": {"port": 80}, **timing})


def not_yet_counted(seconds):
    top, replicas, its_pod, *rest = web(running(seconds, True))
    its_pod["status"]["conditions"][0]["lastTransitionTime"] = ago(seconds)
    for each in (top, replicas):
        each["status"] |= {"readyReplicas": 0, "availableReplicas": 0}
    return [top, replicas, its_pod, *rest]


def at_the_end_of_a_rollout():
    top, new, old, its_pod, *rest = rolled_out(running(3, True), app(image="app:0"), app())
    its_pod["status"]["conditions"][0]["lastTransitionTime"] = ago(2)
    old["spec"]["replicas"], old["status"] = 0, {"replicas": 0}
    leaving = {"deletionTimestamp": ago(-28), "deletionGracePeriodSeconds": 30}
    return [top, new, old, its_pod, pod("web-0-0", running(9000), owner=old, **leaving), *rest]


CASES = [
    sound(
        "probe/failing",
        "a start that is the last thing in a dump, and that its startup probe has not ended",
        web(running(0, started=False), app(startupProbe={"tcpSocket": {"port": 80}})),
    ),
    sound(
        "status/reported",
        "the last of Pods that are being made as the dump is taken",
        [pod(f"p{age}", CREATING, creationTimestamp=ago(age)) for age in (0, 1)],
    ),
    sound("probe/failing", "an old Pod that is on its way out", at_the_end_of_a_rollout()),
    sound("probe/failing", "a container that has just started", web(running(3), probed(), REFUSED)),
    sound("probe/failing", "one within a long delay", web(running(200), probed(initialDelaySeconds=240))),
    broken("one past that delay", web(running(300), probed(initialDelaySeconds=240)), UNREADY),
    sound(
        "probe/failing",
        "one within its startup probe's tries",
        web(
            running(200, started=False), app(startupProbe={"tcpSocket": {"port": 80}, "failureThreshold": 30})
        ),
    ),
    broken("a dump that does not tell its age", web(running(3), probed())[:3], UNREADY),
    sound("status/reported", "a Pod that is being set up", web(CREATING, age=5)),
    sound(
        "status/reported",
        "one whose large image is on its way",
        web(CREATING, None, told("Pulling", 'Pulling image "app:1"', type="Normal", at=290), age=300),
    ),
    broken(
        "one that takes too long",
        web(CREATING, age=300),
        reported("Pod/web-1-0", "events --for pod/web-1-0 --watch"),
    ),
    sound("status/reported", "a ready Pod that its owners have yet to count", not_yet_counted(2)),
]
