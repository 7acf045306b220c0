"""The Go, Java, Node, Python, shell and psql samples are those programs' own output, with frames cut."""

import json

import pytest

from swcctl.diagnose.evidence.log_lines import LONGEST_QUOTE, deciding_line, plain, quoted
from swcctl.diagnose.evidence.logs import as_lines
from swcctl.diagnose.evidence.ports import listening

JAVA = """Exception in thread "main" java.lang.IllegalStateException: cannot start
\tat A.main(A.java:1)
Caused by: java.lang.NumberFormatException: For input string: "ten"
\tat java.base/java.lang.Integer.parseInt(Integer.java:668)
\t... 7 more"""
NOT_A_NUMBER = 'java.lang.NumberFormatException: For input string: "ten"'
PYTHON = """Traceback (most recent call last):
  File "/app/a.py", line 2, in <module>
    try: os.environ["URL"]
         ~~~~~~~~~~^^^^^^^
{}

{}

Traceback (most recent call last):
  File "/app/a.py", line 3, in <module>
    raise RuntimeError("cannot start") from e
{}"""
DIRECT = "The above exception was the direct cause of the following exception:"
DURING = "During handling of the above exception, another exception occurred:"


def mongo(severity, message, attributes):
    record = {"t": {"$date": "2026-01-10T09:20:47.097+00:00"}, "s": severity, "c": "STORAGE", "id": 20557}
    return json.dumps(record | {"ctx": "initandlisten", "msg": message, "attr": attributes}) + "\n"


