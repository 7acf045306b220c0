import json

import pytest

from swcctl.model.errors import InputError
from swcctl.registry import known_kinds
from swcctl.worlds.files import inputs, yaml_dialect
from swcctl.worlds.files.manifests import Input, Manifests
from tests.support.bodies import relay

HEAD = "apiVersion: socialweb.computer/v1alpha1\nkind: Relay\n"
CLEAN = HEAD + "metadata:\n  name: main\nspec:\n  note: café\n"


def load(*paths):
    return list(Manifests([Input.parse(str(path)) for path in paths], known_kinds()).read().values())


@pytest.fixture
def read(tmp_path):
    def read_one(content, name="a.yaml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load(tmp_path / name)

    return read_one


AS_JSON = {
    "apiVersion": "socialweb.computer/v1alpha1",
    "kind": "Relay",
    "metadata": {"name": "main"},
    "spec": {"note": "café"},
}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n# Source: chart/templates/a.yaml\n---\n{CLEAN}...\n---\n\n",
        CLEAN.replace("  name: main", "  name: main\n  creationTimestamp: null\n  labels:") + "status:\n",
        CLEAN.replace("  name: main", "  name: main\n  namespace: ignored"),
        HEAD + "metadata: {name: main}\nspec:\n  <<: &base {note: overridden}\n  note: café\n",
        json.dumps(AS_JSON, indent="\t"),
        json.dumps(AS_JSON).encode("utf-16"),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [AS_JSON]}),
        json.dumps(
            {
                "apiVersion": AS_JSON["apiVersion"],
                "kind": "RelayList",
                "items": [{"metadata": {"name": "main"}, "spec": {"note": "café"}}],
            }
        ),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, content):
    assert [obj.body() for obj in read(content)] == [obj.body() for obj in read(CLEAN)]


def test_json_values_in_a_row_are_documents(read):
    first, second = read(json.dumps(relay("a") | {"spec": {"note": "🙂"}}) + "\n" + json.dumps(relay("b")))
    assert (first.body()["spec"]["note"], second.key.name, second.origin.line) == ("🙂", "b", 2)


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("2026-01-02T03:04:05Z", "2026-01-02T03:04:05Z"),
        ("2026-01-02", "2026-01-02"),
        ("12:30", "12:30"),
        ("y", True),
        ("Off", False),
        ("'no'", "no"),
        ("0644", 420),
        ("0o17", 15),
        ("0x1F", 31),
        ("089", 89),
        ("1_000", 1000),
        ("1e3", 1000),
        ("1.10", 1.1),
        ("1.2.3", "1.2.3"),
        ("=", "="),
        ("{80: a, on: b}", {"80": "a", "true": "b"}),
    ],
)
def test_scalars_read_as_kubectl_reads_them(read, written, value):
    (obj,) = read(f"{CLEAN}  value: {written}\n")
    assert obj.body()["spec"]["value"] == value


def test_each_object_knows_its_line(read):
    listed = "kind: List\nitems:\n- {apiVersion: v1, kind: Pod, metadata: {name: p}}\n"
    relay_, pod = read(f"# comment\n{CLEAN}---\n{listed}")
    assert (relay_.origin.line, pod.origin.line) == (2, 11)


def test_a_folder_is_read_recursively_and_what_is_not_ours_is_passed_over(tmp_path):
    (tmp_path / "deep/.git").mkdir(parents=True)
    (tmp_path / "deep/a.YML").write_text(CLEAN)
    (tmp_path / "deep/.git/b.yaml").write_text("{")
    (tmp_path / "notes.txt").write_text("{")
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: chart\n")
    (tmp_path / "list.json").write_text("[1, 2]")
    (tmp_path / "kustomization.yaml").write_text(
        "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n"
    )
    assert [obj.key.name for obj in load(tmp_path, tmp_path / "deep/a.YML")] == ["main"]


def test_a_workspace_prefix_places_only_objects_that_name_none(tmp_path):
    (tmp_path / "a.json").write_text(
        json.dumps({"kind": "List", "items": [relay("a"), relay("b", workspace="root:own")]})
    )
    assert [obj.key.workspace for obj in load(f"root:given={tmp_path}")] == ["root:given", "root:own"]


