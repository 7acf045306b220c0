from tests.diagnose.checks.case import Found, broken, crash, patched, sound
from tests.diagnose.checks.moments import (
    CONTAINER,
    at_each_moment,
    backing_off,
    cycle,
    edited,
    ended,
    mended,
    rolled_out,
    running,
    told,
    web,
)
from tests.support.clusters import (
    A_MINUTE_AGO,
    CRASHING,
    CREATING,
    EARLIER,
    RUNNING,
    app,
    deployment,
    exited,
    job,
    lease,
    obj,
    pod,
    waiting,
    widget,
)

OUT_OF_MEMORY = waiting("CrashLoopBackOff", lastState=exited(137, "OOMKilled")["state"])
LIMITED = app(resources={"limits": {"memory": "1Gi"}})
LIMIT = "spec.template.spec.containers[0].resources.limits.memory"
TRACEBACK = """Starting
Traceback (most recent call last):
  File "/app/main.py", line 3, in <module>
KeyError: 'DATABASE_URL'
Shutting down"""
MEMORY = "resources.limits.memory"
CRASHES = backing_off(ended(1))
REFUSED = told("Unhealthy", "Readiness probe failed: dial tcp 10.0.0.1:80: connect: connection refused")
KILLED_EARLIER = told(
    "Killing", "Container app failed liveness probe, will be restarted", at=500, type="Normal"
)
BACK_OFF = told("BackOff", "Back-off restarting failed container")
STARVED = "unable to start container process: container init was OOM-killed (memory limit too low?): unknown"


def with_env(**values):
    return app(env=[{"name": name, "value": value} for name, value in values.items()])


def with_memory(limit):
    return app(resources={"limits": {"memory": limit}})


def restarted(times, at, reason="Error", container=RUNNING):
    last = {"terminated": {"reason": reason, "exitCode": 137, "finishedAt": at}}
    return [*deployment("web", container | {"restartCount": times, "lastState": last}), lease()]


