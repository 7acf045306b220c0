"""Addresses and failed calls as programs write them, and calls as links."""

import pytest

from swcctl.diagnose.evidence.addresses import addresses_in
from swcctl.diagnose.evidence.call_errors import failures_in, last_report, still_so
from swcctl.model.times import parse_time
from tests.diagnose.checks.calls import DB, DOWN, fronting, refused, server, web, with_log
from tests.diagnose.checks.case import broken
from tests.diagnose.checks.servers import FROM_SECRETS, TWO_SERVERS
from tests.support.clusters import CRASHING, NOW, RUNNING, UNREADY, app, deployment, mounting, obj


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://api/v1?next=a", "api:443"),
        ("postgresql+asyncpg://u:p@ss@db/shop", "db:5432"),
        ("jdbc:mysql://db.shop:3307/shop?ssl=false", "db.shop:3307"),
        ("jdbc:sqlserver://db:1433;databaseName=shop", "db:1433"),
        ("mongodb://a.db:27018,b.db/?replicaSet=r", "a.db:27018 b.db:27017"),
        ("u:p@tcp(db:3306)/shop", "db:3306"),
        ("host=db user=u port=5433", "db:5433"),
        ("Server=db,1433;User Id=u", "db:1433"),
        ("dns:///cart:7070", "cart:7070"),
        ("k-0.k:9092,k-1.k:9092", "k-0.k:9092 k-1.k:9092"),
        ("until nc -z -w 2 db 5432; do sleep 1; done", "db:5432"),
        ("Connect to api/10.96.0.7:8080 failed", "10.96.0.7:8080"),
        ("at 05:46:35 with redis:7 from s3://bucket/key", ""),
        ("http://$(HOST):80 mongodb+srv://db", ""),
    ],
)
def test_addresses(text, expected):
    assert " ".join(map(str, addresses_in(text))) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("HTTPConnectionPool(host='api', port=80): [Errno 111] Connection refused", "REFUSED api:80"),
        ('connection to server at "db" (10.0.0.1), port 5432 failed: Connection refused', "REFUSED db:5432"),
        ("ERROR 2003 (HY000): Can't connect to MySQL server on 'db:3306' (111)", "REFUSED mysql db:3306"),
        (
            "redis.exceptions.ConnectionError: Error 111 connecting to c:6379. Connection refused.",
            "REFUSED redis c:6379",
        ),
        (
            '{"level":"error","error":"code = Unavailable desc = dial tcp 10.0.0.1:7000: i/o timeout"}',
            "UNANSWERED 10.0.0.1:7000",
        ),
        ("dial tcp: lookup db on 10.96.0.10:53: no such host", "UNRESOLVED db"),
        ('could not translate host name "db" to address: Name or service not known', "UNRESOLVED db"),
        ("Error: getaddrinfo EAI_AGAIN db", "UNRESOLVED db"),
        ('nginx: [emerg] host not found in upstream "api" in /etc/nginx/nginx.conf:12', "UNRESOLVED api"),
        ("wget: bad address 'api:8080'", "UNRESOLVED api"),
        ("WRONGPASS invalid username-password pair or user is disabled.", "LOGIN redis"),
        ("MongoServerError: Authentication failed.", "LOGIN mongodb"),
        ("401 Client Error: Unauthorized for url: http://api/a", "LOGIN api:80"),
        (
            "FATAL: remaining connection slots are reserved for roles with the SUPERUSER attribute",
            "OVERLOADED postgres",
        ),
        ("redis.exceptions.AuthenticationError: Authentication required.", "LOGIN redis"),
        ("MongoServerError: command find requires authentication", "LOGIN mongodb"),
        ("Microsoft.Data.SqlClient.SqlException (0x80131904): Login failed for user 'sa'.", "LOGIN"),
        ("FATAL nats: Authorization Violation", "LOGIN"),
        ("socket.gaierror: [Errno -5] No address associated with hostname", "UNRESOLVED"),
        ("socket.gaierror: [Errno -3] Try again", "UNRESOLVED"),
        ("Caused by: java.nio.channels.UnresolvedAddressException", "UNRESOLVED"),
        ("ERR max number of clients reached", "OVERLOADED redis"),
    ],
)
def test_what_clients_print(line, expected):
    (failure,) = failures_in([line])
    words = [failure.error.name, failure.protocol, *map(str, failure.addresses)]
    assert " ".join(filter(None, words)) == expected


def test_the_root_of_a_stack_trace_takes_its_protocol_from_what_wraps_it():
    lines = [
        "Caused by: com.mysql.cj.exceptions.CJCommunicationsException: Communications link failure",
        "\tat com.mysql.cj.NativeSession.connect(NativeSession.java:144)",
        "Caused by: java.net.ConnectException: Connection refused",
    ]
    first = failures_in(last_report(lines))[0]
    assert (first.error.name, first.protocol) == ("REFUSED", "mysql")


def test_a_crash_is_of_a_failed_call_only_if_it_gave_up_on_that():
    assert failures_in(last_report([refused(), "panic: assignment to entry in nil map"])) == []
    assert (
        failures_in(last_report([refused(), "FATAL giving up after 5 attempts"]))[0].error.name == "REFUSED"
    )


