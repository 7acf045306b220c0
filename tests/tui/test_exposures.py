"""The dashboard on an Exposure whose schema calls its address `url`."""

import pytest

from tests.controllers.exposurelocal.kit import service
from tests.controllers.exposurelocal.test_ingress import PUBLIC, THEM, ingress, theirs
from tests.support.bodies import held_by

pytestmark = pytest.mark.slow


async def test_one_that_another_controller_serves_is_ready_at_its_address(opened, files):
    async with opened(size=(160, 30), **files(ingress(theirs(), held_by(THEM)), service())) as screen:
        await screen.shows(f"their words, at {PUBLIC}")
        await screen.press("enter")
        assert "NoIngress" not in await screen.shows("serves it as swcctl cannot")
