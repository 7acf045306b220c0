"""Every case of `checks/`, through `explain`, `triage` and a recording."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swcctl.cli.generate.codes import all_codes
from swcctl.model.annotations import GROUP
from tests.diagnose.checks.case import all_cases
from tests.support.clusters import named, names

CASES = all_cases()
BROKEN = {name: case for name, case in CASES.items() if not case.look_alike_of}
SOUND = {name: case for name, case in CASES.items() if case.look_alike_of}
SECRET = "hunter2"
OF_THE_FILES = re.compile(r"(\+\d+ )?/\S+/(dump(/objects\.yaml)?|recording\.yaml)")


def each_of(cases):
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


def found(entries):
    def summary(entry):
        step = entry["next"][0].removeprefix("kubectl ").removesuffix(" -n shop").partition(" -f /")[0]
        return entry["code"], *names([entry]), entry.get("change", {}).get("field"), step

    return sorted(map(summary, entries), key=str)


def expected(findings):
    return sorted((each[:4] for each in findings), key=str)


def failed_checks(answer):
    return [each["message"] for each in answer["unread"] if each["message"].startswith("the check")]


@pytest.mark.parametrize("code", all_codes())
def test_a_code_has_a_broken_case_and_a_sound_look_alike(code):
    assert any(each.code == code for case in BROKEN.values() for each in (*case.causes, *case.warnings))
    assert any(code in case.look_alike_of for case in SOUND.values())


@each_of(BROKEN)
def test_explain_names_the_code_the_object_the_field_and_the_step(cli, tmp_path, case):
    asked = ("explain", named(case.objects[0]), *case.dumped(tmp_path / "dump"))
    answer, text = cli(*asked, "-o", "json").json, " ".join(cli(*asked).out.split())
    assert failed_checks(answer) == []
    assert found(answer["rootCauses"]) == expected(case.causes)
    assert found(answer["warnings"]) == expected(case.warnings)
    assert all(each["evidence"] for each in answer["rootCauses"] + answer["warnings"])
    for each in (*case.causes, *case.warnings):
        assert each.code in text and each.words in text
    assert "rpc error" not in text and "preemption" not in text


@each_of(BROKEN)
def test_triage_finds_the_same_once(cli, tmp_path, case):
    answer = cli("triage", *case.dumped(tmp_path / "dump"), "-o", "json").json
    (first,) = names([case.objects[0] | case.objects[0]["metadata"]])
    entries = answer["causes"] + answer["warnings"]
    its = [each for each in entries if first in names(each["affected"])]
    assert (found(its), failed_checks(answer)) == (expected([*case.causes, *case.warnings]), [])
    assert set(expected(case.causes)) <= set(found(answer["causes"]))


@each_of(SOUND)
def test_a_look_alike_is_no_finding(cli, tmp_path, case):
    asked = ("triage", *case.dumped(tmp_path / "dump"), "--fail-on", "failed,blocked")
    answer, shown = cli(*asked, "-o", "json").json, cli(*asked)
    assert (answer["causes"], answer["warnings"], failed_checks(answer)) == ([], [], [])
    assert (shown.code, shown.out.startswith("Nothing is broken")) == (0, True)


def planted(tree):
    """With a secret under an innocent name in each mapping that has room for one."""
    if isinstance(tree, list):
        return list(map(planted, tree))
    if not isinstance(tree, dict):
        return tree
    as_they_are = re.compile(
        r"labels|.*[sS]elector|ownerReferences|hard|used|.*Probe|affinity|imagePullSecrets|.*Profile|lifecycle"
    )
    return {name: item if as_they_are.fullmatch(name) else planted(item) for name, item in tree.items()} | {
        "innocent": SECRET
    }


@each_of(CASES)
def test_the_replay_is_the_same_without_what_no_check_reads(cli, tmp_path, case):
    asked, file = ("explain", named(case.objects[0]), "-o", "json"), tmp_path / "recording.yaml"
    is_ours = "swcctl" in case.objects[0]["apiVersion"] or "social" in case.objects[0]["apiVersion"]
    objects = case.objects if is_ours else planted(case.objects)
    logs = {place: f"signed in with {SECRET}\n{text}" for place, text in case.logs.items()}
    live = cli(*asked, *case._replace(logs=logs).dumped(tmp_path / "dump", objects), "--record", file).json
    again = cli(*asked, "-f", file, *case.flags).json
    assert SECRET not in file.read_text()
    first, second = (
        {name: OF_THE_FILES.sub("", str(each[name])) for name in each.keys() - {"status"}}
        for each in (live, again)
    )
    assert second == first


def scrambled(value):
    """Any part of it may be replaced by a value of another type."""
    junk = st.sampled_from([None, 1, "x", [], {}, [1], [[]], {"name": 1}, [{"name": []}], True])
    if isinstance(value, dict):
        whole = st.fixed_dictionaries({name: scrambled(each) for name, each in value.items()})
    else:
        whole = st.tuples(*map(scrambled, value)).map(list) if isinstance(value, list) else st.just(value)
    return st.integers(0, 9).flatmap(lambda dice: junk if dice == 9 else whole)


@pytest.mark.slow
def test_fields_of_any_shape_fail_no_check(cli, tmp_path):
    # An Observation and a Recording are swcctl's own documents, and a bad one is refused.
    of_a_cluster = [case for case in CASES.values() if GROUP not in str(case.objects)]

    @settings(max_examples=200)
    @given(st.data())
    def check(data):
        case = data.draw(st.sampled_from(of_a_cluster))
        parts = [
            {part: scrambled(body[part]) for part in ("spec", "status") if part in body}
            for body in case.objects
        ]
        objects = [
            body | data.draw(st.fixed_dictionaries(its))
            for body, its in zip(case.objects, parts, strict=True)
        ]
        result = cli("triage", *case._replace(logs={}).dumped(tmp_path / "dump", objects), "-o", "json")
        assert (result.code, failed_checks(result.json)) == (0, [])

    check()
