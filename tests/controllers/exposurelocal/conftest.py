from contextlib import asynccontextmanager

import pytest

from swcctl import handlers
from swcctl.controllers.exposurelocal.handlers import REGISTERED
from tests.controllers.exposurelocal.kit import PDS, serving, upstream


@pytest.fixture(autouse=True)
def no_handler_is_left_registered():
    yield
    REGISTERED.apps.clear()


@pytest.fixture(params=["app", "proxy"])
def site_of(request):
    """What holds for any handler is tried on an app, and on a proxy to it."""

    @asynccontextmanager
    async def open_site(app):
        if request.param == "app":
            handlers.register(app, **PDS)
            async with serving() as site:
                yield site
        else:
            async with upstream(app) as url, serving(url=url) as site:
                yield site

    return open_site