LOGS = {
    "go": (
        "panic: runtime error: invalid memory address or nil pointer dereference\n"
        "[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x47a750]\n"
        "goroutine 1 [running]:\nmain.main()\n\t/app/a.go:2 +0x10\nexit status 2",
        "panic: runtime error: invalid memory address or nil pointer dereference",
    ),
    "go's log.Fatal": (
        "2027/01/02 05:41:55 open /etc/a: no such file or directory",
        "open /etc/a: no such file or directory",
    ),
    "go's flags": (
        "flag provided but not defined: -x\nUsage of a:\n  -v\n    \tfail if it cannot start",
        "flag provided but not defined: -x",
    ),
    "klog": (
        'E0102 05:41:55.123456       1 run.go:74] "command failed" err="no '
        'config"\nI0102 05:41:55.2 1 a.go:1] done',
        'run.go:74] "command failed" err="no config"',
    ),
    "logfmt": (
        'time="2027-01-02T05:41:55Z" level=fatal msg="no bucket"\nlevel=info msg="0 errors"',
        'level=fatal msg="no bucket"',
    ),
    "zap, as text": (
        "2027-01-02T05:41:55.000Z\tfatal\tno licence\n2027-01-02T05:41:55.000Z\tinfo\tlog: no such file",
        "fatal\tno licence",
    ),
    "logrus": ("FATA[0000] no licence\nINFO[0000] done", "FATA[0000] no licence"),
    "serilog, as text": (
        "[05:41:55 FTL] no licence\n[05:41:55 INF] log: no such file",
        "[05:41:55 FTL] no licence",
    ),
    "gunicorn": (
        "ModuleNotFoundError: No module named 'x'\n[1] [ERROR] Worker (pid:7) exited with code 3\n"
        + "    self.reap_workers()\n" * 14
        + "gunicorn.errors.HaltServer: <HaltServer 'Worker failed to boot.' 3>\n"
        "[1] [ERROR] Shutting down: Master\n[1] [ERROR] Reason: Worker failed to boot.",
        "ModuleNotFoundError: No module named 'x'",
    ),
    "java": (JAVA, NOT_A_NUMBER),
    "java, and a clean shutdown": (
        f"{JAVA}\n2027-01-02 05:41:55.1  INFO 1 --- [main] Error channel closed",
        NOT_A_NUMBER,
    ),
    "a handled exception of long before": (
        JAVA + "\nINFO served" * 20 + "\nERROR disk full",
        "ERROR disk full",
    ),
    "spring boot": (
        "2027-01-02 05:41:55.127 ERROR 1 --- [main] o.s.b.d.LoggingFailureAnalysisReporter   :\n*****\n"
        "APPLICATION FAILED TO START\n*****\nDescription:\nWeb server failed to start. "
        "Port 80 was already in use.\n"
        "Action:\nIdentify and stop the process that's listening on port 80",
        "Web server failed to start. Port 80 was already in use.",
    ),
    "node": (
        "node:events:502\n      throw er; // Unhandled 'error' event\n      ^\n"
        "Error: listen EADDRINUSE: address already in use 127.0.0.1:45243\n    at "
        "doListen (node:net:2139:7)\n"
        "Emitted 'error' event on Server instance at:\n  code: 'EADDRINUSE',\n  errno: "
        "-98,\n}\nNode.js v20.20.2\n"
        "npm error Lifecycle script `start` failed with error:",
        "Error: listen EADDRINUSE: address already in use 127.0.0.1:45243",
    ),
    "node, with a cause": (
        "Error: cannot start\n    at node:internal/main:28:49 {\n  [cause]: TypeError: "
        "bad url\n      at x\n}",
        "TypeError: bad url",
    ),
    "python, with a cause": (
        PYTHON.format("KeyError: 'URL'", DIRECT, "RuntimeError: cannot start"),
        "KeyError: 'URL'",
    ),
    "python, where the outer error quotes it": (
        PYTHON.format(
            "psycopg2.OperationalError: no db", DIRECT, "sqlalchemy.exc.OperationalError: (pg) no db"
        ),
        "sqlalchemy.exc.OperationalError: (pg) no db",
    ),
    "python, after an error that it handled": (
        PYTHON.format("KeyError: 'a'", DURING, "ValueError: b"),
        "ValueError: b",
    ),
    "python's launcher": ("/usr/bin/python3: No module named nope", "/usr/bin/python3: No module named nope"),
    ".net": (
        "Unhandled exception. System.IO.IOException: Failed to bind to address http://[::]:80\n"
        " ---> System.Net.Sockets.SocketException (98): Address already in use\n"
        "   at System.Net.Sockets.Socket.Bind(EndPoint localEP)\n   --- End of inner "
        "exception stack trace ---",
        "System.Net.Sockets.SocketException (98): Address already in use",
    ),
    "ruby": (
        "/app/a.rb:3:in 'fetch': key not found: \"URL\" (KeyError)\n\tfrom /app/a.rb:3:in '<main>'",
        "/app/a.rb:3:in 'fetch': key not found: \"URL\" (KeyError)",
    ),
    "dash": ("starting\nsh: 1: nope: not found", "sh: 1: nope: not found"),
    "bash": ("/run: line 1: X: unbound variable", "/run: line 1: X: unbound variable"),
    "psql": (
        'psql: error: connection to server on socket "/tmp/.s.PGSQL.5432" failed: No such file or directory\n'
        "\tIs the server running locally and accepting connections on that socket?",
        'psql: error: connection to server on socket "/tmp/.s.PGSQL.5432" failed: No such file or directory',
    ),
    "mysql": (
        "ERROR 1049 (42000): Unknown database 'shop'\nbye",
        "ERROR 1049 (42000): Unknown database 'shop'",
    ),
    "redis": (
        "1:M 10 Jan 2026 09:20:47.097 # Fatal error: can't open the RDB file: Permission denied\n"
        "1:M 10 Jan 2026 09:20:47.097 # Fatal error loading the DB, check server logs. Exiting.",
        "Fatal error: can't open the RDB file: Permission denied",
    ),
    "zap": (
        '{"level":"fatal","msg":"cannot start","error":"no bucket"}\n{"level":"info","msg":"bye"}',
        "FATAL cannot start: no bucket",
    ),
    "pino": ('{"level":50,"msg":"failed","err":{"message":"a","cause":{"message":"b"}}}', "ERROR failed: b"),
    "logstash": (
        json.dumps({"level": "ERROR", "message": "Run failed", "stack_trace": JAVA}),
        f"ERROR Run failed: {NOT_A_NUMBER}",
    ),
    "serilog": (
        '{"@l":"Fatal","@mt":"Host ended","@x":"System.Exception: a\\n   at B()"}',
        "FATAL Host ended: System.Exception: a",
    ),
    "dotnet's console logger": (
        "info: Shop.Startup[0]\n      Cannot find a cache, so none is used\n"
        "crit: Shop.Startup[0]\n      => RequestId:1\n      The licence has expired\n"
        "info: Microsoft.Hosting.Lifetime[0]\n      Application is shutting down...",
        "crit: Shop.Startup[0] The licence has expired",
    ),
    "the same, with a time": (
        "2026-01-10 09:20:47 fail: Shop.Worker[7]\r\n      No queue is configured\r\nbye",
        "fail: Shop.Worker[7] No queue is configured",
    ),
    "the same, when all is well": ("info: Shop.Startup[0]\n      Error: 0 of 9 checks", ""),
    "mongod": (
        mongo("E", "DBException in initAndListen, terminating", {"error": "DBPathInUse: no lock"})
        + mongo("I", "Shutting down", {"exitCode": 100}),
        "ERROR DBException in initAndListen, terminating: DBPathInUse: no lock",
    ),
    "mongod, before an assertion": (
        mongo("F", "Wrong mongod version", {"error": {"code": 62, "errmsg": "it is 4.4"}})
        + mongo("F", "Fatal assertion", {"msgid": 28595})
        + mongo("F", "\n\n***aborting after fassert() failure\n\n", {}),
        "FATAL Wrong mongod version: it is 4.4",
    ),
    "mongod, when all is well": (mongo("I", "Connection failed", {"error": "closed"}), ""),
    "no failure": ("INFO retrying on error\n * <bf> { bf-error-rate : 0.01 }\nGET /error 200\n{not json", ""),
}


