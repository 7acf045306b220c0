import pytest

from swcctl.controllers.relaystatus.settings import RelaySettings
from swcctl.model.errors import InputError
from swcctl.session.settings import Settings


@pytest.fixture
def read(tmp_path):
    def read_settings(content, **flags):
        (tmp_path / "s.toml").write_bytes(content.encode() if isinstance(content, str) else content)
        settings = Settings(str(tmp_path / "s.toml"), flags)
        settings.refuse_unknown([RelaySettings])
        return settings.read(RelaySettings)

    return read_settings


def test_flags_beat_variables_which_beat_the_file(read, monkeypatch):
    file = 'relay-source = "none"\nrelay_refresh = "1m"\nrelay_allow = ["file.test"]\n'
    assert read(file) == RelaySettings("none", 60, ("file.test",))
    monkeypatch.setenv("SWCCTL_RELAY_REFRESH", "2m")
    monkeypatch.setenv("SWCCTL_RELAY_ALLOW", "a.test, b.test")
    assert read(file, relay_refresh="3m") == RelaySettings("none", 180, ("a.test", "b.test"))


def test_a_file_saved_on_windows_reads_the_same(read):
    assert read('relay_source = "none"\r\n'.encode("utf-8-sig")).relay_source == "none"


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("\nrelay_sauce = 1", r"s.toml:2: no setting is called relay_sauce; did you mean relay_source\?"),
        ("# c\n\nrelay-refresh = '0s'", r"s.toml:3: relay_refresh: it must be longer than zero"),
        ("relay_allow = 'a'", r"s.toml:1: relay_allow: expected array"),
        ("a = ", r"s.toml: bad TOML"),
        ("a = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(read, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read(content)
