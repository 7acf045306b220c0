"""Only a real server shows that a namespace does not exist."""

import pytest


@pytest.mark.parametrize(
    ("host", "codes"),
    [("grafana.lan", []), ("grafana.acme", []), ("grafana.kube-public", ["call/wrong-address"])],
)
def test_a_host_s_last_word_is_a_namespace_only_if_there_is_one(shop, host, codes):
    shop.apply("v1", "Service", "grafana", spec={"ports": [{"port": 3000}]})
    shop.rolled_out(container={"env": [{"name": "BOARD_URL", "value": f"http://{host}:3000"}]})
    answer = shop.swcctl("explain", "deployment/web", "-o", "json").json
    assert [each["code"] for each in answer["rootCauses"] + answer["warnings"]] == codes