@pytest.mark.parametrize(("log", "line"), LOGS.values(), ids=LOGS)
def test_the_deciding_line(log, line):
    assert deciding_line(as_lines(log)) == line


@pytest.mark.parametrize(("log", "line"), [each for each in LOGS.values() if each[1]])
def test_it_decides_alone_too_so_that_a_recording_needs_no_other(log, line):
    assert deciding_line([each for each in as_lines(log) if quoted(plain(each)) == line]) == line


def test_a_long_line_keeps_its_end_where_go_puts_the_root():
    line = deciding_line([f"FATAL {'wrapped: ' * 100}disk full"])
    assert (len(line), line[:5], line[-9:]) == (LONGEST_QUOTE, "FATAL", "disk full")


@pytest.mark.parametrize(
    ("line", "ports"),
    [
        ("2027/01/02 05:48:28 INFO listening on :8080", [8080]),
        ('{"message":"starting to listen on tcp: \\"[::]:5050\\"","severity":"info"}', [5050]),
        ("Ad Service started, listening on 9555", [9555]),
        ("Now listening on: http://[::]:7070", [7070]),
        ("Uvicorn running on http://0.0.0.0:8000 (Press CTRL+C to quit)", [8000]),
        ("listening on port: 8080", [8080]),
        ("Shipping Service listening on port :50051", [50051]),
        ("starting grpc server at :3550", [3550]),
        ("Netty started on port 8080", [8080]),
        ("Starting consumer for redis at 10.0.0.5:6379", []),
        ("Starting migration on database host=db port=5432", []),
        ("Started tracing, sending to http://localhost:4317", []),
        ("Started at 10:30:15", []),
        ("Started Application in 12.5 seconds (JVM running for 13.2)", []),
        ("starting worker with database db:5432", []),
        ("ERROR listen tcp :80: bind: permission denied", []),
    ],
)
def test_the_port_that_a_line_says_is_listened_on(line, ports):
    assert [each.port for each in listening((line,))] == ports