def with_a_stopped_sidecar(passed):
    top, its_pod = job("j", passed)
    its_pod["spec"]["initContainers"] = [{"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}]
    its_pod["status"]["initContainerStatuses"] = [{"name": "proxy", **exited(143)}]
    return [top, its_pod]


def two_that_crash():
    body = pod("p", CRASHING, {"containers": [{"name": "app"}, {"name": "worker"}]})
    body["status"]["containerStatuses"].append({"name": "worker", **OUT_OF_MEMORY})
    return [body]


def limit_range(type="Container", **bounds):
    limits = [{"type": type, **{name: {"memory": value} for name, value in bounds.items()}}]
    return obj("v1", "LimitRange", "range", {"limits": limits})


def quota(entry, used, hard, **more):
    return obj("v1", "ResourceQuota", "quota", {"hard": {entry: hard}, **more}, {"used": {entry: used}})


def capped(name, guard, most, requests=None):
    """Its limit is 1Gi. None is that it can have no more."""
    resources = {"limits": {"memory": "1Gi"}} | ({"requests": {"memory": requests}} if requests else {})
    look = f"describe {guard['kind'].lower()}/{guard['metadata']['name']}"
    found = Found("container/out-of-memory", "Pod/web-1-0", LIMIT, look, "allows no higher limit")
    objects = [*deployment("web", OUT_OF_MEMORY, spec=app(resources=resources)), guard]
    return broken(name, objects, mended("container/out-of-memory", MEMORY, most) if most else found)


QUOTED = crash()._replace(words="keeps exiting with code 1: KeyError: 'DATABASE_URL'")

CASES = [
    broken(
        "the deciding line of the run before",
        deployment("web", CRASHING),
        QUOTED,
        logs={"web-1-0/app/previous": TRACEBACK},
    ),
    broken(
        "the same, where a dump has only the latest run",
        deployment("web", CRASHING),
        QUOTED,
        logs={"web-1-0/app": TRACEBACK},
    ),
    broken(
        "the same, where it has only a sibling's",
        deployment("web", CRASHING, CRASHING),
        QUOTED,
        logs={"web-1-1/app": TRACEBACK},
    ),
    broken(
        "a log that tells of no failure",
        deployment("web", CRASHING),
        crash()._replace(words="Read what the container printed"),
        logs={"web-1-0/app": "Listening"},
    ),
    broken(
        "a termination message",
        deployment("web", CRASHING | {"lastState": {"terminated": {"exitCode": 1, "message": "no licence"}}}),
        crash()._replace(words="code 1: no licence"),
    ),
    broken(
        "between two back-offs",
        deployment("web", exited(1)),
        Found("container/crash", "Pod/web-1-0", None, "logs web-1-0 -c app"),
    ),
    broken("a ready Pod that keeps crashing", restarted(40, A_MINUTE_AGO), warnings=[crash()]),
    sound(
        "container/crash",
        "crashes of long ago",
        restarted(40, EARLIER),
        logs={"web-1-0/app/previous": TRACEBACK},
    ),
    sound("container/crash", "one crash a minute ago", restarted(1, A_MINUTE_AGO)),
    broken(
        "a stopped sidecar is not why a Job failed",
        with_a_stopped_sidecar(False),
        Found("container/crash", "Pod/j-x", None, "logs j-x -c app"),
    ),
    sound("container/crash", "nor is it a fault of one that passed", with_a_stopped_sidecar(True)),
    broken(
        "each container has its own fault",
        two_that_crash(),
        crash("p"),
        Found("container/out-of-memory", "Pod/p", None, "logs p -c worker --previous"),
    ),
    broken(
        "a workload's memory",
        deployment("web", OUT_OF_MEMORY, spec=LIMITED),
        patched("container/out-of-memory", "Pod/web-1-0", "deployment/web", LIMIT, "2Gi"),
    ),
    broken(
        "which an operator would set back",
        [widget(), *deployment("web", OUT_OF_MEMORY, spec=LIMITED, owner=widget())],
        Found(
            "container/out-of-memory",
            "Pod/web-1-0",
            LIMIT,
            "edit widget.example.test/w",
            "Raise its memory limit",
        ),
    ),
    sound("container/out-of-memory", "one that was killed long ago", restarted(40, EARLIER, "OOMKilled")),
    *at_each_moment("a crash", ended(1), None, QUOTED, REFUSED, log=TRACEBACK),
    *at_each_moment(
        "an end with 0", ended(0, "Completed"), app(command=["true"]), edited("container/exits", "command")
    ),
    *at_each_moment(
        "a kill for memory",
        ended(137, "OOMKilled"),
        LIMITED,
        mended("container/out-of-memory", MEMORY, "2Gi", "at its limit of 1Gi"),
    ),
    sound(
        "container/exits",
        "a clean end after a day",
        web(running(5, True, restartCount=9, lastState=ended(0, "Completed", ran=86400))),
    ),
    sound("container/exits", "a Job that has passed", job("j", True)),
    sound(
        "container/crash",
        "crashes at the start, which a run has far outlasted",
        web(running(400, True, restartCount=6, lastState=ended(1, at=420, ran=5))),
    ),
    broken(
        "it has started again since its status was read",
        web(cycle(ended(1))["ended"]),
        QUOTED._replace(step="logs web-1-0 -c app"),
        logs={"web-1-0/app": "Starting", "web-1-0/app/previous": TRACEBACK},
    ),
    broken(
        "a crash that is too quick for the probe that once killed it",
        web(backing_off(ended(2, ran=1)), app(livenessProbe={"tcpSocket": {"port": 80}}), KILLED_EARLIER),
        crash(),
    ),
    broken(
        "ready for a moment after its first crash",
        web(running(2, True, restartCount=1, lastState=ended(1, at=15, ran=1))),
        warnings=[crash()],
    ),
    broken(
        "ready, in a status that has lost its last state",
        web(running(9, True, restartCount=3), None, BACK_OFF),
        warnings=[crash()._replace(words="does not say how it last exited")],
    ),
    *(
        broken(
            f"another Pod tells of the exit that it has lost, {moment}",
            [
                *deployment("web", backing_off(ended(137, "OOMKilled")), state, spec=LIMITED),
                lease(),
                BACK_OFF,
            ],
            mended("container/out-of-memory", MEMORY, "2Gi"),
        )
        for moment, state in (
            ("running", running(2, restartCount=3)),
            ("about to run", waiting("", restartCount=3)),
        )
    ),
    sound(
        "container/crash",
        "still ready well after its only crash",
        web(running(30, True, restartCount=1, lastState=ended(1, at=40, ran=1))),
    ),
    broken(
        "a misspelt variable",
        web(CRASHES, with_env(DATABASE_ULR="x")),
        mended("container/crash", "env[0].name", "DATABASE_URL", "it is given DATABASE_ULR"),
        logs={"web-1-0/app/previous": TRACEBACK},
    ),
    broken(
        "the one setting that had just changed",
        rolled_out(CRASHES, with_env(POOL="5"), with_env(POOL="ten")),
        mended("container/crash", "env[0].value", "5", "(POOL) from 5 to ten"),
    ),
    broken(
        "of two, the one that the log names",
        rolled_out(CRASHES, with_env(A="1", POOL="5"), with_env(A="2", POOL="ten")),
        mended("container/crash", "env[1].value", "5"),
        logs={"web-1-0/app/previous": "FATAL invalid POOL"},
    ),
    broken(
        "and neither, if it names none",
        rolled_out(CRASHES, with_env(A="1", POOL="5"), with_env(A="2", POOL="ten")),
        crash()._replace(words="(A) from 1 to 2"),
    ),
    broken(
        "a flag that the program does not take",
        web(CRASHES, app(args=["--port=80", "--verbos"])),
        crash()._replace(field=f"{CONTAINER}.args[1]", words="does not take --verbos"),
        logs={"web-1-0/app/previous": "flag provided but not defined: -verbos\nUsage of app:\n  -port int"},
    ),
    broken(
        "too little memory for the container to start",
        web(backing_off(ended(128, "StartError", message=STARVED)), with_memory("5Mi")),
        mended("container/out-of-memory", MEMORY, "128Mi", "too little memory to start"),
    ),
    broken(
        "or for its sandbox, through a slip in the unit",
        web(CREATING, with_memory("512m"), told("FailedCreatePodSandBox", STARVED, container=""), age=30),
        mended("container/out-of-memory", MEMORY, "512Mi"),
    ),
    broken(
        "a SIGKILL that nothing else accounts for",
        web(backing_off(ended(137)), with_memory("1.5Gi")),
        mended("container/out-of-memory", MEMORY, "3072Mi", "(likely)"),
    ),
    broken(
        "a limit that a rollout lowered",
        rolled_out(OUT_OF_MEMORY, with_memory("1Gi"), with_memory("100Mi")),
        mended("container/out-of-memory", MEMORY, "1Gi", "from 1Gi to 100Mi"),
    ),
    broken(
        "a back-off whose last exit the runtime has lost",
        web(waiting("CrashLoopBackOff", restartCount=5)),
        crash()._replace(words="does not say how it last exited"),
    ),
    *(
        broken(
            f"{given} is no slip for {wanted}",
            web(CRASHES, with_env(**{given: "x"})),
            crash(),
            logs={"web-1-0/app/previous": f"KeyError: '{wanted}'"},
        )
        for given, wanted in (
            ("KAFKA_BROKER_1", "KAFKA_BROKER_2"),
            ("SPRING_DATASOURCE_USER", "SPRING_DATASOURCE_URL"),
            ("PAYMENT_SERVICE_PORT", "PAYMENT_SERVICE_HOST"),
        )
    ),
    capped("a LimitRange that allows less than twice", limit_range(max="1536Mi"), "1536Mi"),
    capped("one that allows more", limit_range(max="8Gi"), "2Gi"),
    capped("one that allows no more", limit_range(max="1Gi"), None),
    capped("one for the whole Pod", limit_range("Pod", max="1200Mi"), "1200Mi"),
    capped("one on the ratio to its request", limit_range(maxLimitRequestRatio="3"), "1500Mi", "500Mi"),
    capped(
        "a quota, where the new Pod starts beside the old", quota("limits.memory", "1Gi", "2560Mi"), "1536Mi"
    ),
    capped("one with no room for that", quota("limits.memory", "1Gi", "2Gi"), None),
    capped("one on requests, which follow the limit", quota("requests.memory", "1Gi", "2560Mi"), "1536Mi"),
    capped("unless it has its own", quota("requests.memory", "1Gi", "2Gi"), "2Gi", "1Gi"),
    capped("one for other Pods", quota("limits.memory", "1Gi", "1Gi", scopes=["Terminating"]), "2Gi"),
    broken(
        "the limit of before is more than a LimitRange allows",
        rolled_out(OUT_OF_MEMORY, with_memory("1Gi"), with_memory("100Mi"), limit_range(max="512Mi")),
        mended("container/out-of-memory", MEMORY, "512Mi", "the most that limitrange/range allows"),
    ),
    broken(
        "its Pods of before still run, so they need no room in a quota",
        rolled_out(
            OUT_OF_MEMORY, with_memory("1Gi"), with_memory("100Mi"), quota("limits.memory", "2Gi", "2Gi")
        ),
        mended("container/out-of-memory", MEMORY, "1Gi"),
    ),
]
