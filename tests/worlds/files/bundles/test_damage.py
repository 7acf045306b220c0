"""Nothing in a dump is dropped in silence, and nothing in it costs more than it should."""

import gzip
import os
import tarfile
import tracemalloc
import zipfile

import pytest

from swcctl.model.built_in import built_in
from swcctl.model.errors import InputError
from swcctl.registry import known_kinds
from swcctl.worlds.files import yaml_dialect
from swcctl.worlds.files.bundles import bundle, members
from swcctl.worlds.files.inputs import Input
from swcctl.worlds.files.world import FilesWorld
from tests.support.clusters import obj
from tests.worlds.files.bundles.forms import (
    FORMS,
    POD,
    SETTINGS,
    as_json,
    as_yaml,
    packed,
    printed,
    stream,
    typed,
)

SOUND = FORMS["troubleshoot"]
PATH = "cluster-resources/configmaps/shop.json"
OTHER = printed(obj("v1", "ConfigMap", "other"))
TWO = typed(SETTINGS, SETTINGS, OTHER)
DAMAGE = {
    "cut short": as_json(TWO)[:-40],
    "cut short, in YAML": as_yaml(TWO).partition("kind: ConfigMapList")[0],
    "empty": "",
    "kubectl's complaint": "Error from server (Forbidden) configmaps is forbidden",
    "the server's": as_json({"kind": "Status", "status": "Failure", "reason": "Forbidden"}),
    "binary": b"\xff\xfe\x00" + bytes(range(256)),
    "a nameless item": as_json(typed(SETTINGS, {"metadata": {}})),
    "a label that is a number": as_json(
        typed(SETTINGS, printed(obj("v1", "ConfigMap", "a", labels={"a": 1})))
    ),
    "too deep": '{"apiVersion": "v1", "metadata": ' + "[" * 5000,
}


def opened(path):
    return FilesWorld([Input(str(path))], known_kinds())


def unread_files(answer):
    return [(each["result"], each["message"]) for each in answer["unread"] if each["kind"] == "File"]


