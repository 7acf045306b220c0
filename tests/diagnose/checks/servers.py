from tests.diagnose.checks.calls import ALL_LOGS, DB, IP, VARIABLE, refused, server, web, with_log
from tests.diagnose.checks.case import Found, broken, sound
from tests.support.clusters import CRASHING, RUNNING, app, deployment, obj

SOURCES = [{"secretRef": {"name": name}} for name in ("mail", "orders-mysql")]
SECRETS = [obj("v1", "Secret", each["secretRef"]["name"]) for each in SOURCES]
FROM_SECRETS = [*deployment("web", CRASHING, spec=app(envFrom=SOURCES)), *SECRETS]
THE_SECRET = "spec.template.spec.containers[0].envFrom[1].secretRef.name"
TWO_SERVERS = [*server("one", port=3306, target=3306), *server("two", port=3306, target=3306, ip="10.96.0.8")]
WRONG_PASSWORD = 'FATAL: password authentication failed for user "shop"'
EDIT = "edit deployment/web"

CASES = [
    broken(
        "a refusal at an address from a Secret",
        [*FROM_SECRETS, *TWO_SERVERS],
        Found("call/refused", "Pod/web-1-0", THE_SECRET, "edit secret/orders-mysql", "its MySQL server"),
        logs=with_log("pymysql.err.OperationalError: (2003, [Errno 111] Connection refused)"),
    ),
    broken(
        "a server that listens on its loopback address",
        [*web(CRASHING, DB="db:5432"), *DB],
        Found("call/refused", "Pod/web-1-0", None, "edit deployment/db", "loopback"),
        logs=with_log(refused(f"{IP}:5432")) | {"db-1-0/app": "listening on 127.0.0.1:5432"},
    ),
    broken(
        "a server outside",
        web(CRASHING, CACHE="redis://192.0.2.9"),
        Found("call/refused", "Pod/web-1-0", VARIABLE, EDIT, "192.0.2.9:6379"),
        logs=with_log("Error: connect ECONNREFUSED 192.0.2.9:6379"),
    ),
    sound(
        "call/refused",
        "a refusal that is over",
        [*web(DB="db:5432"), *DB],
        logs=with_log(f"{refused(f'{IP}:5432')}\nconnected to the database"),
        flags=ALL_LOGS,
    ),
    broken(
        "a login from a Secret",
        [*FROM_SECRETS, *TWO_SERVERS],
        Found("call/bad-credentials", "Pod/web-1-0", THE_SECRET, "edit secret/orders-mysql"),
        logs=with_log("Caused by: java.sql.SQLException: Access denied for user 'shop'@'10.1.0.4'"),
    ),
    broken(
        "in a variable",
        [*web(CRASHING, DB_PASSWORD="hunter2", REDIS_PASSWORD="hunter2", DB_HOST="db", DB_PORT="5432"), *DB],
        Found("call/bad-credentials", "Pod/web-1-0", VARIABLE, EDIT, "db:5432 refuses the login"),
        logs=with_log(WRONG_PASSWORD),
    ),
    broken(
        "in the URL of a caller that is ready",
        [*web(RUNNING, BROKER="amqp://shop:hunter2@mq"), *server("mq", port=5672, target=5672)],
        warnings=[Found("call/bad-credentials", "Pod/web-1-0", VARIABLE, EDIT)],
        logs=with_log("ACCESS_REFUSED - Login was refused using authentication mechanism PLAIN"),
        flags=ALL_LOGS,
    ),
    sound(
        "call/bad-credentials",
        "a server's log of another's login",
        DB,
        logs={"db-1-0/app": WRONG_PASSWORD},
        flags=ALL_LOGS,
    ),
    broken(
        "a server that is full",
        [*web(CRASHING, DB="db:5432"), *DB],
        Found("call/overloaded", "Deployment/db", None, "edit deployment/db", "max_connections"),
        logs=with_log("FATAL: sorry, too many clients already"),
    ),
    broken(
        "the one of two whose log says so",
        [*FROM_SECRETS, *TWO_SERVERS],
        Found("call/overloaded", "Deployment/two", None, "edit deployment/two"),
        logs=with_log("java.sql.SQLException: Too many connections")
        | {"two-1-0/app": "[Warning] Too many connections"},
    ),
    sound(
        "call/overloaded",
        "a server outside that limits a ready caller",
        web(API="https://example.com"),
        logs=with_log("429 Too Many Requests for url: https://example.com/a"),
        flags=ALL_LOGS,
    ),
    broken(
        "another of its ports is on its loopback address",
        [*web(CRASHING, DB="db:5432"), *DB],
        Found("call/refused", "Pod/web-1-0", VARIABLE, EDIT),
        logs=with_log(refused(f"{IP}:5432"))
        | {"db-1-0/app": "listening on 0.0.0.0:5432\nlistening on 127.0.0.1:8008"},
    ),
]
