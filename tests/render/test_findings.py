from tests.support.bodies import save
from tests.support.clusters import ready, widget


def test_a_long_message_is_abridged_for_people_and_whole_in_json(cli, tmp_path):
    message = f"apply failed: {'x' * 3000} is invalid"
    save(file := tmp_path / "dump.yaml", widget(ready(False, "Failed", message)))
    printed = cli("triage", "-f", file).out
    assert len(printed) < 1000
    assert "apply failed: " in printed
    assert " is invalid" in printed
    assert cli("triage", "-f", file, "-o", "json").json["causes"][0]["message"] == message
