from tests.diagnose.checks.calls import fronting, refused, web, with_log
from tests.diagnose.checks.case import broken, patched, sound
from tests.support.clusters import A_MINUTE_AGO, EARLIER, RUNNING, UNREADY, app, deployment, lease

HTTP = {"name": "http", "containerPort": 8080}


def api(*ports, **fields):
    return deployment("api", RUNNING, spec=app(ports=list(ports), **fields))


def target(value, words=""):
    found = patched("service/wrong-port", "Service/api", "service/api", "spec.ports[0].targetPort", value)
    return found._replace(words=words)


def beside(name, port, to):
    body = fronting(name, port, to, "10.96.0.9")
    body["spec"]["selector"] = {"app": "api"}
    return body


TCP = patched("service/wrong-protocol", "Service/api", "service/api", "spec.ports[0].protocol", "TCP")
METRICS = fronting("api") | {
    "spec": {"selector": {"app": "api"}, "ports": [{"name": "metrics", "port": 8383}]}
}
PROBED = {"readinessProbe": {"httpGet": {"port": 8081}}}
WITH_A_PROXY = {"containers": [*app()["containers"], {"name": "proxy", "ports": [{"containerPort": 15001}]}]}
BARE = {"containerPort": 80}
HTTP3 = {"name": "http3", "port": 443, "targetPort": 8443, "protocol": "UDP"}


def meshed(bodies):
    bodies[-1]["spec"]["containers"].append(
        {"name": "proxy", "ports": [{"name": "in", "containerPort": 4143}]}
    )
    return bodies


def for_a_year(*ports, edited=EARLIER, **fields):
    bodies = [fronting("api", 80, 8000), *api(*ports, **fields)]
    for each in bodies:
        each["metadata"]["creationTimestamp"] = EARLIER
    edit = {"manager": "kubectl", "time": edited, "fieldsV1": {"f:spec": {"f:ports": {}}}}
    bodies[0]["metadata"]["managedFields"] = [edit]
    return [*bodies, lease()]


CASES = [
    sound("service/wrong-port", "a number that has only been declared, for a year", for_a_year(HTTP)),
    broken("but was just edited", for_a_year(HTTP, edited=A_MINUTE_AGO), warnings=[target(8080)]),
    broken(
        "but a probe asks that number",
        for_a_year(HTTP, readinessProbe={"tcpSocket": {"port": 8080}}),
        warnings=[target(8080)],
    ),
    broken(
        "a name that no container has", [fronting("api", 80, "web"), *api(HTTP)], warnings=[target("http")]
    ),
    sound("service/wrong-port", "one that a container has", [fronting("api", 80, "http"), *api(HTTP)]),
    broken(
        "a number that no container has",
        [fronting("api", 80, 8000), *api(HTTP)],
        warnings=[target(8080, "sends port 80 to targetPort 8000, but its Pods declare 8080")],
    ),
    broken(
        "though its twin has it right",
        [fronting("api", 80, 8000), beside("outside", 80, 8080), *api(HTTP)],
        warnings=[target(8080)],
    ),
    broken(
        "the caller is not blamed",
        [*web(UNREADY, API_URL="http://api"), fronting("api", 80, 8000), *api(HTTP)],
        target(8080, "connection refused"),
        logs=with_log(refused()),
    ),
    broken(
        "only the logs show it",
        [*web(UNREADY, API_URL="http://api"), fronting("api", 80, 8000), *api()],
        target(3000, "its Pods listen on 3000"),
        logs=with_log(refused()) | {"api-1-0/app": "Server listening on port 3000"},
    ),
    sound("service/wrong-port", "Pods that declare nothing", [fronting("api"), *api()]),
    sound("service/wrong-port", "or only a port for health", [fronting("api"), *api(**PROBED)]),
    sound(
        "service/wrong-port",
        "or only one for metrics",
        [fronting("api"), *api({"name": "metrics", "containerPort": 9090})],
    ),
    sound(
        "service/wrong-port",
        "or only a sidecar's",
        [fronting("api"), *deployment("api", RUNNING, spec=WITH_A_PROXY)],
    ),
    sound(
        "service/wrong-port", "a port that a probe asks", [fronting("api", 80, 8081), *api(HTTP, **PROBED)]
    ),
    sound(
        "service/wrong-port",
        "one that an argument names",
        [fronting("api", 443, 8443), *api(HTTP, args=["--secure=:8443"])],
    ),
    sound(
        "service/wrong-port",
        "a second Service for an undeclared port",
        [fronting("api", 9000, 9000), beside("main", 80, 8080), *api(HTTP)],
    ),
    sound(
        "service/wrong-port",
        "a port for metrics that is declared with another number",
        [METRICS, *api({"name": "metrics", "containerPort": 60000})],
    ),
    broken("UDP to a port for HTTP", [fronting("api", protocol="UDP"), *api(HTTP)], warnings=[TCP]),
    broken("and by its name", [fronting("api", 81, "http", protocol="UDP"), *api(HTTP)], warnings=[TCP]),
    sound(
        "service/wrong-protocol",
        "a port for UDP that is declared with no protocol",
        [fronting("api", 8125, 8125, protocol="UDP"), *api({"containerPort": 8125})],
    ),
    sound(
        "service/wrong-port",
        "a bare number beside a command, with no log",
        [fronting("api", 80, 9376), *api(BARE, command=["/serve"])],
    ),
    broken(
        "the image's own server on that number",
        [fronting("api", 80, 8000), *api(BARE)],
        warnings=[target(80)],
    ),
    broken(
        "a command that names that number",
        [fronting("api", 80, 8000), *api(BARE, command=["serve", "80"])],
        warnings=[target(80)],
    ),
    broken(
        "a name for a port that has none",
        [fronting("api", 80, "http"), *api({"containerPort": 8080})],
        warnings=[target(8080, "give port 8080 no name")],
    ),
    broken(
        "a name is not mended with the port for metrics",
        [fronting("api", 80, "web"), *api(HTTP, {"name": "metrics", "containerPort": 9090})],
        warnings=[target("http")],
    ),
    sound("service/wrong-port", "an injected proxy's port", [fronting("api"), *meshed(api(**PROBED))]),
    broken(
        "an injected proxy's port is not what was meant",
        [fronting("api", 80, 8000), *meshed(api(HTTP))],
        warnings=[target(8080)],
    ),
    sound(
        "service/wrong-protocol",
        "a name that says UDP is meant",
        [
            fronting("api") | {"spec": {"selector": {"app": "api"}, "ports": [HTTP3]}},
            *api({"name": "https", "containerPort": 8443}),
        ],
    ),
    sound(
        "service/wrong-protocol",
        "DNS that is probed over TCP",
        [
            fronting("api", 53, 53, protocol="UDP"),
            *api({"containerPort": 53}, readinessProbe={"tcpSocket": {"port": 53}}),
        ],
    ),
]