def test_a_ready_container_s_failure_counts_while_it_is_recent_and_goes_on():
    now, others = parse_time(NOW), ["served a", "served b", "served c"]
    assert still_so([f"2025-12-31T23:00:00Z {refused()}"], now) == []
    assert still_so([f"E0101 00:00:00.1 {refused()}"], now.replace(hour=1)) == []
    assert failures_in(still_so([refused(), *others], now)) == []
    assert len(failures_in(still_so([refused(), refused(), *others], now))) == 1


@pytest.fixture
def ask(cli, tmp_path):
    def run(objects, *argv, logs=None):
        return cli(*argv, *broken("", objects, logs=logs).dumped(tmp_path / "dump"))

    return run


def test_a_call_is_a_link_only_where_it_leads_to_a_fault(ask):
    drawn = ask([*web(DB="db:5432"), *DOWN], "graph", "deployment/web").out
    assert "service/db" in drawn and "calls db:5432 (DB)" in drawn and "pod/db-1-0" in drawn
    assert "service/db" not in ask([*web(DB="db:5432"), *DB], "graph", "deployment/web").out


def test_a_sound_cluster_reads_no_log(ask):
    # A log that was asked for, and that these files lack, would be listed.
    answer = ask([*web(DB="db:5432", TRACES="collector:4317"), *DB], "triage", "-o", "json").json
    assert (answer["causes"], answer["warnings"], answer["unread"]) == ([], [], [])


def test_a_log_can_show_an_undeclared_port_to_be_served(ask):
    objects = [fronting("api", 80, 3000), *server("api")[1:]]
    assert (
        ask(objects, "triage", "-o", "json", logs={"api-1-0/app": "listening on :3000"}).json["warnings"]
        == []
    )


def test_workloads_that_call_each_other_are_each_reported(ask):
    objects = [
        *server("web", UNREADY, spec=app(args=["http://api"]), ip="10.96.0.8"),
        *server("api", UNREADY, spec=app(args=["http://web"])),
    ]
    logs = with_log(refused()) | {"api-1-0/app": refused("10.96.0.8:80")}
    causes = ask(objects, "triage", "-o", "json", logs=logs).json["causes"]
    assert sorted(each["object"]["name"] for each in causes) == ["api-1-0", "web-1-0"]


def test_a_ring_of_calls_that_is_longer_than_the_search_names_only_its_pods(ask):
    ring = [(f"w{n}", f"w{(n + 1) % 20}") for n in range(20)]
    objects = [each for name, _ in ring for each in server(name, UNREADY)]
    logs = {f"{name}-1-0/app": refused(f"{called}:80") for name, called in ring}
    causes = ask(objects, "triage", "-o", "json", logs=logs).json["causes"]
    assert {each["code"] for each in causes} == {"probe/failing"}


def test_an_optional_collector_that_is_down_accounts_for_no_unready_pod(ask):
    objects = [*web(UNREADY, OTEL_ENDPOINT="http://collector"), *server("collector", CRASHING)]
    logs = with_log(f"traces export: otlp: {refused()}")
    causes = ask(objects, "triage", "-o", "json", logs=logs).json["causes"]
    assert sorted(each["code"] for each in causes) == ["container/crash", "probe/failing"]


def test_no_server_is_blamed_where_nothing_tells_which_is_full(ask):
    logs = with_log("java.sql.SQLException: Too many connections")
    (cause,) = ask([*FROM_SECRETS, *TWO_SERVERS], "triage", "-o", "json", logs=logs).json["causes"]
    assert cause["code"] == "container/crash"


def test_a_file_of_settings_is_named_and_not_shown(ask):
    settings = obj("v1", "ConfigMap", "conf") | {"data": {"app.ini": "seed = hunter2\ndb = db:5433\n"}}
    spec = app(volumeMounts=[{"name": "volume"}]) | mounting(configMap={"name": "conf"})
    objects = [*deployment("web", CRASHING, spec=spec), settings, *DB]
    result = ask(objects, "triage", "-o", "json", logs=with_log("FATAL dial tcp db:5433: i/o timeout"))
    (cause,) = result.json["causes"]
    assert (cause["code"], cause["change"]["field"]) == ("call/wrong-address", "data.app.ini")
    assert "hunter2" not in result.out


@pytest.mark.parametrize(
    "variables",
    [
        {"URL": "mysql://u:hunter2@db:3306/shop"},
        {"DSN": "u:hunter2@tcp(db:3306)/shop"},
        {"CONNECTION": "Host=db;Port=3306;Password=hunter2"},
        {"DB_PASSWORD": "hunter2", "URL": "redis://:$(DB_PASSWORD)@db:6379"},
    ],
)
@pytest.mark.parametrize("form", [(), ("-o", "json")])
def test_no_credential_is_printed_beside_an_address(ask, variables, form):
    out = ask([*web(RUNNING, **variables), *DB], "triage", *form).out
    assert "call/wrong-address" in out and "hunter2" not in out
