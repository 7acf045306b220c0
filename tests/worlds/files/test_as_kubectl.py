"""Manifests mean to swcctl what they mean to the real kubectl."""

import json
import re
import subprocess

import pytest

from swcctl.model.errors import InputError
from swcctl.worlds.files import yaml_dialect
from swcctl.worlds.files.documents import documents, place_fields
from tests.support.servers import tool
from tests.support.yaml_samples import Samples

HEAD = "apiVersion: example.test/v1\nkind: Thing\nmetadata: {name: a}\n"
JSON = '{"apiVersion": "example.test/v1", "kind": "Thing", "metadata": {"name": "a"},\n"v": %s}\n'
AGAIN = "again: [&a 1, &a 2]\n"


def go_integer(text):
    """Go prints a large float with no point."""
    return int(text) if -(2**63) <= int(text) < 2**63 and text != "-0" else float(text) or 0


def kubectl_reads(text):
    """The objects, or None if kubectl refuses the file."""
    command = [tool("kubectl"), "--kubeconfig=/dev/null", "patch", "--local", "--type=merge", "-p{}"]
    done = subprocess.run([*command, "-ojson", "-f-"], input=text.encode(), capture_output=True)
    if done.returncode:
        return None
    printed = re.findall(r"(?ms)^\{$.*?^\}$", done.stdout.decode())
    return [exactly(json.loads(each, parse_int=go_integer)) for each in printed]


def we_read(text):
    return [exactly(body) for _, body in documents(text.encode(), "a.yaml")]


def exactly(value):
    """As text, in which 1, 1.0 and true differ."""
    return json.dumps(value, sort_keys=True)


def assert_read_alike(texts, separator):
    theirs = kubectl_reads(separator.join(texts))
    assert theirs is not None, next(text for text in texts if kubectl_reads(text) is None)
    for text, expected in zip(texts, theirs, strict=True):
        assert we_read(text) == [expected], text
    assert we_read(separator.join(texts)) == theirs


@pytest.mark.parametrize(("seed", "newline"), [(1, "\n"), (2, "\n"), (3, "\r\n")])
def test_generated_yaml(seed, newline):
    samples = Samples(seed)
    texts = [f"{HEAD}v:{samples.yaml(2)}\n".replace("\n", newline) for _ in range(600)]
    assert_read_alike(texts, "---" + newline)


def test_generated_json():
    samples = Samples(1)
    assert_read_alike([JSON % samples.json() for _ in range(600)], "")


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "v: |\n  no newline at the end",
        f"\ufeff{HEAD}---\n\ufeff{HEAD}",
        f"{HEAD}...\n--- # comment\n---\n{HEAD}{AGAIN}---\n{HEAD}",
        "\ufeff" + JSON % 1 + JSON % 2,
        JSON % 1 + "---\n" + HEAD,
        JSON % "[1, ]",
        JSON % '{"a": 1, "a": 2}',
    ],
)
def test_whole_files(text):
    assert we_read(text) == kubectl_reads(text)


@pytest.mark.parametrize(
    "value",
    [
        *(".inf", "-.Inf", ".nan", "{~: a}", "{9223372036854775808: a}", "{[a]: b}", "{<<: a}", "{<<: [a]}"),
        *("!!bool hush", "!!null hush", "!!int hush", "!!int 1.0", "!!timestamp hush", "!!binary 'hus h'"),
        *("[&a 1, &a 2, *b]", "[&a 1, &a [*a]]", r'"hush\q"'),
    ],
)
def test_what_kubectl_refuses_is_refused_with_its_line(value):
    text = f"{HEAD}v: {value}\n"
    assert kubectl_reads(text) is None
    with pytest.raises(InputError, match=r"a\.yaml:4: bad YAML") as caught:
        we_read(text)
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(
    "rest", ["v: {a: 1, a: 2}", "v: {a: 1, a: true}", "v: {yes: 1, on: 2}", f"...\n{HEAD}"]
)
def test_what_kubectl_would_drop_in_silence_is_refused(rest):
    assert len(kubectl_reads(HEAD + rest)) == 1
    with pytest.raises(InputError, match=r"appears twice|document start"):
        we_read(HEAD + rest)


@pytest.mark.parametrize("text", [HEAD + "v: [a?b]", HEAD + r'v: "\/"', f"%YAML 1.2\n--- !!map\n{HEAD}"])
def test_valid_yaml_that_kubectl_cannot_parse_is_read(text):
    assert kubectl_reads(text) is None
    assert len(we_read(text)) == 1


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("[&a 1, *a, &a 2, *a]", [1, 1, 2, 2]),
        ("<<", "<<"),
        ("{app: a, app: 'a'}", {"app": "a"}),
        ("!!binary aGk=", "hi"),
        ("{a: 1, <<: {a: 2}}", {"a": 2}),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_values_with_no_kubectl_at_hand(written, value, encoding):
    assert documents(f"v: {written}".encode(encoding), "a.yaml")[0][1] == {"v": value}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{\n"a": "hush"\n"b": 1\n}', "a:3: bad JSON: expecting ',' delimiter"),
        ('{\n"a": [1,\n', "a:2: bad JSON: expecting value"),
        ('{"a": 1}\n{"a": 2}\n{"a": "hush}', "a:3: bad JSON"),
        ('{"a": 1}\n{"a": 1e999}', "a:2: bad JSON: a number is too large"),
        ('{"a": 1}\n---\nb: [\n', "a:4: bad YAML"),
        ("{a: [}", "a:1: bad YAML"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_bad_json_is_called_bad_json(text, complaint, encoding):
    with pytest.raises(InputError, match=complaint) as caught:
        documents(text.encode(encoding), "a")
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize("form", [AGAIN + "v: %s", JSON, JSON % 1 + JSON], ids=["again", "json", "stream"])
def test_the_limits_hold_for_every_way_of_reading(form, monkeypatch):
    with pytest.raises(InputError, match="nested more than 200"):
        we_read(form % ("[" * 250 + "]" * 250))
    monkeypatch.setattr(yaml_dialect, "MAX_NODES", 50)
    with pytest.raises(InputError, match="more than 50 nodes"):
        we_read(form % list(range(50)))


def test_a_field_has_its_line_through_merges_and_redefined_anchors():
    data = f"{HEAD}{AGAIN}base: &a\n  path: /a\nspec:\n  path: /b\n  <<: *a\n".encode()
    ((origin, body),) = documents(data, "a.yaml")
    (place,) = place_fields([(origin, ["spec", "path"])], data)
    assert (body["spec"]["path"], place.line) == ("/a", 6)
