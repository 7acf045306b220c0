import base64
import html
import json
import logging
import re
import shlex
from urllib.parse import quote, quote_plus

import httpx
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swcctl import sdk
from swcctl.model import concealment
from swcctl.model.concealment import conceal, concealed, reveal, without
from swcctl.model.kinds import Kind
from swcctl.model.objects import parse_object
from swcctl.render import logs

X = "<redacted>"
VALUE = "Zq\"7 k\\n'<é>%41/+😀@w9\\"
ESCAPES = {
    "JSON": json.dumps,
    "Go's JSON": lambda text: json.dumps(text, ensure_ascii=False).replace("<", "\\u003c"),
    "repr": repr,
    "ascii": ascii,
    "bytes": lambda text: repr(text.encode()),
    "percent": lambda text: quote(text, safe=""),
    "HTML": html.escape,
    "shell": shlex.quote,
    "SQL": lambda text: text.replace("'", "''"),
    "pattern": re.escape,
}


def owner(**fields):
    body = {"metadata": {"name": "w"}} | fields
    return parse_object(Kind("example.test", "Widget", "widgets"), msgspec.json.encode(body))


def read(value, **fields):
    return reveal(value.encode(), owner(**fields))


@pytest.fixture(autouse=True)
def nothing_has_been_read(monkeypatch):
    monkeypatch.setattr(concealment, "_revealed", concealment._Revealed())


@pytest.mark.parametrize("inner", ESCAPES)
@pytest.mark.parametrize("outer", ["JSON", "repr", "percent", "HTML"])
def test_a_value_is_found_under_any_two_escapes(inner, outer):
    values, text = read(VALUE), f"bad {ESCAPES[outer](ESCAPES[inner](VALUE))}: refused"
    assert conceal(text) == conceal(text, values)
    assert re.fullmatch(rf"bad [^Z]*{X}[^w]*: refused", conceal(text))


@given(st.text("ab\\\"'%2 &;<é\n", max_size=8), st.lists(st.sampled_from(list(ESCAPES)), max_size=3))
def test_any_value_is_found_under_any_escapes(middle, escapes):
    text = value = f"ZQ{middle}QZ"
    for name in escapes:
        text = ESCAPES[name](text)
    assert not re.search("ZQ|QZ", conceal(text, [value]))


@pytest.mark.parametrize("value", [VALUE, "Zq%41 w9", "Zq:/?#[]w9"])
def test_it_is_found_as_httpx_spells_it(value):
    read(value)
    url = httpx.URL("http://db.test/", username="app", password=value, params={"a": value})
    assert conceal(str(url)) == f"http://app:{X}@db.test/?a={X}"


@pytest.mark.parametrize("encode", [quote_plus, str.lower, lambda text: text.encode().hex()])
def test_other_encodings(encode):
    read(VALUE)
    assert conceal(f"({encode(VALUE)})") == f"({X})"


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_base64_at_any_offset(user, encode):
    read("hunter2???>>>")
    assert conceal(f"Basic {encode(f'{user}:hunter2???>>>.'.encode()).decode()} sent") == f"Basic {X} sent"


@pytest.mark.parametrize(
    ("value", "part"),
    [
        ("postgres://app:hun%2Fter2@db/x", "hun/ter2"),
        ("app:hunter2@tcp(db)/x", "hunter2"),
        ("app:hunter2", "hunter2"),
        ("host=db password=hunter2", "hunter2"),
        ("first line\nhunter2\n", "hunter2"),
        ("A=1\nINNOCENT=hunter2\n", "hunter2"),
        ('{"innocent": "hunter2"}', "hunter2"),
        (json.dumps({"auths": {"r": {"auth": base64.b64encode(b"app:hunter2").decode()}}}), "hunter2"),
        ("k3J9x0Qm7Lp2Vn8Rt5Yw1Zb4Cd6Fg0Hs", "k3J9x0Qm7Lp2Vn8R"),
        ("two  spaces", "two spaces"),
    ],
)
def test_a_part_of_a_value(value, part):
    values = read(value)
    assert conceal(f"db refused {part}.") == conceal(f"db refused {part}.", values) == f"db refused {X}."


def test_only_a_value_or_a_credential_inside_it_is_unfit_to_store():
    values = read("region: eu-west-1\npassword: hunter2")
    assert without({"a": ["eu-west-1", "u:hunter2"]}, values) == {"a": ["eu-west-1", f"u:{X}"]}


def test_a_name_that_the_spec_gives_is_no_secret():
    assert read("shop", spec={"database": "shop"}) == set()
    assert "postgres" not in read("postgres://app:postgres@db", spec={"image": "postgres:16"})
    assert conceal("shop on postgres") == "shop on postgres"


@pytest.mark.parametrize("fields", [{"status": {"seen": "hunter2"}}, {"spec": {"password": "hunter2"}}])
def test_one_that_has_leaked_into_its_owner_is_still_a_secret(fields):
    read("hunter2", **fields)
    assert conceal("hunter2") == X


def test_concealing_twice_changes_nothing():
    read("redact")
    assert conceal(conceal("a redact")) == f"a {X}"


def test_only_an_identifier_itself_is_spared():
    read("hunter2")
    assert concealed({"name": "hunter2", "health": ["hunter2"]}) == {"name": "hunter2", "health": [X]}


def test_a_value_is_forgotten_only_when_many_are_newer_and_it_is_long_unread(monkeypatch):
    monkeypatch.setattr(concealment, "_ALWAYS_REMEMBERED", 4)
    monkeypatch.setattr(concealment, "_revealed", concealment._Revealed())
    for number in range(50):
        read(f"old-{number:02}")
    assert conceal("old-00") == X
    monkeypatch.setattr(concealment, "_REMEMBERED_FOR", -1)
    for number in range(50):
        read(f"new-{number:02}")
    assert conceal("old-00 new-49") == f"old-00 {X}"


def test_thousands_of_values_are_all_remembered():
    for number in range(2500):
        read(f"value-{number:04}")
    assert conceal("value-0000 value-2499") == f"{X} {X}"


@pytest.mark.parametrize("formatter", [logs._TextLine, logs._JsonLine])
def test_no_part_of_a_log_line_has_it(formatter):
    read("hunter2")
    read("ab\ncd")
    error = ValueError("ab\ncd")
    record = logging.LogRecord("swcctl", logging.ERROR, "", 0, "hunter2", (), (ValueError, error, None))
    record.fields = {"plain": "hunter2", "nested": {"a": "hunter2"}}
    line = formatter().format(record)
    assert "hunter2" not in line and f"ValueError: {X}" in line


def test_the_kind_in_an_objects_name_is_spared():
    class RegistryLogin(sdk.Resource, api="example.test/v1"): ...

    read("deploy"), read("registry")
    names = "deployment/web needs registrylogin/hub"
    assert conceal(names) == names
    assert conceal("deploy/x, registry:deployment/") == "<redacted>/x, <redacted>:<redacted>ment/"
