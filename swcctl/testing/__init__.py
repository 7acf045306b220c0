"""Test a controller with no cluster, no plugin and no fixture.

    def test_a_website_gets_a_deployment():
        cluster = Cluster(website.reconcile)
        cluster.apply(Website, "blog", spec={"image": "nginx"})
        assert cluster.get(sdk.Deployment, "blog").spec["replicas"] == 1

`Cluster` and `Fake` are public, and keep working in later releases. The modules of this package are not.
"""

from swcctl.testing.cluster import Cluster
from swcctl.testing.faults import Fake

__all__ = ["Cluster", "Fake"]
