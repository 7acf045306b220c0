import runpy

import pytest

from swcctl.model.times import parse_duration
from swcctl.model.tracebacks import passed_through_users_code, users_line, users_traceback


def raised_by(path, source):
    path.parent.mkdir(exist_ok=True)
    path.write_text(source)
    try:
        runpy.run_path(str(path))
    except Exception as error:
        error.__traceback__ = error.__traceback__.tb_next  # This test's own frame.
        return error
    pytest.fail("nothing was raised")


def test_the_users_line_is_the_deepest_outside_libraries(tmp_path):
    error = raised_by(tmp_path / "mine.py", "import json\ndef read():\n    json.loads('{')\nread()\n")
    assert users_line(error) == "mine.py:3"
    assert passed_through_users_code(error)
    assert users_traceback(error).splitlines()[1].endswith('mine.py", line 4, in <module>')
    assert "decoder.py" in users_traceback(error)


def test_swcctls_frames_are_left_out_of_causes_too(tmp_path):
    source = (
        "from swcctl.model.times import parse_duration\n"
        "try:\n    parse_duration(None)\nexcept Exception as error:\n    raise KeyError('k') from error\n"
    )
    told = users_traceback(raised_by(tmp_path / "mine.py", source))
    assert [line.split(", ")[1] for line in told.splitlines() if "File " in line] == ["line 3", "line 5"]


def test_an_installed_operator_has_a_line_too(tmp_path):
    assert users_line(raised_by(tmp_path / "site-packages" / "theirs.py", "\n1 / 0\n")) == "theirs.py:2"


def test_a_syntax_error_has_a_line_and_no_frame(tmp_path):
    error = raised_by(tmp_path / "mine.py", "\ndef (\n")
    assert users_line(error) == "mine.py:2"
    assert "Traceback" not in users_traceback(error)


def test_an_error_of_swcctls_alone_has_no_line():
    with pytest.raises((TypeError, AttributeError)) as raised:
        parse_duration(None)
    error = raised.value.with_traceback(raised.tb.tb_next)
    assert (users_line(error), passed_through_users_code(error)) == ("", False)


def test_of_a_librarys_frames_only_the_one_that_raised_is_shown(tmp_path):
    told = users_traceback(raised_by(tmp_path / "mine.py", "import yaml\nyaml.safe_load('[[[')\n"))
    files = [line.split('"')[1].rpartition("/")[2] for line in told.splitlines() if "  File " in line]
    assert files == ["mine.py", "parser.py"]