def test_a_secret_loses_its_values(read):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s, annotations: {applied: hunter2}}\n"
    (obj,) = read(secret + "stringData: {a: hunter2}\n")
    assert "hunter2" not in repr(obj)
    assert list(obj.body()["stringData"]) == ["a"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (CLEAN + "  bad: [\n", r"a.yaml:8: bad YAML"),
        (CLEAN + "\tbad: 1\n", r"a.yaml:7: bad YAML"),
        (CLEAN + CLEAN.replace("main", "other"), r"a.yaml:9: .*metadata appears twice.*--- missing"),
        (f"{CLEAN}---\n{CLEAN}", r"a.yaml:8: relay/main is also defined at .*a.yaml:1"),
        ("kind: Relay\n", r"a.yaml:1: apiVersion is missing"),
        (HEAD, r"a.yaml:1: metadata.name is missing"),
        (HEAD + "metadata: {name: 123}", r"a.yaml:3: metadata.name: expected str, got int; quote"),
        (HEAD + "metadata: {name: a, annotations: {kcp.io/path: Root/x}}", r"not a workspace path"),
        ("just words", r"a.yaml:1: expected an object"),
        (CLEAN.encode("latin-1"), r"a.yaml:6: not UTF-8 or UTF-16"),
        (CLEAN + "  x: !!int words\n", r"a.yaml:7: bad YAML"),
        ("[" * 100_000, r"nest(ed|ing)"),
        ('{"a":' * 100_000, r"nested more than"),
        (BOMB, r"aliases expand"),
        ("a: &a [*a]", r"refer to themselves"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_bad_input_is_refused_with_its_place(read, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read(content)


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="larger than"):
        read(CLEAN)


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (
            CLEAN.replace("apiVersion", "apiversion").replace("kind", "Kind"),
            "a.yaml:1: apiVersion is missing",
        ),
        (CLEAN.replace("Relay", "Relaystatus"), "did you mean socialweb.computer/v1alpha1 RelayStatus?"),
    ],
)
def test_a_folder_hides_no_manifest_with_a_slip_of_case(tmp_path, slip, words):
    (tmp_path / "a.yaml").write_text(slip)
    with pytest.raises(InputError, match=words):
        load(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "warned"),
    [
        ("Relay", "RelayStatsu", True),
        ("computer", "computr", True),
        ("Relay", "ComputeVM", False),
        ("socialweb.computer", "example.com", False),
    ],
)
def test_a_kind_that_is_nearly_ours_is_pointed_out(read, caplog, old, new, warned):
    read(CLEAN.replace(old, new))
    assert ("did you mean" in caplog.text) == warned


def test_an_unreadable_folder_is_not_an_empty_one(tmp_path, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied", path)

    monkeypatch.setattr(inputs.os, "scandir", refuse)
    with pytest.raises(InputError, match="Permission denied"):
        load(tmp_path)


@pytest.mark.parametrize("half", ["socialweb.computer", "v1alpha1"])
def test_half_an_api_version_is_refused(read, half):
    with pytest.raises(InputError, match=r"did you mean socialweb\.computer/v1alpha1 Relay"):
        read(CLEAN.replace("socialweb.computer/v1alpha1", half))


def test_other_tools_files_and_linked_folders(tmp_path):
    for name, content in {
        "tsconfig.json": '{ // a comment\n "a": 1, }',
        "mkdocs.yml": "site_url: !ENV URL",
        "values.yaml": "a: 1\na: 2",
        "skaffold.yaml": "apiVersion: skaffold/v4\nkind: Config",
        ".hidden/a.yaml": CLEAN.encode("utf-16"),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (tmp_path / "link").symlink_to(".hidden")
    (tmp_path / "loop").symlink_to(".")
    assert [obj.key.name for obj in load(tmp_path)] == ["main"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            HEAD + "metadata:\n  name: a\n  labels:\n    b: c\n    version: 1.5\n",
            "a.yaml:7: metadata.labels.version",
        ),
        (CLEAN.encode("latin-1"), "a.yaml:6: not UTF-8"),
    ],
)
def test_an_error_has_its_own_line(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)


def test_nodes_are_limited_for_each_document(read, monkeypatch):
    monkeypatch.setattr(yaml_dialect, "MAX_NODES", 20)
    assert len(read(f"{CLEAN}---\n{CLEAN.replace('main', 'other')}")) == 2
    with pytest.raises(InputError, match="more than 20 nodes"):
        read(f"{CLEAN}  list: {list(range(20))}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_folder_hides_no_manifest_that_lacks_its_kind(tmp_path, encoding):
    (tmp_path / "a.yaml").write_text(CLEAN.replace("kind: Relay\n", ""), encoding)
    with pytest.raises(InputError, match="kind is missing"):
        load(tmp_path)
