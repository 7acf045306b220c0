import json

from tests.diagnose.checks.case import Found, broken, sound
from tests.diagnose.checks.moments import (
    CONTAINER,
    ago,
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
    EARLIER,
    RUNNING,
    UNREADY,
    app,
    deployment,
    event,
    pod,
    service,
)

PROBED = app(readinessProbe={"tcpSocket": {"port": 80}})
UNANSWERED = event(pod("web-1-0"), "Unhealthy", "Readiness probe failed: statuscode: 503")
LONG_AGO = {"restartCount": 1, "lastState": {"terminated": {"exitCode": 1, "finishedAt": EARLIER}}}
REFUSED = 'Get "http://10.0.0.1:8081/": dial tcp 10.0.0.1:8081: connect: connection refused'
UNHEARD = 'timeout: failed to connect service "10.0.0.1:8080" within 1s: context deadline exceeded'
MALFORMED = "net/http: HTTP/1.x transport connection broken: malformed HTTP response "
KILLED = told("Killing", "Container app failed liveness probe, will be restarted", times=4, type="Normal")
STOPPED, STUCK = ended(0, "Completed"), running(300)
HTTP, GRPC = {"httpGet": {"port": 8080}}, {"grpc": {"port": 8080}}
STARTUP = {**HTTP, "timeoutSeconds": 1, "periodSeconds": 10, "failureThreshold": 30}
LISTENING = "INFO listening on :8080"


def server(name="web", **fields):
    return app(**{"ports": [{"containerPort": 8080, "name": name}], **fields})


def http(port=8080, **more):
    return {"httpGet": {**more, "port": port}}


def fails(purpose, words, times=9):
    return told("Unhealthy", f"{purpose} probe failed: {words}", times=times)


def unready(name, spec, words, found, *others, log=None):
    objects = web(STUCK, spec, fails("Readiness", words), *others)
    return broken(name, objects, found, logs=log and {"web-1-0/app": log})


def killed(name, spec, words, found, *, log=None, last=STOPPED):
    objects = web(backing_off(last), spec, fails("Liveness", words), KILLED)
    return broken(name, objects, found, logs=log and {"web-1-0/app/previous": log})


def failing(probe="readinessProbe", words=""):
    step = "logs web-1-0 -c app" + " --previous" * (probe == "livenessProbe")
    return Found("probe/failing", "Pod/web-1-0", f"{CONTAINER}.{probe}", step, words)


def to_8080(probe, words=""):
    return mended("probe/wrong-port", f"{probe}.httpGet.port", 8080, words)


def speaking(suggested, words=""):
    return mended("probe/wrong-protocol", "readinessProbe", suggested, words)


RELAYED = "/app-health/app/readyz"
NOT_RELAYED = f"error\tRequest to probe app failed: {REFUSED}, original URL path = {RELAYED}"


def meshed(probe, status):
    said = fails("Readiness", f"HTTP probe failed with statuscode: {status}", 3)
    objects = web(STUCK, server(readinessProbe=probe), said)
    probers = {"name": "ISTIO_KUBE_APP_PROBERS", "value": json.dumps({RELAYED: probe})}
    rewritten = server(readinessProbe=http(15020, path=RELAYED))["containers"]
    objects[2]["spec"]["containers"] = [*rewritten, {"name": "istio-proxy", "env": [probers]}]
    objects[2]["status"]["containerStatuses"].append({"name": "istio-proxy", **running(300, True)})
    return objects