@pytest.mark.parametrize("name", ["dump", "dump.tar.gz"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named_and_costs_only_itself(cli, tmp_path, damage, name):
    dump = packed(SOUND | {PATH: DAMAGE[damage]}, tmp_path / name)
    for words, causes in ((["triage"], "causes"), (["explain", "deployment/web"], "rootCauses")):
        answer = cli(*words, "-f", dump, "-o", "json").json
        ((result, message),) = unread_files(answer)
        assert (result, PATH in message) == ("error", True)
        assert [each["code"] for each in answer[causes]] == ["container/crash"]
    assert PATH in cli("get", "pods", "-f", dump).err


async def test_a_damaged_item_costs_only_itself_and_its_list_proves_no_absence(tmp_path):
    text = as_yaml(TWO).replace("name: other", "name: [other")
    files = FORMS["sonobuoy"] | {"resources/ns/shop/core_v1_configmaps.yaml": text}
    world = opened(packed(files, tmp_path / "dump"))
    assert [key.name for key in world.loaded if key.kind.name == "ConfigMap"] == ["settings"]
    assert "shop" not in await world.collected(built_in("ConfigMap"))
    assert world.misunderstood


def test_a_stream_keeps_its_line_numbers_past_the_logs(tmp_path):
    text = stream() + '{"kind": "PodList", "items": [{"metadata": oops'
    (tmp_path / "dump").write_text(text)
    assert f"dump:{len(text.splitlines())}: bad JSON" in str(*opened(tmp_path / "dump").unread_files)


def test_manifests_stay_strict_beside_a_copy_from_a_cluster(cli, tmp_path):
    written = as_yaml({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}})
    folder = packed(
        {"copy.yaml": as_yaml(TWO), "a.yaml": written, "b.yaml": written + "a: [\n"}, tmp_path / "m"
    )
    result = cli("triage", "-f", folder)
    assert (result.code, "b.yaml" in result.err) == (2, True)


def test_what_is_sound_and_cannot_be_used_is_named_too(cli, tmp_path):
    more = {"host/logs.tar.gz": "", "run-pod-check.json": as_json({"metadata": OTHER["metadata"]})}
    answer = cli("triage", "-f", packed(SOUND | more, tmp_path / "dump.zip"), "-o", "json").json
    assert [(result, message.partition("top/")[2]) for result, message in unread_files(answer)] == [
        ("omitted", "host/logs.tar.gz: an archive within a dump is not opened"),
        ("omitted", "run-pod-check.json: nothing says what kind of object it holds"),
    ]


@pytest.mark.parametrize("files", [{"notes.txt": "hello"}, {PATH: DAMAGE["cut short"]}, {PATH: SOUND[PATH]}])
def test_a_dump_with_no_object_is_an_error(cli, tmp_path, files):
    result = cli("triage", "-f", packed(files, tmp_path / "dump.tar.gz"))
    assert (result.code, result.out, "dump.tar.gz" in result.err) == (2, "", True)


@pytest.mark.parametrize(
    ("name", "kept"), [("dump.tar.gz", -30_000), ("dump.tar.gz", -4), ("dump.tar", None)]
)
def test_an_archive_that_breaks_off_gives_what_came_before(cli, tmp_path, name, kept):
    dump = packed(SOUND | {"last.bin": os.urandom(60_000)}, tmp_path / name)
    data = dump.read_bytes()
    dump.write_bytes(data[: kept or data.index(b"./top/last.bin") + 9])
    answer = cli("triage", "-f", dump, "-o", "json").json
    assert "cut short or damaged" in unread_files(answer)[-1][1]
    assert answer["causes"][0]["object"]["name"] == POD


def test_a_zip_that_is_cut_short_is_refused_as_an_archive(cli, tmp_path):
    dump = packed(SOUND, tmp_path / "dump.zip")
    dump.write_bytes(dump.read_bytes()[:-50])
    assert "is not a tar or zip archive, or is damaged" in cli("triage", "-f", dump).err


def test_no_link_leads_out_of_a_dump(cli, tmp_path):
    outside = packed({"mine.json": as_json(TWO), "mine.log": "panic: private\n"}, tmp_path / "home")
    dump = packed(SOUND, tmp_path / "dump")
    (dump / "linked.json").symlink_to(outside / "mine.json")
    (dump / "folder").symlink_to(outside)
    log = dump / f"cluster-resources/pods/logs/shop/{POD}/app-previous.log"
    log.unlink()
    log.symlink_to(outside / "mine.log")
    assert "settings" not in cli("get", "configmaps", "-f", dump).out
    shown = cli("triage", "-f", dump).out
    assert "private" not in shown and "a link to something that the dump does not hold" in " ".join(
        shown.split()
    )


@pytest.mark.parametrize("name", ["dump.tar.gz", "dump.zip"])
@pytest.mark.parametrize(
    ("module", "limit", "words"),
    [
        (members, "MAX_MEMBERS", "more than 3 members"),
        (members, "MAX_UNPACKED_BYTES", "unpacks to more than"),
        (bundle, "MAX_OBJECTS", "more than 3 objects"),
    ],
)
def test_an_archive_past_a_limit_is_refused(tmp_path, monkeypatch, name, module, limit, words):
    monkeypatch.setattr(module, limit, 3)
    with pytest.raises(InputError, match=words):
        opened(packed(SOUND, tmp_path / name))


def test_a_bomb_is_refused_on_its_header(tmp_path):
    header = tarfile.TarInfo("pods.json")
    header.size = 2**29
    (tmp_path / "dump.tgz").write_bytes(gzip.compress(header.tobuf()))
    with pytest.raises(InputError, match="more than 250 times its size"):
        opened(tmp_path / "dump.tgz")


def test_a_name_that_is_a_bomb_is_not_read(tmp_path):
    with tarfile.open(tmp_path / "dump.tgz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a" * 2**20))
    with pytest.raises(InputError, match="is damaged"):
        opened(tmp_path / "dump.tgz")


