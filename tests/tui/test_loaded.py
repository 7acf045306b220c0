import pytest

from swcctl.cli.project import project_files

pytestmark = pytest.mark.slow


async def test_a_loaded_controllers_objects_are_listed_and_explained(opened, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = project_files("web", "example.com/v1")
    for name in ("web_operator.py", "sample.yaml"):
        (tmp_path / name).write_text(files[name])
    async with opened(filename=["sample.yaml"], load=["web_operator.py"]) as screen:
        await screen.select("waiting for deployment/sample")
        await screen.press("enter")
        await screen.shows("web/sample")
        await screen.shows("(owns)")