CASES = [
    broken(
        "a server that is stopped again and again, in a dump with no Events",
        web(cycle(ended(0, "Completed", ran=200), restarts=9)["backing off"], server(livenessProbe=HTTP)),
        failing("livenessProbe", "likely"),
    ),
    killed(
        "two probes with one mistake",
        server(livenessProbe=http(8081), readinessProbe=http(8081)),
        REFUSED,
        to_8080("livenessProbe", "in its readiness probe too")._replace(
            step=to_8080("livenessProbe").step[:-2] + "," + to_8080("readinessProbe").step.partition("'[")[2]
        ),
    ),
    broken(
        "a readiness probe",
        [*deployment("web", UNREADY, spec=PROBED), UNANSWERED],
        Found(
            "probe/failing",
            "Pod/web-1-0",
            "spec.template.spec.containers[0].readinessProbe",
            "logs web-1-0 -c app",
            "statuscode: 503",
        ),
    ),
    broken(
        "one that fails long after a restart",
        deployment("web", UNREADY | LONG_AGO),
        Found("probe/failing", "Pod/web-1-0", None, "logs web-1-0 -c app"),
    ),
    sound(
        "probe/failing",
        "one that failed at the start",
        [*deployment("web", RUNNING, spec=PROBED), UNANSWERED],
    ),
    *at_each_moment(
        "a liveness probe of another port",
        STOPPED,
        server(livenessProbe=http(8081)),
        to_8080("livenessProbe", "asks port 8081, while the container listens on 8080"),
        fails("Liveness", REFUSED),
        KILLED,
        log=LISTENING,
    ),
    *at_each_moment(
        "a slow start",
        STOPPED,
        server(livenessProbe=HTTP),
        mended("probe/too-early", "startupProbe", STARTUP, "gives up after 30 s", op="add"),
        fails("Liveness", REFUSED),
        KILLED,
        log="INFO loading the model",
    ),
    *at_each_moment(
        "a liveness probe that the app fails",
        STOPPED,
        server(livenessProbe=http(8081)),
        failing("livenessProbe", "gets the status 500"),
        fails("Liveness", "HTTP probe failed with statuscode: 500"),
        KILLED,
    ),
    broken(
        "a kill whose Events the dump lacks",
        web(backing_off(STOPPED), server(livenessProbe=http(8081))),
        to_8080("livenessProbe", "(likely)"),
    ),
    unready(
        "a port that is only not declared",
        server(readinessProbe=http(8081)),
        REFUSED,
        to_8080("readinessProbe", "(likely)"),
    ),
    unready(
        "one that only the Service gives",
        app(readinessProbe=http(8081)),
        REFUSED,
        to_8080("readinessProbe"),
        service("web") | {"spec": {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]}},
    ),
    unready(
        "a declared port, where the log gives another",
        app(ports=[{"containerPort": 80}], readinessProbe=http(80)),
        REFUSED,
        to_8080("readinessProbe"),
        log="Tomcat started on port(s): 8080 (http) with context path ''",
    ),
    unready(
        "but not one for metrics",
        app(ports=[{"containerPort": 80}], readinessProbe=http(80)),
        REFUSED,
        failing(),
        log="serving metrics on :8080",
    ),
    unready(
        "nor a port that an argument opens",
        server(args=["--health-address=:8081"], readinessProbe=http(8081)),
        REFUSED,
        failing(),
    ),
    unready(
        "nor one that a mesh has rewritten",
        server(readinessProbe=http(15020, path="/app-health/app/readyz")),
        REFUSED,
        failing(),
    ),
    unready(
        "a name that no port has",
        server(readinessProbe=http("http")),
        'strconv.Atoi: parsing "http": invalid syntax',
        to_8080("readinessProbe", "the port named http"),
    ),
    unready(
        "a server on the loopback address",
        server(readinessProbe=http("web")),
        REFUSED,
        failing(words="loopback address only"),
        log=" * Running on http://127.0.0.1:8080",
    ),
    unready(
        "HTTP to gRPC",
        server(readinessProbe=HTTP),
        MALFORMED + r'"\x00\x00\x06\x04\x00\x00"',
        speaking(GRPC, "which speaks gRPC"),
    ),
    unready(
        "the same, where the server answers 400",
        server(readinessProbe=HTTP, livenessProbe=GRPC),
        "HTTP probe failed with statuscode: 400",
        speaking(GRPC),
    ),
    unready(
        "gRPC to HTTP",
        server(readinessProbe=GRPC, livenessProbe=http(path="/up")),
        UNHEARD,
        speaking(http(path="/up"), "(likely)"),
    ),
    unready(
        "HTTP to a database",
        server("redis", readinessProbe=HTTP),
        'Get "http://10.0.0.1:8080/": EOF',
        speaking({"tcpSocket": {"port": 8080}}),
    ),
    unready(
        "HTTP to HTTPS",
        server(readinessProbe=HTTP),
        MALFORMED + r'"\x15\x03\x01\x00\x02"',
        mended("probe/wrong-protocol", "readinessProbe.httpGet.scheme", "HTTPS", op="add"),
    ),
    unready(
        "HTTPS to HTTP",
        server(readinessProbe=http(scheme="HTTPS")),
        "http: server gave HTTP response to HTTPS client",
        mended("probe/wrong-protocol", "readinessProbe.httpGet.scheme", "HTTP"),
    ),
    unready(
        "a hang-up alone is no other protocol",
        server(readinessProbe=HTTP),
        'Get "http://10.0.0.1:8080/": EOF',
        failing(),
    ),
    broken(
        "a path that a rollout changed, beside a later refusal",
        rolled_out(
            STUCK,
            server(readinessProbe=http(path="/ready")),
            server(readinessProbe=http(path="/redy")),
            fails("Readiness", "HTTP probe failed with statuscode: 404"),
            told("Unhealthy", f"Readiness probe failed: {REFUSED}", at=1),
        ),
        mended("probe/wrong-path", "readinessProbe.httpGet.path", "/ready", "statuscode: 404"),
    ),
    unready(
        "a program that the image lacks",
        server(readinessProbe={"exec": {"command": ["curl"]}}),
        'exec: "curl": executable file not found in $PATH',
        edited("probe/wrong-path", "readinessProbe.exec.command"),
    ),
    unready(
        "a slow answer",
        server(readinessProbe=HTTP),
        "context deadline exceeded (Client.Timeout exceeded while awaiting headers)",
        failing(words="within its timeoutSeconds of 1"),
    ),
    killed(
        "a start that is stuck on an error is not slow",
        server(livenessProbe=HTTP),
        REFUSED,
        failing("livenessProbe", "no licence"),
        log="ERROR no licence, will try again",
    ),
    killed(
        "nor is one that listened, and then stopped",
        server(livenessProbe=HTTP),
        REFUSED,
        failing("livenessProbe"),
        last=ended(0, "Completed", ran=500),
    ),
    broken(
        "a startup probe with too few tries",
        web(
            backing_off(STOPPED),
            server(startupProbe=HTTP | {"failureThreshold": 3}),
            fails("Startup", REFUSED),
            told("Killing", "Container app failed startup probe, will be restarted", type="Normal"),
        ),
        mended("probe/too-early", "startupProbe.failureThreshold", 30),
    ),
    sound(
        "probe/wrong-port probe/wrong-protocol probe/wrong-path",
        "failures of a container that is still starting",
        web(running(20), server(readinessProbe=http(8081)), fails("Readiness", REFUSED, 1)),
    ),
    sound(
        "probe/too-early probe/wrong-port",
        "one kill at the start, and a run that has outlasted it",
        web(
            running(400, True, restartCount=1, lastState=ended(0, "Completed", at=410)),
            server(livenessProbe=http(8081)),
            fails("Liveness", REFUSED, 3),
            KILLED | {"count": 1},
        ),
    ),
    unready(
        "one that a shell does not find",
        server(readinessProbe={"exec": {"command": ["sh", "-c", "curl localhost"]}}),
        "sh: 1: curl: not found",
        edited("probe/wrong-path", "readinessProbe.exec.command"),
    ),
    unready(
        "but not what the program does not find",
        server(readinessProbe={"exec": {"command": ["check"]}}),
        "table users: not found",
        failing(),
    ),
    broken(
        "Istio relays a probe of another port",
        meshed(http(8081), 500),
        to_8080("readinessProbe", "asks port 8081"),
        logs={"web-1-0/istio-proxy": f"{ago(5)}\t{NOT_RELAYED}"},
    ),
    broken(
        "or one that only connects",
        meshed({"tcpSocket": {"port": 8081}}, 500),
        mended("probe/wrong-port", "readinessProbe.tcpSocket.port", 8080),
    ),
    broken(
        "or one of another path",
        meshed(http(path="/redy"), 404),
        edited("probe/wrong-path", "readinessProbe.httpGet.path", "asks for /redy"),
    ),
    broken(
        "its 500 may be the container's own",
        meshed(http(8081), 500),
        failing(words="also gives when it cannot reach port 8081"),
        logs={"web-1-0/istio-proxy": f"{ago(295)}\t{NOT_RELAYED}"},
    ),
]
