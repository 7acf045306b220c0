"""Origins, paths, the route table and the settings file."""

import posixpath
import re
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swcctl.controllers.exposurelocal.routes import (
    Route,
    Routes,
    is_plain,
    request_path,
    route_path,
    spelled_within,
)
from swcctl.controllers.exposurelocal.settings import ExposureSettings, Origin, listen_beside
from swcctl.controllers.socialweb import Ref
from swcctl.model.errors import InputError
from swcctl.model.hosts import Listen
from swcctl.session.settings import Settings


@pytest.mark.parametrize(
    ("text", "origin", "listen"),
    [
        ("Example.COM.", "https://example.com", "127.0.0.1:443"),
        ("HTTPS://example.com:443/", "https://example.com", "127.0.0.1:443"),
        ("example.com:80", "https://example.com:80", "127.0.0.1:80"),
        ("http://a.localhost:80", "http://a.localhost", "127.0.0.1:80"),
        ("http://127.0.0.9:65535", "http://127.0.0.9:65535", "127.0.0.9:65535"),
        ("http://[0::1]:81", "http://[::1]:81", "[::1]:81"),
        ("192.0.2.1:8443", "https://192.0.2.1:8443", "127.0.0.1:8443"),
    ],
)
def test_an_origin_has_one_spelling_and_listens_on_loopback(text, origin, listen):
    assert (Origin.parse(text), listen_beside(Origin.parse(text))) == (origin, listen)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("http://example.com", "loopback"),
        ("http://notlocalhost", "loopback"),
        ("ftp://localhost", "http://"),
        ("me:hunter2@example.com", "credentials"),
        *((f"example.com{end}", "no path") for end in ("/a", "?", "#")),
        *((f"example.com:{port}", "port") for port in ("0", "65536", "", "x")),
        *((host, "host") for host in ("", "a b", "a..b", "::1")),
    ],
)
def test_a_bad_origin(text, problem):
    with pytest.raises(ValueError, match=problem) as error:
        Origin.parse(text)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("origin", "named", "not_named"),
    [
        ("a.test", ["A.test.", "a.test:80", "a.test:443"], ["a.test:8080", "b.a.test", "", "x@a.test"]),
        ("a.test:8443", ["A.test.:8443"], ["a.test", "a.test:443"]),
    ],
)
def test_the_host_of_a_request(origin, named, not_named):
    assert list(filter(Origin.parse(origin).is_named_by, named + not_named)) == named


@pytest.mark.parametrize(
    ("text", "address"), [("81", ("127.0.0.1", 81)), (":81", ("0.0.0.0", 81)), ("[::]:0", ("::", 0))]
)
def test_listen(text, address):
    assert Listen.parse(text).address == address


PIECES = [
    "/",
    "/",
    "/",
    "a",
    "b",
    "é",
    ".",
    "..",
    "%2e",
    "%2F",
    "%5c",
    "\\",
    ";",
    "%25",
    "%61",
    "#",
    "%ff",
    "%00",
]
RAW = st.lists(st.sampled_from(PIECES), max_size=9).map(lambda parts: "".join(parts).replace("é", "%C3%A9"))


def table(*paths):
    routes = Routes()
    for path in paths:
        routes.add(path, Route(path, "handler", Ref()))
    return routes


@settings(max_examples=1000)
@given(st.sampled_from(["/", "/a/", "/a/b/"]), RAW)
def test_however_a_handler_reads_its_path_it_is_inside_the_route(start, rest):
    raw = (start + rest).encode()
    path = request_path(raw)
    if is_plain(raw):
        assert path == raw.decode()
    if path and (route := table("/a", "/a/b").find(path)):
        spelled = spelled_within(route.path, raw).decode()
        assert request_path(spelled.encode()) == path
        assert not {".", ".."} & set(unquote(spelled).split("/"))
        for reading in (spelled, path, path.replace("\\", "/"), re.sub(r"[;\x00][^/]*", "", path)):
            assert f"{posixpath.normpath(reading)}/".startswith(f"{route.path}/")


PATHS = st.text("ab/", max_size=8).map(route_path)


@given(st.sets(PATHS), PATHS)
def test_the_longest_route_that_ends_at_a_slash_wins(paths, path):
    holding = [each for each in paths if f"{path}/".startswith(f"{each.rstrip('/')}/")]
    found = table(*paths).find(path)
    assert (found and found.path) == max(holding, key=len, default=None)


@pytest.mark.parametrize(("leaves", "stays"), [("old", "new"), ("new", "old")])
def test_a_path_that_changes_hands_is_never_dropped(leaves, stays):
    routes, claims = Routes(), {name: Route("/a", name, Ref()) for name in ("old", "new")}
    for name, route in claims.items():
        routes.add(name, route)
    routes.withdraw(leaves, claims[leaves])
    assert routes.find("/a") == claims[stays]
    routes.withdraw(stays, claims[stays])
    assert routes.find("/a") is None


ENTRY = '[[handlers]]\nkind = "Pds"\nname = "main"\n'


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('listen = "localhost"', "HOST:PORT"),
        (ENTRY, "either app or url"),
        (ENTRY + 'app = "a:b"\nurl = "http://a.test"', "either app or url"),
        (ENTRY + 'app = "a.py"', "package.module:attribute"),
        (ENTRY + 'url = "a.test"', ":4: .*must start with http"),
        (ENTRY + 'url = "http://a.test/base"', "no path"),
        (ENTRY + 'app = "a:b"\nworkspace = "Root"', "not a path"),
        (ENTRY + 'apps = "a:b"', "did you mean app"),
        ((ENTRY + 'app = "a:b"\n') * 2, "root/Pds/main/http is given twice"),
    ],
)
def test_bad_settings(tmp_path, text, problem):
    (tmp_path / "swcctl.toml").write_text(text)
    with pytest.raises(InputError, match=f"swcctl.toml.*{problem}"):
        Settings(str(tmp_path / "swcctl.toml"), {}).read(ExposureSettings)
