import pytest

from controllers.exposurelocal.handlers import REGISTERED


@pytest.fixture(autouse=True)
def no_handler_is_left_registered():
    yield
    REGISTERED.apps.clear()