def test_a_member_whose_size_zipfile_cannot_bound_is_named(tmp_path):
    with zipfile.ZipFile(packed(SOUND, tmp_path / "dump.zip"), "a", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("more.json", as_json(TWO))
    assert "more.json: it is not packed by deflate" in str(*opened(tmp_path / "dump.zip").unread_files)


@pytest.mark.parametrize(
    "text",
    [
        "kind: A\nspec: [" + "0," * 60_000 + "]",
        '{"kind": "List", "items": [' + "0," * 150_000 + "0]}",
        "kind: List\nitems:\n" + "- 0\n" * 70_000,
    ],
    ids=["YAML", "a JSON List", "a YAML List"],
)
def test_too_many_nodes_are_refused_before_they_are_made(tmp_path, monkeypatch, text):
    monkeypatch.setattr(yaml_dialect, "MAX_NODES", 50_000)
    (tmp_path / "large").write_text(text)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="more than 50,000 nodes"):
            opened(tmp_path / "large")
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("lost", ["to a break", "to --exclude"])
@pytest.mark.parametrize(
    ("form", "path", "body", "namespace"),
    [
        ("sonobuoy", "resources/ns/shop/core_v1_configmaps.json", [SETTINGS], "shop"),
        (
            "must-gather",
            "image/cluster-scoped-resources/core/nodes/two.yaml",
            printed(obj("v1", "Node", "two")),
            "",
        ),
    ],
)
async def test_what_a_tool_says_it_saved_proves_nothing_once_files_are_lost(
    tmp_path, form, path, body, namespace, lost
):
    dump = packed(FORMS[form] | {path: as_json(body)}, tmp_path / "dump.tar")
    kind = built_in("ConfigMap" if namespace else "Node")
    assert namespace in await opened(dump).collected(kind)
    if lost == "to a break":
        dump.write_bytes(dump.read_bytes().partition(f"./top/{path}".encode())[0])
    excluded = (path.rpartition("/")[2],) if lost == "to --exclude" else ()
    world = FilesWorld([Input(str(dump), exclude=excluded)], known_kinds())
    assert namespace not in await world.collected(kind)
    assert "shop" in await world.collected(built_in("Pod"))


def test_a_stream_that_breaks_off_in_a_log_says_so(cli, tmp_path):
    (tmp_path / "dump").write_text(stream().rpartition("==== END")[0])
    answer = cli("triage", "-f", tmp_path / "dump", "-o", "json").json
    assert f"is cut short in the log of shop/{POD}/app" in unread_files(answer)[0][1]
    assert "licence" in str(answer["causes"])


@pytest.mark.parametrize("text", ["", "\0" * 99, "apiVersion: garden.test/v1\nitems:\n- apiVer"])
@pytest.mark.parametrize(
    "path",
    [
        "namespaces/shop/garden.test/cacti.yaml",
        "cluster-scoped-resources/garden.test/cacti/one.yaml",
        "cluster-resources/custom-resources/cacti.garden.test/shop.yaml",
        "resources/ns/shop/garden.test_v1_cacti.json",
    ],
)
def test_a_file_of_custom_resources_with_nothing_left_in_it_is_named(tmp_path, path, text):
    assert path in str(*opened(packed(SOUND | {path: text}, tmp_path / "dump.zip")).unread_files)


def test_many_files_with_one_problem_take_a_few_lines(tmp_path):
    more = {f"host/{number:02}.json": as_json({"metadata": OTHER["metadata"]}) for number in range(40)}
    said = list(map(str, opened(packed(SOUND | more, tmp_path / "dump.zip")).unread_files))
    assert len(said) == 5
    assert said[-1].endswith("host/04.json and 35 more: nothing says what kind of object it holds")


def test_a_file_that_is_given_up_says_so(tmp_path):
    text = as_yaml(typed(SETTINGS, *[{"metadata": {}}] * 101, SETTINGS))
    world = opened(packed(SOUND | {"shop/configmaps.yaml": text}, tmp_path / "dump.zip"))
    assert str(*world.unread_files).endswith("(and 99 more in that file, so the rest of it was not read)")


@pytest.fixture
def many(tmp_path, monkeypatch):
    """Gives a tar of so many members, of which each has a header for its long name. 100 are allowed."""
    monkeypatch.setattr(members, "MAX_MEMBERS", 100)
    monkeypatch.setattr(members, "_SAMPLE", 10)

    def pack(count, name):
        files = {f"{'long' * 30}/{number}.txt": "x" * 700 for number in range(count - 1)}
        return packed(files | {PATH: SOUND[PATH].replace("null", as_json([OTHER]))}, tmp_path / name)

    return pack


@pytest.mark.parametrize("name", ["dump.tar", "dump.tar.gz", "dump.tar.xz"])
def test_too_many_members_are_refused_before_most_are_read(many, name):
    path, seen = many(101, name), []
    with path.open("rb") as file, pytest.raises(InputError, match="more than 100 members"):
        seen.extend(members.in_archive(file, Input(str(path)), name))
    assert len(seen) <= 50


@pytest.mark.parametrize("name", ["dump.tar", "dump.tar.gz", "dump.tar.xz"])
def test_counting_ahead_loses_no_member(many, name):
    assert [key.name for key in opened(many(100, name)).loaded] == ["other"]
