"""A wrong type in a Relay's status matters only in the field that gives the URL."""

import pytest

from swcctl.controllers.socialweb import RELAY
from tests.support.bodies import manifest, observation, relay_status, save

URL = "http://relay.test"
HTTP = {"name": "http", "url": URL}


@pytest.mark.parametrize(
    ("status", "words"),
    [
        ({"endpoints": [{"name": "ssh", "address": 22}, 7, HTTP]}, "is healthy"),
        ({"endpoints": [{"name": "ssh", "url": {}}], "endpoint": URL}, "is healthy"),
        ({"endpoints": [HTTP | {"address": 80}], "endpoint": 7}, "is healthy"),
        ({"endpoint": URL, "ready": "yes", "phase": 1, "message": {}}, "is healthy"),
        ({"endpoints": [{"name": "a"}, HTTP | {"url": 7}]}, "status.endpoints[1].url: expected str"),
        ({"endpoint": 7}, "status.endpoint: expected str"),
    ],
)
def test_only_the_field_in_use_is_read(cli, tmp_path, status, words):
    bodies = relay_status(), manifest(RELAY, "main", status=status), observation("relay", URL)
    flags = "-f", save(tmp_path / "relay.yaml", *bodies), "--offline", "-o", "json"
    assert words in cli("explain", "relaystatus/foo", *flags).json["message"]
