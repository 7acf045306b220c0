from copy import deepcopy

from tests.diagnose.checks.case import Found, broken, crash, patched, sound
from tests.support.clusters import (
    A_MINUTE_AGO,
    CRASHING,
    EARLIER,
    RUNNING,
    UNREADY,
    app,
    deployment,
    lease,
    moved,
    obj,
    service,
)

ALL_LOGS = ("--logs", "all")
VARIABLE = "spec.template.spec.containers[0].env[0].value"
IP = "10.96.0.7"


def env(**variables):
    return app(env=[{"name": name, "value": value} for name, value in variables.items()])


def fronting(name, port=80, target=8080, ip=IP, namespace="shop", **fields):
    body = service(name, namespace=namespace)
    body["spec"] |= {"clusterIP": ip, "ports": [{"port": port, "targetPort": target, **fields}]}
    return body


def server(name, container=RUNNING, port=80, target=8080, spec=None, ip=IP):
    """A Service, and the Deployment behind it."""
    spec = deepcopy(spec or app())
    spec["containers"][0].setdefault("ports", [{"containerPort": target}])
    return [fronting(name, port, target, ip), *deployment(name, container, spec=spec)]


def web(container=RUNNING, **variables):
    return deployment("web", container, spec=env(**variables))


def rolled_out(bodies, before):
    top, replicas, *pods = bodies
    old = deployment("web", spec=before)[1]
    old["metadata"] |= {"name": "web-0", "uid": "old", "creationTimestamp": EARLIER}
    replicas["metadata"]["creationTimestamp"] = A_MINUTE_AGO
    return [top, old, replicas, *pods, lease()]


def with_log(line):
    return {"web-1-0/app": line}


def refused(address=f"{IP}:80"):
    return f"ERROR dial tcp {address}: connect: connection refused"


def corrected(value, field=VARIABLE, name="Deployment/web"):
    return patched("call/wrong-address", name, "deployment/web", field, value)


