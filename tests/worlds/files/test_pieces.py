"""A file that is read in pieces means what it means when read whole, which test_as_kubectl.py holds."""

import json
import random
import textwrap

import pytest

from benchmarks.speed.dumps import objects, write_dump
from swcctl.model.errors import InputError
from swcctl.worlds.files import documents as reading
from swcctl.worlds.files import pieces, yaml_dialect
from swcctl.worlds.files.block_yaml import BlockReader, NotBlockStyle
from swcctl.worlds.files.documents import documents, place_fields
from tests.support.yaml_samples import Samples

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


def as_list(*items, indent=""):
    body = "".join(f"{indent}- {textwrap.indent(item, indent + '  ').lstrip(' ')}" for item in items)
    return f'apiVersion: v1\nitems:\n{body}kind: List\nmetadata:\n  resourceVersion: ""\n'


def json_list(*items):
    return '{"apiVersion": "v1", "items": [\n' + ",\n".join(items) + '\n], "kind": "List"}\n'


@pytest.fixture(autouse=True)
def every_file_is_large(monkeypatch):
    monkeypatch.setattr(pieces, "LARGE", 0)


def outcome(read, text):
    """As text, in which 1, 1.0 and true differ."""
    try:
        return [(origin.line, json.dumps(body)) for origin, body in read(text.encode(), "a")]
    except InputError as error:
        return str(error)


def whole(data, label):
    return reading._read_whole(reading.tidied(data), label)


def bodies(read, text):
    return [body for _, body in outcome(read, text)]


@pytest.mark.parametrize("suffix", ["yaml", "json"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_dump_is_never_parsed_whole(tmp_path, monkeypatch, suffix, newline):
    made = list(objects(80))[-16:]
    write_dump(path := tmp_path / f"dump.{suffix}", made)
    text = path.read_text().replace("\n", newline)
    expected = outcome(whole, text)
    assert [json.loads(body) for _, body in expected] == made
    monkeypatch.delattr(reading, "_read_whole")
    assert outcome(documents, text) == expected


@pytest.mark.parametrize("indent", ["", "  "])
@pytest.mark.slow
def test_generated_yaml(indent):
    samples = Samples(4)
    for _ in range(400):
        text = as_list("a: 1\n", f"v:{samples.yaml(2)}\n", f"w:{samples.yaml(2)}\n", indent=indent)
        assert outcome(documents, text) == outcome(whole, text), text


def test_generated_json():
    samples = Samples(4)
    for _ in range(400):
        text = json_list(*(f'{{"v": {samples.json()}}}' for _ in range(2)))
        assert bodies(documents, text) == bodies(whole, text), text


BLOCK = """\
a: b
c:
- d: "1"
  e:
    f:g: {}
    k:{"h":1}:
      .: {}
- - 1
  - --x=y
- |
  text

  more: 1
i:
  j: two
    lines
  l: 'q'
  m:
    - null
? long
: value
z: 0644
"""
SLIPS = [
    *" \n-:#'\"|>?{}[]!&*,\t1.y\\\x85é",
    ": ",
    "- ",
    "  ",
    "\n  ",
    " #",
    "\n...\n",
    "\n---\n",
    "<<: ",
    "a: b\n",
]


def test_block_style_with_slips_is_read_alike_or_not_at_all():
    chance, reader, read = random.Random(1), BlockReader(), 0
    for _ in range(3000):
        text = BLOCK
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(["", *SLIPS]) + text[at + chance.randrange(3) :]
        try:
            quick = reader.read(f"{text}\n".encode())
        except NotBlockStyle:
            continue
        read += 1
        assert bodies(whole, f"{text}\n") == [json.dumps(quick)], text
    assert read > 500


@pytest.mark.parametrize(
    "text",
    [
        "---\na: 1\n--- # note\n---\n\nb: 2\n...\n---\n" + as_list("c: 3\n") + "--- {d: 4}\n",
        as_list("a: &x {b: 1}\n", "c: *x\n"),
        as_list("a: 1\n", "b: &x 1\nc: *x\n", "d: 2\n"),
        as_list("a: 1\n", "kind: List\nitems: []\n", "just text\n"),
        as_list("a: 1\n").replace("kind: List", "kind: PodList"),
        as_list("a: 1\n").replace("kind: List", "kind: Basket"),
        as_list("a: 1\n", "b: 2\n").replace("- b", "# note\n\n- b"),
        "%YAML 1.1\n---\n" + as_list("a: 1\n"),
        "apiVersion: v1\nitems: []\nkind: List\n",
        json_list('{"a": 1}') + "---\n" + as_list("b: 2\n"),
        as_list("a: 1\n", "b: [\n", "c: 1\n").replace("[", "[}"),
        as_list("a: 1\n", "b: 1\nb: 2\n"),
        as_list("a: 1\n", "b: .inf\n"),
        as_list("a: 1\n", "b: *x\n"),
        as_list("a: 1\n", BOMB),
        as_list("".join(f"{' ' * depth}a:\n" for depth in range(250))).replace("items:", "items: # deep"),
    ],
)
def test_unusual_files_and_their_errors(text):
    assert outcome(documents, text) == outcome(whole, text)


@pytest.mark.parametrize(
    "text",
    [
        as_list("".join(f"{' ' * depth}a:\n" for depth in range(250))),
        as_list("- " * 250 + "a\n"),
        as_list("a: " + "[" * 250 + "]" * 250 + "\n"),
        json_list('{"a": ' + "[" * 250 + "]" * 250 + "}"),
        json_list('{"a": ' + "[" * 100_000 + "]" * 100_000 + "}"),
    ],
    ids=range(5),
)
def test_depth_is_limited(text):
    assert "nested more than 200" in outcome(documents, text)


def test_aliases_are_counted_across_pieces(monkeypatch):
    monkeypatch.setattr(yaml_dialect, "MAX_ALIASED_NODES", 10)
    assert "aliases expand" in outcome(documents, "---\n".join(["a: &a [1, 2]\nb: *a\n"] * 5))


@pytest.mark.parametrize("form", [lambda: as_list(*["a: 1\n"] * 50), lambda: json_list(*['{"a": 1}'] * 50)])
def test_nodes_are_limited_for_each_item(monkeypatch, form):
    monkeypatch.setattr(yaml_dialect, "MAX_NODES", 30)
    assert len(outcome(documents, form())) == 50
    assert "more than 30 nodes" in outcome(documents, form().replace(": 1", f": {[1] * 30}"))


def test_what_cannot_be_cut_has_a_lower_limit(monkeypatch):
    monkeypatch.setattr(reading, "MAX_WHOLE_BYTES", 100)
    assert len(outcome(documents, as_list(*["a: 1\n"] * 50))) == 50
    assert "not laid out as kubectl" in outcome(documents, as_list("a: &x 1\n", *["a: *x\n"] * 50))


def test_large_json_that_is_broken_is_not_tried_as_yaml():
    text = json_list(*[json.dumps({"a": "hush" * 2**18})] * 9)
    assert outcome(documents, text[:-40]) == "a:10: bad JSON: the file was cut short"
    assert outcome(documents, text.replace(",\n", ";\n", 1)).startswith("a:2: bad JSON: expected ','")


@pytest.mark.parametrize(
    "text",
    [as_list("a: 1\n", "b: 2\nspec:\n  c: 3\n"), json_list("{}", "{}", '{"b": 2,\n"spec": {\n"c": 3}}')],
)
def test_a_field_has_its_line(text):
    *_, (origin, _) = documents(text.encode(), "a")
    assert place_fields([(origin, ["spec", "c"])], text.encode())[0].line == 6
