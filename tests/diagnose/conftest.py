import pytest

from tests.support.bodies import save


@pytest.fixture
def triage(cli, tmp_path):
    return lambda bodies, *more: cli("triage", *more, "-f", save(tmp_path / "a.yaml", *bodies))