LAST_EXIT = {"terminated": {"exitCode": 1, "finishedAt": A_MINUTE_AGO}}
BETWEEN_CRASHES = RUNNING | {"restartCount": 6, "lastState": LAST_EXIT}
API = server("api")
DB = server("db", port=5432, target=5432)
DOWN = server("db", CRASHING, 5432, 5432)
MEMBERS = [fronting("db", 5432, 5432, "None"), *deployment("db", CRASHING, RUNNING)]
SETTINGS = obj("v1", "ConfigMap", "settings") | {"data": {"API_URL": "http://api:8080/v1"}}
PROXY = {"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}


def from_its_own(field, url):
    own = {"name": "OWN", "valueFrom": {"fieldRef": {"fieldPath": field}}}
    return deployment("web", RUNNING, spec=app(env=[own, {"name": "API_URL", "value": url}]))


CASES = [
    *(
        sound("call/wrong-address", f"a host with its own {field}", [*from_its_own(field, url), *API])
        for field, url in (
            ("metadata.namespace", "http://api.$(OWN).svc.cluster.local"),
            ("metadata.labels['home']", "http://api.$(OWN).svc.cluster.local"),
        )
    ),
    broken(
        "a cascade is one cause",
        [
            *web(UNREADY, API_URL="http://api"),
            *server("api", UNREADY, spec=env(DB_HOST="db"), ip="10.96.0.8"),
            *DOWN,
        ],
        crash("db-1-0")._replace(words="calls db:5432 (DB_HOST)"),
        logs=with_log(refused("10.96.0.8:80")) | {"api-1-0/app": refused(f"{IP}:5432")},
    ),
    broken(
        "through a server that stays ready",
        [*web(UNREADY, API_URL="http://api"), *server("api", spec=env(DB="db:5432"), ip="10.96.0.8"), *DOWN],
        crash("db-1-0"),
        logs=with_log('ERROR Get "http://api/ready": status 503'),
    ),
    broken(
        "a crash for want of a database whose address is in a Secret",
        [*web(CRASHING), *DOWN],
        crash("db-1-0"),
        logs=with_log("psycopg.OperationalError: connection failed: Connection refused"),
    ),
    broken(
        "a crash that has outlived a failed call",
        [*web(CRASHING, DB="db:5432"), *DOWN],
        crash(),
        warnings=[crash("db-1-0")],
        logs=with_log("panic: assignment to entry in nil map"),
    ),
    broken("a ready caller needs it too", [*web(DB="db:5432"), *DOWN], warnings=[crash("db-1-0")]),
    broken(
        "one Pod of a headless Service",
        [*web(CRASHING, DB="db-1-0.db.shop.svc.cluster.local:5432"), *MEMBERS],
        crash("db-1-0"),
        logs=with_log("FATAL lookup db-1-0.db.shop.svc.cluster.local: no such host"),
    ),
    broken(
        "the Pod's port in place of the Service's",
        [*web(API_ADDR="api:8080"), *API],
        warnings=[corrected("api:80")._replace(words="service/api has no port 8080; it has 80")],
    ),
    broken(
        "which makes the caller unready",
        [*web(UNREADY, API_URL="http://api.shop:8080"), *API],
        corrected("http://api.shop:80", name="Pod/web-1-0"),
        logs=with_log(f"dial tcp {IP}:8080: i/o timeout"),
    ),
    broken(
        "a URL that leaves the port out",
        [*web(API_URL="http://api/v1"), *server("api", port=8080)],
        warnings=[corrected("http://api:8080/v1")],
    ),
    broken(
        "a port in a variable of its own",
        [*web(DB_PORT="5433", DB_HOST="db"), *DB],
        warnings=[corrected("5432")],
    ),
    broken(
        "in an argument",
        [*deployment("web", RUNNING, spec=app(args=["--cache", "db:5433"])), *DB],
        warnings=[corrected("db:5432", "spec.template.spec.containers[0].args[1]")],
    ),
    broken(
        "in a ConfigMap",
        [
            *deployment("web", RUNNING, spec=app(envFrom=[{"configMapRef": {"name": "settings"}}])),
            SETTINGS,
            *API,
        ],
        warnings=[
            Found(
                "call/wrong-address",
                "Deployment/web",
                "data.API_URL",
                """patch configmaps/settings -n shop --type merge -p '{"data":{"API_URL":"http://api:80/v1"}}'""",
            )
        ],
    ),
    broken(
        "beside a password, which no patch may hold",
        [*web(DATABASE_URL="postgres://shop:hunter2@db:5433/shop"), *DB],
        warnings=[Found("call/wrong-address", "Deployment/web", VARIABLE, "edit deployment/web", "db:5433")],
    ),
    broken(
        "a slip in the name",
        [*web(UPSTREAM="http://paymnets"), *server("payments")],
        warnings=[corrected("http://payments")],
    ),
    broken(
        "a name that its variable belies",
        [*web(PAYMENTS_ADDR="billing:80"), *server("payments")],
        warnings=[corrected("payments:80")],
    ),
    broken(
        "a name that lacks its ending",
        [*web(STORE="db:5432"), *server("db-primary", port=5432, target=5432)],
        warnings=[corrected("db-primary:5432")],
    ),
    broken(
        "a full name that lacks a part",
        [*web(STORE="db.shop.cluster.local:5432"), *DB],
        warnings=[corrected("db:5432")],
    ),
    broken(
        "an address that its Service once had",
        [*web(DB_ADDR="10.96.9.9:5432"), *DB],
        warnings=[corrected("db:5432")],
    ),
    sound("call/wrong-address", "an optional replica", [*web(A="db:5432", B="db-replica:5432"), *DB]),
    broken(
        "a name that a rollout has just changed",
        [*rolled_out(web(URL="http://backend"), env(URL="http://api")), *API],
        warnings=[corrected("http://api")],
    ),
    broken(
        "a caller that is ready between two crashes",
        [*web(BETWEEN_CRASHES, DB="db:5432"), *DOWN, lease()],
        warnings=[crash("db-1-0")],
        logs={"web-1-0/app/previous": f"FATAL {refused('db:5432')}"},
    ),
    broken(
        "a name that shares a word with the only Service of that port",
        [*web(STORE="old-redis:6379"), *server("redis-cart", port=6379, target=6379)],
        warnings=[corrected("redis-cart:6379")],
    ),
    sound("call/wrong-address", "one that shares none", [*web(STORE="mail:5432"), *DB]),
    broken(
        "its own Pod in place of the Service",
        [*web(DB_ADDR="localhost:5432"), *DB],
        warnings=[corrected("db:5432")],
    ),
    broken(
        "a Service of another namespace",
        [*web(CRASHING, CACHE="api:80"), *moved(API, "far")],
        corrected("api.far:80", name="Pod/web-1-0"),
        logs=with_log("Error: getaddrinfo ENOTFOUND api"),
    ),
    sound("call/wrong-address", "an optional Service", [*web(TRACES="collector:4317"), *API]),
    sound("call/wrong-address", "a like name with other ports", [*web(A="paymnets:9"), *server("payments")]),
    sound("call/wrong-address", "a numbered one", [*web(A="http://shard-2"), *server("shard-1")]),
    sound("call/wrong-address", "an image", [*web(RELATED_IMAGE="db:160", ENGINE="db:16"), *DB]),
    sound("call/wrong-address", "a host outside", [*web(DB_ADDR="db.example.com:5432"), *DB]),
    sound(
        "call/wrong-address",
        "any port of a headless Service",
        [*web(DB="db:9187"), fronting("db", 5432, 5432, "None"), *DB[1:]],
    ),
    sound("call/wrong-address", "a dump that lacks Services", web(API_ADDR="api:8080")),
    sound(
        "call/wrong-address",
        "a proxy among its init containers",
        [*deployment("web", RUNNING, spec=env(DB_ADDR="localhost:5432") | {"initContainers": [PROXY]}), *DB],
    ),
    sound("call/wrong-address", "an address that it listens on", [*web(API_ADDR="0.0.0.0:80"), *API]),
    sound("call/wrong-address", "its own port beside a URL", [*web(URL="http://api", PORT="3000"), *API]),
    sound("call/wrong-address", "a switch", [*web(API_SERVER="false", DB_HOST="none"), *API, *DB]),
    sound("call/wrong-address", "a namespace that the dump lacks", [*web(STORE="db.far:5432"), *DB]),
    broken(
        "unless DNS says that it has no such Service",
        [*web(CRASHING, STORE="db.far:5432"), *DB],
        corrected("db:5432", name="Pod/web-1-0"),
        logs=with_log("Error: getaddrinfo ENOTFOUND db.far"),
    ),
]
